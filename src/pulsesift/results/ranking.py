"""What screening gives back."""

import math
import os
import sqlite3
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, fields
from pathlib import Path
from typing import Any

from pulsesift.pulsars.decide import THRESHOLD
from pulsesift.results.spilled import Spilled
from pulsesift.results.store.database import number


@dataclass(frozen=True)
class Screened:
    """One row of `pulsars.csv`. What a candidate does not tell, or lacks the views for, is NaN."""

    file: Path | None
    """None for a `Fold`."""
    index: int
    """The candidate's place among all that were given or found, from 0."""
    period_s: float
    dm: float
    snr: float
    """Of the best boxcar, against the scatter between sub-integrations."""
    score: float
    """The probability that this is a pulsar, were about half of all candidates pulsars."""
    p_profile: float
    p_dm_curve: float
    p_time_phase: float
    p_freq_phase: float
    p_fusion: float
    """The same from each view alone, and from the two images together."""
    _: KW_ONLY
    ra_deg: float = math.nan
    dec_deg: float = math.nan
    beam_deg: float = math.nan
    """The beam's width at half power."""
    known: str = ""
    """The name of the catalogue's source that it matches, if any."""

    @property
    def is_pulsar(self) -> bool:
        return self.score >= THRESHOLD

    @property
    def name(self) -> Path:
        return name_of(self.file, self.index)


def name_of(file: Path | None, index: int) -> Path:
    return file or Path(f"fold {index}")


_COLUMNS = [entry.name for entry in fields(Screened)][1:]


class Ranking(Spilled[Screened]):
    """Candidates by falling score, then S/N."""

    def __init__(self, candidates: Iterable[Screened]) -> None:
        rows = (
            (os.fsencode(candidate.file or ""), *(getattr(candidate, name) for name in _COLUMNS))
            for candidate in candidates
        )
        super().__init__(["file", *_COLUMNS], rows, _screened, "score DESC, snr DESC, file")
        query = "SELECT count(*) FROM records WHERE score >= ?"
        self.accepted: int = self._db.execute(query, [THRESHOLD]).fetchone()[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return Ranking, (list(self),)

    def __repr__(self) -> str:
        return f"<{len(self)} candidates, {self.accepted} accepted>"


def _screened(row: sqlite3.Row) -> Screened:
    file, *numbers = row
    values: list[Any] = list(map(number, numbers))
    return Screened(Path(os.fsdecode(file)) if file else None, **dict(zip(_COLUMNS, values, strict=True)))


@dataclass(frozen=True)
class ScreenResult:
    candidates: Ranking
    errors: tuple[str, ...]
    """A line for each candidate that could not be screened."""
    skipped: int = 0
    """How many inputs an earlier run into the same folder had finished."""
    redone: int = 0
    """How many it had finished under other settings, or before the files changed."""

    @property
    def pulsars(self) -> tuple[Screened, ...]:
        """The accepted candidates, best first."""
        return self.candidates[: self.candidates.accepted]
