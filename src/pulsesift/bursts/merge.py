"""Merge: one candidate a pulse, whichever blocks, levels and sub-bands found it."""

import bisect
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pulsesift.bursts.candidate import Candidate, Sweep
from pulsesift.bursts.overlap import BASELINE_WIDTHS, as_table, unexplained
from pulsesift.observation import Observation

DUPLICATE = "part of a brighter burst"
_OWN_SNR = 5.5
_COMPONENT_WIDTHS = 1.5
"""Pulses closer than this many times the sum of their widths are components of one burst."""


def merge(candidates: Sequence[Candidate], observation: Observation) -> list[Candidate]:
    """The accepted `candidates`, brightest first, with repeats of brighter ones marked as rejected."""
    ranked = sorted(candidates, key=lambda candidate: -candidate.sweep.snr)
    sweeps = [candidate.sweep for candidate in ranked]
    is_own = unexplained(as_table(sweeps), 0, _OWN_SNR, observation)
    delays = np.sort(observation.unit_delays_s)
    # Components chain through one another, so even those already merged can claim fainter ones.
    seen: list[tuple[float, int]] = []
    reach_s = 2 * _COMPONENT_WIDTHS * max((sweep.width_s for sweep in sweeps), default=0)
    reach_s += float(np.ptp([sweep.dm for sweep in sweeps] or [0])) * observation.unit_sweep_s
    for index, sweep in enumerate(sweeps):
        near = seen[
            bisect.bisect(seen, (sweep.toa_s - reach_s,)) : bisect.bisect(seen, (sweep.toa_s + reach_s,))
        ]
        is_component = any(_is_component(sweep, sweeps[other], delays) for _, other in near)
        if is_own[index]:
            bisect.insort(seen, (sweep.toa_s, index))
        if is_component or not is_own[index]:
            ranked[index] = replace(ranked[index], rejection=DUPLICATE, views=None)
    return ranked


def _is_component(sweep: Sweep, brighter: Sweep, delays: np.ndarray) -> bool:
    middle_s = delays[(sweep.first + sweep.stop) // 2]
    gap_s = sweep.toa_s - brighter.toa_s + (sweep.dm - brighter.dm) * middle_s
    turn_s = (sweep.dm - brighter.dm) * (delays[sweep.stop - 1] - delays[sweep.first])
    reach_s = _COMPONENT_WIDTHS * (sweep.width_s + brighter.width_s)
    is_alike = brighter.width_s < BASELINE_WIDTHS * sweep.width_s
    return is_alike and bool(abs(gap_s) < reach_s and abs(turn_s) < 2 * reach_s)
