"""How strong a fold is when its rows are turned against each other: the search in DM or period."""

import numpy as np
from numpy.typing import NDArray

from pulsesift.dispersion import delay_s
from pulsesift.kernel import kernel


def turns_per_dm(freqs_mhz: NDArray[np.floating], period_s: float) -> NDArray[np.float64]:
    """(sub-band,): how far one unit of DM delays each behind the highest."""
    return delay_s(1.0, freqs_mhz, freqs_mhz.max()) / period_s


def dm_window(dm: float, reach: float, trials: int) -> NDArray[np.float64]:
    """Trial DMs within `reach` of `dm`. As in prepfold, a window that would pass below zero starts there."""
    return max(dm - reach, 0) + np.linspace(0, 2 * reach, trials)


def stacked(rows: NDArray[np.floating], turns: NDArray[np.floating]) -> NDArray[np.float32]:
    """(trial, bin): the sum of `rows` (row, bin), each moved earlier by `turns` (trial, row)."""
    return _stacked(np.tile(rows.astype(np.float32), 2), np.ascontiguousarray(turns, np.float64))


def stacked_power(rows: NDArray[np.floating], turns: NDArray[np.floating]) -> NDArray[np.float64]:
    """(trial,): the variance of each profile of `stacked`."""
    return _variances(stacked(rows, turns))


@kernel
def _stacked(doubled: NDArray[np.float32], turns: NDArray[np.float64]) -> NDArray[np.float32]:
    bins = doubled.shape[1] // 2
    profiles = np.zeros((len(turns), bins), np.float32)
    for trial in range(len(turns)):
        total = profiles[trial]
        for row in range(len(doubled)):
            turn = turns[trial, row]
            turned = doubled[row, int((turn - np.floor(turn)) * bins + 0.5) :]
            for phase in range(bins):
                total[phase] += turned[phase]
    return profiles


@kernel
def _variances(profiles: NDArray[np.float32]) -> NDArray[np.float64]:
    variances = np.empty(len(profiles))
    for trial in range(len(profiles)):
        variances[trial] = profiles[trial].var()
    return variances
