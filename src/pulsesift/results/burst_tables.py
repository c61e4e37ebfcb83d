"""The tables of a search for bursts."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from pulsesift.results.records import Pulse, PulseSource
from pulsesift.results.tables import append_csv, as_number, as_text, write_csv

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


def write_bursts(
    path: Path, bursts: Sequence[Pulse], plot_names: Sequence[str] = (), are_listed: bool = False
) -> None:
    """`are_listed` adds the column that only the scoring of other programs' lists has."""
    header = ["file", *_FORMATS, "plot", "source", "beams", "known", *["listed"] * are_listed]
    write_csv(path, header, _burst_rows(bursts, plot_names, are_listed))


def append_bursts(path: Path, bursts: Sequence[Pulse]) -> None:
    if path.exists():
        append_csv(path, _burst_rows(bursts, (), are_listed=False))
    else:
        write_bursts(path, bursts)


def write_rejected(path: Path, pulses: Iterable[Pulse], are_listed: bool) -> None:
    rows = ([*_cells(pulse, _FORMATS), pulse.rejection, *_listed(pulse, are_listed)] for pulse in pulses)
    write_csv(path, ["file", *_FORMATS, "rejection", *["listed"] * are_listed], rows)


def write_sources(path: Path, sources: Iterable[PulseSource]) -> None:
    write_csv(path, ["file", *_SOURCE_FORMATS], (_cells(source, _SOURCE_FORMATS) for source in sources))


def _burst_rows(bursts: Sequence[Pulse], plot_names: Sequence[str], are_listed: bool) -> Iterator[list]:
    for pulse, plot in itertools.zip_longest(bursts, plot_names):
        names = as_text(pulse.beams), as_text(pulse.known), *_listed(pulse, are_listed)
        yield [*_cells(pulse, _FORMATS), plot, pulse.source, *names]


def _listed(pulse: Pulse, are_listed: bool) -> list[str]:
    return [as_text(pulse.candidate.listed)] * are_listed


def _cells(record: Pulse | PulseSource, formats: Mapping[str, str]) -> list[str]:
    return [as_text(record.file), *(as_number(getattr(record, name), form) for name, form in formats.items())]
