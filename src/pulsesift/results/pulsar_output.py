"""The output of screening: `pulsars.csv`, and a plot of each accepted candidate."""

import csv
from collections.abc import Callable, Iterator
from pathlib import Path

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
from pulsesift.results.ranking import Ranking, Screened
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
_HEADER = ["file", *_FORMATS, "plot"]


def prepare_pulsar_folder(out: Path) -> None:
    claim_folder(out, {PULSARS: ",".join(_HEADER).encode() + rb"\r?\n"}, [PLOTS])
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
    out: Path, ranking: Ranking, plots: int, fold_of: Callable[[Screened], Fold | None], progress: Progress
) -> None:
    """Replace any earlier results, and draw the best `plots` candidates. The table comes first."""
    prepare_pulsar_folder(out)
    with writing_into(out):
        remove_ours(out / PLOTS, of_pulsars=True)
        write_csv(out / PULSARS, _HEADER, _rows(out, ranking, plots))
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


def _rows(out: Path, ranking: Ranking, plots: int) -> Iterator[list[str]]:
    for rank, candidate in enumerate(ranking, 1):
        numbers = (as_number(getattr(candidate, name), form) for name, form in _FORMATS.items())
        yield [as_text(candidate.name), *numbers, _plot_name(out, rank, candidate) if rank <= plots else ""]


def _plot_name(out: Path, rank: int, candidate: Screened) -> str:
    return free_name(out, f"{PLOTS}/{PULSAR_PREFIX}{rank:04d}_{portable_stem(candidate.name)}", ".png")
