"""A live stream in the store: an input for every five minutes or so, so that nothing grows without end."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from pulsesift.bursts.candidate import Candidate
from pulsesift.bursts.coverage import unsearched
from pulsesift.bursts.settings import Settings
from pulsesift.bursts.shift import shifted
from pulsesift.bursts.tally import Tally
from pulsesift.formats import RawFile, Stream
from pulsesift.observation import Observation
from pulsesift.results.records import Pulse
from pulsesift.results.store.bursts import Searched
from pulsesift.signal.mask_log import TileMask
from pulsesift.signal.plan import (
    FEWEST_LEVEL_SAMPLES,
    LEVELS_PER_STAGE,
    TILE_SAMPLES,
    Plan,
    require_searchable,
)
from pulsesift.survey.failures import naming_errors
from pulsesift.survey.live.journal import PIPE, Journal
from pulsesift.survey.remarks import remarks, require_usable

PART_S = 300.0
_KILLED = "its search was killed, so its last bursts may be missing or unconfirmed"


@dataclass
class Piece:
    """One file of a live stream."""

    file: RawFile
    start: int
    """Its first sample's number in the stream. Negative where only its end is read."""
    is_own: bool
    """Otherwise it has been searched before, and is read for the sweeps that cross into it or out of it."""
    signature: str | None = None
    """Once all of it has been read."""

    @property
    def stop(self) -> int:
        return self.start + self.file.observation.nsamples


@dataclass
class _Part:
    input_id: int = 0
    observation: Observation | None = None
    masks: list[TileMask] = field(default_factory=list)
    rejected: Tally = field(default_factory=lambda: Tally(0))


class Parts:
    """Takes candidates and masks on the time axis of the whole stream."""

    def __init__(self, plan: Plan, settings: Settings, journal: Journal) -> None:
        self.pieces: list[Piece] = []
        """Those that reach into parts which are still open."""
        self.arrived = 0
        self._plan, self._settings, self._journal = plan, settings, journal
        self._tsamp_s = plan.observation.tsamp_s
        # The tiles of all stages end with those of the last.
        tile = TILE_SAMPLES * plan.levels[-LEVELS_PER_STAGE].factor
        self._length = tile * max(round(PART_S / self._tsamp_s / tile), 1)
        self._parts: dict[int, _Part] = defaultdict(_Part)
        self._first_open = 0

    def add_masks(self, masks: Iterable[TileMask]) -> None:
        for mask in masks:
            number, start = divmod(mask.start, self._length // mask.factor)
            self._parts[number].masks.append(replace(mask, start=start))

    def reject(self, candidate: Candidate) -> None:
        self._parts[self._number(candidate)].rejected.add([candidate], (), map)

    def add(self, candidate: Candidate, is_final: bool, instead_of: int | None = None) -> tuple[int, Pulse]:
        """Store a burst, perhaps in place of the row with this id. Returns its id and its row."""
        number = self._number(candidate)
        if not is_final or not self._parts[number].input_id:
            self._describe(number, (), [], [f"{self._pieces_of(number)[0].file.path}: {_KILLED}"])
        pulse = self._pulse(candidate, number)
        return self._journal.add(self._parts[number].input_id, pulse, instead_of), pulse

    def close_before(self, seconds: float) -> None:
        while (self._first_open + 1) * self._length * self._tsamp_s <= seconds:
            self._close(self._first_open)

    def close_all(self) -> None:
        """A stream that is too short or wholly blind is an error."""
        if not self._first_open and self.arrived <= self._length:
            with naming_errors([piece.file.path for piece in self.pieces if piece.is_own]):
                require_searchable(replace(self._plan.observation, nsamples=self.arrived))
                require_usable(self._parts[0].masks, self._plan.observation)
        while self._first_open * self._length < self.arrived:
            self._close(self._first_open)

    def _number(self, candidate: Candidate) -> int:
        sample = min(math.floor(candidate.sweep.toa_s / self._tsamp_s), self.arrived - 1)
        return max(sample // self._length, self._first_open)

    def _pieces_of(self, number: int) -> list[Piece]:
        start = number * self._length
        return [piece for piece in self.pieces if piece.stop > start and piece.start < start + self._length]

    def piece_at(self, seconds: float) -> Piece:
        """Or the nearest."""
        index = bisect_right(self.pieces, seconds / self._tsamp_s, key=lambda piece: piece.start)
        return self.pieces[max(index - 1, 0)]

    def _pulse(self, candidate: Candidate, number: int) -> Pulse:
        piece, observation = self.piece_at(candidate.sweep.toa_s), self._parts[number].observation
        assert observation
        stream = Stream([piece.file])
        stream.observation = observation
        pulse = Pulse.of(shifted(candidate, -piece.start * self._tsamp_s), stream)
        return replace(pulse, candidate=shifted(candidate, -number * self._length * self._tsamp_s))

    def _describe(
        self, number: int, notes: tuple[str, ...], masks: list[TileMask], warnings: list[str]
    ) -> None:
        part, pieces, start = self._parts[number], self._pieces_of(number), number * self._length
        files, whole = [piece.file.path for piece in pieces], self._plan.observation
        if not part.input_id:
            part.input_id = self._journal.new_input(files)
            self._journal.list_files(
                part.input_id, [(p.file.path, PIPE) for p in pieces if p.signature == PIPE]
            )
        part.observation = replace(
            whole,
            nsamples=min(self.arrived - start, self._length),
            start_seconds=whole.start_seconds + start * self._tsamp_s,
        )
        searched = Searched(tuple(map(str, files)), part.observation, notes, masks)
        self._journal.describe(part.input_id, searched, warnings)

    def _close(self, number: int) -> None:
        part, pieces, stop = self._parts[number], self._pieces_of(number), (number + 1) * self._length
        own, start_s = [piece for piece in pieces if piece.is_own], number * self._length * self._tsamp_s
        finished = [piece for piece in own if piece.signature and piece.stop <= stop]
        notes = self._unsearched(part.masks)
        name = f"{pieces[0].file.path}" + f", counting from {start_s:.6g} s into its stream" * bool(number)
        warnings = [
            *(f"{piece.file.path}: {note}" for piece in finished for note in piece.file.warnings),
            *(
                f"{pieces[0].file.path}: {note}"
                for note in remarks(self._plan.observation, self._settings.zap_mhz)
            ),
            *(f"{name}: {note}" for note in notes),
        ]
        self._describe(number, notes, part.masks, warnings)
        for candidate in part.rejected.rejected():
            self._journal.add(part.input_id, self._pulse(candidate, number))
        files = [(p.file.path, p.signature if p.stop <= stop else None) for p in own if p.signature != PIPE]
        self._journal.list_files(part.input_id, files)
        self._journal.report(())
        for warning in warnings:
            self._journal.pass_on(warning)
        del self._parts[number]
        self._first_open = number + 1
        self.pieces[:-1] = [piece for piece in self.pieces[:-1] if piece.stop > stop]

    def _unsearched(self, masks: list[TileMask]) -> tuple[str, ...]:
        plan = self._plan
        levels = tuple(level for level in plan.levels if self.arrived >= FEWEST_LEVEL_SAMPLES * level.factor)
        if not any(level.dm_range for level in levels):
            return ("nothing was searched: the data are too short",)
        observation = replace(plan.observation, nsamples=self.arrived)
        return tuple(unsearched(replace(plan, observation=observation, levels=levels), masks))
