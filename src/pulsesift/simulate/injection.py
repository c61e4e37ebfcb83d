"""Bursts added to data that already exist."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.kernel import kernel
from pulsesift.observation import Block, Source
from pulsesift.simulate.burst import Burst
from pulsesift.simulate.randomness import stream_key, uniform
from pulsesift.simulate.track import Track, render

SEGMENTS, SEGMENT_SAMPLES = 16, 128
STRETCH_SAMPLES = SEGMENTS * SEGMENT_SAMPLES
"""Bursts that begin and end in the same stretches of this length share one measurement of the noise."""
CLIPPING_BITS = 2
"""At this depth or less, so many samples sit on the top level that plain addition would lose S/N."""


@dataclass(frozen=True, eq=False)
class _Noise:
    """Statistics of each channel's intensity, (channel,), all zero where the channel is dead."""

    sigma: NDArray[np.float32]
    ceiling: NDArray[np.float32]
    mean: NDArray[np.float32]
    lost_in_sharing: NDArray[np.float32]
    """The part of an addition that is clipped when a file shares it between two few-bit polarisations."""

    @classmethod
    def measure(cls, source: Source, first: int, stop: int) -> "_Noise":
        """Sigma is a median over short segments, which neither drift nor the odd impulse or dropout moves."""
        total = source.observation.nsamples
        length = min(SEGMENT_SAMPLES, total)
        first = int(np.clip(first, 0, max(total - STRETCH_SAMPLES, 0)))
        last = int(np.clip(stop, min(first + STRETCH_SAMPLES, total), total)) - length
        starts = np.unique(np.linspace(first, last, SEGMENTS).astype(int))
        segments = np.stack([source.read(int(start), length).intensity() for start in starts])
        highest = segments.max(axis=1)
        unusable = ~(highest > segments.min(axis=1))

        def over_segments(reduce: Callable, values: NDArray) -> NDArray[np.float32]:
            return reduce(np.ma.array(values, mask=unusable), axis=0).filled(0).astype(np.float32)

        lost = np.zeros(source.observation.nchan, np.float32)
        if source.observation.nbits <= CLIPPING_BITS:
            # More values than the depth has levels mean two polarisations. Either may be full, unseen.
            values = 1 + np.count_nonzero(np.diff(np.sort(segments, axis=1), axis=1), axis=1)
            summed = over_segments(np.ma.median, values) > 2**source.observation.nbits
            both_full = over_segments(np.ma.mean, (segments == highest[:, None]).mean(axis=1))
            lost = summed * np.sqrt(both_full) / 2
        # Squares of floats in extreme units would overflow or vanish; a power of two rounds nothing.
        _, exponents = np.frexp(np.abs(segments).max(axis=1))
        spreads = np.ldexp(segments, -exponents[:, None]).std(axis=1, ddof=min(length - 1, 1))
        return cls(
            sigma=over_segments(np.ma.median, np.ldexp(spreads, exponents)),
            ceiling=over_segments(np.ma.max, highest),
            mean=over_segments(np.ma.mean, segments.mean(axis=1)),
            lost_in_sharing=lost,
        )

    def below_ceiling(
        self, added: NDArray[np.float32], intensity: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        """The same addition on average, given to each sample in proportion to the room above it."""
        typical_room = np.where(self.sigma > 0, self.ceiling - self.mean, np.float32(1))
        return np.minimum(added / typical_room, 1) * np.fmax(self.ceiling - intensity, 0)


class Injected:
    """A source plus bursts. Their S/N counts the live channels, against the noise measured around each."""

    def __init__(
        self, source: Source, bursts: Iterable[Burst], seed: int = 0, skip_dead: bool = False
    ) -> None:
        """A burst that falls wholly on dead channels or a gap is refused, or with `skip_dead` left out."""
        self.observation = observation = source.observation
        self._source = source
        self._seed = seed
        self._tracks_on: dict[_Noise, list[Track]] = defaultdict(list)
        measured: dict[tuple[int, int], _Noise] = {}
        tracks = []
        for burst in bursts:
            first, last = (
                int(time_s / observation.tsamp_s // STRETCH_SAMPLES) * STRETCH_SAMPLES
                for time_s in (burst.toa_s, burst.toa_s + burst.dm * observation.unit_sweep_s)
            )
            if (first, last) not in measured:
                measured[first, last] = _Noise.measure(source, first, last + STRETCH_SAMPLES)
            noise = measured[first, last]
            try:
                tracks.append(render(burst, observation, live=noise.sigma > 0))
            except InputError:
                if skip_dead:
                    continue
                raise
            self._tracks_on[noise].append(tracks[-1])
        self.tracks = tuple(tracks)

    def change(self, start: int, intensity: NDArray[np.float32]) -> NDArray[np.float32]:
        """What to add to `intensity`, (time, channel), the source's own from sample `start` on.

        It allows for the clipping that follows when the sum is written back into a file.
        """
        return self._change(start, intensity, for_file=True)

    def _change(self, start: int, intensity: NDArray[np.float32], for_file: bool) -> NDArray[np.float32]:
        change = np.zeros(intensity.shape, np.float32)
        clips = self.observation.nbits <= CLIPPING_BITS
        for noise, tracks in self._tracks_on.items():
            if any(track.overlaps(start, len(change)) for track in tracks):
                added = np.zeros_like(change) if clips else change
                sigma = noise.sigma / (1 - noise.lost_in_sharing) if for_file else noise.sigma
                for track in tracks:
                    track.add_to(added, start, sigma)
                if clips:
                    change += noise.below_ceiling(added, intensity + change)
        return change

    def read(self, start: int, count: int) -> Block:
        """The block keeps its type and scales, as it would in a file."""
        block = self._source.read(start, count)
        if not any(track.overlaps(start, count) for track in self.tracks):
            return block
        levels = self._change(start, block.intensity(), for_file=False)
        levels /= np.where(block.scale == 0, np.inf, block.scale)
        samples: NDArray = block.samples.copy()
        if samples.dtype == np.float32:
            samples += levels
        else:
            _add_rounding_at_random(samples, levels, start, self._seed, np.iinfo(samples.dtype.name).max)
        return Block(samples, block.scale, block.offset)


@kernel
def _add_rounding_at_random(
    samples: NDArray[np.unsignedinteger], levels: NDArray[np.float32], start: int, seed: int, top: int
) -> None:
    """Rounding to the nearest level would lose a burst that is under half a level in every pixel."""
    for row in range(len(samples)):
        # The complement keeps these draws apart from a simulation's noise with the same seed.
        key = stream_key(~seed, start + row)
        for channel in range(samples.shape[1]):
            if levels[row, channel] != 0:
                level = samples[row, channel] + np.floor(levels[row, channel] + uniform(key, channel))
                samples[row, channel] = min(max(level, 0), top)
