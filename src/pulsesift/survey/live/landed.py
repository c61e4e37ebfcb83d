"""The files that have landed, and which of them follow one another."""

import math
import time
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from pulsesift.formats import RawFile
from pulsesift.observation import SECONDS_PER_DAY
from pulsesift.survey.grouping import follows_on, unlikeness
from pulsesift.survey.live.folder import Stamp

QUIET_S = 30.0
"""A file that has not changed for this long is taken to be all there, until it changes again."""


@dataclass(eq=False)
class Landed:
    path: Path
    stamp: Stamp
    changed_at: float
    """By `time.monotonic`."""
    signature: str = ""
    file: RawFile | None = None
    """None while its header cannot be read."""
    is_due: bool = False
    """It waits for a search to take it."""
    landings: deque[tuple[float, int]] = field(default_factory=deque)
    """When its unread data landed, and its length then. Those there at the start are not listed."""

    @property
    def quiet_s(self) -> float:
        return time.monotonic() - self.changed_at

    @property
    def waited_s(self) -> float:
        return time.monotonic() - self.landings[0][0] if self.landings else 0.0


def start_s(file: RawFile) -> float:
    return file.observation.start_day * SECONDS_PER_DAY + file.observation.start_seconds


class Neighbours:
    """Files by the moments at which they start and end, so that a look-up meets only those that touch."""

    def __init__(self) -> None:
        self._slots: dict[tuple[bool, int], dict[Landed, RawFile]] = {}

    def set_file(self, landed: Landed, file: RawFile | None) -> None:
        for is_end in (False, True):
            if landed.file:
                slot = is_end, _moment(landed.file, is_end)
                del self._slots[slot][landed]
                if not self._slots[slot]:
                    del self._slots[slot]
            if file:
                self._slots.setdefault((is_end, _moment(file, is_end)), {})[landed] = file
        landed.file = file

    def before(self, file: RawFile) -> Landed | None:
        """Of several beams that would fit, the most alike."""
        fits = {each: other for each, other in self._near(file, False).items() if follows_on(other, file)}
        return min(fits, key=lambda each: unlikeness(fits[each], file), default=None)

    def after(self, file: RawFile) -> Landed | None:
        """Not one that belongs rather to another beam. `file` itself may have been deleted."""

        def has_better(later: RawFile) -> bool:
            rival = self.before(later)
            return bool(rival and rival.file and unlikeness(rival.file, later) < unlikeness(file, later))

        near = self._near(file, True).items()
        fits = {each: other for each, other in near if follows_on(file, other) and not has_better(other)}
        return min(fits, key=lambda each: unlikeness(fits[each], file), default=None)

    def _near(self, file: RawFile, is_end: bool) -> dict[Landed, RawFile]:
        moment = _moment(file, is_end)
        slots = (self._slots.get((not is_end, moment + step), {}) for step in (-1, 0, 1))
        return {each: other for slot in slots for each, other in slot.items() if other.path != file.path}


def _moment(file: RawFile, is_end: bool) -> int:
    """In steps of a sample or more, which a last digit of the sampling time does not change."""
    step_s = 2.0 ** math.ceil(math.log2(max(1.01 * file.observation.tsamp_s, 1e-4)))
    return round((start_s(file) + is_end * file.observation.duration_s) / step_s)
