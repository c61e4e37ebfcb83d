"""`OUT/folds`, which keeps an earlier run's folds until those of this run are all there."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pulsesift.formats.folded.pfd_writer import Cube, write_pfd
from pulsesift.results.folder import claim_folder, free_name, portable_stem, remove_ours, writing_into
from pulsesift.results.stamp import stamp_for

FOLDS = "folds"


@dataclass(frozen=True)
class FoldFolder:
    out: Path
    waiting: Path

    def save(self, number: int, file: Path, period_s: float, cube: Cube) -> str:
        """Returns the name that it will have, relative to the output folder."""
        stem = f"{FOLDS}/{number:04d}_{portable_stem(file)}_{1e3 * period_s:.3f}ms"
        name = free_name(self.out, stem, ".pfd")
        write_pfd(self.waiting / Path(name).name, cube, stamp_for(Path(name)))
        return name

    def publish(self, names: Iterable[str]) -> None:
        with writing_into(self.out):
            remove_ours(self.out / FOLDS, of_pulsars=False)
            for name in names:
                (self.waiting / Path(name).name).replace(self.out / name)


@contextmanager
def fold_folder(out: Path) -> Iterator[FoldFolder]:
    claim_folder(out, {}, [FOLDS])
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=out / FOLDS) as waiting:
        yield FoldFolder(out, Path(waiting))
