"""Merge: one candidate a pulse, whichever blocks, levels and sub-bands found it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pulsesift.bursts.candidate import Candidate, Sweep
from pulsesift.bursts.overlap import BASELINE_WIDTHS, DM, TOA, WIDTH, as_table, unexplained
from pulsesift.observation import Observation

DUPLICATE = "part of a brighter burst"
_OWN_SNR = 5.5
_COMPONENT_WIDTHS = 1.5
"""Pulses closer than this many times the sum of their widths are components of one burst."""


def merge(candidates: Sequence[Candidate], observation: Observation) -> list[Candidate]:
    """The accepted `candidates`, brightest first, with repeats of brighter ones marked as rejected."""
    if not candidates:
        return []
    ranked = sorted(candidates, key=lambda candidate: -candidate.sweep.snr)
    table = as_table([candidate.sweep for candidate in ranked])
    is_own = unexplained(table, 0, _OWN_SNR, observation)
    delays_s = np.sort(observation.unit_delays_s)
    by_time = np.argsort(table[:, TOA])
    reach_s = 2 * _COMPONENT_WIDTHS * table[:, WIDTH].max() + np.ptp(table[:, DM]) * observation.unit_sweep_s
    starts, stops = np.searchsorted(table[by_time, TOA], table[:, TOA] + np.array([[-reach_s], [reach_s]]))
    for index, candidate in enumerate(ranked):
        near = by_time[starts[index] : stops[index]]
        # Components chain through one another, so even those already merged can claim fainter ones.
        brighter = table[near[(near < index) & is_own[near]]]
        if not is_own[index] or _is_component(candidate.sweep, brighter, delays_s):
            ranked[index] = replace(candidate, rejection=DUPLICATE, views=None)
    return ranked


def _is_component(sweep: Sweep, brighter: NDArray[np.float64], delays_s: NDArray[np.float64]) -> bool:
    """Whether the sweep runs close beside any in a table of brighter ones."""
    extra_dms = sweep.dm - brighter[:, DM]
    gaps_s = sweep.toa_s - brighter[:, TOA] + extra_dms * delays_s[(sweep.first + sweep.stop) // 2]
    turns_s = extra_dms * (delays_s[sweep.stop - 1] - delays_s[sweep.first])
    reaches_s = _COMPONENT_WIDTHS * (sweep.width_s + brighter[:, WIDTH])
    is_alike = brighter[:, WIDTH] < BASELINE_WIDTHS * sweep.width_s
    return bool((is_alike & (np.abs(gaps_s) < reaches_s) & (np.abs(turns_s) < 2 * reaches_s)).any())
