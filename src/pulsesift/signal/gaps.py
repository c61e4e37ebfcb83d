"""The stretches of time in which cleaning left hardly anything."""

from collections.abc import Iterable

import numpy as np

from pulsesift.signal.mask_log import TileMask
from pulsesift.signal.plan import Plan

_SHORTEST_GAP_SAMPLES = 16
_MOST_GAPS_LISTED = 8


def blind_stretches(plan: Plan, masks: Iterable[TileMask]) -> list[str]:
    """A line that lists them, if there are any."""
    if not (gaps := gaps_s(plan, masks)):
        return []
    listed = ", ".join(f"{start:.3f}-{stop:.3f} s" for start, stop in gaps[:_MOST_GAPS_LISTED])
    more = f" and {len(gaps) - _MOST_GAPS_LISTED} more" if len(gaps) > _MOST_GAPS_LISTED else ""
    return [f"little or no usable data for {sum(stop - start for start, stop in gaps):.3g} s: {listed}{more}"]


def gaps_s(plan: Plan, masks: Iterable[TileMask]) -> list[tuple[float, float]]:
    """Starts and stops, in seconds from the start."""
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
