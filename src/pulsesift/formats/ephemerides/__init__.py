"""Spins to fold at, from other programs' lists of candidates and from tempo's ephemerides."""

import os
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.formats.ephemerides import par, presto, pulsarx
from pulsesift.formats.ephemerides.listed import Listed
from pulsesift.formats.text import lines_of

__all__ = ["Listed", "read_candidates"]


def read_candidates(path: str | os.PathLike[str]) -> list[Listed]:
    """At least one, in the file's order. The format is told by content; `InputError` names file and line."""
    path = Path(path)
    with lines_of(path) as lines:
        if presto.is_accel(lines):
            candidates = list(presto.read_accel(path, lines).values())
        elif presto.is_sifted(lines):
            candidates = presto.read_sifted(path, lines)
        elif par.is_par(lines):
            candidates = [par.read_par(path, lines)]
        else:
            candidates = pulsarx.read_pulsarx(path, lines)
        if not candidates:
            raise InputError("lists no candidates as a PRESTO ACCEL or sifted list, PulsarX or a .par does")
    return candidates
