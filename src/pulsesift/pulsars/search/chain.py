"""The periodicity search on one source, from its samples to sifted peaks."""

import math
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.observation import Source
from pulsesift.progress import Progress
from pulsesift.pulsars.search.baseline import summed
from pulsesift.pulsars.search.ffa import MOST_SERIES
from pulsesift.pulsars.search.motion import Motion
from pulsesift.pulsars.search.peaks import BYTES_A_SAMPLE, PEAK, Searcher
from pulsesift.pulsars.search.plan import Job, plan_raw, plan_series
from pulsesift.pulsars.search.settings import PeriodicSettings
from pulsesift.pulsars.search.sift import sift
from pulsesift.pulsars.search.significance import Trials
from pulsesift.pulsars.search.store import dedisperse_all, series_store
from pulsesift.signal.mask_log import MaskLog
from pulsesift.signal.plan import Plan
from pulsesift.signal.pyramid import Pyramid
from pulsesift.signal.schedule import BLOCK_SAMPLES, build_schedule
from pulsesift.threads import Mapper, thread_mapper

_PROGRAM_BYTES = 300e6
"""Python, its libraries and the network."""
_TILE_BYTES_A_CHANNEL = 16e3
_BATCH = 4
"""Of the longest series, which are searched together. Shorter ones take the same room."""


@dataclass(frozen=True)
class Search:
    peaks: NDArray[np.void]
    """Sifted `PEAK`s, by falling sigma."""
    trials: Trials
    plan: Plan | None = None
    masks: MaskLog | None = None


def room_bytes(settings: PeriodicSettings) -> float:
    return settings.memory_gb * 1e9 - _PROGRAM_BYTES


def search_series(
    load: Callable[[], NDArray[np.float32]], dm: float, motion: Motion, settings: PeriodicSettings
) -> Search:
    """`load` gives the samples, once it is clear that they fit."""
    jobs = plan_series(motion.observation, settings)
    _require_room(jobs, room_bytes(settings))
    series = load()
    trials = Trials.of(jobs, dict.fromkeys(jobs, 1))
    found = []
    for factor, job in jobs.items():

        def read(rows: NDArray[np.float32], factor: int = factor, job: Job = job) -> None:
            rows[0, : job.samples] = summed(series, factor)

        found.append(Searcher.of(job, motion, trials, settings.bad_hz).search(read, [dm]))
    return Search(sift(np.concatenate(found), motion.observation, settings.dm_min), trials)


def _require_room(jobs: dict[int, Job], room: float) -> None:
    if (needed := BYTES_A_SAMPLE * max(job.length for job in jobs.values())) > room:
        raise InputError(
            f"one series of this length needs {(needed + _PROGRAM_BYTES) / 1e9 + 0.05:.1f} GB; raise --memory"
        )


def search_source(
    source: Source,
    zapped: NDArray[np.bool_],
    motion: Motion,
    settings: PeriodicSettings,
    threads: int,
    spill_folder: Path | None,
    progress: Progress,
) -> Search:
    """Each stage has threads of its own, so that it gives back their working memory."""
    observation, room = source.observation, room_bytes(settings)
    plan, jobs = plan_raw(observation, settings, room / 2)
    _require_room(jobs, room)
    levels = [level for level in plan.levels if level.factor in jobs]
    with thread_mapper(threads) as mapper:
        built = mapper(lambda level: build_schedule(level, observation.unit_delays_s), levels)
        schedules = {level.factor: schedule for level, schedule in zip(levels, built, strict=True)}
    counts = {factor: len(schedule.trial_dms) for factor, schedule in schedules.items()}
    trials = Trials.of(jobs, counts)

    a_reader = _TILE_BYTES_A_CHANNEL * observation.nchan + max(
        schedule.memory + BLOCK_SAMPLES * len(schedule.trial_dms) for schedule in schedules.values()
    )
    readers = _share(room - plan.memory_bytes, a_reader, threads)
    longest = max(job.length for job in jobs.values())
    a_series = BYTES_A_SAMPLE * longest
    searchers = _share(room, a_series, threads)
    batch = _BATCH if room >= _BATCH * searchers * a_series else 1
    held_bytes = room - max(plan.memory_bytes + readers * a_reader, searchers * batch * a_series)
    _require_disk(
        sum(counts[factor] * job.samples for factor, job in jobs.items()) - held_bytes, spill_folder
    )

    with series_store(held_bytes, spill_folder) as store:
        pyramid = Pyramid(source, plan, zapped)
        with thread_mapper(readers) as mapper:
            lengths = {factor: job.samples for factor, job in jobs.items()}
            shown = partial(_show, progress, "Dedispersing", observation.nsamples)
            dedisperse_all(pyramid, schedules, lengths, store, mapper, shown)
        masks = pyramid.masks
        del pyramid
        tasks = []
        for factor, job in jobs.items():
            searcher, dms = Searcher.of(job, motion, trials, settings.bad_hz), schedules[factor].trial_dms
            together = min(batch * round(longest / job.length), MOST_SERIES)
            for first in range(0, len(dms), together):
                read = partial(store.read, factor, first)
                tasks.append(partial(searcher.search, read, dms[first : first + together].tolist()))
        with thread_mapper(searchers) as mapper:
            peaks = _run(tasks, mapper, progress)
    return Search(sift(peaks, observation, settings.dm_min), trials, plan, masks)


def _share(room: float, each: float, most: int) -> int:
    return min(max(math.floor(room / each), 1), most)


def _show(progress: Progress, task: str, total: int, done: int) -> None:
    progress(task, done, total)


def _require_disk(needed: float, folder: Path | None) -> None:
    place = folder or tempfile.gettempdir()
    if needed > (free := shutil.disk_usage(place).free):
        raise InputError(
            f"its dedispersed series need {needed / 1e9:.1f} GB in {place}, which has {free / 1e9:.1f} GB "
            "free; choose another folder or lower --dm-max"
        )


def _run(
    tasks: Sequence[Callable[[], NDArray[np.void]]], mapper: Mapper, progress: Progress
) -> NDArray[np.void]:
    found = [np.empty(0, PEAK)]
    for peaks in mapper(lambda task: task(), tasks):
        found.append(peaks)
        progress("Searching", len(found) - 1, len(tasks))
    return np.concatenate(found)
