"""Tables as plain CSV."""

import csv
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from pulsesift.results.stamp import whole_or_not_at_all

if TYPE_CHECKING:
    from pulsesift.results.records import Pulse, PulseSource

FORMULA_OPENINGS = ("=", "+", "-", "@", "\t", "\r")
_FORMATS = {
    "toa_s": ".6f",
    "mjd": ".11f",
    "dm": ".4f",
    "dm_err": ".3g",
    "snr": ".2f",
    "width_ms": ".4g",
    "freq_lo_mhz": ".3f",
    "freq_hi_mhz": ".3f",
    "score": ".4f",
    "toa_err_ms": ".3g",
    "mask_dm": ".4f",
}
_SOURCE_FORMATS = {
    "source": "d",
    "pulses": "d",
    **{name: _FORMATS[name] for name in ("dm", "dm_err", "snr")},
    "period_s": ".12g",
    "period_err_s": ".3g",
    "chance": ".2g",
    "in_phase": "d",
}


def write_pulses(path: Path, pulses: Sequence["Pulse"], **last_columns: Iterable[object]) -> None:
    write_csv(path, ["file", *_FORMATS, *last_columns], _pulse_rows(pulses, last_columns))


def append_pulses(path: Path, pulses: Sequence["Pulse"], **last_columns: Iterable[object]) -> None:
    with path.open("a", encoding="utf-8", errors="surrogateescape", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(_pulse_rows(pulses, last_columns))


def _pulse_rows(pulses: Sequence["Pulse"], last_columns: Mapping[str, Iterable[object]]) -> Iterator[list]:
    for pulse, *last in zip(pulses, *last_columns.values(), strict=True):
        yield [*_cells(pulse, _FORMATS), *last]


def write_sources(path: Path, sources: Iterable["PulseSource"]) -> None:
    write_csv(path, ["file", *_SOURCE_FORMATS], (_cells(source, _SOURCE_FORMATS) for source in sources))


def _cells(record: "Pulse | PulseSource", formats: Mapping[str, str]) -> list[str]:
    return [as_text(record.file), *(as_number(getattr(record, name), form) for name, form in formats.items())]


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with _text_file(path) as file:
        csv.writer(file, lineterminator="\n").writerows(chain([header], rows))


def write_whole(path: Path, text: str) -> None:
    with _text_file(path) as file:
        file.write(text)


@contextmanager
def _text_file(path: Path) -> Iterator[TextIO]:
    with (
        whole_or_not_at_all(path) as unfinished,
        unfinished.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        yield file


def as_number(value: float, form: str) -> str:
    return format(value, form) if math.isfinite(value) else ""


def as_text(file: Path | str) -> str:
    """The same path, written so that a spreadsheet cannot take it for a formula."""
    name = str(file)
    return f"./{name}" if name.startswith(FORMULA_OPENINGS) else name
