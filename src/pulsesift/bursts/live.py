"""The single-pulse chain on data that are still arriving: the batch search, and previews of its verdicts."""

import heapq
from collections.abc import Sequence
from dataclasses import replace

from pulsesift.bursts.candidate import Candidate, Sweep
from pulsesift.bursts.chain import judge_all, sweep_detector
from pulsesift.bursts.device import in_dm_range
from pulsesift.bursts.propose import Proposer, settled_s
from pulsesift.bursts.settings import Settings
from pulsesift.bursts.tally import Tally
from pulsesift.observation import Block, Observation
from pulsesift.signal.growing import ENDLESS, GrowingPyramid
from pulsesift.signal.mask_log import TileMask
from pulsesift.signal.plan import TILE_SAMPLES, plan_search
from pulsesift.signal.ring import Ring
from pulsesift.threads import Mapper


class LiveChain:
    """Its candidates are not merged. Times are in seconds from the first sample added."""

    def __init__(self, observation: Observation, settings: Settings, step_s: float, mapper: Mapper) -> None:
        self.plan = plan_search(replace(observation, nsamples=ENDLESS), settings.dm_min, settings.dm_max)
        tiles = max(int(step_s / observation.tsamp_s / TILE_SAMPLES), 1)
        self.step_samples = min(tiles * TILE_SAMPLES, self.plan.segment_samples)
        self._pyramid = GrowingPyramid(self.plan, settings.zapped(observation), self.step_samples)
        self._proposer = Proposer(self._pyramid, settings.snr_min, mapper)
        self._settings, self._mapper = settings, mapper
        self._pictured = [0.0] * settings.max_plots
        """A heap of the highest S/N so far. Only those bursts get views."""

    @property
    def arrived(self) -> int:
        return self._pyramid.arrivals.count

    @property
    def settled_s(self) -> float:
        return settled_s(self._pyramid.rings)

    def add(self, block: Block) -> tuple[list[Candidate], list[TileMask]]:
        """What the batch search makes of the steps that this block completes."""
        pyramid, candidates, masks = self._pyramid, [], []
        pyramid.arrivals.add(block)
        while pyramid.has_step:
            masks += pyramid.step(self._mapper)
            if proposals := self._proposer.advance(pyramid.rings):
                # A pulse may measure best on coarse rings, which so short a step has not filled.
                rings = pyramid.preview(pyramid.samples_read, self._mapper)
                candidates += self._judged(rings, proposals, self._pictured)
        return candidates, masks

    def preview(self, since_s: float, until_s: float) -> list[Candidate]:
        """The bursts, among sweeps that end between these times, for which `add` needs more data."""
        rings = self._pyramid.preview(self.arrived, self._mapper)
        if not any(ring.level.dm_range for ring in rings):
            return []
        # The best trial for a pulse changes from one preview to the next, so previews must overlap.
        due = [
            each
            for each in self._proposer.preview(rings)
            if since_s - 0.1 - each.width_s < each.end_s(self.plan.observation) <= until_s
        ]
        return [
            candidate
            for candidate in self._judged(rings, due, list(self._pictured))
            if not candidate.rejection
        ]

    def finish(self) -> tuple[list[Candidate], list[TileMask]]:
        """As `add`, for the end of the data."""
        rings, masks = self._pyramid.finish(self._mapper)
        if not any(ring.level.dm_range for ring in rings):
            return [], masks
        return self._judged(rings, self._proposer.advance(rings), self._pictured), masks

    def _judged(
        self, rings: Sequence[Ring], proposals: Sequence[Sweep], pictured: list[float]
    ) -> list[Candidate]:
        settings, wanted = self._settings, in_dm_range(proposals, self.plan)
        candidates = judge_all(rings, wanted, sweep_detector(settings), settings, self._mapper)
        snrs = sorted(
            (candidate.sweep.snr for candidate in candidates if not candidate.rejection), reverse=True
        )
        tally = Tally(sum(heapq.heappushpop(pictured, snr) < snr for snr in snrs))
        tally.add(candidates, rings, self._mapper)
        return tally.accepted + tally.rejected()
