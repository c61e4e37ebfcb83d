"""From a detector's instance to a verdict: infer with IMPIC, refine on the data, and decide."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from pulsesift.bursts.candidate import Candidate, Instance, Measurement, Sweep
from pulsesift.bursts.impic import SweepFit, impic
from pulsesift.bursts.refine import has_moved, refine
from pulsesift.bursts.settings import Settings
from pulsesift.errors import InputError
from pulsesift.signal.ring import Ring

Detector = Callable[[Sequence[Ring], Sequence[Sweep]], list[Instance]]
"""Gives one instance for each proposal."""
MIN_SCORE = 0.55
LOW_SCORE = "the network's score is low"
NOT_DISPERSION = "the mask does not follow the inverse-square law"
FAINT = "S/N is below the limit"
OUTSIDE_DM_RANGE = "DM is outside the range searched"
_SUBBAND_PENALTY = 0.8
"""Noise has many more chances in a part of the band that was picked to suit it."""


def judge(
    rings: Sequence[Ring], detect: Detector, settings: Settings, proposals: Sequence[Sweep]
) -> list[Candidate]:
    candidates = []
    for proposal, instance in zip(proposals, detect(rings, proposals), strict=True):
        candidate = _examine(rings, proposal, instance, settings)
        # Where refinement has wandered off, the detector's verdict was on something else.
        if not candidate.rejection and has_moved(proposal, candidate.sweep, rings[0].observation):
            (instance,) = detect(rings, [replace(candidate.sweep, first=proposal.first, stop=proposal.stop)])
            candidate = replace(
                candidate, instance=instance, rejection=LOW_SCORE if instance.score < MIN_SCORE else ""
            )
        candidates.append(candidate)
    return candidates


def _examine(rings: Sequence[Ring], proposal: Sweep, instance: Instance, settings: Settings) -> Candidate:
    observation = rings[0].observation
    guess = instance.box
    if instance.score < MIN_SCORE:
        return Candidate(guess, instance, LOW_SCORE)
    fit = _infer(instance, observation.top_mhz)
    if fit is not None:
        guess = replace(guess, dm=fit.dm, toa_s=fit.toa_s)
        if _breaks_the_law(fit):
            return Candidate(guess, instance, NOT_DISPERSION, fit.dm, fit.toa_s)
    measured = refine(rings, guess, settings.snr_min)
    if measured.snr < min(proposal.snr, 2 * settings.snr_min) and guess != proposal:
        # A faint pulse's mask can be too rough to lead back to it.
        measured = max(measured, refine(rings, proposal, settings.snr_min), key=lambda fit: fit.snr)
    rejection = _rejection(measured, observation.nchan, settings)
    return Candidate(measured, instance, rejection, *((fit.dm, fit.toa_s) if fit else ()))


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
