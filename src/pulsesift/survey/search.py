"""Search many files: one stream at a time, so that a bad file spoils nothing else."""

import os
from collections.abc import Callable, Iterable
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
from pulsesift.signal.scratch import Workspace
from pulsesift.survey.grouping import find_streams, readings_of
from pulsesift.survey.remarks import naming_errors, remarks, require_usable
from pulsesift.threads import Mapper, thread_mapper


def search_paths(
    paths: Iterable[str | os.PathLike[str]], settings: Settings, threads: int | None, progress: Progress
) -> SearchResult:
    streams, failures = find_streams(paths)
    errors = [str(failure) for failure in failures]
    warnings = [warning for stream in streams for warning in stream.warnings]
    bursts: list[Pulse] = []
    rejected: list[Pulse] = []
    reports = []
    readings = [reading for stream in streams for reading in readings_of(stream)]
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
            warnings += (
                f"{files[0]}: {note}" for note in (*remarks(stream.observation, settings.zap_mhz), *notes)
            )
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


def search_stream(
    stream: Stream,
    settings: Settings,
    mapper: Mapper,
    progress: Callable[[int], None] = lambda read: None,
    memory: Workspace | None = None,
) -> Findings:
    """Whatever goes wrong becomes an `InputError` that names the file."""
    with naming_errors([file.path for file in stream.files]):
        findings = find_bursts(stream, settings, mapper, progress, memory=memory)
        require_usable(findings.masks, stream.observation)
    return findings


def _rank(bursts: list[Pulse], max_plots: int) -> list[Pulse]:
    """Brightest first, with pictures only for those that will be plotted."""
    ranked = sorted(bursts, key=lambda pulse: -pulse.snr)
    for rank in range(max_plots, len(ranked)):
        if ranked[rank].candidate.views is not None:
            ranked[rank] = replace(ranked[rank], candidate=replace(ranked[rank].candidate, views=None))
    return ranked
