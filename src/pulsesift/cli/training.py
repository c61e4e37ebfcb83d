"""`train`."""

from pathlib import Path
from typing import Annotated

import typer

from pulsesift.cli import options
from pulsesift.cli.console import printable, progress_display
from pulsesift.training.extra import require_packages


def train(
    out: options.Out = Path("pulsesift-model"),
    set_ups: Annotated[
        int, typer.Option(min=2, help="Random telescope set-ups to simulate; each gives about 190 examples.")
    ] = 4400,
    epochs: Annotated[int, typer.Option(min=1, help="Passes over the examples.")] = 9,
    bfloat16: options.Bfloat16 = False,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Train the sweep detector and write OUT/sweep.onnx. A run that was stopped carries on where it was."""
    require_packages("training", "torch", "onnx")
    from pulsesift.threads import thread_count
    from pulsesift.training import train as training

    with progress_display() as progress:
        result = training.train(
            out, training.Recipe(seed, set_ups, epochs, bfloat16), thread_count(threads), progress
        )
    typer.echo(
        f"On {result.examples} held-out simulated proposals: {result.recall:.1%} of bursts accepted, "
        f"{result.false_rate:.1%} of the others accepted, mask IoU {result.mask_iou:.2f}"
    )
    typer.echo(f"Model: {printable(str(out / 'sweep.onnx'))}")
