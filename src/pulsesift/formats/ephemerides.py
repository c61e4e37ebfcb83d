"""Spins to fold at, from other programs' lists of candidates and from tempo's ephemerides."""

import math
import os
import re
from dataclasses import dataclass
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.formats.bad_frequencies import read_bad_frequencies
from pulsesift.formats.inf import parse_inf
from pulsesift.formats.raw_file import MAX_MJD, one_line
from pulsesift.formats.text import NUMBER, Lines, at_line, lines_of, number, quoted, whole_number
from pulsesift.formats.timing import DM_PER_TIMING_DM, LIGHT_M_S, Terms, reciprocal

__all__ = ["Listed", "read_bad_frequencies", "read_candidates"]

FREQUENCY_LIMITS_HZ = (1e-6, 1e6)
# TCB runs faster than TDB by this fraction, and the two agreed at this date (IAU 2006, Resolution B3).
_TCB_RATE = 1.550519768e-8
_TCB_ORIGIN_MJD = 43144.0003725
# No pulsar's period changes this fast, so a larger P1 is probably in tempo's old unit of 1e-15.
_MAX_PDOT = 1e-7
_ORBIT_KEYS = ("BINARY", "PB", "FB0", "A1")
_PAR_SYNONYMS = {"F": "F0", "P": "P0", "PDOT": "P1", "PSRJ": "PSR", "PSRB": "PSR"}
_PAR_KEYS = ("F0", "F1", "F2", "P0", "P1", "P2", "DM", "PEPOCH", "UNITS", "EPHVER")
_PAR_LINE = re.compile(r"(F0?|P0?|PSR[JB]?|PEPOCH)\s+[JB]?[\d.]", re.IGNORECASE)
_ACCEL_HEADING = re.compile(r"Cand\s+Sigma\s+Power")
_WITH_ERROR = re.compile(r"([-+]?[\d.]+)(?:\([\d.]+\))?(?:x10\^([-+]?\d+)|(x1?0?\^?))?")
_SIFTED_ROW = re.compile(r"(?!#)(.*ACCEL[^\s:]*):(\d{1,9})\s(.*)")
_LAST_PRINTED_NUMBER = 9999
_INPUT_COLUMNS = {6: "id dm acc f0 f1 s/n", 7: "id dm acc f0 f1 f2 s/n"}
_KEPLERIAN_COLUMNS = 12


@dataclass(frozen=True)
class Listed:
    """A spin at one moment. The derivatives are the frequency's own, in Hz/s and Hz/s^2."""

    freq_hz: float
    fdot: float
    fddot: float
    dm: float
    """For our dispersion constant; NaN if the file gives none."""
    epoch_mjd: float | None
    """TDB at the barycentre if `is_barycentric`, else UTC. None is the middle of the data being folded."""
    is_barycentric: bool
    name: str
    """The pulsar's, or `file:number`. It is for display: neither unique nor safe as a file's name."""


def read_candidates(path: str | os.PathLike[str]) -> list[Listed]:
    """At least one, in the file's order. The format is told by content; `InputError` names file and line."""
    path = Path(path)
    with lines_of(path) as lines:
        if any(_ACCEL_HEADING.match(line) for _, line in lines):
            candidates = list(_accel(path, lines).values())
        elif any(_SIFTED_ROW.match(line) for _, line in lines):
            candidates = _sifted(path, lines)
        elif any(_PAR_LINE.match(line) for _, line in lines):
            candidates = [_par(path, lines)]
        else:
            candidates = _pulsarx(path, lines)
        if not candidates:
            raise InputError("lists no candidates as a PRESTO ACCEL or sifted list, PulsarX or a .par does")
    return candidates


def _listed(spin: Terms, dm: float, epoch_mjd: float | None, is_barycentric: bool, name: str) -> Listed:
    low, high = FREQUENCY_LIMITS_HZ
    if not low <= spin[0] <= high:
        raise InputError(f"a frequency of {spin[0]:g} Hz is not between {low:g} and {high:g}")
    if not all(map(math.isfinite, spin)) or math.isinf(dm):
        raise InputError("the DM or a derivative is too large")
    if epoch_mjd is not None and not 0 <= epoch_mjd <= MAX_MJD:
        raise InputError(f"an epoch of MJD {epoch_mjd:g} is not a date")
    return Listed(*spin, dm, epoch_mjd, is_barycentric, name)


def _accel(path: Path, lines: Lines) -> dict[int, Listed]:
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
        if line.startswith(("Power /", "Cand", "Data file name")):
            break
        if line.startswith(("--", "#")):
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
            candidates[label] = _listed(spin, inf.dm, epoch_mjd, observation.is_barycentric, name)
    return candidates


def _without_error(word: str, what: str) -> float:
    """PRESTO prints 1.2e-5 +/- 0.3e-5 as `1.2(3)x10^-5`. The narrow column of w cuts `x10^1` short."""
    match = _WITH_ERROR.fullmatch(word)
    return number(f"{match[1]}e{match[2] or int(bool(match[3]))}" if match else word, what)


def _sifted(path: Path, lines: Lines) -> list[Listed]:
    """A sifted list has no epoch, frame or jerk, so each row is looked up in the ACCEL list that it names."""
    lists: dict[str, dict[int, Listed]] = {}
    candidates: list[Listed] = []
    for count, line in lines:
        if line.startswith(("#", "DM=")):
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
        return _accel(path, lines)


def _pulsarx(path: Path, lines: Lines) -> list[Listed]:
    """Its input, whose columns are told by their number, or its output, which names them."""
    candidates: list[Listed] = []
    names: list[str] = []
    epoch_mjd = None
    for count, line in lines:
        words = line.lower().lstrip("#").split() or [""]
        with at_line(count):
            if words[0] == "id":
                names = words
            elif words[0] == "pepoch" and len(words) == 2:
                epoch_mjd = None if words[1] == "--" else number(words[1], "Pepoch")
            elif NUMBER.match(line) or (candidates and not line.startswith("#")):
                spin, dm = _pulsarx_row(line.split("#")[0].split(), names)
                name = f"{path.name}:{whole_number(words[0], 'the id')}"
                candidates.append(_listed(spin, dm * DM_PER_TIMING_DM, epoch_mjd, False, name))
    return candidates


def _pulsarx_row(words: list[str], names: list[str]) -> tuple[Terms, float]:
    if {"dm_new", "f0_new"} <= set(names):
        if len(words) != len(names):
            raise InputError(f"has {len(words)} columns under a heading of {len(names)}")
        row = {name.removesuffix("_new"): word for name, word in zip(names, words, strict=True)}
    elif len(words) == _KEPLERIAN_COLUMNS:
        raise InputError("has the 12 columns of a binary orbit, which cannot be folded; give F0 and F1 alone")
    elif len(words) in _INPUT_COLUMNS:
        columns = _INPUT_COLUMNS[len(words)].split()
        if not all(map(str.startswith, [name for name in names if name[0] != "("][:5], columns)):
            raise InputError(f"is under a heading other than PulsarX's '{' '.join(columns)}'")
        row = dict(zip(columns, words, strict=True))
    else:
        raise InputError(f"does not have PulsarX's columns '{_INPUT_COLUMNS[6]}', separated by spaces")
    dm, acc, f0, f1, f2 = (number(row.get(name, "0"), name) for name in ("dm", "acc", "f0", "f1", "f2"))
    # A positive acceleration is away from us here, and towards us in PRESTO.
    return (f0, f1 or 0.0 - acc * f0 / LIGHT_M_S, f2), dm


def _par(path: Path, lines: Lines) -> Listed:
    values: dict[str, float] = {}
    name, units = path.stem, ""
    for count, line in lines:
        key, word, *_ = *line.split("#")[0].split(), "", ""
        key = _PAR_SYNONYMS.get(key.upper(), key.upper())
        with at_line(count):
            if key in _ORBIT_KEYS:
                raise InputError(f"{key} describes a binary orbit; only isolated pulsars can be folded")
            if key == "PSR":
                name = one_line(word.encode()) or name
            elif key == "UNITS":
                if (units := word.upper()) not in ("TDB", "TCB", "SI"):
                    raise InputError(f"UNITS {quoted(word)} is neither TDB nor TCB")
            elif key in _PAR_KEYS and values.setdefault(key, value := number(word, key)) != value:
                raise InputError(f"{key} is given twice")
    f, fdot, fddot = _par_spin(values)
    epoch_mjd = values.get("PEPOCH")
    if epoch_mjd is None and (fdot or fddot):
        raise InputError("has a derivative of the spin but no PEPOCH")
    # tempo2 marks its files with EPHVER 5, and means TCB unless it says otherwise.
    if units in ("TCB", "SI") or (not units and values.get("EPHVER") == 5):
        rate = 1 - _TCB_RATE
        f, fdot, fddot = f / rate, fdot / rate**2, fddot / rate**3
        epoch_mjd = epoch_mjd and epoch_mjd - _TCB_RATE * (epoch_mjd - _TCB_ORIGIN_MJD)
    return _listed((f, fdot, fddot), values.get("DM", math.nan) * DM_PER_TIMING_DM, epoch_mjd, True, name)


def _par_spin(values: dict[str, float]) -> Terms:
    """Each term from the frequency's key if that is there, else from the period's."""
    if values.get("F0", values.get("P0", 0.0)) <= 0:
        raise InputError("has no positive F0 or P0")
    if "F1" not in values and abs(values.get("P1", 0.0)) > _MAX_PDOT:
        raise InputError(f"P1 of {values['P1']:g} may be in units of 1e-15; give it in s/s, or give F1")
    period_s = 1 / values["F0"] if "F0" in values else values["P0"]
    f, fdot, fddot = reciprocal((period_s, values.get("P1", 0.0), values.get("P2", 0.0)))
    return values.get("F0", f), values.get("F1", fdot), values.get("F2", fddot if "P2" in values else 0.0)
