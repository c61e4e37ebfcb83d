"""`periodic` and `fold`."""

from pathlib import Path
from typing import Annotated

import typer

import pulsesift
from pulsesift.cli import options
from pulsesift.cli.console import counted, progress_display, report, say_what_was_reused
from pulsesift.cli.screening import show_ranking
from pulsesift.pulsars.search.settings import PeriodicSettings

Paths = Annotated[
    list[Path],
    typer.Argument(
        metavar="PATH...", readable=False, help="Filterbank, PSRFITS, .dat or .tim files, or folders of them."
    ),
]
Memory = Annotated[float, typer.Option(help="Memory to stay within, in GB.")]


def periodic(
    paths: Paths,
    out: options.Out = Path("pulsesift-results"),
    dm_min: options.DmMin = PeriodicSettings.dm_min,
    dm_max: options.DmMax = PeriodicSettings.dm_max,
    period_min: Annotated[float, typer.Option(help="Shortest period, s.")] = PeriodicSettings.period_min_s,
    period_max: Annotated[float, typer.Option(help="Longest period, s.")] = PeriodicSettings.period_max_s,
    accel_max: Annotated[
        float, typer.Option(help="Highest acceleration to try for binaries, m/s^2.")
    ] = PeriodicSettings.accel_max,
    zap: options.Zap = None,
    mask: options.Mask = None,
    bad_frequencies: Annotated[
        Path | None, typer.Option(help="A list of periodic interference: lines of frequency and width, Hz.")
    ] = None,
    max_folds: Annotated[
        int, typer.Option(min=1, help="Fold this many candidates of each observation at most.")
    ] = PeriodicSettings.max_folds,
    memory: Memory = PeriodicSettings.memory_gb,
    plots: Annotated[bool, typer.Option(help="Draw a plot of each accepted candidate.")] = True,
    threads: options.Threads = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    catalogue: options.Catalogue = None,
    model: options.Model = None,
) -> None:
    """Search for pulsars, fold and screen them, and write OUT/pulsars.csv, OUT/folds and OUT/plots."""
    with progress_display() as progress:
        result = pulsesift.periodic(
            paths,
            out,
            dm_min=dm_min,
            dm_max=dm_max,
            period_min=period_min,
            period_max=period_max,
            accel_max=accel_max,
            zap=options.zap_ranges(zap),
            mask=mask,
            bad_frequencies=bad_frequencies or (),
            max_folds=max_folds,
            memory=memory,
            plots=plots,
            threads=threads,
            workers=workers,
            scheduler=scheduler,
            catalogue=catalogue,
            model=model,
            keep_going=True,
            progress=progress,
        )
    _summarise(result, out, len(result.pulsars), plots)


def fold(
    paths: Paths,
    out: options.Out = Path("pulsesift-results"),
    period: Annotated[
        float | None, typer.Option(help="In seconds, in the middle of the data; as observed or barycentric.")
    ] = None,
    dm: Annotated[float | None, typer.Option(help="In pc/cm^3. It replaces a list's own.")] = None,
    pdot: Annotated[float, typer.Option(help="The period's derivative, s/s.")] = 0.0,
    candidates: Annotated[
        Path | None, typer.Option(help="A PRESTO ACCEL or sifted list, a PulsarX candidate file or a .par.")
    ] = None,
    zap: options.Zap = None,
    mask: options.Mask = None,
    memory: Memory = PeriodicSettings.memory_gb,
    plots: Annotated[bool, typer.Option(help="Draw a plot of each fold.")] = True,
    threads: options.Threads = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    catalogue: options.Catalogue = None,
    model: options.Model = None,
) -> None:
    """Fold at a period and DM, or at those of a list, then optimise and screen. Writes as `periodic` does."""
    with progress_display() as progress:
        result = pulsesift.fold_at(
            paths,
            out,
            period=period,
            dm=dm,
            pdot=pdot,
            candidates=candidates,
            zap=options.zap_ranges(zap),
            mask=mask,
            memory=memory,
            plots=plots,
            threads=threads,
            workers=workers,
            scheduler=scheduler,
            catalogue=catalogue,
            model=model,
            keep_going=True,
            progress=progress,
        )
    _summarise(result, out, len(result.candidates), plots)


def _summarise(result: "pulsesift.PeriodicResult", out: Path, shown: int, plots: bool) -> None:
    say_what_was_reused(result.skipped, result.redone)
    if result.seconds:
        typer.echo(
            f"{len(result.pulsars)} of {counted(len(result.candidates), 'candidate')} accepted, in "
            f"{sum(result.seconds):.4g} s of data from {counted(len(result.seconds), 'observation')}"
        )
        show_ranking(result.candidates, shown, out, plots)
    report(result.warnings, result.errors)
