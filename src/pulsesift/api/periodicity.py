"""`pulsesift.periodic` and `pulsesift.fold_at`."""

import math
import os
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from pulsesift.api.arguments import PathLike, catalogue_of, optional_path, paths_of, raise_failures, ranges
from pulsesift.errors import InputError
from pulsesift.formats.bad_frequencies import read_bad_frequencies
from pulsesift.formats.ephemerides import Listed, read_candidates
from pulsesift.formats.rfifind import pin_mask
from pulsesift.home import home_path
from pulsesift.progress import Progress, silent
from pulsesift.pulsars.search.settings import PeriodicSettings
from pulsesift.results.folded import PeriodicResult
from pulsesift.survey.fold_tasks import fold_task, search_task
from pulsesift.survey.periodic import Order, run_all
from pulsesift.survey.workers import Crew


def periodic(
    paths: PathLike | Iterable[PathLike],
    out: PathLike | None = None,
    *,
    dm_min: float = PeriodicSettings.dm_min,
    dm_max: float = PeriodicSettings.dm_max,
    period_min: float = PeriodicSettings.period_min_s,
    period_max: float = PeriodicSettings.period_max_s,
    accel_max: float = PeriodicSettings.accel_max,
    zap: Iterable[tuple[float, float]] = (),
    mask: PathLike | None = None,
    bad_frequencies: PathLike | Iterable[tuple[float, float]] = (),
    max_folds: int = PeriodicSettings.max_folds,
    memory: float = PeriodicSettings.memory_gb,
    plots: bool = True,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    catalogue: PathLike | None = None,
    model: PathLike | None = None,
    keep_going: bool = False,
    progress: Progress = silent,
) -> PeriodicResult:
    """Find pulsars in raw data or dedispersed series: search, sift, fold and screen.

    Parameters
    ----------
    paths
        Filterbank, PSRFITS, .dat or .tim files, or folders. Raw files that follow each other are joined.
    out
        A folder for the table, folds and plots. Without it nothing is written.
    dm_min, dm_max
        In pc/cm^3. They do not apply to a series.
    period_min, period_max
        In seconds. No period above a third of the observation is tried.
    accel_max
        In m/s^2, either way. The number of trials grows with it, and with the square of the length.
    zap
        Ranges of radio frequency to leave out, (low, high) in MHz.
    mask
        A .mask of PRESTO's rfifind, whose channels and intervals are left out of the raw data.
    bad_frequencies
        Ranges of fluctuation frequency to leave out, (low, high) in Hz, or a file that lists them.
    max_folds
        How many candidates of each observation to fold at most.
    memory
        In GB. Series that do not fit are spilled into `out`, or else into the temporary folder.
    plots
        Whether to draw each accepted candidate into `out`.
    threads, workers, scheduler, catalogue, model, keep_going, progress
        As for `screen`.

    Raises
    ------
    InputError
        If a setting is impossible; or, once all other files are searched and written, if any file failed.
    """
    if isinstance(bad_frequencies, str | os.PathLike):
        bad_frequencies = read_bad_frequencies(home_path(bad_frequencies))
    settings = PeriodicSettings(
        dm_min=dm_min,
        dm_max=dm_max,
        period_min_s=period_min,
        period_max_s=period_max,
        accel_max=accel_max,
        zap_mhz=ranges(zap, "zap", "MHz"),
        bad_hz=ranges(bad_frequencies, "bad_frequencies", "Hz"),
        max_folds=max_folds,
        memory_gb=memory,
        mask=pin_mask(optional_path(mask)),
    )
    order = Order("periodic", search_task, settings, optional_path(model), optional_path(out))
    result = run_all(
        paths_of(paths), order, plots, catalogue_of(catalogue), Crew(threads, workers, scheduler), progress
    )
    raise_failures(result.errors, keep_going)
    return result


def fold_at(
    paths: PathLike | Iterable[PathLike],
    out: PathLike | None = None,
    *,
    period: float | None = None,
    dm: float | None = None,
    pdot: float = 0.0,
    candidates: PathLike | None = None,
    zap: Iterable[tuple[float, float]] = (),
    mask: PathLike | None = None,
    memory: float = PeriodicSettings.memory_gb,
    plots: bool = True,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    catalogue: PathLike | None = None,
    model: PathLike | None = None,
    keep_going: bool = False,
    progress: Progress = silent,
) -> PeriodicResult:
    """Fold each observation at a period and DM, or at all those of a list, then optimise and screen.

    Parameters
    ----------
    period, pdot
        In seconds and s/s, in the middle of the data. They may be as observed or barycentric.
    dm
        In pc/cm^3. It replaces the DMs of `candidates`. A series has its own.
    candidates
        In place of `period`: a PRESTO ACCEL or sifted list, a PulsarX candidate file, or a .par file.
    plots
        Whether to draw every fold into `out`.

    The rest, and the errors, are as for `periodic`.
    """
    if (period is None) == (candidates is None) or (period is None and pdot):
        raise InputError("give either a period, perhaps with its derivative, or a list of candidates")
    if dm is not None and not 0 <= dm < math.inf:
        raise InputError(f"the DM must be 0 or more, not {dm:g}")
    if candidates is not None:
        listed = read_candidates(home_path(candidates))
    elif period is not None and 1e-9 < period < 1e9 and abs(pdot) < 1:
        listed = [Listed(1 / period, -pdot / period**2, 0, math.nan, None, False, f"{period:.12g} s")]
    else:
        raise InputError(f"a period of {period:g} s with a derivative of {pdot:g} is impossible")
    listed = [entry if dm is None else replace(entry, dm=dm) for entry in listed]
    settings = PeriodicSettings(
        zap_mhz=ranges(zap, "zap", "MHz"), memory_gb=memory, mask=pin_mask(optional_path(mask))
    )
    task = partial(fold_task, listed, period is None)
    order = Order("fold", task, settings, optional_path(model), optional_path(out), listed)
    result = run_all(
        paths_of(paths), order, plots, catalogue_of(catalogue), Crew(threads, workers, scheduler), progress
    )
    raise_failures(result.errors, keep_going)
    return result
