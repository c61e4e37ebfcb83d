"""Turn the paths that a user names into streams: runs of files from one beam that follow on in time."""

import copy
import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.formats import RawFile, Stream, open_file
from pulsesift.formats.angles import direction, separation_deg
from pulsesift.formats.limits import check_sweep
from pulsesift.formats.opening import RAW_SUFFIXES
from pulsesift.survey.paths import Wanted, find_files

# A filterbank's start time is one float, good to 0.6 us.
_CLOCK_RESOLUTION_S = 2e-6
_SAME_POINTING_DEG = 0.005
_FAST_SPECTRAL_LINE = re.compile(r"-M\d\d_[FNW]_\d")
RAW_DATA = Wanted(RAW_SUFFIXES, lambda folder, name, names: _FAST_SPECTRAL_LINE.search(name))
_PATH_TOKEN = re.compile(r"\d+|[^\W\d_]+|.", re.DOTALL)

Label = Callable[[RawFile], Hashable]


def find_streams(paths: Iterable[str | os.PathLike[str]]) -> tuple[list[Stream], list[InputError]]:
    """The streams in these files and folders, ordered by path, and an error for each unusable path."""
    errors: list[InputError] = []
    return streams_of(find_files(paths, RAW_DATA, errors), errors), errors


def streams_of(paths: Iterable[Path], errors: list[InputError], bridges_gaps: bool = False) -> list[Stream]:
    """With `bridges_gaps`, runs of one pointing also join across a gap that is shorter than either."""
    files = []
    for path in paths:
        try:
            files.append(open_file(path))
        except InputError as error:
            errors.append(error)
    beams = (_runs(beam) for alike in _split(files, _set_up) for beam in _beams(alike))
    streams = [stream for runs in beams for stream in (_bridged(runs) if bridges_gaps else map(Stream, runs))]
    usable = []
    for stream in sorted(streams, key=lambda stream: stream.files[0].path):
        try:
            check_sweep(stream.observation)
            usable.append(stream)
        except InputError as error:
            errors.append(InputError(f"{stream.files[0].path}: {error}"))
    return usable


def readings_of(stream: Stream) -> list[Stream]:
    """A header that cannot say which way its band runs is searched both ways; a pulse shows in only one."""
    if not stream.observation.ambiguous_order:
        return [stream]
    flipped = copy.copy(stream)
    flipped.observation = replace(stream.observation, freqs_mhz=stream.observation.freqs_mhz[::-1].copy())
    return [stream, flipped]


def _split(files: list[RawFile], label: Label) -> list[list[RawFile]]:
    groups = defaultdict(list)
    for file in files:
        groups[label(file)].append(file)
    return list(groups.values())


def _set_up(file: RawFile) -> Hashable:
    """What must agree along a stream. Coordinates need not: they change during a drift scan."""
    header = file.observation
    return (
        file.format_name,
        header.freqs_mhz.round(6).tobytes(),
        header.ambiguous_order,
        f"{header.tsamp_s:.12g}",
        header.nbits,
        file.encoding.npol,
        header.coherent_dm,
        header.telescope,
        header.source,
        header.beam,
    )


def _beams(files: list[RawFile]) -> Iterator[list[RawFile]]:
    """Divide files whose headers agree until no two cover the same time; each part is in time order."""
    files = sorted(files, key=lambda file: (files[0].observation.seconds_until(file.observation), file.path))
    clash = _simultaneous_pair(files)
    if clash is None:
        yield files
    elif not _simultaneous(*(file.retimed() for file in clash)):
        yield from _beams([file.retimed() for file in files])
    else:
        # Whatever tells this pair apart names the beam, also at times when one beam's file is missing.
        labels = [label for label in (_pointing, _differing_token(*clash)) if len(_split(clash, label)) > 1]
        for part in min((_split(files, label) for label in labels), key=len):
            yield from _beams(part)


def _pointing(file: RawFile) -> tuple[float | None, float | None]:
    return file.observation.ra_deg, file.observation.dec_deg


def _differing_token(first: RawFile, second: RawFile) -> Label:
    """Label files by the word or number at the first place where these two paths differ."""
    place = next(n for n, (a, b) in enumerate(zip_longest(_tokens(first), _tokens(second))) if a != b)
    return lambda file: "".join(_tokens(file)[place : place + 1])


def _tokens(file: RawFile) -> list[str]:
    return _PATH_TOKEN.findall(str(file.path.absolute()))


def _simultaneous_pair(files: list[RawFile]) -> list[RawFile] | None:
    """Two of these files, which are in time order, that cover the same time."""
    last_to_end = files[0]
    for file in files[1:]:
        if _simultaneous(last_to_end, file):
            return [last_to_end, file]
        if _gap_s(last_to_end, file) + file.observation.duration_s > 0:
            last_to_end = file
    return None


def _simultaneous(first: RawFile, second: RawFile) -> bool:
    """Whether they share over half of the shorter one; less may be only a padded last row."""
    overlap_s = -max(_gap_s(first, second), _gap_s(second, first))
    return overlap_s > min(first.observation.duration_s, second.observation.duration_s) / 2


def _runs(files: list[RawFile]) -> list[list[RawFile]]:
    """Cut one beam's files, which are in time order, wherever one does not start as the last ends."""
    runs = [[files[0]]]
    for file in files[1:]:
        if _touch(runs[-1][-1], file):
            runs[-1].append(file)
        else:
            runs.append([file])
    return runs


def _touch(earlier: RawFile, later: RawFile) -> bool:
    return abs(_gap_s(earlier, later)) <= max(earlier.observation.tsamp_s / 2, _CLOCK_RESOLUTION_S)


def follows_on(earlier: RawFile, later: RawFile) -> bool:
    """Whether their headers allow one to be the next file of the other's stream."""
    return _touch(earlier, later) and _set_up(earlier) == _set_up(later)


def unlikeness(first: RawFile, second: RawFile) -> tuple[bool, int]:
    """Among simultaneous files whose set-ups agree, it is least for those of the same beam."""
    differences = sum(a != b for a, b in zip_longest(_tokens(first), _tokens(second)))
    return _pointing(first) != _pointing(second), differences


def _bridged(runs: list[list[RawFile]]) -> Iterator[Stream]:
    files: list[RawFile] = []
    gaps: list[int] = []
    for run in runs:
        gap_s = _gap_s(files[-1], run[0]) if files else 0.0
        present_s = min(sum(file.observation.duration_s for file in part) for part in (files, run))
        if files and not (0 <= gap_s <= present_s and _points_alike(files[-1], run[0])):
            yield Stream(files, gaps)
            files, gaps, gap_s = [], [], 0.0
        files += run
        gaps += [round(gap_s / run[0].observation.tsamp_s), *[0] * (len(run) - 1)]
    yield Stream(files, gaps)


def _points_alike(first: RawFile, second: RawFile) -> bool:
    one, other = (direction(*(angle or 0 for angle in _pointing(file))) for file in (first, second))
    return bool(separation_deg(one, other) < _SAME_POINTING_DEG)


def _gap_s(earlier: RawFile, later: RawFile) -> float:
    return earlier.observation.seconds_until(later.observation) - earlier.observation.duration_s
