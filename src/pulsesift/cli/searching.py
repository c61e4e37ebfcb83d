"""`search` and `demo`."""

import math
from pathlib import Path
from typing import Annotated, Any

import typer

import pulsesift
from pulsesift.bursts.settings import Settings
from pulsesift.cli import live, options
from pulsesift.cli.console import (
    ROWS_SHOWN,
    counted,
    printable,
    progress_display,
    report,
    say_what_was_reused,
)


def search(
    paths: options.Paths,
    out: options.Out = Path("pulsesift-results"),
    dm_min: options.DmMin = Settings.dm_min,
    dm_max: options.DmMax = Settings.dm_max,
    snr_min: options.SnrMin = Settings.snr_min,
    zap: options.Zap = None,
    mask: options.Mask = None,
    candidates: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="LIST",
            readable=False,
            help="Score a list of PRESTO, Heimdall, TransientX or your, or a folder of lists, instead of "
            "searching. May repeat.",
        ),
    ] = None,
    plots: Annotated[bool, typer.Option(help="Draw a plot of each burst and of the mask.")] = True,
    max_plots: Annotated[
        int, typer.Option(min=0, help="Plot only this many of the brightest bursts.")
    ] = Settings.max_plots,
    threads: options.Threads = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    catalogue: options.Catalogue = None,
    model: options.Model = None,
    device: options.Device = Settings.device,
    detector: options.Detector = Settings.detector,
    join_beams: Annotated[
        bool, typer.Option(help="Compare simultaneous beams: one row an event, and none for interference.")
    ] = True,
    watch: Annotated[
        bool, typer.Option("--watch", help="Search files as they land in the folder PATH, until Ctrl-C.")
    ] = False,
) -> None:
    """Search for single pulses, and write OUT/bursts.csv and OUT/plots.

    With - for PATH, a filterbank is searched as it arrives on standard input.
    """
    choices: dict[str, Any] = {
        "dm_min": dm_min,
        "dm_max": dm_max,
        "snr_min": snr_min,
        "zap": options.zap_ranges(zap),
        "plots": plots,
        "max_plots": max_plots,
        "threads": threads,
        "catalogue": catalogue,
        "model": model,
        "join_beams": join_beams,
        "keep_going": True,
    }
    if watch or live.STDIN in paths:
        unsupported = {
            "--mask": mask,
            "--candidates": candidates,
            "--workers": workers,
            "--scheduler": scheduler,
            f"--device {device}": device != Settings.device,
            f"--detector {detector}": detector != Settings.detector,
        }
        return live.search_live(paths, watch, out, unsupported, **choices)
    with progress_display() as progress:
        result = pulsesift.search(
            paths,
            out,
            mask=mask,
            candidates=candidates or (),
            workers=workers,
            scheduler=scheduler,
            device=device,
            detector=detector,
            progress=progress,
            **choices,
        )
    say_what_was_reused(result.skipped, result.redone)
    if result.streams:
        _summarise(result)
        typer.echo(f"Table: {printable(str(out / 'bursts.csv'))}")
        if result.sources:
            typer.echo(f"Sources: {printable(str(out / 'sources.csv'))}")
        if plots:
            typer.echo(f"Plots: {printable(str(out / 'plots'))}")
    unplotted = [f"only the {max_plots} brightest bursts were plotted"] * (
        plots and len(result.bursts) > max_plots
    )
    report([*result.warnings, *unplotted], result.errors)


def _summarise(result: "pulsesift.SearchResult") -> None:
    durations = {stream.files: stream.observation.duration_s for stream in result.streams}
    files, bursts, seconds = sum(map(len, durations)), len(result.bursts), sum(durations.values())
    typer.echo(f"{counted(bursts, 'burst')} in {seconds:.4g} s of data from {counted(files, 'file')}")
    if bursts:
        typer.echo(f"{'S/N':>8} {'DM':>9} {'time (s)':>11} {'width (ms)':>11} {'score':>6}  file")
    for pulse in result.bursts[:ROWS_SHOWN]:
        numbers = (
            f"{pulse.snr:8.1f} {pulse.dm:9.2f} {pulse.toa_s:11.4f} {pulse.width_ms:11.2f} {pulse.score:6.2f}"
        )
        typer.echo(f"{numbers}  {printable(pulse.file.name)}")
    for source in result.sources[:ROWS_SHOWN]:
        period = (
            f"period {source.period_s:.9g} +/- {source.period_err_s:.2g} s, chance {source.chance:.2g}"
            if math.isfinite(source.period_s)
            else "no period stands out"
        )
        typer.echo(f"Source {source.source}: {source.pulses} bursts at DM {source.dm:.2f}, {period}")


def demo(out: options.Out = Path("pulsesift-demo")) -> None:
    """Simulate a short observation with three bursts and interference, and search it."""
    import numpy as np

    from pulsesift.formats import write_filterbank
    from pulsesift.simulate import TELESCOPES, Burst, Simulation, drifting_sub_bursts, random_interference

    observation = TELESCOPES["small"].observation(8)
    bursts = (
        Burst(565, 1.2, 45, 0.012, components=drifting_sub_bursts(3, (1100, 1450))),
        Burst(300, 3.0, 20, 0.002, scattering_s=0.002, scintle_mhz=30),
        Burst(1100, 4.5, 10, 0.004),
    )
    interference = random_interference(np.random.default_rng(0), observation, "heavy")
    out.mkdir(parents=True, exist_ok=True)
    with progress_display():
        write_filterbank(out / "demo.fil", Simulation(observation, bursts, interference))
    typer.echo(
        "Simulated "
        + ", ".join(f"DM {b.dm:g} at {b.toa_s:g} s" for b in bursts)
        + ", among heavy interference."
    )
    search([out / "demo.fil"], out)
