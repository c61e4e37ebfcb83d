"""`evaluate bursts`."""

from dataclasses import astuple, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pulsesift.bursts.settings import Settings
from pulsesift.cli import options
from pulsesift.cli.console import printable, progress_display, report
from pulsesift.errors import InputError
from pulsesift.training.extra import as_onnx

if TYPE_CHECKING:
    from pulsesift.bursts.evaluation import Evaluation


def evaluate(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH...]",
            readable=False,
            help="Your own files or folders. Without any, data are simulated.",
        ),
    ] = None,
    out: options.Out = Path("pulsesift-evaluation"),
    count: Annotated[int, typer.Option(min=1, help="Bursts to inject.")] = 200,
    snr: Annotated[
        list[float] | None, typer.Option(min=0.1, help="An S/N to inject. May repeat; by default 6 to 50.")
    ] = None,
    dms: Annotated[str, typer.Option(metavar="LOW:HIGH", help="DMs to inject.")] = "25:1150",
    widths: Annotated[str, typer.Option(metavar="LOW:HIGH", help="Widths to inject, ms.")] = "0.25:25",
    narrow_share: Annotated[
        float, typer.Option(min=0, max=1, help="Share of the bursts that cover 12-70% of the band.")
    ] = 0.25,
    telescope: options.Telescope = "fast",
    seconds: options.Seconds = 6.04,
    interference: options.Interference = "heavy",
    dm_min: options.DmMin = Settings.dm_min,
    dm_max: options.DmMax = Settings.dm_max,
    snr_min: options.SnrMin = Settings.snr_min,
    zap: options.Zap = None,
    threads: options.Threads = None,
    model: options.Model = None,
    detector: options.Detector = Settings.detector,
    seed: options.Seed = 0,
) -> None:
    """Inject bursts, search, and report recall, false candidates and errors. Your files are not changed."""
    from pulsesift.bursts.population import Population
    from pulsesift.simulate import telescope_named
    from pulsesift.survey.evaluate import Campaign, evaluate_simulated, evaluate_streams, own_bursts
    from pulsesift.survey.grouping import find_streams
    from pulsesift.threads import thread_mapper

    settings = Settings(
        dm_min,
        dm_max,
        snr_min,
        options.zap_ranges(zap),
        model or Settings.model,
        max_plots=0,
        detector=detector,
    )
    (low_dm, high_dm), (narrowest, widest) = (
        options.number_range(dms, "--dms"),
        options.number_range(widths, "--widths"),
    )
    dm_range = max(low_dm, dm_min), min(high_dm, dm_max)
    if dm_range[0] > dm_range[1] or narrowest <= 0:
        raise InputError("--dms must overlap the DM range searched, and --widths must be above zero")
    population = Population(
        tuple(snr or Population.snrs), dm_range, (narrowest / 1e3, widest / 1e3), narrow_share=narrow_share
    )
    campaign = Campaign(population, count, seed)
    streams, errors = find_streams(paths or ())
    with (
        as_onnx(settings.model, detector) as network,
        progress_display() as progress,
        thread_mapper(threads) as mapper,
    ):
        settings = replace(settings, model=network)
        own, failures = own_bursts(streams, settings, mapper, population)
        errors += failures
        if paths and not own:
            report(errors=errors)
        out.mkdir(parents=True, exist_ok=True)
        if own:
            evaluation = evaluate_streams(own, campaign, settings, mapper, progress)
            apart = f"Candidates in the data as they are, not counted as false: {sum(map(len, own.values()))}"
            lines = ["Simulated bursts in your own data.", apart]
        else:
            observation = telescope_named(telescope).observation(seconds)
            evaluation = evaluate_simulated(
                observation, interference.lower(), campaign, settings, mapper, progress
            )
            lines = [f"Simulated bursts in simulated data: {telescope}, interference {interference}."]
    _write(out, evaluation, lines + evaluation.summary())
    report([warning for stream in streams for warning in stream.warnings], errors)


def _write(out: Path, evaluation: "Evaluation", lines: list[str]) -> None:
    from pulsesift.bursts.evaluation import Trial
    from pulsesift.results.evaluation_plot import plot_errors, plot_evaluation
    from pulsesift.results.tables import write_csv

    rows = ([f"{value:.9g}".replace("nan", "") for value in astuple(trial)] for trial in evaluation.trials)
    write_csv(out / "injections.csv", [field.name for field in fields(Trial)], rows)
    (out / "summary.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    plot_evaluation(out / "recall.png", {"pulsesift": evaluation})
    plot_errors(out / "errors.png", evaluation)
    typer.echo("\n".join([*lines, f"Table and plots: {printable(str(out))}"]))
