"""`screen`, `train screen` and `evaluate screen`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import pulsesift
from pulsesift.cli import options
from pulsesift.cli.console import (
    ROWS_SHOWN,
    counted,
    printable,
    progress_display,
    report,
    say_what_was_reused,
)
from pulsesift.errors import InputError
from pulsesift.extras import require_extra

_LABELS_HELP = "CSV tables with the columns file and label, or folders of pulsars/ and non-pulsars/."
Decision = Annotated[
    str | None, typer.Option(help="joint, or paper for CFHAPNet's own rule. By default the model's choice.")
]


def screen(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...",
            readable=False,
            help=".pfd, .phcx, fold-mode PSRFITS, prepfold PNG or .npz files, or folders of them.",
        ),
    ],
    out: options.Out = Path("pulsesift-results"),
    plots: Annotated[bool, typer.Option(help="Draw a plot of each accepted candidate.")] = True,
    threads: options.Threads = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    catalogue: options.Catalogue = None,
    model: options.Model = None,
    decision: Decision = None,
) -> None:
    """Rank folded pulsar candidates, and write OUT/pulsars.csv and OUT/plots."""
    with progress_display() as progress:
        result = pulsesift.screen(
            paths,
            out,
            plots=plots,
            threads=threads,
            workers=workers,
            scheduler=scheduler,
            catalogue=catalogue,
            model=model,
            decision=decision,
            keep_going=True,
            progress=progress,
        )
    say_what_was_reused(result.skipped, result.redone)
    if ranking := result.candidates:
        typer.echo(f"{ranking.accepted} of {counted(len(ranking), 'candidate')} accepted")
        show_ranking(ranking, ranking.accepted, out, plots)
    report(errors=result.errors)


def show_ranking(rows: Sequence["pulsesift.Screened"], count: int, out: Path, plots: bool) -> None:
    """Print the best of the first `count` rows, and where the results are."""
    if count:
        typer.echo(f"{'score':>6} {'S/N':>7} {'period (ms)':>13} {'DM':>8}  file")
    for row in rows[: min(count, ROWS_SHOWN)]:
        numbers = f"{row.score:6.3f} {row.snr:7.1f} {1e3 * row.period_s:13.5f} {row.dm:8.2f}"
        typer.echo(f"{numbers.replace('nan', '  -')}  {printable(row.name.name)}")
    typer.echo(f"Table: {printable(str(out / 'pulsars.csv'))}")
    if plots and count:
        typer.echo(f"Plots: {printable(str(out / 'plots'))}")


def evaluate_screen(
    labels: Annotated[list[Path], typer.Argument(metavar="LABELS...", readable=False, help=_LABELS_HELP)],
    out: options.Out = Path("pulsesift-evaluation"),
    threads: options.Threads = None,
    model: options.Model = None,
    decision: Decision = None,
) -> None:
    """Screen labelled candidates, and report precision, recall, F1, mAP and CMC@1."""
    import numpy as np

    from pulsesift.pulsars.model import Model
    from pulsesift.results.screen_evaluation import prepare_evaluation_folder, write_evaluation
    from pulsesift.survey.judging import judge_all
    from pulsesift.survey.labelled import find_labelled

    network = Model.load(model, decision)
    prepare_evaluation_folder(out)
    errors: list[InputError] = []
    labelled, judged = find_labelled(labels, errors), []
    with progress_display() as progress:
        for candidate in judge_all((entry.file for entry in labelled), network, threads, errors):
            judged.append(candidate)
            progress("Screening", candidate.row.index + 1, len(labelled))
    if judged:
        truths, rows = [labelled[j.row.index] for j in judged], [j.row for j in judged]
        table = write_evaluation(out, truths, rows, np.array([j.verdict.features for j in judged]))
        cells = [[printable(cell) or "-" for cell in row] for row in table]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        typer.echo("\n".join("  ".join(map(str.rjust, row, widths)) for row in cells))
        typer.echo(f"Tables and plot: {printable(str(out))}")
    report(errors=errors)


def train_screen(
    labels: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[LABELS...]", readable=False, help=f"Reviewed results folders, {_LABELS_HELP}"
        ),
    ] = None,
    out: options.Out = Path("pulsesift-model"),
    preset: Annotated[
        str | None, typer.Option(help="compact or paper: train a fresh network of that size.")
    ] = None,
    model: options.StartingModel = None,
    examples: Annotated[int | None, typer.Option(min=2, max=10**7, help="Examples to make.")] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="Passes over the examples.")] = None,
    batch: Annotated[int | None, typer.Option(min=2, help="Examples in each step.")] = None,
    device: options.Device = "cpu",
    bfloat16: options.Bfloat16 = False,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Fine-tune the screening network on your labels, or train a fresh one. Writes OUT/screen.onnx."""
    require_extra("train", "training", "torch", "onnx")
    from pulsesift.pulsars.model import SHIPPED
    from pulsesift.survey.labelled import check_files, find_labelled
    from pulsesift.threads import thread_count
    from pulsesift.training.screen.design import PRESETS, fine_tuning
    from pulsesift.training.screen.train import MODEL_NAME, train

    if preset is None and not labels:
        raise InputError("give labelled candidates to fine-tune on, or --preset to train a fresh network")
    if preset is not None and (model or preset not in PRESETS):
        raise InputError(f"--preset takes {' or '.join(PRESETS)}, and cannot be used with --model")
    errors: list[InputError] = []
    left_out: list[InputError] = []
    labelled = find_labelled(labels or (), errors, reviewed=True, left_out=left_out)
    with progress_display() as progress:
        check_files(labelled, threads, errors, progress)
    report(left_out, errors)
    if labelled:
        pulsars = sum(entry.is_pulsar for entry in labelled)
        typer.echo(
            f"Training on {counted(pulsars, 'pulsar')} and {counted(len(labelled) - pulsars, 'other')}"
        )
    start, schedule = PRESETS[preset] if preset else (model or SHIPPED, fine_tuning(len(labelled)))
    chosen = {"examples": examples, "epochs": epochs, "batch": batch, "bfloat16": bfloat16}
    schedule = replace(schedule, **{name: value for name, value in chosen.items() if value})  # type: ignore[arg-type]
    with progress_display() as progress:
        tally = train(out, start, schedule, labelled, seed, device, thread_count(threads), progress)
    typer.echo(
        f"On {tally.pulsars + tally.others} held-out simulated candidates: "
        f"precision {tally.precision:.3f}, recall {tally.recall:.3f}"
    )
    typer.echo(f"Model: {printable(str(out / MODEL_NAME))}")
