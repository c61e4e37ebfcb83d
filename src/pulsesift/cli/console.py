"""Wording that the commands share, and their messages and progress on standard error."""

import functools
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager

import typer

from pulsesift.errors import InputError
from pulsesift.progress import Progress

ROWS_SHOWN = 10
_LOG_EVERY_S = 30


def printable(text: str) -> str:
    """One line, in which a file's name or header cannot steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def say_what_was_reused(skipped: int, redone: int) -> None:
    if skipped:
        typer.echo(f"Skipped {counted(skipped, 'input')} that an earlier run had finished", err=True)
    if redone:
        typer.echo(
            f"Redid {counted(redone, 'input')}, as the settings, files or version have changed", err=True
        )


def report(warnings: Iterable[object] = (), errors: Iterable[object] = ()) -> None:
    """Print both, then exit with status 1 if there were errors."""
    for warning in warnings:
        typer.echo(f"warning: {printable(str(warning))}", err=True)
    lines = [f"error: {printable(str(error))}" for error in errors]
    if lines:
        typer.echo("\n".join(lines), err=True)
        raise typer.Exit(1)


def one_line_errors(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def guarded(*args: object, **kwargs: object) -> None:
        try:
            command(*args, **kwargs)
        except InputError as error:
            report(errors=[error])
        except BrokenPipeError:
            raise
        except OSError as error:
            report(errors=[f"{error.filename}: {error.strerror}" if error.filename else error])

    return guarded


@contextmanager
def progress_display() -> Iterator[Progress]:
    """A bar on a terminal, and a line now and then in a log. Also says when kernels are being compiled."""
    from pulsesift.kernel import on_compilation

    with ExitStack() as stack:
        stack.enter_context(on_compilation(_announce_compiling))
        yield stack.enter_context(_bars()) if sys.stderr.isatty() else _log_lines()


@functools.cache
def _announce_compiling() -> None:
    notice = "Compiling kernels for this processor. This takes about half a minute; later runs reuse them."
    print(notice, file=sys.stderr, flush=True)


@contextmanager
def _bars() -> Iterator[Progress]:
    import rich.console
    import rich.progress

    tasks: dict[str, rich.progress.TaskID] = {}
    with rich.progress.Progress(
        console=rich.console.Console(stderr=True), transient=True, redirect_stdout=False
    ) as bars:

        def update(task: str, done: int, total: int) -> None:
            if task not in tasks:
                tasks[task] = bars.add_task(task)
            bars.update(tasks[task], completed=done, total=total)

        yield update


def _log_lines() -> Progress:
    last = time.monotonic()

    def update(task: str, done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last > _LOG_EVERY_S:
            last = time.monotonic()
            typer.echo(f"{task}: {done / total:.0%}", err=True)

    return update
