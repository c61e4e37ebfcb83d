"""`search --watch` and `search -`. Standard output holds one line a burst, and nothing else."""

import os
import sys
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import typer

import pulsesift
from pulsesift.cli.console import counted, printable, progress_display, report, say_what_was_reused
from pulsesift.errors import InputError

STDIN = Path("-")


def search_live(
    paths: list[Path], watch: bool, out: Path, unsupported: Mapping[str, object], **choices: Any
) -> None:
    """`unsupported` maps the options that a live search cannot take to whether they were given."""
    if len(paths) > 1 or watch == (paths[0] == STDIN):
        raise InputError("a live search takes either --watch and one folder, or - alone")
    if given := [option for option, is_given in unsupported.items() if is_given]:
        raise InputError(f"a live search cannot take {', '.join(given)}")
    stop = threading.Event()

    def show_burst(pulse: "pulsesift.Pulse") -> None:
        try:
            typer.echo(_line(pulse))
        except BrokenPipeError:
            # The reader has gone. Python's last flush must not fail too.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            stop.set()

    def show_error(error: str) -> None:
        typer.echo(f"error: {printable(error)}", err=True)

    if watch and os.path.isdir(paths[0]):  # noqa: PTH112 (Path.is_dir can raise)
        typer.echo(f"Watching {printable(str(paths[0]))}; Ctrl-C ends the search", err=True)
    with progress_display() as progress:
        result = pulsesift.search_live(
            paths[0],
            out,
            on_burst=show_burst,
            on_warning=lambda warning: report([warning]),
            on_error=show_error,
            stop=stop,
            progress=progress,
            **choices,
        )
    say_what_was_reused(result.skipped, result.redone)
    if result.streams:
        typer.echo(
            f"{counted(len(result.bursts), 'burst')} in {printable(str(out / 'bursts.csv'))}", err=True
        )
    if result.errors:
        raise typer.Exit(1)


def _line(pulse: "pulsesift.Pulse") -> str:
    numbers = (
        f"mjd={pulse.mjd:.10f} toa_s={pulse.toa_s:.4f} dm={pulse.dm:.2f} snr={pulse.snr:.1f} "
        f"width_ms={pulse.width_ms:.3g} score={pulse.score:.2f}"
    )
    return printable(f"burst {numbers} file={pulse.file}")
