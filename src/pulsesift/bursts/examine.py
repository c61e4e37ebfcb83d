"""From a detector's instance to a verdict: infer with IMPIC, refine on the data, and decide."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pulsesift.bursts.candidate import Candidate, Instance, Measurement, Sweep
from pulsesift.bursts.cutout import ROWS
from pulsesift.bursts.impic import SweepFit, impic
from pulsesift.bursts.maskrcnn.inside import pulses_inside
from pulsesift.bursts.refine import has_moved, refine
from pulsesift.bursts.resolution import ring_for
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
ONE_CHANNEL = "it is bright in one channel only"
_REST_SNR = 4.5
_ON_THE_MASK = 0.1
_MASK_MARGIN, _UNMASKED_WIDTHS = 0.5, 1.5
"""A burst reaches this many widths beyond its mask, or from its centre where it has none."""
_THICK_MASK_WIDTHS = 4.0
"""A mask drawn on a coarse picture spans neighbours too, so there a burst reaches this far at most."""
_WIDEST_THICKNESSES = 3
"""No pulse is this many times wider than its mask."""
_SUBBAND_PENALTY = 1.2
"""Noise has many more chances in a part of the band that was picked to suit it."""


def judge(
    rings: Sequence[Ring], detect: Detector, settings: Settings, proposals: Sequence[Sweep]
) -> list[Candidate]:
    observation = rings[0].observation
    instances = detect(rings, proposals)
    candidates = []
    for proposal, instance in zip(proposals, instances, strict=True):
        candidate = _outlined(instance, _WORTH_REFINING, observation)
        if not candidate.rejection:
            fit = _measure(rings, proposal, instance, settings.snr_min, candidate.sweep)
            candidate = _measured(candidate, fit, observation, settings)
        if not candidate.rejection and observation.nchan < ROWS and _is_one_channel(rings, candidate.sweep):
            candidate = replace(candidate, rejection=ONE_CHANNEL)
        candidates.append(replace(candidate, proposal=proposal))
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


def judge_mask(
    rings: Sequence[Ring], min_score: float, settings: Settings, instance: Instance
) -> list[Candidate]:
    """The verdict on each pulse in an instance that had no proposal, and whose mask may be far wider."""
    observation = rings[0].observation
    outlined = _outlined(instance, min_score, observation)
    if outlined.rejection:
        return [outlined]
    guesses = pulses_inside(rings, instance, outlined.sweep, settings.snr_min)
    fits = (_refine_inside(rings, instance, guess, settings.snr_min) for guess in guesses)
    candidates = (_measured(outlined, fit, observation, settings) for fit in fits)
    return [_with_extent(candidate, observation, _THICK_MASK_WIDTHS) for candidate in candidates]


def _is_one_channel(rings: Sequence[Ring], sweep: Sweep) -> bool:
    """Whether little is left without its brightest channel. Among few, the network takes that for a band."""
    ring = ring_for(rings, sweep, sweep.width_s / 4, 0)
    width = max(1, round(sweep.width_s / ring.level.tsamp_s))
    strip = ring.strip(sweep.dm, sweep.toa_s, width, np.arange(sweep.first, sweep.stop + 1))
    sums, variances = strip.restored.sum(axis=1), strip.live.sum(axis=1)
    rest = np.argsort(sums)[:-1]
    return bool(sums[rest].sum() <= _REST_SNR * math.sqrt(variances[rest].sum()))


def _refine_inside(rings: Sequence[Ring], instance: Instance, guess: Sweep, snr_min: float) -> Measurement:
    measured, thickness_s = refine(rings, guess, snr_min), instance.box.width_s
    if measured.width_s > _WIDEST_THICKNESSES * thickness_s or not _is_on_mask(
        instance, measured, max(measured.width_s, thickness_s), rings[0].observation
    ):
        # Refinement has climbed onto something that the network did not outline.
        return refine(rings, guess, snr_min, thickness_s)
    return measured


def _is_on_mask(instance: Instance, sweep: Sweep, width_s: float, observation: Observation) -> bool:
    lags_s = _lags_s(instance, sweep, observation)
    return bool(np.count_nonzero(np.abs(lags_s) < width_s / 2) >= _ON_THE_MASK * len(lags_s))


def _with_extent(candidate: Candidate, observation: Observation, most_widths: float = math.inf) -> Candidate:
    if candidate.rejection:
        return candidate
    before_s, after_s = _extent_s(candidate.instance, candidate.sweep, observation)
    most_s = most_widths * candidate.sweep.width_s
    return replace(candidate, extent_s=(min(before_s, most_s), min(after_s, most_s)))


def _is_settled(proposal: Sweep, candidate: Candidate, observation: Observation) -> bool:
    """Whether the first look was sure, and was at the very thing that has been measured."""
    measured = candidate.sweep
    is_same_band = 0.7 < (measured.stop - measured.first) / (proposal.stop - proposal.first) < 1.5
    return (
        candidate.instance.score >= _CERTAIN
        and is_same_band
        and not has_moved(proposal, measured, observation)
    )


def _outlined(instance: Instance, min_score: float, observation: Observation) -> Candidate:
    """What the instance itself tells, before the data are measured."""
    rejection, fit = _verdict(instance, min_score, observation.top_mhz)
    if not fit:
        return Candidate(instance.box, instance, rejection)
    sweep = replace(instance.box, dm=fit.dm, toa_s=fit.toa_s)
    return Candidate(sweep, instance, rejection, fit.dm, fit.toa_s)


def _measured(
    outlined: Candidate, fit: Measurement, observation: Observation, settings: Settings
) -> Candidate:
    return replace(outlined, sweep=fit, rejection=_rejection(fit, observation.nchan, settings))


def _measure(
    rings: Sequence[Ring], proposal: Sweep, instance: Instance, snr_min: float, guess: Sweep
) -> Measurement:
    observation = rings[0].observation
    measured = refine(rings, guess, snr_min)
    if measured.snr < min(proposal.snr, 2 * snr_min) and guess != proposal:
        # A faint pulse's mask can be too rough to lead back to it.
        measured = max(measured, refine(rings, proposal, snr_min), key=lambda fit: fit.snr)
    if has_moved(guess, measured, observation) and not _is_on_mask(
        instance, measured, measured.width_s, observation
    ):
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
