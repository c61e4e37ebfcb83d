"""Tables as plain CSV."""

import csv
import math
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import Literal, TextIO

from pulsesift.disk import whole_or_not_at_all

FORMULA_OPENINGS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with whole_or_not_at_all(path) as unfinished, _opened(unfinished, "w") as file:
        _write_rows(file, chain([header], rows))


def append_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with _opened(path, "a") as file:
        _write_rows(file, rows)


def _opened(path: Path, mode: Literal["w", "a"]) -> TextIO:
    return path.open(mode, encoding="utf-8", errors="surrogateescape", newline="")


def _write_rows(file: TextIO, rows: Iterable[Sequence[object]]) -> None:
    # A writer quotes a carriage return only if its own lines end in one.
    lines = SimpleNamespace(write=lambda line: file.write(f"{line[:-2]}\n"))
    csv.writer(lines, lineterminator="\r\n").writerows(rows)


def as_number(value: float, form: str) -> str:
    return format(value, form) if math.isfinite(value) else ""


def as_text(file: Path | str) -> str:
    """The same path, written so that a spreadsheet cannot take it for a formula."""
    name = str(file)
    return f"./{name}" if name.startswith(FORMULA_OPENINGS) else name
