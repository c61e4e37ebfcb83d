"""The search of one live stream: when to look at its latest data, and what to do with the findings."""

import math
import time
from collections import deque
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from pulsesift.bursts.candidate import Candidate
from pulsesift.bursts.live import LiveChain
from pulsesift.bursts.settings import Settings
from pulsesift.bursts.shift import shifted
from pulsesift.observation import Block, Observation
from pulsesift.signal.growing import HELD_BACK
from pulsesift.signal.mask_log import TileMask
from pulsesift.survey.failures import naming_errors
from pulsesift.survey.live.journal import Journal
from pulsesift.survey.live.parts import Parts, Piece
from pulsesift.survey.live.reports import Reports
from pulsesift.survey.remarks import remarks
from pulsesift.threads import Mapper

_LOOK_EVERY_S = 0.75
_CONTEXT_S = 1.0
"""The data that must follow a sweep before it is reported. Both are in seconds of data."""
_PATIENCE_S, _IDLE_LOOK_S = 1.25, 1.0
"""By the clock: how long a sweep waits for those data, and how often the search then looks without them."""
_SPARE_S = 2.0
"""Allows for the widest pulse and its baseline."""
_SEAM_S = 0.5
"""A sweep this near to files that are new is searched again."""


@dataclass(frozen=True)
class Shared:
    """What all the streams of one live search have in common."""

    settings: Settings
    journal: Journal
    mapper: Mapper


def reach_s(observation: Observation, settings: Settings) -> float:
    """How far apart two moments of the data can be and still bear on one burst."""
    return settings.dm_max * observation.unit_sweep_s + _SPARE_S


class LiveSearch:
    def __init__(self, name: Path, observation: Observation, shared: Shared) -> None:
        self._name, self._journal, self._tsamp_s = name, shared.journal, observation.tsamp_s
        with self._naming_errors():
            self._chain = LiveChain(observation, shared.settings, _LOOK_EVERY_S, shared.mapper)
        plan = self._chain.plan
        self._reach_s = reach_s(observation, shared.settings)
        self.parts = Parts(plan, shared.settings, shared.journal)
        self._reports = Reports(plan.observation, self._reach_s, self.parts, shared.journal)
        # Looks fall on the chain's steps, where the least is left to preview.
        samples = max(int(_LOOK_EVERY_S / self._tsamp_s), 1)
        self._tick = samples - samples % self._chain.step_samples or samples
        self._next_look = HELD_BACK % self._tick or self._tick
        self._landings: deque[tuple[float, float]] = deque()
        self._overdue_s = self._since_s = self._told_s = 0.0
        self._looked_at = time.monotonic()
        self._own_s = [math.inf, math.inf]
        for note in remarks(observation, shared.settings.zap_mhz):
            shared.journal.pass_on(f"{name}: {note}")

    @property
    def wanted(self) -> int:
        """The samples from here to the next tick."""
        return (self._next_look - self._chain.arrived - 1) % self._tick + 1

    def enter(self, piece: Piece) -> None:
        """The blocks that follow are of this file."""
        self.parts.pieces.append(piece)
        start_s, observation = piece.start * self._tsamp_s, self._chain.plan.observation
        if piece.is_own:
            self._name, self._own_s[0] = piece.file.path, min(self._own_s[0], start_s)
        elif self._own_s[0] < math.inf:
            self._own_s[1] = min(self._own_s[1], start_s)
        for row, pulse in self._journal.bursts_in(piece.file.path).items():
            if not observation.ambiguous_order or pulse.observation.is_rising == observation.is_rising:
                by_s = start_s + pulse.toa_s - pulse.candidate.sweep.toa_s
                self._reports.recall(row, shifted(pulse.candidate, by_s), may_go=piece.is_own)

    def add(self, block: Block, landed_at: float) -> None:
        """`landed_at` is when the block came within reach, by `time.monotonic`."""
        with self._naming_errors():
            found = self._chain.add(block)
        self.parts.arrived = self._chain.arrived
        self._landings.append((landed_at, self._chain.arrived * self._tsamp_s))
        self._take(*found)
        # A candidate still to come can start a whole sweep earlier, and outshine one a sweep before that.
        final_s = self._chain.settled_s - 2 * self._reach_s
        self._reports.conclude(final_s)
        self.parts.close_before(final_s - self._reach_s)

    def look(self, has_more: bool) -> None:
        """Report what can be told by now, if a look is due. `has_more` says that data are waiting."""
        now, arrived = time.monotonic(), self._chain.arrived
        while self._landings and now - self._landings[0][0] > _PATIENCE_S:
            self._overdue_s = self._landings.popleft()[1]
        safe_s = arrived * self._tsamp_s - _CONTEXT_S
        until_s = safe_s if has_more else max(safe_s, self._overdue_s)
        if until_s <= self._told_s or (arrived < self._next_look and now - self._looked_at < _IDLE_LOOK_S):
            return
        with self._naming_errors():
            bursts = self._chain.preview(self._since_s, until_s)
        self._reports.add(filter(self._is_own, bursts), are_settled=False)
        self._reports.tell(until_s)
        self._since_s, self._told_s, self._looked_at = safe_s, until_s, now
        self._next_look = arrived + self.wanted

    def finish(self, is_whole: bool) -> None:
        with self._naming_errors():
            found = self._chain.finish()
        self._take(*found)
        self._reports.conclude(1e300, is_whole)
        self.parts.close_all()

    def _take(self, candidates: Iterable[Candidate], masks: Iterable[TileMask]) -> None:
        self.parts.add_masks(masks)
        for candidate in filter(self._is_own, candidates):
            if candidate.rejection:
                self.parts.reject(candidate)
            else:
                self._reports.add([candidate], are_settled=True)

    def _is_own(self, candidate: Candidate) -> bool:
        sweep, (start_s, stop_s) = candidate.sweep, self._own_s
        if candidate.rejection:
            return self.parts.piece_at(sweep.toa_s).is_own
        is_led_in = start_s > 0 and sweep.end_s(self._chain.plan.observation) < start_s - _SEAM_S
        return not is_led_in and sweep.toa_s < stop_s + _SEAM_S

    def _naming_errors(self) -> AbstractContextManager[None]:
        return naming_errors([self._name])
