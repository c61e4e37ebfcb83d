"""`pulsesift.screen`."""

import os
from collections.abc import Iterable

from pulsesift.api.arguments import PathLike, catalogue_of, optional_path, raise_failures
from pulsesift.fold import Fold
from pulsesift.progress import Progress, silent
from pulsesift.results.ranking import ScreenResult
from pulsesift.survey.screen import screen_all
from pulsesift.survey.workers import Crew


def screen(
    candidates: PathLike | Fold | Iterable[PathLike | Fold],
    out: PathLike | None = None,
    *,
    plots: bool = True,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    catalogue: PathLike | None = None,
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
    workers
        Local processes, each with `threads` threads. By default one, or one a core for many small inputs.
    scheduler
        The address of a Dask scheduler, whose workers do the work in place of local ones.
    catalogue
        ATNF's psrcat.db or a table of known sources, from which to fill the column `known`.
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
    given = [candidates] if isinstance(candidates, str | os.PathLike | Fold) else candidates
    crew, known = Crew(threads, workers, scheduler), catalogue_of(catalogue)
    result = screen_all(
        given, optional_path(out), plots, optional_path(model), decision, known, crew, progress
    )
    raise_failures(result.errors, keep_going)
    return result
