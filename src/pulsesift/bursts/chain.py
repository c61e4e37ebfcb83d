"""The single-pulse chain on one source, from its samples to merged candidates."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pulsesift.bursts.candidate import Candidate, Instance, Sweep
from pulsesift.bursts.cutout import cut_out
from pulsesift.bursts.examine import LOW_SCORE, MIN_SCORE, examine
from pulsesift.bursts.merge import merge
from pulsesift.bursts.propose import Proposer
from pulsesift.bursts.refine import has_moved
from pulsesift.bursts.segment import segment
from pulsesift.bursts.settings import Settings
from pulsesift.bursts.views import take_views
from pulsesift.observation import Source
from pulsesift.signal.clean import TileMask
from pulsesift.signal.plan import Plan, plan_search
from pulsesift.signal.pyramid import Mapper, Pyramid
from pulsesift.signal.ring import Ring

Detector = Callable[[Sequence[Ring], Sequence[Sweep]], list[Instance]]
_BATCH = 8


@dataclass(frozen=True)
class Findings:
    plan: Plan
    bursts: tuple[Candidate, ...]
    """Brightest first."""
    rejected: tuple[Candidate, ...]
    masks: tuple[TileMask, ...]


def sweep_detector(settings: Settings) -> Detector:
    return lambda rings, proposals: segment(settings.model, [cut_out(rings, p) for p in proposals])


def proposals_by_segment(pyramid: Pyramid, settings: Settings, mapper: Mapper = map) -> Iterator[list[Sweep]]:
    """Read on a segment at a time. Until the next, the pyramid holds the data around these proposals."""
    proposer = Proposer(pyramid.rings, settings.snr_min)
    unit_sweep_s = pyramid.plan.observation.unit_sweep_s
    while not pyramid.is_complete:
        pyramid.advance(mapper)
        # Trials below the DM range only serve to explain undispersed interference away.
        yield [
            proposal
            for proposal in proposer.advance(mapper)
            if (settings.dm_min - proposal.dm) * unit_sweep_s < proposal.width_s
        ]


def find_bursts(
    source: Source,
    settings: Settings,
    mapper: Mapper = map,
    progress: Callable[[int], None] = lambda samples: None,
    detector: Detector | None = None,
) -> Findings:
    """Search a source. `progress` is told how many samples have been read so far."""
    observation = source.observation
    plan = plan_search(observation, settings.dm_min, settings.dm_max)
    pyramid = Pyramid(source, plan, settings.zapped(observation))
    detect = detector or sweep_detector(settings)

    def judge(batch: Sequence[Sweep]) -> list[Candidate]:
        candidates = [examine(pyramid.rings, instance, settings) for instance in detect(pyramid.rings, batch)]
        # Where refinement has wandered off, the detector's verdict was on something else.
        for index, (proposal, candidate) in enumerate(zip(batch, candidates, strict=True)):
            if not candidate.rejection and has_moved(proposal, candidate.sweep, observation):
                (instance,) = detect(
                    pyramid.rings, [replace(candidate.sweep, first=proposal.first, stop=proposal.stop)]
                )
                candidates[index] = replace(
                    candidate, instance=instance, rejection=LOW_SCORE * (instance.score < MIN_SCORE)
                )
        return candidates

    accepted: list[Candidate] = []
    rejected: list[Candidate] = []
    pictured: list[tuple[float, int]] = []
    for proposals in proposals_by_segment(pyramid, settings, mapper):
        batches = [proposals[first : first + _BATCH] for first in range(0, len(proposals), _BATCH)]
        first_new = len(accepted)
        for candidate in (candidate for batch in mapper(judge, batches) for candidate in batch):
            if candidate.rejection:
                rejected.append(_without_mask(candidate))
            else:
                accepted.append(candidate)
        _picture_brightest(accepted, first_new, pictured, settings.max_plots, pyramid.rings, mapper)
        progress(pyramid.samples_read)

    merged = merge(accepted, observation)
    bursts = tuple(candidate for candidate in merged if not candidate.rejection)
    rejected += (candidate for candidate in merged if candidate.rejection)
    return Findings(plan, bursts, tuple(rejected), tuple(pyramid.masks))


def _without_mask(candidate: Candidate) -> Candidate:
    return replace(candidate, instance=replace(candidate.instance, times_s=_NO_PIXELS, freqs_mhz=_NO_PIXELS))


_NO_PIXELS = np.empty(0)


def _picture_brightest(
    accepted: list[Candidate],
    first_new: int,
    pictured: list[tuple[float, int]],
    limit: int,
    rings: Sequence[Ring],
    mapper: Mapper,
) -> None:
    """Give views to new candidates among the `limit` brightest. `pictured` is a heap of (S/N, index)."""
    for index in range(first_new, len(accepted)):
        heapq.heappush(pictured, (accepted[index].sweep.snr, index))
        if len(pictured) > limit:
            _, faintest = heapq.heappop(pictured)
            accepted[faintest] = _without_mask(replace(accepted[faintest], views=None))
    new = [index for _, index in pictured if index >= first_new]
    for index, views in zip(
        new, mapper(partial(take_views, rings), [accepted[i].sweep for i in new]), strict=True
    ):
        accepted[index] = replace(accepted[index], views=views)
