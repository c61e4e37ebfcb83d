"""Search many files: a stream is a task, so that a bad file spoils nothing else and a run can be resumed."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from pulsesift.bursts.candidate import Candidate
from pulsesift.bursts.chain import Findings, find_bursts
from pulsesift.bursts.coverage import unsearched
from pulsesift.bursts.listed import assign
from pulsesift.bursts.rescore import Listed
from pulsesift.bursts.settings import Settings
from pulsesift.errors import InputError
from pulsesift.formats import Stream
from pulsesift.progress import Progress
from pulsesift.results.records import Pulse
from pulsesift.results.store import Store
from pulsesift.results.store.bursts import Searched, add_stream
from pulsesift.signal.mask_log import TileMask
from pulsesift.signal.scratch import Workspace
from pulsesift.survey.failures import naming_errors
from pulsesift.survey.grouping import find_streams, readings_of
from pulsesift.survey.ledger import Entry, Ledger
from pulsesift.survey.remarks import remarks, require_usable
from pulsesift.survey.workers import Crew, Station, completed
from pulsesift.threads import Mapper

_LIGHT_SAMPLES = 2**26
"""Of all channels. A worker needs little memory for such a stream, and threads have little to share."""
_LIGHT_STREAMS_A_WORKER = 32
"""Fewer would not pay for a worker's start."""
Task = tuple[Entry, Stream, list[Listed]]


@dataclass(frozen=True)
class Found:
    """What a task gives back."""

    candidates: tuple[Candidate, ...]
    """Accepted and rejected."""
    masks: Iterable[TileMask]
    unsearched: tuple[str, ...]

    @classmethod
    def of(cls, findings: Findings, settings: Settings) -> "Found":
        notes = unsearched(findings.plan, findings.masks, settings.detector)
        return cls((*findings.bursts, *findings.rejected), list(findings.masks), tuple(notes))


def burst_ledger(store: Store, settings: Settings) -> Ledger:
    chosen = {name: value for name, value in vars(settings).items() if name != "model"}
    return Ledger(store, "bursts", "search", chosen, settings.model)


def search_paths(
    paths: Iterable[str | os.PathLike[str]],
    settings: Settings,
    ledger: Ledger,
    crew: Crew,
    progress: Progress,
) -> tuple[str, ...]:
    """Bring the store up to date with these files. Returns the warnings that belong to no stream."""
    streams, failures = find_streams(paths)
    for failure in failures:
        ledger.fail(failure)
    assigned = assign(settings.candidates, streams)
    readings = [(reading, assigned.listed[stream]) for stream in streams for reading in readings_of(stream)]
    entries = (stream_entry(ledger, place, *reading) for place, reading in enumerate(readings))
    due = [(entry, *readings[entry.place]) for entry in entries if not ledger.claim(entry)]
    headers = [stream.observation for _, stream, _ in due]
    are_light = all(header.nsamples * header.nchan <= _LIGHT_SAMPLES for header in headers)
    if are_light and settings.device == "cpu":
        crew = crew.for_light_tasks(len(due) // _LIGHT_STREAMS_A_WORKER)
    done, total = 0, sum(header.nsamples for header in headers)

    def show(task: str, read: int, length: int) -> None:
        if read < length:
            progress(task, done + read, total)

    def add(task: Task, found: Found | InputError) -> None:
        if isinstance(found, InputError):
            ledger.fail(found, task[0])
        else:
            _add_found(ledger, task[0], readings[task[0].place][0], found, settings)

    tasks = due if crew.is_local else ((entry, stream.anywhere(), listed) for entry, stream, listed in due)
    work = partial(_search, replace(settings, model=settings.model.absolute()))
    # A cluster's queue can keep the lightest task waiting.
    are_quick = are_light and settings.detector == "sweep" and not crew.scheduler
    for _, stream, _ in ledger.record(completed(work, tasks, crew, show), add, are_quick):
        done += stream.observation.nsamples
        progress("Searching", done, total)
    return assigned.warnings


def stream_entry(ledger: Ledger, place: int, stream: Stream, listed: Sequence[Listed] = ()) -> Entry:
    # The length tells, since a file may have grown since its header was read.
    variant = stream.observation.is_rising, int(stream.observation.nsamples), *listed
    return ledger.entry(place, [file.path for file in stream.files], variant)


def _add_found(ledger: Ledger, entry: Entry, stream: Stream, found: Found, settings: Settings) -> None:
    observation = stream.observation
    notes = (*remarks(observation, settings.zap_mhz, settings.mask), *found.unsearched)
    warnings = [*stream.warnings, *(f"{entry.files[0]}: {note}" for note in notes)]
    add_stream(
        ledger.store,
        ledger.add(entry, warnings, observation.duration_s),
        Searched(tuple(map(str, entry.files)), observation, found.unsearched, found.masks),
        (Pulse.of(candidate, stream) for candidate in found.candidates),
    )


def _search(settings: Settings, task: Task, station: Station) -> Found:
    _, stream, listed = task

    def show(read: int) -> None:
        station.progress("Searching", read, stream.observation.nsamples)

    return Found.of(search_stream(stream, settings, station.mapper, show, station.memory, listed), settings)


def search_stream(
    stream: Stream,
    settings: Settings,
    mapper: Mapper,
    progress: Callable[[int], None] = lambda read: None,
    memory: Workspace | None = None,
    listed: Sequence[Listed] = (),
) -> Findings:
    """Whatever goes wrong becomes an `InputError` that names the file."""
    with naming_errors([file.path for file in stream.files]):
        findings = find_bursts(stream, settings, mapper, progress, memory=memory, listed=listed)
        require_usable(findings.masks, stream.observation)
    return findings
