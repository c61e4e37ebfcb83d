"""Options that several commands share, and the parsers of those typed as text."""

import math
from pathlib import Path
from typing import Annotated

import typer

from pulsesift.errors import InputError
from pulsesift.home import home_path


def home_expanded(path: Path | None) -> Path | None:
    """A shell leaves the tilde alone in `--out=~/results`."""
    return path and home_path(path)


Paths = Annotated[
    list[Path],
    typer.Argument(
        metavar="PATH...", readable=False, help="Filterbank or PSRFITS files, or folders of them."
    ),
]
Out = Annotated[Path, typer.Option("--out", "-o", callback=home_expanded, help="Folder for the results.")]
DmMin = Annotated[float, typer.Option(help="Lowest DM, pc/cm^3.")]
DmMax = Annotated[float, typer.Option(help="Highest DM, pc/cm^3.")]
SnrMin = Annotated[float, typer.Option(help="Lowest S/N to report.")]
Zap = Annotated[
    list[str] | None, typer.Option(metavar="LOW:HIGH", help="Leave out this range in MHz. May repeat.")
]
Mask = Annotated[Path | None, typer.Option(help="Leave out what this .mask of PRESTO's rfifind marks.")]
Threads = Annotated[int | None, typer.Option(min=1, help="By default one a core, up to eight.")]
Workers = Annotated[
    int | None,
    typer.Option(min=1, help="Local processes. By default one, or one a core for many small inputs."),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
]
Catalogue = Annotated[Path | None, typer.Option(help="Name known sources from psrcat.db or a CSV table.")]
Model = Annotated[
    Path | None, typer.Option(callback=home_expanded, help="A network written by `pulsesift train`.")
]
StartingModel = Annotated[
    Path | None, typer.Option(callback=home_expanded, help="Fine-tune this network, not the shipped one.")
]
Device = Annotated[str, typer.Option(help="cpu, or cuda for an NVIDIA GPU.")]
Detector = Annotated[str, typer.Option(help="sweep, or maskrcnn for the FRTSearch paper's own network.")]
Bfloat16 = Annotated[
    bool, typer.Option(help="Train in bfloat16: faster on processors that have it, far slower on others.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**62, help="The same seed gives the same result.")]
Telescope = Annotated[str, typer.Option(help="A set-up such as fast, askap, chime, lofar or small.")]
Seconds = Annotated[float, typer.Option(help="Length of a simulated observation.")]
Interference = Annotated[str, typer.Option(help="none, light, heavy or storm.")]


def number(text: str, option: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{option}: {text.strip()!r} is not a number")
    return value


def number_range(text: str, option: str) -> tuple[float, float]:
    """Two numbers with a colon between them, in either order."""
    if text.count(":") != 1:
        raise InputError(f"{option} takes one range as LOW:HIGH, such as 1200:1250, not {text!r}")
    low, high = sorted(number(part, option) for part in text.split(":"))
    return low, high


def zap_ranges(texts: list[str] | None) -> tuple[tuple[float, float], ...]:
    return tuple(number_range(text, "--zap") for text in texts or ())
