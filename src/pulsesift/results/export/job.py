"""What every writer is given, and what an export gives back."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.progress import Progress
from pulsesift.results.export.destination import Destination
from pulsesift.results.export.request import Request
from pulsesift.results.store import Store


@dataclass(frozen=True)
class Exported:
    """The outcome for one format."""

    format: str
    folder: Path
    candidates: int
    files: tuple[Path, ...] = field(repr=False)
    warnings: tuple[str, ...]
    errors: tuple[str, ...]
    """A line for each reason why candidates are missing."""


@dataclass
class Job:
    store: Store
    request: Request
    destination: Destination
    ids: dict[int, list[int]]
    """The chosen candidates of each input, best first."""
    progress: Progress
    tried: int = 0
    written: int = 0
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    @cached_property
    def total(self) -> int:
        return sum(map(len, self.ids.values()))

    @contextmanager
    def attempt(self, count: int = 1) -> Iterator[None]:
        """Write `count` candidates in this block. If their data are unusable, they fail alone."""
        try:
            yield
            self.written += count
        except InputError as error:
            self.errors.append(str(error))
        self.tried += count
        self.progress("Exporting", self.tried, self.total)
