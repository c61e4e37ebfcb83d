"""`pulsesift.search`."""

from collections.abc import Iterable
from dataclasses import replace

from pulsesift.api.arguments import PathLike, catalogue_of, optional_path, paths_of, raise_failures, ranges
from pulsesift.bursts.chain import require_model
from pulsesift.bursts.device import require_device
from pulsesift.bursts.listed import is_list, pin_lists
from pulsesift.bursts.settings import Settings
from pulsesift.formats.rfifind import pin_mask
from pulsesift.home import home_path
from pulsesift.progress import Progress, silent
from pulsesift.results.output import BURSTS, prepare_folder, write_results
from pulsesift.results.records import SearchResult
from pulsesift.results.store import open_store
from pulsesift.survey.gather import gather
from pulsesift.survey.live.journal import spare_streams
from pulsesift.survey.search import burst_ledger, search_paths
from pulsesift.survey.workers import Crew
from pulsesift.training.extra import as_onnx


def search(
    paths: PathLike | Iterable[PathLike],
    out: PathLike | None = None,
    *,
    dm_min: float = Settings.dm_min,
    dm_max: float = Settings.dm_max,
    snr_min: float = Settings.snr_min,
    zap: Iterable[tuple[float, float]] = (),
    mask: PathLike | None = None,
    candidates: PathLike | Iterable[PathLike] = (),
    plots: bool = True,
    max_plots: int = Settings.max_plots,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    catalogue: PathLike | None = None,
    model: PathLike | None = None,
    device: str = Settings.device,
    detector: str = Settings.detector,
    join_beams: bool = True,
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
    mask
        A .mask of PRESTO's rfifind, whose channels and intervals are left out of the raw data.
    candidates
        Lists of single pulses from PRESTO, Heimdall, TransientX or your, or folders of them. Their rows are
        scored, and nothing else is searched for.
    plots, max_plots
        Whether to draw plots into `out`, and for how many of the brightest bursts.
    threads
        By default one for each core, up to eight. The result does not depend on it.
    workers
        Local processes, each with `threads` threads. By default one, or one a core for many small inputs.
    scheduler
        The address of a Dask scheduler, whose workers do the work in place of local ones.
    catalogue
        ATNF's psrcat.db or a table of known sources, from which to fill the column `known`.
    model
        A network written by `pulsesift train`, in place of the shipped one.
    device
        "cpu", or "cuda" for an NVIDIA GPU.
    detector
        "sweep", or "maskrcnn" for the FRTSearch paper's own network, which is slower and less sensitive.
    join_beams
        Whether an event that simultaneous beams saw gives one row, or none if it is interference.
    keep_going
        List files that cannot be searched in the result's `errors`, instead of raising.
    progress
        Called with the name of the task, how much of it is done and how much there is.

    Raises
    ------
    InputError
        If a setting is impossible; or, once all other files are searched and written, if any file failed.
    """
    paths, lists = paths_of(paths), paths_of(candidates) if candidates else []
    if lists:
        # Of `--candidates *.singlepulse`, the shell gives all but the first as paths.
        lists += filter(is_list, paths)
        paths = paths_of(path for path in paths if not is_list(path))
    settings = Settings(
        dm_min=dm_min,
        dm_max=dm_max,
        snr_min=snr_min,
        zap_mhz=ranges(zap, "zap", "MHz"),
        model=Settings.model if model is None else home_path(model),
        # The store keeps pictures for review, and for a rerun with plots.
        max_plots=0 if out is None else max(max_plots, Settings.max_plots),
        device=device,
        detector=detector,
        mask=pin_mask(optional_path(mask)),
        candidates=pin_lists(lists),
    )
    require_device(device)
    folder = optional_path(out)
    crew, known = Crew(threads, workers, scheduler), catalogue_of(catalogue)
    if folder:
        prepare_folder(folder)
    plotted = max(max_plots, 0) if plots and folder else 0
    with as_onnx(settings.model, detector) as network, open_store(folder) as store:
        running = replace(settings, model=network)
        require_model(running)
        spare_streams(store)
        ledger = burst_ledger(store, running)
        warnings = search_paths(paths, running, ledger, crew, progress)
        result = gather(ledger, known, join_beams, plotted)
        result = replace(result, warnings=(*warnings, *result.warnings))
        # A mistyped path must not cost the results of an earlier run.
        if folder and (result.streams or not (folder / BURSTS).exists()):
            write_results(folder, result, replace(settings, max_plots=plotted), plots, progress)
    raise_failures(result.errors, keep_going)
    return result
