"""The `pulsesift` command. Commands import their machinery when they run, so that `--help` is quick."""

import atexit
import gc
from collections.abc import Callable
from typing import Annotated

import typer

from pulsesift import __version__
from pulsesift.cli import evaluating, info, searching, simulating, training
from pulsesift.cli.console import one_line_errors

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)


@app.callback(invoke_without_command=True)
def main(version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False) -> None:
    """Find fast radio bursts in raw telescope files."""
    if version:
        typer.echo(f"pulsesift {__version__}")
        raise typer.Exit


def run() -> None:
    """The installed command. Numba's many long-lived objects make Python's cycle collector a real cost."""
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    app(prog_name="pulsesift")


COMMANDS: tuple[Callable[..., None], ...] = (
    searching.search,
    searching.demo,
    info.info,
    simulating.simulate,
    simulating.inject,
    evaluating.evaluate,
    training.train,
)
for command in COMMANDS:
    app.command()(one_line_errors(command))
