"""`train sweep`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pulsesift.cli import options
from pulsesift.cli.console import counted, printable, progress_display, report
from pulsesift.errors import InputError
from pulsesift.extras import require_extra
from pulsesift.home import home_path

if TYPE_CHECKING:
    from pulsesift.training.train import Recipe, Validation

_FRESH, _FINE_TUNING = (4400, 9), (100, 3)
"""Set-ups and epochs."""


def train(
    results: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[RESULTS...]",
            readable=False,
            help="Folders of searches that you have reviewed. Without any, a fresh network is trained.",
        ),
    ] = None,
    out: options.Out = Path("pulsesift-model"),
    model: options.StartingModel = None,
    set_ups: Annotated[
        int | None,
        typer.Option(
            min=2,
            help="Random telescope set-ups to simulate; each gives about 190 examples. "
            f"By default {_FINE_TUNING[0]} to fine-tune, else {_FRESH[0]}.",
        ),
    ] = None,
    epochs: Annotated[
        int | None,
        typer.Option(
            min=1,
            help=f"Passes over the examples. By default {_FINE_TUNING[1]} to fine-tune, else {_FRESH[1]}.",
        ),
    ] = None,
    bfloat16: options.Bfloat16 = False,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Fine-tune the sweep detector on your labels, or train a fresh one. Writes OUT/sweep.onnx."""
    if model and not results:
        raise InputError("--model is for fine-tuning; name the folder of a reviewed search too")
    require_extra("train", "training", "torch", "onnx")
    from pulsesift.bursts.settings import SHIPPED_MODEL
    from pulsesift.threads import thread_count
    from pulsesift.training import train as training

    usual = _FINE_TUNING if results else _FRESH
    recipe = training.Recipe(seed, set_ups or usual[0], epochs or usual[1], bfloat16)
    if results:
        _fine_tune(results, out, model or SHIPPED_MODEL, recipe, thread_count(threads))
    else:
        with progress_display() as progress:
            result = training.train(out, recipe, thread_count(threads), progress)
        typer.echo(f"On {result.examples} held-out simulated proposals: {_figures(result)}")
    typer.echo(f"Model: {printable(str(out / training.MODEL_NAME))}")


def _fine_tune(results: list[Path], out: Path, start: Path, recipe: "Recipe", threads: int) -> None:
    from pulsesift.training.fine_tune import fine_tune, load
    from pulsesift.training.reviewed import reviewed_examples
    from pulsesift.training.train import require_no_model

    require_no_model(out)
    network = load(start)
    with progress_display() as progress:
        labelled, warnings = reviewed_examples(map(home_path, results), recipe.seed, threads, progress)
    report(warnings)
    with progress_display() as progress:
        outcome = fine_tune(out, network, labelled, recipe, threads, progress)
    is_burst = labelled["is_burst"][:, 0]
    for rows, noun in ((is_burst, "labelled burst"), (~is_burst, "labelled other")):
        if rows.any():
            old, new = (scores[rows].mean() for scores in outcome.scores)
            typer.echo(f"Mean score of {counted(int(rows.sum()), noun)}: {old:.3f} before, {new:.3f} after")
    before, after = outcome.validations
    typer.echo(f"On {after.examples} held-out simulated proposals: {_figures(after)}")
    typer.echo(f"Before fine-tuning: {_figures(before)}")


def _figures(result: "Validation") -> str:
    return (
        f"{result.recall:.1%} of bursts accepted, {result.false_rate:.1%} of the others accepted, "
        f"mask IoU {result.mask_iou:.2f}"
    )
