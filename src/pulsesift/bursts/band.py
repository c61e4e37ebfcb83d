"""The band as the single-pulse chain counts it: channels from the highest down, in rows."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pulsesift.bursts.candidate import Sweep
from pulsesift.observation import Observation


@dataclass(frozen=True)
class Rows:
    """An even division of a range of channels. With more rows than channels, some are empty."""

    edges: NDArray[np.intp]
    freqs_mhz: NDArray[np.float64]
    edge_freqs_mhz: NDArray[np.float64]
    unit_delays_s: NDArray[np.float64]
    """Delay of each row's middle behind the highest channel at DM 1."""
    edge_delays_s: NDArray[np.float64]

    def span_s(self, band: slice) -> float:
        """The sweep across these rows at DM 1; never zero."""
        return max(float(self.edge_delays_s[band.stop] - self.edge_delays_s[band.start]), 1e-30)

    def between(self, first: int, stop: int) -> slice:
        """The rows nearest to a range of channels; never empty."""
        count, lowest = len(self.edges) - 1, int(self.edges[0])
        scale = count / (int(self.edges[-1]) - lowest)
        start = min(round((first - lowest) * scale), count - 1)
        return slice(start, max(round((stop - lowest) * scale), start + 1))


@functools.lru_cache(maxsize=128)
def rows_of(observation: Observation, count: int, first: int = 0, stop: int | None = None) -> Rows:
    """`count` rows from channel `first` to `stop`, by default over the whole band."""
    edges = first + (np.arange(count + 1) * ((stop or observation.nchan) - first) + count // 2) // count
    ranks = np.arange(observation.nchan)
    freqs, delays = observation.freqs_mhz[observation.channels_at(ranks)], observation.ranked_delays_s
    middles = (edges[1:] + edges[:-1] - 1) / 2
    edge_freqs = np.interp(edges - 0.5, ranks, freqs)
    edge_freqs += observation.channel_width_mhz / 2 * ((edges == 0) - 1.0 * (edges == observation.nchan))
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
