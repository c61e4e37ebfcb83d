"""Collect a stream's candidates, keeping their bulky parts only for the brightest."""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pulsesift.bursts.candidate import Candidate
from pulsesift.bursts.views import take_views
from pulsesift.signal.ring import Ring
from pulsesift.threads import Mapper

MOST_REJECTED = 10_000
"""Rejected proposals kept for each stream, the highest scores first."""
_NO_PIXELS = np.empty(0)


class Tally:
    def __init__(self, max_plots: int, most_rejected: int = MOST_REJECTED) -> None:
        self.accepted: list[Candidate] = []
        self._rejected: list[Candidate] = []
        self._max_plots, self._most_rejected = max_plots, most_rejected
        self._pictured: list[tuple[float, int]] = []
        """A heap of the S/N and index of the accepted candidates that have views."""

    def rejected(self) -> list[Candidate]:
        return heapq.nlargest(
            self._most_rejected, self._rejected, key=lambda candidate: candidate.instance.score
        )

    def add(self, candidates: Iterable[Candidate], rings: Sequence[Ring], mapper: Mapper) -> None:
        """The rings must still hold these candidates' data."""
        first_new = len(self.accepted)
        for candidate in candidates:
            if candidate.rejection:
                self._rejected.append(_slim(candidate))
                continue
            heapq.heappush(self._pictured, (candidate.sweep.snr, len(self.accepted)))
            self.accepted.append(candidate)
            if len(self._pictured) > self._max_plots:
                _, faintest = heapq.heappop(self._pictured)
                self.accepted[faintest] = _slim(self.accepted[faintest])
        if len(self._rejected) > 2 * self._most_rejected:
            self._rejected = self.rejected()

        new = [index for _, index in self._pictured if index >= first_new]
        pictures = mapper(partial(take_views, rings), [self.accepted[index].sweep for index in new])
        for index, views in zip(new, pictures, strict=True):
            self.accepted[index] = replace(self.accepted[index], views=views)


def _slim(candidate: Candidate) -> Candidate:
    instance = replace(candidate.instance, times_s=_NO_PIXELS, freqs_mhz=_NO_PIXELS)
    return replace(candidate, instance=instance, views=None)
