"""Tables of pulses as plain CSV."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pulsesift.results.records import Pulse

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


def write_pulses(path: Path, pulses: Sequence["Pulse"], last_column: str, last_values: Iterable[str]) -> None:
    rows = (
        [
            _as_text(pulse.file),
            *(_number(getattr(pulse, name), form) for name, form in _FORMATS.items()),
            last,
        ]
        for pulse, last in zip(pulses, last_values, strict=True)
    )
    write_csv(path, ["file", *_FORMATS, last_column], rows)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    write_whole(path, text.getvalue())


def write_whole(path: Path, text: str) -> None:
    """The file appears whole or not at all."""
    unfinished = path.with_name(f".{path.name}.part")
    unfinished.write_bytes(text.encode(errors="surrogateescape"))
    unfinished.replace(path)


def _number(value: float, form: str) -> str:
    return format(value, form) if math.isfinite(value) else ""


def _as_text(file: Path) -> str:
    """The same path, written so that a spreadsheet cannot take it for a formula."""
    name = str(file)
    return f"./{name}" if name.startswith(("=", "+", "-", "@", "\t", "\r")) else name
