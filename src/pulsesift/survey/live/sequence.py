"""The search of one beam's files, read as they grow and follow one another."""

import time
import zlib
from collections import deque
from dataclasses import replace

from pulsesift.errors import InputError
from pulsesift.formats import RawFile, Stream
from pulsesift.signal.plan import TILE_SAMPLES
from pulsesift.survey.grouping import readings_of
from pulsesift.survey.live.landed import QUIET_S, Landed, start_s
from pulsesift.survey.live.parts import Piece
from pulsesift.survey.live.search import LiveSearch, Shared, reach_s

_TICKS_A_TURN = 8
"""Of data that are waiting, so much is searched before a look, and before the other beams have their turn."""
_MARKS = 16
_UNFINISHED = ("cut short", "NAXIS2 is 0")


class Sequence:
    def __init__(self, first: Landed, lead_in: list[Landed], shared: Shared) -> None:
        """`lead_in` are the files before `first` that a sweep into it can cross. They need no search."""
        self._shared = shared
        (opening, *_) = files = [each.file for each in (*lead_in, first) if each.file]
        self._tsamp_s = opening.observation.tsamp_s
        self._reach = round(reach_s(opening.observation, shared.settings) / self._tsamp_s)
        skipped = max(sum(file.observation.nsamples for file in files[:-1]) - self._reach, 0)
        start_seconds = opening.observation.start_seconds + skipped * self._tsamp_s
        self._searches = [
            LiveSearch(first.path, replace(reading.observation, start_seconds=start_seconds), shared)
            for reading in readings_of(Stream([opening]))
        ]
        self._position = 0
        """The next sample of the stream."""
        self._last: int | None = None
        """The sample at which a lead-out ends."""
        self._marks: deque[tuple[int, int]] = deque(maxlen=_MARKS)
        """Samples of the tip that have been read, with their checksums."""
        for landed in lead_in:
            self._enter(landed, self._position or -skipped, is_own=False)
            while self.has_more:
                self.read_on()
        self._enter(first, self._position, is_own=True)

    @property
    def has_more(self) -> bool:
        return self._position < self._stop

    @property
    def is_leading_out(self) -> bool:
        return self._last is not None

    @property
    def is_over(self) -> bool:
        """Whether its lead-out has been read, or no more files are to be expected."""
        if self.is_leading_out:
            return not self.has_more
        return not self.has_more and self.tip.quiet_s > max(
            QUIET_S, min(2 * self.file.observation.duration_s, 300)
        )

    @property
    def file(self) -> RawFile:
        return self._piece.file

    @property
    def _stop(self) -> int:
        return self._piece.stop if self._last is None else min(self._piece.stop, self._last)

    def holds(self, landed: Landed) -> bool:
        """Whether this search has yet to give its last word on the file."""
        pieces = self._searches[0].parts.pieces
        return any(each.is_own and each.file.path == landed.path for each in pieces)

    def wants_next(self) -> bool:
        return not self.has_more and (self._last is None or self._position < self._last)

    def go_on(self, landed: Landed) -> None:
        """A file that is not due is only read as far as a sweep can reach."""
        if not self.is_leading_out and not landed.is_due:
            self._last = self._position + self._reach
        self._piece.signature = self._signature
        self._enter(landed, self._position, is_own=not self.is_leading_out)

    def _enter(self, landed: Landed, start: int, is_own: bool) -> None:
        assert landed.file
        if is_own:
            landed.is_due = False
            self._shared.journal.begin_anew(landed.path)
        self.tip, self._piece, self._signature = landed, Piece(landed.file, start, is_own), landed.signature
        self._marks.clear()
        for search in self._searches:
            search.enter(self._piece)

    def follows_growth(self) -> bool:
        """Go on in the changed tip, if what has been read of it seems to be still there."""
        old, new = self._piece.file, self.tip.file
        try:
            if not new or start_s(new) != start_s(old) or new.observation.nsamples < old.observation.nsamples:
                return False
            if any(_mark(new, sample) != mark for sample, mark in self._marks):
                return False
        except InputError:
            return False
        self._piece.file, self._signature = new, self.tip.signature
        return True

    def read_on(self) -> None:
        for _ in range(_TICKS_A_TURN):
            stop = min(self._stop, self._position + self._searches[0].wanted)
            if self._position < stop:
                sample = stop - 1 - self._piece.start
                self._marks.append((sample, _mark(self.file, sample)))
            while self._position < stop:
                # Whole tiles keep the narrow types that one calibration allows.
                self._read(min(stop - self._position, TILE_SAMPLES - self._position % TILE_SAMPLES))

    def _read(self, count: int) -> None:
        first, landings = self._position - self._piece.start, self.tip.landings
        block, landed_at = self.file.read(first, count), landings[0][0] if landings else time.monotonic()
        self._position += count
        while self._piece.is_own and landings and landings[0][1] <= first + count:
            landings.popleft()
        for search in self._searches:
            search.add(block, landed_at)

    def look(self) -> None:
        for search in self._searches:
            search.look(self.has_more)

    def end(self, is_intact: bool = True) -> bool:
        """Returns whether the tip is finished, or needed no search."""
        seems_cut = self.tip.quiet_s < QUIET_S and any(n.startswith(_UNFINISHED) for n in self.file.warnings)
        is_whole = is_intact and self._position == self._piece.stop and not seems_cut
        self._piece.signature = self._signature if is_whole else None
        for search in self._searches:
            search.finish(is_whole or self.is_leading_out)
        return is_whole or self.is_leading_out


def _mark(file: RawFile, sample: int) -> int:
    return zlib.crc32(file.read(sample, 1).intensity().tobytes())
