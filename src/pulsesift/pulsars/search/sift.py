"""Sift: one peak for each signal, whatever its DM, acceleration and harmonic, and none for interference."""

import math

import numpy as np
from numpy.typing import NDArray

from pulsesift.formats.timing import LIGHT_M_S
from pulsesift.observation import Observation

_SAME_WIDTHS = 1.5
_SAME_SHARE = 1e-4
"""An orbit moves a frequency by about this much."""
_DENOMINATORS = np.arange(1, 9)[:, None]
_MOST_NUMERATOR, _RATIO_MARGIN = 16, 1.3
_FAR_WIDTHS, _FLAT_SHARE = 16.0, 0.75
"""Not even a pulsar in a tenth of the band keeps this share of its sigma, smeared over so many widths."""
_ECHO_MARGIN, _SCATTER_PEAK = 2.0, 3.0
_MAINS_HZ = np.outer((50, 60), np.arange(1, 21)).ravel()
_MAINS_WANDER = 2e-3


def sift(peaks: NDArray[np.void], observation: Observation, dm_min: float) -> NDArray[np.void]:
    """The best of each family of `PEAK`s that may be a pulsar, by falling sigma."""
    leaders, is_undispersed = _leaders(peaks, observation)
    kept = ~_harmonics(leaders, observation) & ~is_undispersed
    if observation.nchan > 1:
        return leaders[kept & (leaders["dm"] >= dm_min)]
    # With no DM to tell them apart, the mains are known by their frequency alone.
    offsets_hz = np.abs(leaders["freq_hz"][:, None] - _MAINS_HZ)
    is_mains = (offsets_hz < _MAINS_WANDER * _MAINS_HZ + 0.5 / observation.duration_s).any(axis=1)
    return leaders[kept & ~is_mains]


def _leaders(peaks: NDArray[np.void], observation: Observation) -> tuple[NDArray[np.void], NDArray[np.bool_]]:
    """The best peak at each frequency, and whether it is about as strong at quite other DMs."""
    peaks, duration_s = np.sort(peaks, order=["freq_hz", "dm", "accel"]), observation.duration_s
    freqs_hz, widest = np.ascontiguousarray(peaks["freq_hz"]), 1 / 2
    spread = _SAME_SHARE + (np.ptp(peaks["accel"]) if len(peaks) else 0) * duration_s / (2 * LIGHT_M_S)
    reaches_hz = 2 * _SAME_WIDTHS * widest / duration_s + spread * freqs_hz
    starts, stops = np.searchsorted(freqs_hz, [freqs_hz - reaches_hz, freqs_hz + reaches_hz])
    is_claimed, leaders, is_undispersed = np.zeros(len(peaks), np.bool_), [], []
    for index in np.argsort(-peaks["sigma"], kind="stable").tolist():
        if is_claimed[index]:
            continue
        leader, near = peaks[index], peaks[starts[index] : stops[index]]
        is_same = np.abs(near["freq_hz"] - leader["freq_hz"]) < _reach_hz(leader, near, 1, 1, duration_s)
        is_claimed[starts[index] : stops[index]] |= is_same
        rivals = near[is_same & (near["sigma"] > _FLAT_SHARE * leader["sigma"])]
        smears_turns = np.abs(rivals["dm"] - leader["dm"]) * observation.unit_sweep_s * leader["freq_hz"]
        leaders.append(index)
        is_undispersed.append((smears_turns > np.maximum(_FAR_WIDTHS * rivals["width_turns"], 1)).any())
    return peaks[leaders], np.array(is_undispersed, np.bool_)


def _harmonics(peaks: NDArray[np.void], observation: Observation) -> NDArray[np.bool_]:
    """Which peaks, given best first, are only a harmonic of an earlier one."""
    is_echo, duration_s = np.zeros(len(peaks), np.bool_), observation.duration_s
    for index, leader in enumerate(peaks):
        if is_echo[index]:
            continue
        rest = peaks[index + 1 :]
        numerators = np.rint(rest["freq_hz"] / leader["freq_hz"] * _DENOMINATORS).clip(1)
        misses_hz = np.abs(rest["freq_hz"] - leader["freq_hz"] * numerators / _DENOMINATORS)
        is_related = misses_hz < _reach_hz(leader, rest, numerators, _DENOMINATORS, duration_s)
        is_related &= numerators <= np.maximum(
            _MOST_NUMERATOR, (_DENOMINATORS == 1) * 2 / leader["width_turns"]
        )
        # A fold at a ratio of p to q keeps 1 / sqrt(pq) of a narrow pulse's S/N, and less at another DM.
        smears_turns = np.nan_to_num(rest["dm"] - leader["dm"]) * observation.unit_sweep_s * leader["freq_hz"]
        spread = np.hypot(1, smears_turns / leader["width_turns"] / 2) * numerators * _DENOMINATORS
        is_related &= rest["sigma"] < _RATIO_MARGIN * leader["sigma"] / np.sqrt(spread) + 2
        is_echo[index + 1 :] |= is_related.any(axis=0)
    return is_echo


def echoes(folds: NDArray[np.void], observation: Observation) -> NDArray[np.bool_]:
    """Which folds, as `PEAK`s with their S/N and the best first, show only what a brighter one leaves there.

    A bright pulsar makes a pulse at almost any ratio of its period, once a fold has been tuned to it.
    """
    is_echo = np.zeros(len(folds), np.bool_)
    for index, (freq_hz, snr, width_turns, dm, *_) in enumerate(folds.tolist()):
        if is_echo[index]:
            continue
        rest, harmonics = folds[index + 1 :, None], np.arange(1, 1 + math.ceil(1 / width_turns))
        nearest = np.rint(harmonics * freq_hz / rest["freq_hz"]).clip(1)
        leaks = np.sinc((harmonics * freq_hz - nearest * rest["freq_hz"]) * observation.duration_s) ** 2
        smears_turns = freq_hz * np.nan_to_num(rest["dm"] - dm) * observation.unit_sweep_s
        leaks *= np.abs(np.sinc(harmonics * smears_turns))
        overlaps = (leaks * _gaussian(nearest, rest["width_turns"])) @ _gaussian(harmonics, width_turns)
        # Single pulses, which vary, leave something at any period: one alone, or the scatter of many.
        turns = rest["freq_hz"] * observation.duration_s
        widths = np.hypot(width_turns, smears_turns) / freq_hz * rest["freq_hz"] / rest["width_turns"]
        scatter = (freq_hz * observation.duration_s) ** -0.5 + _SCATTER_PEAK * np.sqrt(rest["width_turns"])
        likeness = width_turns / np.hypot(width_turns, smears_turns) / np.maximum(widths, 1 / widths)
        overlaps += (scatter * np.sqrt(likeness / turns))[:, 0]
        is_echo[index + 1 :] |= _ECHO_MARGIN * snr * overlaps > rest["sigma"][:, 0]
    return is_echo


def _gaussian(harmonics: NDArray, width_turns: NDArray | float) -> NDArray[np.float64]:
    """The amplitudes of a pulse of this width at half height, whose squares sum to about one."""
    spread = 2 * math.pi * width_turns / 2.355
    return np.exp(-0.5 * (spread * harmonics) ** 2) / np.sqrt(
        np.maximum(math.sqrt(math.pi) / 2 / spread - 0.5, 0.3)
    )


def _reach_hz(
    leader: np.void, others: NDArray[np.void], above: NDArray | int, below: NDArray | int, duration_s: float
) -> NDArray[np.float64]:
    """How far `others` may lie from a ratio of the leader's frequency and still be the same signal."""
    # A blunt leader must not claim every sharp peak near it.
    widths = others["width_turns"]
    turns = _SAME_WIDTHS * (widths + np.minimum(leader["width_turns"] * above / below, widths))
    drift = np.abs(others["accel"] - leader["accel"]) * duration_s / (2 * LIGHT_M_S)
    return turns / duration_s + others["freq_hz"] * (drift + _SAME_SHARE * (above * below <= 2))
