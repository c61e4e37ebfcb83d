"""Measure IMPIC on the validation masks of CRAFTS-FRT, beside Table 4 and Figure 6 of the FRTSearch paper.

python benchmarks/impic_masks.py crafts_frt_val.json [--settings [--plot settings.png]]
"""

import argparse
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from pulsesift.bursts.impic import impic
from pulsesift.training.maskrcnn.coco import read_coco

TOP_MHZ, BANDWIDTH_MHZ = 1500.0, 500.0
SAMPLE_SIZES = (10, 30, 100, 300)
ROUNDS = (1, 5, 15, 50)


class Source(NamedTuple):
    """A row of the paper's Table 4, and the length of a column in that source's images."""

    name: str
    dm: float
    paper_mean: float
    paper_std: float
    column_s: float = 16 * 98.304e-6


# By the text that names the source in a file name.
SOURCES = {
    "J2325-0530": Source("RRAT J2325-0530", 14.9, 19.7, 2.1),
    "B0820+02": Source("PSR B0820+02", 23.7, 30.0, 14.9),
    "B1911-04": Source("PSR B1911-04", 89.4, 88.3, 3.9),
    "J1820-0509": Source("PSR J1820-0509", 102.4, 101.5, 4.0),
    "J0652-0142": Source("PSR J0652-0142", 116.3, 113.8, 6.2),
    "J1948+2333": Source("PSR J1948+2333", 198.2, 200.1, 14.4),
    "J1845-0545": Source("PSR J1845-0545", 315.9, 321.7, 13.1),
    "FRB20201124A": Source("FRB 20201124A", 420.0, 411.7, 25.1, column_s=16 * 49.152e-6),
    "FRB121102": Source("FRB 20121102", 565.0, 568.1, 32.0),
}


class Mask(NamedTuple):
    source: Source
    times_s: NDArray[np.float64]
    freqs_mhz: NDArray[np.float64]


class Scores(NamedTuple):
    """Each of shape (masks,)."""

    dm: NDArray[np.float64]
    error_percent: NDArray[np.float64]
    r2: NDArray[np.float64]
    time_ms: NDArray[np.float64]


def read_masks(path: Path) -> list[Mask]:
    masks = []
    for picture in read_coco(path).pictures:
        (source,) = (source for text, source in SOURCES.items() if text in picture.path.name)
        for mask in picture.masks:
            rows, columns = np.add(mask.pixels(), 0.5)
            masks.append(
                Mask(source, columns * source.column_s, TOP_MHZ - rows * BANDWIDTH_MHZ / picture.height)
            )
    return masks


def score(masks: list[Mask], **settings: int) -> Scores:
    # The first call imports numpy.random, which is no part of the time a mask.
    impic(masks[0].times_s, masks[0].freqs_mhz, **settings)
    results = []
    for source, times_s, freqs_mhz in masks:
        # Processor time, which other work on the machine does not inflate.
        start = time.thread_time()
        fit = impic(times_s, freqs_mhz, **settings)
        time_ms = 1e3 * (time.thread_time() - start)
        results.append((fit.dm, 100 * abs(fit.dm / source.dm - 1), fit.r2, time_ms))
    return Scores(*np.transpose(results))


def print_table(header: list[str], rows: Iterable[Iterable[object]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, cells)) + " |")


def report_sources(masks: list[Mask]) -> None:
    scores = score(masks)
    rows = []
    for source in sorted({mask.source for mask in masks}, key=lambda source: source.dm):
        own = np.array([mask.source == source for mask in masks])
        dm = scores.dm[own]
        ours = f"{dm.mean():.1f}", f"{dm.std(ddof=1):.1f}", f"{np.median(scores.error_percent[own]):.2f}"
        paper = source.paper_mean, source.paper_std
        rows.append([source.name, source.dm, dm.size, *ours, f"{scores.r2[own].mean():.3f}", *paper])
    header = ["Source", "Reference DM", "Masks", "Mean DM", "Std", "Median error (%)", "Mean R^2"]
    print_table([*header, "Paper's mean", "Paper's std"], rows)
    print(
        "\nThe paper's figures are for its network's predicted masks; ours are for its authors' drawn masks."
    )
    print(
        f"Median DM error on {len(masks)} masks: {np.median(scores.error_percent):.2f}% (target: at most 2%)"
    )
    print(f"Time a mask: median {np.median(scores.time_ms):.2f} ms, longest {scores.time_ms.max():.2f} ms")


def report_settings(masks: list[Mask], plot: Path | None) -> None:
    measures = ["Mean R^2", "Median DM error (%)", "Median time (ms)"]
    grid = {}
    for size in SAMPLE_SIZES:
        for rounds in ROUNDS:
            scores = score(masks, sample_size=size, rounds=rounds)
            grid[size, rounds] = scores.r2.mean(), np.median(scores.error_percent), np.median(scores.time_ms)
    print_table(
        ["Sample size", "Rounds", *measures],
        ([*setting, f"{r2:.4f}", f"{error:.2f}", f"{ms:.2f}"] for setting, (r2, error, ms) in grid.items()),
    )
    if plot is None:
        return
    figure = Figure(figsize=(11, 3.5), layout="constrained")
    for column, (axes, measure) in enumerate(zip(figure.subplots(1, 3), measures, strict=True)):
        for size in SAMPLE_SIZES:
            axes.plot(ROUNDS, [grid[size, rounds][column] for rounds in ROUNDS], "o-", label=f"{size} pixels")
        axes.plot(15, grid[100, 15][column], "k*", markersize=14, label="default")
        axes.set(xlabel="Rounds", ylabel=measure, xscale="log")
        axes.set_xticks(ROUNDS, map(str, ROUNDS))
        # From zero, or the axis would blow differences in the seventh digit up into a trend.
        axes.set_ylim(0, 1.1 * max(values[column] for values in grid.values()))
    figure.axes[-1].legend()
    figure.savefig(plot, dpi=150)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("coco", type=Path, help="the COCO file of CRAFTS-FRT's validation masks")
    parser.add_argument("--settings", action="store_true", help="also vary the sample size and the rounds")
    parser.add_argument("--plot", type=Path, metavar="PATH", help="draw the --settings table in this file")
    options = parser.parse_args()
    if options.plot and not options.settings:
        parser.error("--plot needs --settings")
    if not options.coco.is_file():
        parser.error(f"{options.coco} is not a file")
    masks = read_masks(options.coco)
    report_sources(masks)
    if options.settings:
        print()
        report_settings(masks, options.plot)


if __name__ == "__main__":
    main()
