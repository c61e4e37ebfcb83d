"""From a detector's instance to a verdict: infer with IMPIC, refine on the data, and decide."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from pulsesift.bursts.candidate import Candidate, Instance, Measurement, Sweep
from pulsesift.bursts.impic import SweepFit, impic
from pulsesift.bursts.refine import best_inside, has_moved, refine
from pulsesift.bursts.settings import Settings
from pulsesift.dispersion import delay_s
from pulsesift.errors import InputError
from pulsesift.observation import Observation
from pulsesift.signal.ring import Ring

Detector = Callable[[Sequence[Ring], Sequence[Sweep]], list[Instance]]
"""Gives one instance for each proposal."""
MIN_SCORE = 0.55
_WORTH_REFINING, _CERTAIN = 0.2, 0.9
"""Between these scores, the verdict waits for a second look at the refined sweep."""
LOW_SCORE = "the network's score is low"
NOT_DISPERSION = "the mask does not follow the inverse-square law"
FAINT = "S/N is below the limit"
OUTSIDE_DM_RANGE = "DM is outside the range searched"
_ON_THE_MASK = 0.1
_MASK_MARGIN, _UNMASKED_WIDTHS = 0.5, 1.5
"""A burst reaches this many widths beyond its mask, or from its centre where it has none."""
_SUBBAND_PENALTY = 1.2
"""Noise has many more chances in a part of the band that was picked to suit it."""


def judge(
    rings: Sequence[Ring], detect: Detector, settings: Settings, proposals: Sequence[Sweep]
) -> list[Candidate]:
    observation = rings[0].observation
    instances = detect(rings, proposals)
    candidates = []
    for proposal, instance in zip(proposals, instances, strict=True):
        measure = partial(_measure, rings, proposal, instance, settings.snr_min)
        candidates.append(_examine(instance, _WORTH_REFINING, measure, observation, settings))
    unsure = [
        index
        for index, (proposal, candidate) in enumerate(zip(proposals, candidates, strict=True))
        if not candidate.rejection and not _is_settled(proposal, candidate, observation)
    ]
    if unsure:
        for index, instance in zip(unsure, detect(rings, [candidates[i].sweep for i in unsure]), strict=True):
            verdict = _verdict(instance, MIN_SCORE, observation.top_mhz)[0]
            candidates[index] = replace(candidates[index], instance=instance, rejection=verdict)
    return [_with_extent(candidate, observation) for candidate in candidates]


def judge_mask(rings: Sequence[Ring], min_score: float, settings: Settings, instance: Instance) -> Candidate:
    """The verdict on an instance that had no proposal, and whose mask may be far wider than its pulse."""

    def measure(guess: Sweep) -> Measurement:
        return refine(rings, best_inside(rings, guess), settings.snr_min)

    observation = rings[0].observation
    return _with_extent(_examine(instance, min_score, measure, observation, settings), observation)


def _with_extent(candidate: Candidate, observation: Observation) -> Candidate:
    if candidate.rejection:
        return candidate
    return replace(candidate, extent_s=_extent_s(candidate.instance, candidate.sweep, observation))


def _is_settled(proposal: Sweep, candidate: Candidate, observation: Observation) -> bool:
    """Whether the first look was sure, and was at the very thing that has been measured."""
    measured = candidate.sweep
    is_same_band = 0.7 < (measured.stop - measured.first) / (proposal.stop - proposal.first) < 1.5
    return (
        candidate.instance.score >= _CERTAIN
        and is_same_band
        and not has_moved(proposal, measured, observation)
    )


def _examine(
    instance: Instance,
    min_score: float,
    measure: Callable[[Sweep], Measurement],
    observation: Observation,
    settings: Settings,
) -> Candidate:
    rejection, fit = _verdict(instance, min_score, observation.top_mhz)
    sweep = replace(instance.box, dm=fit.dm, toa_s=fit.toa_s) if fit else instance.box
    if not rejection:
        measured = measure(sweep)
        sweep, rejection = measured, _rejection(measured, observation.nchan, settings)
    return Candidate(sweep, instance, rejection, *((fit.dm, fit.toa_s) if fit else ()))


def _measure(
    rings: Sequence[Ring], proposal: Sweep, instance: Instance, snr_min: float, guess: Sweep
) -> Measurement:
    observation = rings[0].observation
    measured = refine(rings, guess, snr_min)
    if measured.snr < min(proposal.snr, 2 * snr_min) and guess != proposal:
        # A faint pulse's mask can be too rough to lead back to it.
        measured = max(measured, refine(rings, proposal, snr_min), key=lambda fit: fit.snr)
    if len(instance.times_s) and has_moved(guess, measured, observation):
        lags_s = _lags_s(instance, measured, observation)
        if np.count_nonzero(np.abs(lags_s) < measured.width_s / 2) < _ON_THE_MASK * len(lags_s):
            # Refinement has climbed onto a brighter neighbour, so the mask must fence it in.
            fenced = refine(rings, guess, snr_min, max(_extent_s(instance, guess, observation)))
            return fenced if fenced.snr >= snr_min else measured
    return measured


def _verdict(instance: Instance, min_score: float, reference_mhz: float) -> tuple[str, SweepFit | None]:
    """Why the detector's instance is no burst, if so, and IMPIC's fit to its mask."""
    if instance.score < min_score:
        return LOW_SCORE, None
    fit = _infer(instance, reference_mhz)
    return NOT_DISPERSION if fit and _breaks_the_law(fit) else "", fit


def _lags_s(instance: Instance, sweep: Sweep, observation: Observation) -> NDArray[np.float64]:
    """How far each pixel of the mask lies behind the sweep."""
    return instance.times_s - sweep.toa_s - delay_s(sweep.dm, instance.freqs_mhz, observation.top_mhz)


def _extent_s(instance: Instance, sweep: Sweep, observation: Observation) -> tuple[float, float]:
    """How far a burst reaches before and after its sweep. A mask spans its components, but no neighbour."""
    if not len(instance.times_s):
        return _UNMASKED_WIDTHS * sweep.width_s, _UNMASKED_WIDTHS * sweep.width_s
    stray = len(instance.times_s) // 50
    first_s, last_s = np.sort(_lags_s(instance, sweep, observation))[[stray, -1 - stray]].tolist()
    margin_s = _MASK_MARGIN * sweep.width_s
    return max(-first_s, sweep.width_s / 2) + margin_s, max(last_s, sweep.width_s / 2) + margin_s


def _infer(instance: Instance, reference_mhz: float) -> SweepFit | None:
    try:
        return impic(instance.times_s, instance.freqs_mhz, reference_mhz=reference_mhz)
    except InputError:
        # A mask within one row says nothing of DM; refinement then starts from the box.
        return None


def _breaks_the_law(fit: SweepFit) -> bool:
    """Drifting sub-bursts also bend a mask, but by less than its own thickness."""
    return fit.bend > 1 and abs(fit.index - 2) > max(0.5, 5 * fit.index_err)


def _rejection(measured: Measurement, nchan: int, settings: Settings) -> str:
    is_part = measured.stop - measured.first < nchan
    if measured.snr < settings.snr_min + _SUBBAND_PENALTY * is_part:
        return FAINT
    # A pulse right at a limit must not be lost to the error of its DM, nor one at DM 0 let in by it.
    slack = min(2 * measured.dm_err, measured.dm / 10) if math.isfinite(measured.dm_err) else 0
    return "" if settings.dm_min - slack <= measured.dm <= settings.dm_max + slack else OUTSIDE_DM_RANGE
