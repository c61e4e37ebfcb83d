"""`review`."""

import socket
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from pulsesift.cli.console import report
from pulsesift.cli.options import home_expanded


def review(
    out: Annotated[
        Path, typer.Argument(metavar="OUT", callback=home_expanded, help="The folder of a run's results.")
    ],
    port: Annotated[int, typer.Option(min=0, max=65535, help="By default any free one.")] = 0,
) -> None:
    """Look at candidates and label them, on a local web page."""
    from pulsesift.review.server import serving

    with suppress(KeyboardInterrupt), serving(out, port) as page:
        report([f"read-only. {page.read_only}"] if page.read_only else [])
        typer.echo("Open this address, and keep it to yourself. Ctrl-C ends the review.", err=True)
        typer.echo(page.address)
        tunnel = f"ssh -N -L {page.port}:127.0.0.1:{page.port} {socket.gethostname()}"
        typer.echo(f"From another computer, first run there: {tunnel}", err=True)
        threading.Event().wait()
