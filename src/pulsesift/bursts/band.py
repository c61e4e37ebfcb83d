"""The band as the single-pulse chain counts it: channels from the highest down, in rows."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pulsesift.bursts.candidate import Sweep
from pulsesift.observation import Observation


@dataclass(frozen=True)
class Rows:
    """An even division of the channels. With more rows than channels, some are empty."""

    edges: NDArray[np.intp]
    freqs_mhz: NDArray[np.float64]
    edge_freqs_mhz: NDArray[np.float64]
    unit_delays_s: NDArray[np.float64]
    """Delay of each row's middle behind the highest channel at DM 1."""
    edge_delays_s: NDArray[np.float64]

    def between(self, first: int, stop: int) -> slice:
        """The rows nearest to a range of channels; never empty."""
        scale = (len(self.edges) - 1) / self.edges[-1]
        start = min(round(first * scale), len(self.edges) - 2)
        return slice(start, max(round(stop * scale), start + 1))


@functools.lru_cache(maxsize=16)
def rows_of(observation: Observation, count: int) -> Rows:
    edges = (np.arange(count + 1) * observation.nchan + count // 2) // count
    ranks = np.arange(observation.nchan)
    freqs, delays = np.sort(observation.freqs_mhz)[::-1], np.sort(observation.unit_delays_s)
    middles = (edges[1:] + edges[:-1] - 1) / 2
    edge_freqs = np.interp(edges - 0.5, ranks, freqs)
    edge_freqs[[0, -1]] += np.array([0.5, -0.5]) * observation.channel_width_mhz
    return Rows(
        edges,
        np.interp(middles, ranks, freqs),
        edge_freqs,
        np.interp(middles, ranks, delays),
        np.interp(edges - 0.5, ranks, delays),
    )


def band_mhz(sweep: Sweep, observation: Observation) -> tuple[float, float]:
    """The outer edges of a sweep's lowest and highest channels."""
    low, high = observation.freqs_mhz[observation.channels_at(np.array([sweep.stop - 1, sweep.first]))]
    return float(low - observation.channel_width_mhz / 2), float(high + observation.channel_width_mhz / 2)
