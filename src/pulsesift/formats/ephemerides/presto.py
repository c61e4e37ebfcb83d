"""PRESTO's ACCEL lists, and the sifted lists that point into them."""

import math
import os
import re
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.formats.ephemerides.listed import Listed, checked
from pulsesift.formats.inf import parse_inf
from pulsesift.formats.text import Lines, at_line, lines_of, number, quoted, whole_number

_ACCEL_HEADING = re.compile(r"\s*Cand\s+Sigma\s+Power")
_WITH_ERROR = re.compile(r"([-+]?[\d.]+)(?:\([\d.]+\))?(?:x10\^([-+]?\d+)|(x1?0?\^?))?")
_SIFTED_ROW = re.compile(r"(?!#)\s*+((?>.*ACCEL)[^\s:]*+):(\d{1,9})\s(.*)")
_LAST_PRINTED_NUMBER = 9999


def is_accel(lines: Lines) -> bool:
    return any(_ACCEL_HEADING.match(line) for _, line in lines)


def is_sifted(lines: Lines) -> bool:
    return any(_SIFTED_ROW.match(line) for _, line in lines)


def read_accel(path: Path, lines: Lines) -> dict[int, Listed]:
    """By their numbers. The table of fundamentals ends where that of harmonics, or the .inf text, begins."""
    heading = next((place for place, (_, line) in enumerate(lines) if _ACCEL_HEADING.match(line)), None)
    if heading is None:
        raise InputError("is not an ACCEL list")
    has_jerk = lines[heading][1].count("(bins)") == 2
    inf = parse_inf(lines[heading:])
    observation, span_s = inf.observation, inf.observation.duration_s
    if not span_s:
        raise InputError("its .inf text describes no samples")
    epoch_mjd = observation.mjd(span_s / 2) if observation.mjd() else None
    candidates: dict[int, Listed] = {}
    label = 0
    for count, line in lines[heading + 1 :]:
        if line.lstrip().startswith(("Power /", "Cand", "Data file name")):
            break
        if line.lstrip().startswith(("--", "#")):
            continue
        with at_line(count):
            words = line.split()
            if len(words) < 11 + has_jerk:
                raise InputError(f"has {len(words)} columns, not the {11 + has_jerk} of an ACCEL list")
            # The first column holds only four digits.
            label = label + 1 if label >= _LAST_PRINTED_NUMBER else whole_number(words[0], "Cand")
            if label in candidates:
                raise InputError(f"candidate {label} is given twice")
            r, z = _without_error(words[7], "r"), _without_error(words[9], "z")
            w = _without_error(words[10], "w") if has_jerk else 0.0
            # r is the mean over the series, which a jerk moves away from the value in the middle.
            spin = (r - w / 24) / span_s, z / span_s / span_s, w / span_s / span_s / span_s
            name = f"{path.name}:{label}"
            candidates[label] = checked(spin, inf.dm, epoch_mjd, observation.is_barycentric, name)
    return candidates


def _without_error(word: str, what: str) -> float:
    """PRESTO prints 1.2e-5 +/- 0.3e-5 as `1.2(3)x10^-5`. The narrow column of w cuts `x10^1` short."""
    match = _WITH_ERROR.fullmatch(word)
    return number(f"{match[1]}e{match[2] or int(bool(match[3]))}" if match else word, what)


def read_sifted(path: Path, lines: Lines) -> list[Listed]:
    """A sifted list has no epoch, frame or jerk, so each row is looked up in the ACCEL list that it names."""
    lists: dict[str, dict[int, Listed]] = {}
    candidates: list[Listed] = []
    for count, line in lines:
        if line.lstrip().startswith(("#", "DM=")):
            continue
        with at_line(count):
            if not (row := _SIFTED_ROW.match(line)) or len(words := row[3].split()) < 9:
                if candidates or row:
                    raise InputError(f"{quoted(line)} is not a row of a sifted list")
                continue
            if row[1] not in lists:
                lists[row[1]] = _named_accel(path.parent, Path(row[1]))
            candidate = lists[row[1]].get(int(row[2]))
            period_ms = number(words[6], "the period")
            if candidate is None or not math.isclose(period_ms * candidate.freq_hz, 1e3, rel_tol=0.01):
                raise InputError(f"{row[1]} has no candidate {row[2]} of {period_ms:g} ms")
            candidates.append(candidate)
    return candidates


def _named_accel(folder: Path, name: Path) -> dict[int, Listed]:
    path = next(filter(os.path.lexists, (folder / name, folder / name.name, name)), None)
    if path is None:
        raise InputError(f"needs {name.name} beside it, for the epoch")
    with lines_of(path) as lines:
        return read_accel(path, lines)
