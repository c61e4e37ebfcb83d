"""Spare the network and refinement the many proposals that one bright pulse makes in parts of the band."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from pulsesift.bursts.candidate import Sweep
from pulsesift.bursts.merge import runs_beside
from pulsesift.bursts.overlap import SNR, WIDTH, as_table
from pulsesift.observation import Observation

_BRIGHT_SNR = 20.0
_ALIKE_WIDTHS = 4.5


def split_twins(proposals: Sequence[Sweep], observation: Observation) -> tuple[list[Sweep], list[Sweep]]:
    """The proposals, brightest first, apart from those that lie on a brighter one; and those."""
    table, delays_s = as_table(proposals), observation.ranked_delays_s
    is_twin, leaders, count = np.zeros(len(table), np.bool_), np.empty_like(table), 0
    for index in np.flatnonzero(table[:, SNR] > _BRIGHT_SNR).tolist():
        is_twin[index] = _lies_on(table[index], leaders[:count], delays_s)
        if not is_twin[index]:
            leaders[count], count = table[index], count + 1
    return list(compress(proposals, ~is_twin)), list(compress(proposals, is_twin))


def unclaimed(twins: Sequence[Sweep], bursts: Sequence[Sweep], observation: Observation) -> list[Sweep]:
    """The twins that lie on none of the measured bursts."""
    table, delays_s = as_table(bursts), observation.ranked_delays_s
    return [
        twin for twin, row in zip(twins, as_table(twins), strict=True) if not _lies_on(row, table, delays_s)
    ]


def _lies_on(sweep: NDArray, others: NDArray, delays_s: NDArray) -> bool:
    ratios = others[:, WIDTH] / sweep[WIDTH]
    reaches_s = np.maximum(others[:, WIDTH], sweep[WIDTH])
    is_alike = (ratios < _ALIKE_WIDTHS) & (ratios > 1 / _ALIKE_WIDTHS) & (2 * others[:, SNR] > sweep[SNR])
    return bool((is_alike & runs_beside(sweep, others, reaches_s, delays_s)).any())
