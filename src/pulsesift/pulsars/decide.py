"""From the probabilities of the network's heads to one score."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pulsesift.fold import VIEWS

HEADS = (*VIEWS, "fusion", "joint")
"""One for each view, the cross-feature fusion of the two images, and one that sees everything."""
DECISIONS = ("joint", "paper")
THRESHOLD = 0.5
_FUSION, _JOINT = HEADS.index("fusion"), HEADS.index("joint")

Probabilities = NDArray[np.floating]


def where_present(heads: Probabilities, present: NDArray[np.floating]) -> Probabilities:
    """`heads` (candidate, head) with NaN where a head lacks its views. `present` is (candidate, view)."""
    has_views = np.column_stack([present, present[:, 2:].all(axis=1), present.any(axis=1)])
    return np.where(has_views, heads, np.nan)


def decide(heads: Probabilities, accuracies: Sequence[float], decision: str) -> Probabilities:
    """(candidate,), from `heads` as `where_present` leaves them. Two images alone are the fusion module's."""
    scores = heads[:, _JOINT] if decision == "joint" else discriminate(heads, accuracies)
    only_images = np.isnan(heads[:, :2]).all(axis=1) & ~np.isnan(heads[:, _FUSION])
    return np.where(only_images, heads[:, _FUSION], scores)


def discriminate(
    heads: Probabilities, accuracies: Sequence[float], order: Sequence[int] = (0, 1), minkowski_p: float = 2
) -> Probabilities:
    """The paper's discriminative output. `order` names the view that speaks first and the one that checks it.

    The first verdict is overturned when the second view and the fusion module together disagree with it, and
    the fused probabilities lie closer to the other class. That is a majority of three, so their median is a
    score that agrees with the rule. A missing voice is replaced by the fused one.
    """
    fusion = heads[:, _FUSION]
    views = _mean(heads[:, : len(VIEWS)], accuracies)
    fused = _mean(np.column_stack([views, fusion]), (1, 1))
    classes = np.column_stack([1 - fused, fused])
    from_noise, from_pulsar = (np.linalg.norm(classes - corner, minkowski_p, axis=1) for corner in np.eye(2))
    nearness = from_noise / (from_noise + from_pulsar)
    check = _mean(np.column_stack([heads[:, order[1]], fusion]), (1, 1))
    voices = np.stack([heads[:, order[0]], check, nearness])
    return np.median(np.where(np.isnan(voices), nearness, voices), axis=0)


def _mean(columns: Probabilities, weights: Sequence[float]) -> Probabilities:
    """Over the columns that are not NaN; NaN if there are none."""
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(columns) @ weights / (~np.isnan(columns) @ np.array(weights, float))
