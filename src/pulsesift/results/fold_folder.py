"""`OUT/folds`, into which each worker saves its own folds."""

from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

from pulsesift.formats.folded.pfd_writer import Cube, write_pfd
from pulsesift.results.folder import free_name, portable_stem, writing_into
from pulsesift.results.stamp import is_stamped, stamp_for

FOLDS = "folds"
_UNFINISHED = f".{'[0-9a-f]' * 16}.partial"


@dataclass(frozen=True)
class FoldFolder:
    out: Path
    tag: str
    """Tells one observation's folds, under one set of settings, from all others."""

    def save(self, number: int, file: Path, period_s: float, cube: Cube) -> str:
        """Returns its name, relative to the output folder."""
        stem = f"{FOLDS}/{portable_stem(file)}_{self.tag}_{number:03d}_{1e3 * period_s:.3f}ms"
        name = free_name(self.out, stem, ".pfd")
        write_pfd(self.out / name, cube, stamp_for(Path(name)))
        return name


def remove_other_folds(out: Path, kept: Container[str]) -> None:
    """Those of earlier runs, and what a killed one left unfinished."""
    with writing_into(out):
        for path in (out / FOLDS).iterdir():
            if f"{FOLDS}/{path.name}" not in kept and (is_stamped(path) or path.match(_UNFINISHED)):
                path.unlink()
