"""What `periodic` and `fold` do with one observation."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pulsesift.errors import InputError
from pulsesift.formats.ephemerides import Listed
from pulsesift.observation import Observation
from pulsesift.pulsars.search.folding import Target
from pulsesift.pulsars.search.motion import spin_at
from pulsesift.pulsars.search.peaks import PEAK
from pulsesift.pulsars.search.sift import echoes
from pulsesift.results.folded import Folded
from pulsesift.results.pulsar_output import as_in_table
from pulsesift.survey.fold_rows import Request, folded_rows
from pulsesift.survey.recordings import Recording, Series, Work

_OTHERS_A_PULSAR = 3
"""The network's probability is for even odds, and a blind search folds far more noise than pulsars."""
_SAME_FRAME_TURNS = 0.5
"""A fold's own search covers this much difference between the two readings of a period."""


def search_task(recording: Recording, work: Work) -> list[Folded]:
    search, motion, most = recording.search(work), recording.motion, work.settings.max_folds
    requests = [
        Request((Target.of(peak, motion),), sigma, search.trials.noise_peaks(sigma, peak["is_ffa"]))
        for peak, sigma in zip(search.peaks, search.peaks["sigma"].tolist(), strict=True)
    ]
    requests.sort(key=lambda request: request.noise_peaks)
    if len(requests) > most:
        work.warn(
            f"only the best {most} of {len(requests)} candidates were folded, down to "
            f"{requests[most - 1].sigma:.1f} sigma; raise --max-folds"
        )
    rows = folded_rows(recording, requests[:most], work)
    rows = [row for row in rows if isinstance(recording, Series) or row.dm >= work.settings.dm_min]
    return [replace(row, score=_among_many(row.score)) for row in _without_echoes(rows, motion.observation)]


def _among_many(score: float) -> float:
    return as_in_table(score / (score + _OTHERS_A_PULSAR * (1 - score)))


def _without_echoes(rows: list[Folded], observation: Observation) -> list[Folded]:
    rows = sorted(rows, key=lambda row: -row.snr - row.sigma)
    folds = [
        (1 / row.period_s, row.snr, 1e-3 * row.width_ms / row.period_s, row.dm, 0, False) for row in rows
    ]
    is_echo = echoes(np.array(folds, PEAK), observation)
    return [row for row, is_dropped in zip(rows, is_echo, strict=True) if not is_dropped]


def fold_task(
    listed: Sequence[Listed], frame_is_known: bool, recording: Recording, work: Work
) -> list[Folded]:
    """Where the frame is not known, both are folded and the better is kept."""
    requests, refusals = [], []
    for entry in listed:
        try:
            requests.append(_request(entry, frame_is_known, recording))
        except InputError as error:
            refusals.append(error)
    if not requests:
        raise refusals[0]
    for refusal in refusals:
        work.warn(str(refusal))
    return folded_rows(recording, requests, work)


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
