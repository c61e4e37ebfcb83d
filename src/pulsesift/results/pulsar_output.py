"""The output of screening: `pulsars.csv`, and a plot of each accepted candidate."""

import csv
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from pulsesift.errors import InputError
from pulsesift.fold import Fold
from pulsesift.progress import Progress
from pulsesift.pulsars.decide import HEADS, THRESHOLD
from pulsesift.results.folder import (
    PLOTS,
    PULSAR_PREFIX,
    claim_folder,
    free_name,
    portable_stem,
    remove_ours,
    writing_into,
)
from pulsesift.results.ranking import Screened
from pulsesift.results.tables import as_number, as_text, write_csv

PULSARS = "pulsars.csv"
SCORE_FORMAT = ".6g"
_FORMATS = {
    "period_s": ".12g",
    "dm": ".4f",
    "snr": ".2f",
    "score": SCORE_FORMAT,
    "is_pulsar": "d",
    **{f"p_{head}": ".4f" for head in HEADS[:-1]},
}
_OWN_FOLD_FORMATS = _FORMATS | {
    "period_err_s": ".3g",
    "pdot": ".4g",
    "accel_m_s2": ".4g",
    "dm_err": ".3g",
    "width_ms": ".4g",
    "epoch_mjd": ".11f",
    "period_bary_s": ".12g",
    "epoch_bary_mjd": ".11f",
    "sigma": ".2f",
    "noise_peaks": ".2g",
    "listed": "",
    "pfd": "",
}
"""An empty format is for text."""

Row = TypeVar("Row", bound=Screened)


def as_in_table(score: float) -> float:
    """Rounded, so that the written score agrees with `is_pulsar`."""
    return float(format(score, SCORE_FORMAT))


def _header(formats: dict[str, str]) -> list[str]:
    return ["file", *formats, "plot", "known"]


def prepare_pulsar_folder(out: Path) -> None:
    headers = "|".join(",".join(_header(formats)[:-1]) for formats in (_FORMATS, _OWN_FOLD_FORMATS))
    claim_folder(out, {PULSARS: rf"({headers})(,known)?\r?\n".encode()}, [PLOTS])
    if (out / PULSARS).exists() and _has_corrections(out / PULSARS):
        raise InputError(f"{out / PULSARS}: has been edited; move it or choose another folder")


def _has_corrections(table: Path) -> bool:
    """Whether a verdict disagrees with its score, as when a user has turned the table into labels."""
    with table.open(encoding="utf-8", errors="replace", newline="") as file:
        try:
            return any(
                row["is_pulsar"] != str(int(float(row["score"]) >= THRESHOLD)) for row in csv.DictReader(file)
            )
        except (TypeError, ValueError, csv.Error):
            return True


def write_pulsars(
    out: Path,
    ranking: Iterable[Row],
    plots: int,
    fold_of: Callable[[Row], Fold | None],
    progress: Progress,
    are_ours: bool = False,
) -> None:
    """Replace any earlier results, and draw the best `plots` candidates. The table comes first.

    `are_ours` says that the rows are `Folded`, which have more columns.
    """
    formats = _OWN_FOLD_FORMATS if are_ours else _FORMATS
    prepare_pulsar_folder(out)
    with writing_into(out):
        remove_ours(out / PLOTS, of_pulsars=True)
        write_csv(out / PULSARS, _header(formats), _rows(out, ranking, plots, formats))
        if not plots:
            return
        # Matplotlib takes as long to import as hundreds of candidates take to screen.
        from pulsesift.results.pulsar_plot import PulsarSheet
        from pulsesift.results.sheet import house_style

        with house_style():
            sheet = PulsarSheet()
            for rank, candidate in zip(range(1, plots + 1), ranking, strict=False):
                if fold := fold_of(candidate):
                    sheet.draw(out / _plot_name(out, rank, candidate), candidate, fold)
                progress("Plotting", rank, plots)


def _rows(out: Path, ranking: Iterable[Screened], plots: int, formats: dict[str, str]) -> Iterator[list[str]]:
    for rank, candidate in enumerate(ranking, 1):
        values = ((getattr(candidate, name), form) for name, form in formats.items())
        cells = (as_number(value, form) if form else as_text(value) for value, form in values)
        plot = _plot_name(out, rank, candidate) if rank <= plots else ""
        yield [as_text(candidate.name), *cells, plot, as_text(candidate.known)]


def _plot_name(out: Path, rank: int, candidate: Screened) -> str:
    return free_name(out, f"{PLOTS}/{PULSAR_PREFIX}{rank:04d}_{portable_stem(candidate.name)}", ".png")
