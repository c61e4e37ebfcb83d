"""Random numbers that depend only on a seed and a position, so any stretch of data can be made alone."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import inlined, kernel

T = TypeVar("T")


@inlined
def random_bits(key: np.uint64, position: int) -> np.uint64:
    """Output number `position` of the SplitMix64 generator that starts at `key`."""
    bits = np.uint64(key) + np.uint64(position) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def stream_key(seed: int, stream: int) -> np.uint64:
    """A starting point far from that of any other seed or stream."""
    return random_bits(random_bits(np.uint64(seed), 1), stream)


@inlined
def uniform(key: np.uint64, position: int) -> float:
    """Strictly between 0 and 1."""
    return (float(random_bits(key, position) >> np.uint64(12)) + 0.5) * 2.0**-52


@kernel
def uniform_at(seed: int, stream: int, positions: NDArray[np.float64]) -> NDArray[np.float64]:
    """Between 0 and 1, drawn afresh at each whole number of `positions` and held until the next."""
    key = stream_key(seed, stream)
    values = np.empty(len(positions))
    for i, position in enumerate(positions):
        values[i] = uniform(key, int(np.floor(position)))
    return values


@kernel
def wobble_at(seed: int, stream: int, positions: NDArray[np.float64]) -> NDArray[np.float64]:
    """A smooth random curve with mean 0 and spread 1, which forgets itself over a unit or two."""
    key = stream_key(seed, stream)
    phase = uniform(stream_key(seed, ~stream), 0)
    values = np.empty(len(positions))
    for i, position in enumerate(positions):
        knot = int(np.floor(position + phase))
        part = position + phase - knot
        # A quadratic B-spline through uniform knots; 4.67 restores unit spread.
        values[i] = 4.67 * (
            0.5 * (1 - part) ** 2 * uniform(key, knot - 1)
            + (0.5 + part * (1 - part)) * uniform(key, knot)
            + 0.5 * part**2 * uniform(key, knot + 1)
            - 0.5
        )
    return values


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def sometimes(rng: np.random.Generator, chance: float, value: float, otherwise: float = 0.0) -> float:
    return float(value) if rng.random() < chance else otherwise


def pick(rng: np.random.Generator, options: Sequence[T]) -> T:
    return options[int(rng.integers(len(options)))]


def new_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**62))
