"""The `pulsesift` command. Commands import their machinery when they run, so that `--help` is quick."""

import atexit
import gc
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from pulsesift.cli import (
    evaluating,
    exporting,
    info,
    masks,
    periodic,
    review,
    screening,
    searching,
    simulating,
    training,
)
from pulsesift.cli.console import one_line_errors
from pulsesift.version import __version__

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)


@app.callback(invoke_without_command=True)
def main(version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False) -> None:
    """Find fast radio bursts and pulsars in raw telescope files, and screen folded candidates."""
    if version:
        typer.echo(f"pulsesift {__version__}")
        raise typer.Exit


def run() -> None:
    """The installed command. Numba's many long-lived objects make Python's cycle collector a real cost."""
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    app(prog_name="pulsesift")


class _FirstByDefault(TyperGroup):
    """A group whose first command runs when none is named."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        is_named = args and args[0] in (*self.commands, "--help")
        return super().parse_args(ctx, args if is_named else [next(iter(self.commands)), *args])


def _group(name: str, summary: str, **commands: Callable[..., None]) -> None:
    group = typer.Typer(cls=_FirstByDefault, help=f"{summary} The first command below is the default.")
    for command_name, command in commands.items():
        group.command(command_name)(one_line_errors(command))
    app.add_typer(group, name=name)


COMMANDS: tuple[Callable[..., None], ...] = (
    searching.search,
    periodic.periodic,
    periodic.fold,
    screening.screen,
    review.review,
    exporting.export,
    searching.demo,
    info.info,
    simulating.inject,
)
for command in COMMANDS:
    app.command()(one_line_errors(command))
_group("simulate", "Write simulated data.", observation=simulating.simulate, masks=masks.simulate_masks)
_group(
    "evaluate",
    "Measure how well a search or a network does.",
    bursts=evaluating.evaluate,
    masks=masks.evaluate_masks,
    screen=screening.evaluate_screen,
)
_group(
    "train",
    "Train one of the networks.",
    sweep=training.train,
    maskrcnn=masks.train_maskrcnn,
    screen=screening.train_screen,
)
