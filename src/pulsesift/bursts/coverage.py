"""What a search could not cover, in words."""

from collections.abc import Iterable

import numpy as np

from pulsesift.bursts.maskrcnn.search import beyond_reach
from pulsesift.signal.mask_log import TileMask
from pulsesift.signal.plan import WIDEST_S, Plan

_SHORTEST_GAP_SAMPLES = 16
_MOST_GAPS_LISTED = 8


def unsearched(plan: Plan, masks: Iterable[TileMask], detector: str = "sweep") -> list[str]:
    observation = plan.observation
    notes = beyond_reach(plan) if detector == "maskrcnn" else []
    deepest_dm = plan.levels[-1].history_dm
    whole_sweep_dm = observation.duration_s / observation.unit_sweep_s
    if deepest_dm < plan.dm_max:
        notes.append(
            f"DM above {deepest_dm:.4g} was not searched: {observation.duration_s:.3g} s of data is too short"
        )
    if whole_sweep_dm < deepest_dm:
        notes.append(
            f"above DM {whole_sweep_dm:.4g} a sweep outlasts the data, so only part of it could be searched"
        )
    if plan.widest_s < WIDEST_S:
        notes.append(
            f"pulses wider than {1e3 * plan.widest_s:.3g} ms were not searched: the data are too short"
        )
    if gaps := gaps_s(plan, masks):
        listed = ", ".join(f"{start:.3f}-{stop:.3f} s" for start, stop in gaps[:_MOST_GAPS_LISTED])
        more = f" and {len(gaps) - _MOST_GAPS_LISTED} more" if len(gaps) > _MOST_GAPS_LISTED else ""
        notes.append(
            f"little or no usable data for {sum(stop - start for start, stop in gaps):.3g} s: {listed}{more}"
        )
    return notes


def gaps_s(plan: Plan, masks: Iterable[TileMask]) -> list[tuple[float, float]]:
    """The stretches in which cleaning left hardly anything, in seconds from the start."""
    factor = plan.levels[0].factor
    runs: list[list[int]] = []
    for mask in masks:
        if mask.factor == factor and mask.gaps.any():
            is_gap = np.unpackbits(mask.gaps, count=mask.count).astype(np.int8)
            edges = mask.start + np.flatnonzero(np.diff(is_gap, prepend=0, append=0))
            for start, stop in edges.reshape(-1, 2).tolist():
                if runs and runs[-1][1] == start:
                    runs[-1][1] = stop
                else:
                    runs.append([start, stop])
    tsamp_s = plan.levels[0].tsamp_s
    return [
        (start * tsamp_s, stop * tsamp_s) for start, stop in runs if stop - start >= _SHORTEST_GAP_SAMPLES
    ]
