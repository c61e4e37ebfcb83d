"""The verbs of the public API."""

import os
from collections.abc import Iterable
from dataclasses import replace

from pulsesift.bursts.device import require_device
from pulsesift.bursts.settings import Settings
from pulsesift.errors import InputError
from pulsesift.fold import Fold
from pulsesift.home import home_path
from pulsesift.progress import Progress, silent
from pulsesift.pulsars.model import Model
from pulsesift.results.output import prepare_folder, write_results
from pulsesift.results.ranking import ScreenResult
from pulsesift.results.records import SearchResult
from pulsesift.survey.screen import screen_all
from pulsesift.survey.search import search_paths
from pulsesift.training.extra import as_onnx

PathLike = str | os.PathLike[str]


def search(
    paths: PathLike | Iterable[PathLike],
    out: PathLike | None = None,
    *,
    dm_min: float = Settings.dm_min,
    dm_max: float = Settings.dm_max,
    snr_min: float = Settings.snr_min,
    zap: Iterable[tuple[float, float]] = (),
    plots: bool = True,
    max_plots: int = Settings.max_plots,
    threads: int | None = None,
    model: PathLike | None = None,
    device: str = Settings.device,
    detector: str = Settings.detector,
    keep_going: bool = False,
    progress: Progress = silent,
) -> SearchResult:
    """Find single pulses in filterbank or PSRFITS files.

    Parameters
    ----------
    paths
        Files or folders. Files that follow each other in time are searched as one stream.
    out
        A folder for the tables, masks and plots. Without it nothing is written.
    dm_min, dm_max
        In pc/cm^3. A lower `dm_max` saves time and memory.
    snr_min
        Fainter pulses are rejected. Each 0.35 lower lets about ten times as many noise peaks through.
    zap
        Ranges of frequency to leave out, (low, high) in MHz.
    plots, max_plots
        Whether to draw plots into `out`, and for how many of the brightest bursts.
    threads
        By default one for each core, up to eight. The result does not depend on it.
    model
        A network written by `pulsesift train`, in place of the shipped one.
    device
        "cpu", or "cuda" for an NVIDIA GPU.
    detector
        "sweep", or "maskrcnn" for the FRTSearch paper's own network, which is slower and less sensitive.
    keep_going
        List files that cannot be searched in the result's `errors`, instead of raising.
    progress
        Called with the name of the task, how much of it is done and how much there is.

    Raises
    ------
    InputError
        If a setting is impossible; or, once all other files are searched and written, if any file failed.
    """
    settings = Settings(
        dm_min=dm_min,
        dm_max=dm_max,
        snr_min=snr_min,
        zap_mhz=_ranges(zap),
        model=Settings.model if model is None else home_path(model),
        max_plots=max_plots if plots and out is not None else 0,
        device=device,
        detector=detector,
    )
    require_device(device)
    paths = [home_path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not paths:
        raise InputError("no files to search")
    folder = None if out is None else home_path(out)
    if folder:
        prepare_folder(folder)
    with as_onnx(settings.model, detector) as network:
        result = search_paths(paths, replace(settings, model=network), threads, progress)
    # A mistyped path must not cost the results of an earlier run.
    if folder and (result.streams or not (folder / "bursts.csv").exists()):
        write_results(folder, result, settings, plots, progress)
    if result.errors and not keep_going:
        raise InputError("\n".join(result.errors))
    return result


def screen(
    candidates: PathLike | Fold | Iterable[PathLike | Fold],
    out: PathLike | None = None,
    *,
    plots: bool = True,
    threads: int | None = None,
    model: PathLike | None = None,
    decision: str | None = None,
    keep_going: bool = False,
    progress: Progress = silent,
) -> ScreenResult:
    """Rank folded pulsar candidates.

    Parameters
    ----------
    candidates
        Files, folders, or arrays held in a `Fold`. An iterator is read a little at a time.
    out
        A folder for the table and plots. Without it nothing is written.
    plots
        Whether to draw each accepted candidate into `out`.
    threads
        By default one for each core, up to eight.
    model
        A network written by `pulsesift train screen`, in place of the shipped one.
    decision
        "joint" for the head that sees all views at once, or "paper" for CFHAPNet's rule. By default the
        model's own choice, which for the shipped one is "joint".
    keep_going
        List candidates that cannot be screened in the result's `errors`, instead of raising.
    progress
        Called with the name of the task, how much of it is done and how much there is.

    Raises
    ------
    InputError
        If a setting is impossible; or, once all other candidates are screened and written, if any failed.
    """
    network = Model.load(None if model is None else home_path(model), decision)
    given = [candidates] if isinstance(candidates, str | os.PathLike | Fold) else candidates
    result = screen_all(given, None if out is None else home_path(out), plots, network, threads, progress)
    if result.errors and not keep_going:
        raise InputError("\n".join(result.errors))
    return result


def _ranges(zap: Iterable[tuple[float, float]]) -> tuple[tuple[float, float], ...]:
    try:
        return tuple((float(low), float(high)) for low, high in zap)
    except (TypeError, ValueError):
        raise InputError(f"zap takes a list of (low, high) pairs in MHz, not {zap!r}") from None
