"""Search or fold many observations, one at a time, so that a bad file spoils nothing else."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np

from pulsesift.errors import InputError
from pulsesift.formats.ephemerides import Listed
from pulsesift.observation import Observation
from pulsesift.progress import Progress
from pulsesift.pulsars.model import Model
from pulsesift.pulsars.search.folding import Target
from pulsesift.pulsars.search.motion import spin_at
from pulsesift.pulsars.search.peaks import PEAK
from pulsesift.pulsars.search.settings import PeriodicSettings
from pulsesift.pulsars.search.sift import echoes
from pulsesift.results.fold_folder import FoldFolder, fold_folder
from pulsesift.results.folded import Folded, PeriodicResult
from pulsesift.results.pulsar_output import PULSARS, prepare_pulsar_folder, write_pulsars
from pulsesift.survey.fold_rows import Request, folded_rows
from pulsesift.survey.recordings import Recording, Series, Work, find_recordings
from pulsesift.survey.remarks import naming_errors
from pulsesift.threads import thread_count

_SAME_FRAME_TURNS = 0.5
"""A fold's own search covers this much difference between the two readings of a period."""

Task = Callable[[Recording, Work, Model, FoldFolder | None, int], list[Folded]]
"""Gives the rows of one observation, numbered from its last argument."""


def run_all(
    paths: Iterable[str | os.PathLike[str]],
    task: Task,
    out: Path | None,
    plots: bool,
    settings: PeriodicSettings,
    model: Model,
    threads: int | None,
    progress: Progress,
) -> PeriodicResult:
    """Each row that comes with its views is plotted."""
    errors: list[InputError] = []
    warnings: list[str] = []
    rows: list[Folded] = []
    seconds, numbered = [], 0
    work = Work(settings, thread_count(threads), out, progress, warnings.append)
    if out:
        prepare_pulsar_folder(out)
    recordings = find_recordings(paths, errors)[::-1]
    with fold_folder(out) if out else nullcontext() as folder:
        while recordings:
            # Taken off the list, so that a series' samples are freed.
            recording = recordings.pop()
            warnings += recording.warnings
            try:
                with naming_errors(recording.files):
                    rows += task(recording, work, model, folder, numbered)
            except InputError as error:
                errors.append(InputError(str(error)))
                continue
            numbered = max((row.index + 1 for row in rows), default=0)
            seconds.append(recording.motion.observation.duration_s)
        rows.sort(key=lambda row: (-row.score, -row.snr))
        # A mistyped path must not cost the results of an earlier run.
        if out and folder and (seconds or not (out / PULSARS).exists()):
            prepare_pulsar_folder(out)
            folder.publish(row.pfd for row in rows)
            plotted = plots * sum(row.fold is not None for row in rows)
            write_pulsars(out, rows, plotted, lambda row: row.fold, progress, are_ours=True)
    warned, failed = (tuple(dict.fromkeys(map(str, lines))) for lines in (warnings, errors))
    return PeriodicResult(tuple(rows), tuple(seconds), warned, failed)


def search_task(
    recording: Recording, work: Work, model: Model, folder: FoldFolder | None, first: int
) -> list[Folded]:
    search, motion, most = recording.search(work), recording.motion, work.settings.max_folds
    requests = [
        Request((Target.of(peak, motion),), sigma, search.trials.noise_peaks(sigma, peak["is_ffa"]))
        for peak, sigma in zip(search.peaks, search.peaks["sigma"].tolist(), strict=True)
    ]
    requests.sort(key=lambda request: request.noise_peaks)
    if len(requests) > most:
        work.warn(
            f"{recording.files[0]}: only the best {most} of {len(requests)} candidates were folded, down to "
            f"{requests[most - 1].sigma:.1f} sigma; raise --max-folds"
        )
    rows = folded_rows(recording, requests[:most], work, model, folder, first)
    rows = [row for row in rows if isinstance(recording, Series) or row.dm >= work.settings.dm_min]
    rows = _without_echoes(rows, motion.observation)
    return [row if row.is_pulsar else replace(row, fold=None) for row in rows]


def _without_echoes(rows: list[Folded], observation: Observation) -> list[Folded]:
    rows = sorted(rows, key=lambda row: -row.snr - row.sigma)
    folds = [
        (1 / row.period_s, row.snr, 1e-3 * row.width_ms / row.period_s, row.dm, 0, False) for row in rows
    ]
    is_echo = echoes(np.array(folds, PEAK), observation)
    return [row for row, is_dropped in zip(rows, is_echo, strict=True) if not is_dropped]


def fold_task(listed: Sequence[Listed], frame_is_known: bool) -> Task:
    """Where the frame is not known, both are folded and the better is kept."""

    def task(
        recording: Recording, work: Work, model: Model, folder: FoldFolder | None, first: int
    ) -> list[Folded]:
        requests = [_request(entry, frame_is_known, recording) for entry in listed]
        return folded_rows(recording, requests, work, model, folder, first)

    return task


def _request(entry: Listed, frame_is_known: bool, recording: Recording) -> Request:
    motion, observation = recording.motion, recording.motion.observation
    dm = recording.dm if isinstance(recording, Series) else entry.dm
    if math.isnan(dm) and not isinstance(recording, Series):
        raise InputError("raw data need a DM to be folded at; give --dm")
    if entry.is_barycentric and motion.barycentric_s is None:
        raise InputError(
            f"{entry.name} has a barycentric period, but the header lacks the site, position or date to "
            "convert it; give the period as observed with --period"
        )
    if frame_is_known and observation.is_barycentric and not entry.is_barycentric:
        raise InputError(f"{entry.name} has a topocentric period, but these data are barycentred")
    spin = entry.freq_hz, entry.fdot, entry.fddot
    phases = [motion.phase_of(spin, entry.epoch_mjd, entry.is_barycentric)]
    if not frame_is_known and motion.barycentric_s is not None:
        other = motion.phase_of(spin, entry.epoch_mjd, True)
        if abs(spin_at(other - phases[0], motion.middle_s)[0]) * observation.duration_s > _SAME_FRAME_TURNS:
            phases.append(other)
    ends_hz = [spin_at(phases[0], seconds)[0] for seconds in (0, observation.duration_s)]
    if not 1 / observation.duration_s <= min(ends_hz) <= max(ends_hz) <= 0.5 / observation.tsamp_s:
        raise InputError(
            f"{entry.name} cannot be folded: its period must stay between two samples "
            f"({2 * observation.tsamp_s:.3g} s) and the length of the data ({observation.duration_s:.4g} s)"
        )
    if dm * observation.unit_sweep_s > observation.duration_s:
        raise InputError(f"{entry.name} cannot be folded: at DM {dm:g} the sweep outlasts the data")
    return Request(tuple(Target(phase, dm, math.nan) for phase in phases), name=entry.name)
