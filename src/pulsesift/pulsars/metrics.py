"""How well scores and features agree with labels."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pulsesift.pulsars.decide import THRESHOLD

Labels = NDArray[np.bool_]
_MOST_RETRIEVED = 4000


@dataclass(frozen=True)
class Tally:
    """A ratio with nothing below the line is NaN."""

    pulsars: int
    found: int
    others: int
    false: int

    @classmethod
    def of(cls, scores: NDArray[np.floating], labels: Labels, threshold: float = THRESHOLD) -> "Tally":
        accepted = scores >= threshold
        return cls(*(int(which.sum()) for which in (labels, labels & accepted, ~labels, ~labels & accepted)))

    @property
    def precision(self) -> float:
        return self.found / (self.found + self.false or math.nan)

    @property
    def recall(self) -> float:
        return self.found / (self.pulsars or math.nan)

    @property
    def f1(self) -> float:
        return 2 * self.found / (self.pulsars + self.found + self.false or math.nan)


def precision_recall(scores: NDArray[np.floating], labels: Labels) -> tuple[NDArray, NDArray]:
    """Both at each distinct score, from the highest down. There must be a pulsar."""
    order = np.argsort(-scores)
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    found = labels[order].cumsum()[ends]
    return found / (ends + 1), found / labels.sum()


def average_precision(scores: NDArray[np.floating], labels: Labels) -> float:
    if not labels.any():
        return math.nan
    precision, recall = precision_recall(scores, labels)
    return float(precision @ np.diff(recall, prepend=0))


def retrieval(features: NDArray[np.floating], labels: Labels) -> tuple[float, float]:
    """mAP and CMC@1: each candidate ranks all others by the cosine of their features, to find its own class.

    `features` is (candidate, feature). A large set is represented by a fixed random sample.
    """
    chosen = np.random.default_rng(0).permutation(len(labels))[:_MOST_RETRIEVED]
    features, labels = features[chosen], labels[chosen]
    if min(labels.sum(), (~labels).sum()) < 2:
        return math.nan, math.nan
    directions = features / (np.linalg.norm(features, axis=1, keepdims=True) + 1e-12)
    precisions, firsts = [], []
    for query, direction in enumerate(directions):
        likeness, is_alike = (
            np.delete(row, query) for row in (directions @ direction, labels == labels[query])
        )
        precisions.append(average_precision(likeness, is_alike))
        firsts.append(is_alike[likeness.argmax()])
    return float(np.mean(precisions)), float(np.mean(firsts))
