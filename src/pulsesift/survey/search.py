"""Search many files: one stream at a time, so that a bad file spoils nothing else."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import accumulate

import numpy as np

from pulsesift.bursts.chain import Findings, find_bursts, require_model
from pulsesift.bursts.coverage import unsearched
from pulsesift.bursts.settings import Settings
from pulsesift.bursts.sources import find_groups
from pulsesift.errors import InputError
from pulsesift.formats import Stream
from pulsesift.observation import Observation
from pulsesift.progress import Progress
from pulsesift.results.records import Pulse, PulseSource, SearchResult, StreamReport
from pulsesift.signal.pyramid import Mapper
from pulsesift.signal.scratch import Workspace
from pulsesift.survey.grouping import find_streams

_MOST_DEFAULT_THREADS = 8
"""A segment has eight tiles to share out, and each thread needs its own working memory."""


def default_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_DEFAULT_THREADS)


@contextmanager
def thread_mapper(threads: int | None) -> Iterator[Mapper]:
    """A `map` over threads, whose working memory is given back at the end."""
    if threads is not None and threads < 1:
        raise InputError(f"the number of threads must be 1 or more, not {threads}")
    with ThreadPoolExecutor(threads or default_threads()) as pool:
        yield pool.map


def search_paths(
    paths: Iterable[str | os.PathLike[str]], settings: Settings, threads: int | None, progress: Progress
) -> SearchResult:
    streams, failures = find_streams(paths)
    errors = [str(failure) for failure in failures]
    warnings = [warning for stream in streams for warning in stream.warnings]
    bursts: list[Pulse] = []
    rejected: list[Pulse] = []
    reports = []
    readings = [reading for stream in streams for reading in _readings(stream)]
    starts = [0, *accumulate(reading.observation.nsamples for reading in readings)]

    def show(start: int, read: int) -> None:
        progress("Searching", start + read, starts[-1])

    with thread_mapper(threads) as mapper:
        require_model(settings)
        memory = Workspace()
        for stream, start in zip(readings, starts, strict=False):
            files = tuple(file.path for file in stream.files)
            try:
                findings = search_stream(stream, settings, mapper, partial(show, start), memory)
            except InputError as error:
                errors.append(str(error))
                continue
            bursts = _rank(
                [*bursts, *(Pulse.of(found, stream) for found in findings.bursts)], settings.max_plots
            )
            rejected += (Pulse.of(candidate, stream) for candidate in findings.rejected)
            notes = tuple(unsearched(findings.plan, findings.masks, settings.detector))
            warnings += (f"{files[0]}: {note}" for note in (*_remarks(stream, settings), *notes))
            reports.append(StreamReport(files, stream.observation, findings.masks, notes))
    warned, failed = (tuple(dict.fromkeys(lines)) for lines in (warnings, errors))
    bursts, sources = _with_sources(bursts)
    return SearchResult(tuple(bursts), tuple(rejected), tuple(reports), warned, failed, tuple(sources))


def _with_sources(bursts: list[Pulse]) -> tuple[list[Pulse], list[PulseSource]]:
    """The same bursts, each with the number of its source, and the sources, best first."""
    streams: dict[Observation, list[int]] = {}
    for rank, pulse in enumerate(bursts):
        streams.setdefault(pulse.observation, []).append(rank)
    found = []
    for observation, ranks in streams.items():
        pulses = [bursts[rank] for rank in ranks]
        dm_errs, toa_errs_s = np.array([(pulse.dm_err, pulse.toa_err_ms / 1e3) for pulse in pulses]).T
        groups = find_groups([pulse.candidate.sweep for pulse in pulses], dm_errs, toa_errs_s, observation)
        found += [(group, [ranks[member] for member in group.members]) for group in groups]
    found.sort(key=lambda each: (each[0].rhythm.chance, -len(each[1]), each[1][0]))
    numbered, sources = list(bursts), []
    for number, (group, ranks) in enumerate(found, 1):
        for rank in ranks:
            numbered[rank] = replace(bursts[rank], source=number)
        sources.append(PulseSource.of(number, group, [numbered[rank] for rank in ranks]))
    return numbered, sources


def _readings(stream: Stream) -> list[Stream]:
    """A header that cannot say which way its band runs is searched both ways; a pulse shows in only one."""
    if not stream.observation.ambiguous_order:
        return [stream]
    flipped = Stream(stream.files)
    flipped.observation = replace(stream.observation, freqs_mhz=stream.observation.freqs_mhz[::-1].copy())
    return [stream, flipped]


def search_stream(
    stream: Stream,
    settings: Settings,
    mapper: Mapper,
    progress: Callable[[int], None] = lambda read: None,
    memory: Workspace | None = None,
) -> Findings:
    """Whatever goes wrong becomes an `InputError` that names the file."""
    name = stream.files[0].path
    try:
        findings = find_bursts(stream, settings, mapper, progress, memory=memory)
    except InputError as error:
        # A reader names the file that failed, which need not be the stream's first.
        is_named = str(error).startswith(tuple(f"{file.path}:" for file in stream.files))
        raise InputError(error if is_named else f"{name}: {error}") from error
    except Exception as error:
        raise InputError(f"{name}: the search failed with {error!r}") from error
    if all(np.unpackbits(mask.channels, count=stream.observation.nchan).all() for mask in findings.masks):
        raise InputError(f"{name}: no usable data: every channel is constant, missing or zapped")
    return findings


def _remarks(stream: Stream, settings: Settings) -> Iterator[str]:
    if stream.observation.ambiguous_order:
        yield "searched with the band both ways round, since its header disagrees with itself"
    for low, high in settings.idle_zaps(stream.observation):
        yield f"the zapped range {low:g}:{high:g} MHz holds no channel"


def _rank(bursts: list[Pulse], max_plots: int) -> list[Pulse]:
    """Brightest first, with pictures only for those that will be plotted."""
    ranked = sorted(bursts, key=lambda pulse: -pulse.snr)
    for rank in range(max_plots, len(ranked)):
        if ranked[rank].candidate.views is not None:
            ranked[rank] = replace(ranked[rank], candidate=replace(ranked[rank].candidate, views=None))
    return ranked
