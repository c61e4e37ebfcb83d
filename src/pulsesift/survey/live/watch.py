"""Search the files in a folder as they land: take turns among the beams, and let a bad file fail alone."""

import heapq
import itertools
import math
import time
from collections.abc import Hashable
from pathlib import Path
from threading import Event

from pulsesift.errors import InputError
from pulsesift.formats import RawFile, open_file
from pulsesift.formats.opening import may_be_unfinished
from pulsesift.survey.live.folder import Folder, Stamp
from pulsesift.survey.live.landed import QUIET_S, Landed, Neighbours, start_s
from pulsesift.survey.live.pace import Pace
from pulsesift.survey.live.search import Shared, reach_s
from pulsesift.survey.live.sequence import Sequence
from pulsesift.survey.paths import identity

_POLL_S = 0.1
MOST_SEQUENCES = 24
"""Each holds the memory of one search. Beyond this, the one that has been idle longest is ended."""


class Watcher:
    def __init__(self, root: Path, shared: Shared) -> None:
        self._shared, self._journal = shared, shared.journal
        self._folder = Folder(root, self._journal.fail, self._journal.forgive)
        self._neighbours = Neighbours()
        self._files: dict[Path, Landed] = {}
        self._names: dict[Hashable, Landed] = {}
        self._unreadable: dict[Path, InputError] = {}
        """Files that may yet become readable."""
        self._due: list[tuple[float, int, Landed]] = []
        """A heap, earliest data first. Those that are no longer due are dropped when they come up."""
        self._late: dict[Landed, None] = {}
        """Those that became due after the start, in that order."""
        self._sequences: list[Sequence] = []
        self._order, self._pace, self._has_begun = itertools.count(), Pace(self._journal), False
        self._polled_at = -math.inf

    def watch(self, stop: Event) -> None:
        self._journal.resume()
        while not stop.is_set():
            if time.monotonic() - self._polled_at >= _POLL_S:
                self.poll()
            if not self.work():
                # Not `stop.wait`, whose lock a signal's handler in this thread would wait for.
                time.sleep(_POLL_S)
        self.close()

    def poll(self) -> None:
        lively = [*self._unreadable, *(sequence.tip.path for sequence in self._sequences)]
        for path, stamp in sorted(self._folder.poll(lively).items()):
            self._notice(path, stamp)
        self._has_begun, self._polled_at = True, time.monotonic()
        for path in [path for path in self._unreadable if self._files[path].quiet_s > QUIET_S]:
            self._journal.fail(path, self._unreadable.pop(path))

    def work(self) -> bool:
        """Give each sequence a turn, and begin another if they have caught up. Returns whether data wait."""
        while self._late and not next(iter(self._late)).is_due:
            del self._late[next(iter(self._late))]
        waiting = [*itertools.islice(self._late, 1), *(sequence.tip for sequence in self._sequences)]
        self._pace.note(max((landed.waited_s for landed in waiting), default=0.0))
        for sequence in list(self._sequences):
            if sequence in self._sequences:
                self._turn(sequence)
        return any(sequence.has_more for sequence in self._sequences) or self._begin_next()

    def close(self) -> None:
        self.poll()
        left = {*self._unreadable, *(landed.path for _, _, landed in self._due if landed.is_due)}
        for sequence in list(self._sequences):
            if not self._end(sequence):
                left.add(sequence.tip.path)
        if left:
            more = f" and {len(left) - 1} more" * (len(left) > 1)
            self._journal.warn(f"{min(left)}{more}: not all there or not all searched yet; a restart goes on")

    def _notice(self, path: Path, stamp: Stamp | None) -> None:
        landed = self._files.get(path)
        self._unreadable.pop(path, None)
        if not stamp:
            # A search that is under way keeps its findings, and fails only if it has more to read.
            if landed:
                if landed.is_due and landed.stamp.size:
                    self._journal.warn(f"{path}: was removed or renamed before it could be searched")
                landed.is_due = False
                self._neighbours.set_file(self._files.pop(path), None)
            return
        if not landed and self._has_other_name(path, stamp):
            return
        # Only the files that were there at the start have to be judged by the disk's clock.
        age_s = 0.0 if self._has_begun else max(time.time() - stamp.mtime_ns / 1e9, 0)
        landed = self._files[path] = self._names[identity(path)] = landed or Landed(path, stamp, 0)
        landed.stamp, landed.changed_at = stamp, time.monotonic() - age_s
        landed.signature = self._journal.signature(path)
        self._neighbours.set_file(landed, file := self._open(path))
        if file and self._has_begun:
            # They may have been there ever since the last poll.
            landed.landings.append((self._polled_at, file.observation.nsamples))
        if holder := self._holder(landed):
            if holder.tip is landed and holder.follows_growth():
                return
            self._end(holder, is_intact=holder.tip is not landed)
        if file and not self._journal.is_finished(path, landed.signature):
            self._make_due(landed, file)
        else:
            self._journal.skipped += bool(file)
            landed.is_due = False

    def _has_other_name(self, path: Path, stamp: Stamp) -> bool:
        """Whether it is a link to a known file, or one that has only been moved since it was read."""
        other = self._names.get(place := identity(path))
        if not other or other.path == path:
            return False
        was_read = other.stamp == stamp and not other.landings and not other.is_due
        return identity(other.path) == place or (was_read and self._has_begun)

    def _open(self, path: Path) -> RawFile | None:
        try:
            file = open_file(path)
        except InputError as error:
            if may_be_unfinished(path):
                self._unreadable[path] = error
            else:
                self._journal.fail(path, error)
            return None
        self._journal.forgive(path)
        retimed = file.retimed()
        return retimed if retimed is not file and self._neighbours.before(retimed) else file

    def _make_due(self, landed: Landed, file: RawFile) -> None:
        if not landed.is_due:
            landed.is_due = True
            heapq.heappush(self._due, (start_s(file), next(self._order), landed))
            if landed.landings:
                self._late[landed] = None

    def _holder(self, landed: Landed) -> Sequence | None:
        return next((sequence for sequence in self._sequences if sequence.holds(landed)), None)

    def _as_context(self, landed: Landed) -> Landed:
        """Two searches must not both have a say in one file's bursts."""
        if holder := self._holder(landed):
            self._end(holder)
        return landed

    def _begin_next(self) -> bool:
        while self._due and not self._due[0][2].is_due:
            heapq.heappop(self._due)
        if not self._due:
            return False
        first = heapq.heappop(self._due)[2]
        assert first.file
        if len(self._sequences) >= MOST_SEQUENCES:
            self._end(max(self._sequences, key=lambda sequence: sequence.tip.quiet_s))
        lead_in: list[Landed] = []
        file, needed_s = first.file, reach_s(first.file.observation, self._shared.settings)
        while needed_s > 0 and (earlier := self._neighbours.before(file)) and earlier.file:
            lead_in.insert(0, self._as_context(earlier))
            file, needed_s = earlier.file, needed_s - earlier.file.observation.duration_s
        try:
            self._sequences.append(Sequence(first, lead_in, self._shared))
        except InputError as error:
            if spoilt := [each for each in lead_in if str(error).startswith(f"{each.path}:")]:
                self._neighbours.set_file(spoilt[0], None)
                self._journal.warn(f"{error}, so a sweep that crosses from it may be missed")
                heapq.heappush(self._due, (start_s(first.file), next(self._order), first))
            else:
                first.is_due = False
                self._journal.fail(first.path, error)
        return True

    def _turn(self, sequence: Sequence) -> None:
        try:
            sequence.read_on()
            if sequence.wants_next() and (later := self._neighbours.after(sequence.file)):
                sequence.go_on(later if later.is_due else self._as_context(later))
            if not sequence.is_over:
                return sequence.look()
        except InputError as error:
            self._journal.fail(sequence.tip.path, error)
            self._end(sequence, is_intact=False)
        else:
            self._end(sequence)

    def _end(self, sequence: Sequence, is_intact: bool = True) -> bool:
        """Returns whether nothing of its last file is left to search."""
        self._sequences.remove(sequence)
        if is_intact and sequence.has_more and not sequence.is_leading_out and sequence.tip.file:
            self._make_due(sequence.tip, sequence.tip.file)
        try:
            return sequence.end(is_intact)
        except InputError as error:
            if is_intact:
                self._journal.fail(sequence.tip.path, error)
            return True
