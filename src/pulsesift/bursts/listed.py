"""Which stream each row of other programs' lists belongs to, and where it lies there."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

import numpy as np

from pulsesift.barycentre import barycentric_delays_s
from pulsesift.bursts.candidate import Sweep
from pulsesift.bursts.rescore import Listed
from pulsesift.dispersion import delay_s
from pulsesift.errors import InputError
from pulsesift.formats import RawFile, Stream
from pulsesift.formats.inf import parse_inf
from pulsesift.formats.pulse_conventions import PRESTO
from pulsesift.formats.pulse_lists import LIST_SUFFIXES, ListedPulse, read_pulse_list
from pulsesift.formats.text import lines_of
from pulsesift.home import shared_ending
from pulsesift.observation import Observation
from pulsesift.pinned import Pinned

MOST_LISTED = 500_000
_MOST_DOPPLER = 1e-4
_MOST_BARYCENTRING_S = 3600.0
"""Light time, time scales and dispersion together."""
_EPOCH_ERROR_S = 0.1
"""Another site or ephemeris moves a barycentric epoch by less than this."""
_PRINTED_TIME = 1e-5
"""Heimdall's times have six digits."""
_MOST_LINES_NAMED = 8

_Clock = Callable[[ListedPulse, float], float]
"""From a row and its time to seconds from the start of a stream."""


@dataclass(frozen=True)
class _Place:
    """A file, and where it starts in its stream."""

    stream: Stream
    file: RawFile
    start_s: float


@dataclass(frozen=True)
class Assignment:
    listed: dict[Stream, list[Listed]]
    warnings: tuple[str, ...]


def pin_lists(paths: Iterable[Path]) -> tuple[Pinned, ...]:
    """Lists, or folders of them, as settings hold them."""
    files: list[Path] = []
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises without permission)
            files.append(path)
        elif inside := sorted(file for file in path.rglob("[!.]*") if is_list(file)):
            files += inside
        else:
            raise InputError(f"{path}: folder holds no {', '.join(LIST_SUFFIXES)} files")
    return tuple(sorted(set(map(Pinned.of, files))))


def is_list(path: Path) -> bool:
    return path.suffix.lower() in LIST_SUFFIXES


def assign(lists: Sequence[Pinned], streams: Sequence[Stream]) -> Assignment:
    """`InputError` if a list cannot be read or could belong to several streams, or if no row has its data."""
    listed: dict[Stream, list[Listed]] = {stream: [] for stream in streams}
    if not lists or not streams:
        return Assignment(listed, ())
    places = [
        _Place(stream, file, stream.observation.seconds_at(file.observation.mjd()) if index else 0.0)
        for stream in streams
        for index, file in enumerate(stream.files)
    ]
    warnings: list[str] = []
    paths, outside, count = [pinned.unchanged() for pinned in lists], [], 0
    top = Path(os.path.commonpath([path.parent for path in paths]))
    for path in paths:
        by_file: dict[str, list[ListedPulse]] = defaultdict(list)
        for row in read_pulse_list(path):
            by_file[row.file].append(row)
            count += 1
        if count > MOST_LISTED:
            raise InputError(f"{path}: brings the lists to over {MOST_LISTED:,} candidates; divide them")
        name = path.relative_to(top)
        for file, rows in by_file.items():
            origin = _by_column(path, file, places) if file else _by_list(path, rows, places, warnings)
            if origin is None:
                whose = f"{file} is not among them" if file else "none has the date of its .inf"
                outside.append(f"{path}: {_lines(rows)} outside the data given: {whose}")
                continue
            stream, clock = origin
            listed[stream] += (Listed(_sweep(r, clock, stream.observation), f"{name}:{r.line}") for r in rows)
    if outside and not any(listed.values()):
        raise InputError(outside[0])
    return Assignment(listed, tuple(dict.fromkeys([*outside, *warnings])))


def _lines(rows: Sequence[ListedPulse]) -> str:
    if len(rows) == 1:
        return f"line {rows[0].line} is"
    more = f" and {len(rows) - _MOST_LINES_NAMED} more" * (len(rows) > _MOST_LINES_NAMED)
    return f"lines {', '.join(str(row.line) for row in rows[:_MOST_LINES_NAMED])}{more} are"


def _sweep(row: ListedPulse, clock: _Clock, observation: Observation) -> Sweep:
    convention, time, tsamp_s = row.convention, row.time, observation.tsamp_s
    if row.sample and time > 0:
        # A time and its sample tell how far the data were downsampled; the sample has more digits.
        whole_s = tsamp_s * max(round(time / row.sample / tsamp_s), 1)
        is_whole = math.isclose(row.sample * whole_s, time, rel_tol=_PRINTED_TIME, abs_tol=1e-6)
        time, tsamp_s = (row.sample * whole_s, whole_s) if is_whole else (time, time / row.sample)
    dm, (first, stop) = convention.our_dm(row.dm), (0, observation.nchan)
    if row.band_mhz:
        ranks = np.flatnonzero(observation.touched_by([row.band_mhz])[:: -1 if observation.is_rising else 1])
        first, stop = (int(ranks[0]), int(ranks[-1]) + 1) if len(ranks) > 1 else (first, stop)
    toa_s = clock(row, time) - convention.lag_s(dm, observation)
    return Sweep(toa_s, dm, convention.our_width_s(row.width, tsamp_s), first, stop, row.snr)


def _counted_from(place: _Place) -> tuple[Stream, _Clock]:
    observation = place.stream.observation
    return (
        place.stream,
        lambda row, time: observation.seconds_at(time) if row.is_dated else place.start_s + time,
    )


def _by_column(path: Path, name: str, places: Sequence[_Place]) -> tuple[Stream, _Clock] | None:
    """The data may have moved, or changed format, so the file that shares most of the path's end is taken."""
    wanted = PureWindowsPath(name)

    def likeness(place: _Place) -> int:
        return shared_ending(wanted, place.file.path.absolute())

    alike = _best([place for place in places if place.file.path.stem == wanted.stem], likeness)
    if len(alike) > 1:
        raise _ambiguous(path, alike)
    return _counted_from(alike[0]) if alike else None


def _by_list(
    path: Path, rows: Sequence[ListedPulse], places: Sequence[_Place], warnings: list[str]
) -> tuple[Stream, _Clock] | None:
    """For rows that name no file."""
    if len(beams := {row.beam for row in rows}) > 1:
        raise InputError(
            f"{path}: mixes {len(beams)} beams, and names none of their files; give one beam's rows"
        )
    if rows[0].convention is PRESTO:
        if os.path.lexists(inf := path.with_suffix(".inf")):
            return _by_epoch(path, inf, places)
        if any(_MOST_DOPPLER * row.sample > row.width for row in rows):
            warnings.append(
                f"{path.parent}: PRESTO's lists have no .inf beside them, and are taken as topocentric; "
                "if they were barycentred, late pulses will be missed"
            )
    named = _named(path, places)
    alike = named or [place for place in places if not place.start_s]
    if len(alike) > 1:
        raise _ambiguous(path, alike)
    if not named and len(alike[0].stream.files) > 1:
        warnings.append(f"{path.parent}: the lists' times are taken from the start of {alike[0].file.path}")
    return _counted_from(alike[0])


def _named(path: Path, places: Sequence[_Place]) -> list[_Place]:
    """Those whose name opens the list's, or else is its folder's."""

    def likeness(place: _Place) -> int:
        stem = place.file.path.stem
        opens = path.name.startswith(stem) and re.match(r"[\W_]", path.name[len(stem) :] or ".")
        return 1 + len(stem) if opens else int(stem == path.parent.name)

    return _best([place for place in places if likeness(place)], likeness)


def _best(places: Sequence[_Place], likeness: Callable[[_Place], int]) -> list[_Place]:
    most = max(map(likeness, places), default=0)
    return [place for place in places if likeness(place) == most]


def _ambiguous(path: Path, places: Sequence[_Place]) -> InputError:
    return InputError(
        f"{path}: may belong to {places[0].file.path} or to {places[1].file.path}; "
        "give one observation at a time, or begin each list's name with that of its file"
    )


def _by_epoch(path: Path, inf: Path, places: Sequence[_Place]) -> tuple[Stream, _Clock] | None:
    with lines_of(inf) as lines:
        described = parse_inf(lines)
    series, clocks = described.observation, {}
    for stream in dict.fromkeys(place.stream for place in places):
        apart_s = abs(stream.observation.seconds_at(series.mjd()))
        if apart_s < max(series.duration_s, stream.observation.duration_s) + _MOST_BARYCENTRING_S:
            starts_s = [place.start_s for place in places if place.stream is stream]
            first_s, clock = _series_clock(inf, series, described.dm, stream.observation, starts_s)
            if -series.duration_s < first_s < stream.observation.duration_s:
                clocks[stream] = clock
    at_the_time = [place for place in places if place.stream in clocks]
    alike = list({place.stream: place for place in _named(path, at_the_time) or at_the_time}.values())
    if len(alike) > 1:
        raise _ambiguous(path, alike)
    return (alike[0].stream, clocks[alike[0].stream]) if alike else None


def _series_clock(
    inf: Path, series: Observation, dm: float, data: Observation, starts_s: Sequence[float]
) -> tuple[float, _Clock]:
    """Where in the data a PRESTO series starts, and how its times run from there."""
    epoch_s = data.seconds_at(series.start_day) + series.start_seconds
    if not series.is_barycentric or data.is_barycentric:
        return epoch_s, lambda row, time: epoch_s + time
    # The Earth's centre will do for a site: the epoch is only needed roughly, and the rate hardly differs.
    seen = replace(data, ra_deg=series.ra_deg, dec_deg=series.dec_deg, site_m=data.site_m or (0.0, 0.0, 0.0))
    grid_s = np.linspace(-1, 1, 2 + round(data.duration_s / 10)) * (data.duration_s + 60)
    if (delays_s := barycentric_delays_s(seen, grid_s)) is None:
        raise InputError(f"{inf}: is barycentric but has no position or date; dedisperse with -nobary")
    clock_s = grid_s + delays_s
    # The epoch is at infinite frequency.
    epoch_s += float(delay_s(np.nan_to_num(dm), data.top_mhz, math.inf))
    first_s = epoch_s - float(np.interp(epoch_s, clock_s, delays_s))
    first_s = next((start_s for start_s in starts_s if abs(start_s - first_s) < _EPOCH_ERROR_S), first_s)
    zero_s = first_s + float(np.interp(first_s, grid_s, delays_s))
    return first_s, lambda row, time: zero_s + time - float(np.interp(zero_s + time, clock_s, delays_s))
