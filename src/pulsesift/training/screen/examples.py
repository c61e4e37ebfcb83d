"""Training examples: simulated candidates, real ones, and real negatives with a pulsar added."""

import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from pulsesift.fold import VIEWS, Fold
from pulsesift.formats.folded import read_fold
from pulsesift.progress import Progress
from pulsesift.pulsars.inputs import LARGEST, SHAPES, prepare
from pulsesift.simulate.folds import inject_pulsar, random_labelled
from pulsesift.simulate.randomness import pick
from pulsesift.training.memory import room_for
from pulsesift.training.screen.searched import searched_folds

STEP = LARGEST / 127
"""Views are kept as bytes, in steps of this."""
EXAMPLE = np.dtype(
    [(name, np.int8 if name in VIEWS else np.float32, shape) for name, shape in SHAPES.items()]
    + [("is_pulsar", np.float32), ("snr", np.float32)]
)
_SHARD = 250
_INJECTED_SHARE, _SEARCHED_SHARE = 0.3, 0.06

Real = Path | Fold
Classes = tuple[Sequence[Real], Sequence[Real]]
"""Files or folds of negatives, and of pulsars."""


def make_examples(
    seed: Sequence[int],
    count: int,
    workers: int,
    progress: Progress,
    real: Classes = ((), ()),
    real_share: float = 0,
) -> NDArray[np.void]:
    """The same for any number of `workers`."""
    examples = room_for(count, EXAMPLE, "--examples")
    starts = range(0, count, _SHARD)
    rng = np.random.default_rng(seed)
    shards = ([_source(rng, real, real_share) for _ in examples[start : start + _SHARD]] for start in starts)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        for start, shard in zip(starts, pool.map(partial(_shard, seed), starts, shards), strict=True):
            examples[start : start + _SHARD] = shard
            progress("Simulating", start + len(shard), count)
    return examples


def as_example(fold: Fold, is_pulsar: bool) -> tuple[object, ...]:
    prepared = prepare(fold)
    arrays = (np.rint(array / STEP) if name in VIEWS else array for name, array in prepared.inputs.items())
    return *arrays, is_pulsar, prepared.snr


def _source(rng: Generator, real: Classes, real_share: float) -> tuple[Real, bool] | None:
    """A real candidate and its label, from either class alike; or nothing, to simulate."""
    if not any(real) or rng.random() >= real_share:
        return None
    is_pulsar = pick(rng, [label for label in (False, True) if real[label]])
    return pick(rng, real[is_pulsar]), is_pulsar


def _shard(seed: Sequence[int], start: int, sources: list[tuple[Real, bool] | None]) -> NDArray[np.void]:
    rng = np.random.default_rng([*seed, start + 1])
    searched = searched_folds(rng)

    def simulated() -> tuple[Fold, bool]:
        return next(searched) if rng.random() < _SEARCHED_SHARE else random_labelled(rng)

    drawn = (_varied(rng, *source) if source else simulated() for source in sources)
    return np.array([as_example(*candidate) for candidate in drawn], EXAMPLE)


def _varied(rng: Generator, real: Real, is_pulsar: bool) -> tuple[Fold, bool]:
    fold = real if isinstance(real, Fold) else read_fold(real)
    if not is_pulsar and rng.random() < _INJECTED_SHARE and (injected := inject_pulsar(rng, fold)):
        return injected, True
    return fold, is_pulsar
