"""A whole simulated observation, made on demand."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.observation import Block, Observation
from pulsesift.simulate.burst import Burst
from pulsesift.simulate.digitiser import Digitiser
from pulsesift.simulate.interference import Interference
from pulsesift.simulate.noise import fill_noise, noise_quantiles, radiometer_quantiles
from pulsesift.simulate.pulsar import Pulsar, PulsarTrack
from pulsesift.simulate.track import render

BATCH_PIXELS = 1 << 21
"""Enough to hide the Python call that each source of interference costs, and still within the cache."""


@dataclass(frozen=True, eq=False)
class ArraySource:
    """A source whose samples, (time, channel), are all in memory."""

    observation: Observation
    samples: NDArray

    def read(self, start: int, count: int) -> Block:
        return Block.unscaled(self.samples[start : start + count])


class Simulation:
    """Noise, interference, bursts and pulsars. A sample depends only on the arguments and its position.

    The noise is skewed as the time-bandwidth product demands, unless `gaussian_noise` is set.
    """

    def __init__(
        self,
        observation: Observation,
        bursts: Iterable[Burst] = (),
        interference: Iterable[Interference] = (),
        seed: int = 0,
        *,
        pulsars: Iterable[Pulsar] = (),
        flat_bandpass: bool = False,
        gaussian_noise: bool = False,
    ) -> None:
        if not 0 <= seed < 2**63:
            raise InputError(f"the seed must be between 0 and 2^63, not {seed}")
        self.observation = observation
        self.tracks = tuple(render(burst, observation) for burst in bursts)
        self.pulsar_tracks = tuple(PulsarTrack(pulsar, observation) for pulsar in pulsars)
        self.interference = tuple(interference)
        self.seed = int(seed)
        self._quantiles = noise_quantiles() if gaussian_noise else radiometer_quantiles(observation)
        self._digitiser = Digitiser.for_observation(observation, seed, flat_bandpass)
        self._in_signal_order = sorted(self.interference, key=lambda source: source.stage)

    def read(self, start: int, count: int) -> Block:
        samples = self._digitiser.empty(count)
        rows = max(BATCH_PIXELS // self.observation.nchan, 1)
        scratch = np.empty((min(rows, count), self.observation.nchan), np.float32)
        for first in range(0, count, rows):
            block = scratch[: count - first]
            self._fill(block, start + first)
            self._digitiser.store(block, samples[first : first + rows])
        return Block.unscaled(samples)

    def in_memory(self) -> ArraySource:
        """The same data, made once, for reading more than once."""
        samples = self.read(0, self.observation.nsamples).samples
        samples.flags.writeable = False
        return ArraySource(self.observation, samples)

    def _fill(self, block: NDArray[np.float32], start: int) -> None:
        fill_noise(block, start, self.seed, self._quantiles)
        for track in self.tracks:
            track.add_to(block, start)
        for pulsar in self.pulsar_tracks:
            pulsar.add_to(block, start)
        for source in self._in_signal_order:
            source.apply(block, start, self.observation)
