"""`pulsesift.search_live`."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

from pulsesift.api.arguments import PathLike, catalogue_of, raise_failures, ranges
from pulsesift.bursts.chain import require_model
from pulsesift.bursts.settings import Settings
from pulsesift.errors import InputError
from pulsesift.home import home_path
from pulsesift.progress import Progress, silent
from pulsesift.results.output import BURSTS, prepare_folder, write_results
from pulsesift.results.records import Pulse, SearchResult
from pulsesift.results.store import open_store
from pulsesift.survey.gather import gather
from pulsesift.survey.live.journal import Journal, Listener
from pulsesift.survey.live.piped import search_pipe
from pulsesift.survey.live.search import Shared
from pulsesift.survey.live.watch import Watcher
from pulsesift.survey.search import burst_ledger
from pulsesift.threads import thread_mapper
from pulsesift.training.extra import as_onnx


def _ignore(news: object) -> None:
    pass


def search_live(
    source: PathLike | IO[bytes],
    out: PathLike,
    *,
    on_burst: Callable[[Pulse], None] = _ignore,
    on_warning: Callable[[str], None] = _ignore,
    on_error: Callable[[str], None] = _ignore,
    stop: threading.Event | None = None,
    dm_min: float = Settings.dm_min,
    dm_max: float = Settings.dm_max,
    snr_min: float = Settings.snr_min,
    zap: Iterable[tuple[float, float]] = (),
    plots: bool = True,
    max_plots: int = Settings.max_plots,
    threads: int | None = None,
    catalogue: PathLike | None = None,
    model: PathLike | None = None,
    join_beams: bool = True,
    keep_going: bool = False,
    progress: Progress = silent,
) -> SearchResult:
    """Find single pulses in data as they arrive. Arguments that are not listed are those of `search`.

    Parameters
    ----------
    source
        A folder to watch, a binary stream that yields a filterbank, or "-" for standard input.
    out
        The folder for the results. Live searches with the same settings add to those that are there.
    on_burst, on_warning, on_error
        Each is called as soon as there is one. The search waits until it returns.
    stop
        Set it to end the search. In the main thread, Ctrl-C and SIGTERM do so too.

    Returns
    -------
    All the results in `out`, once the stream has ended or the search has been stopped.
    """
    settings = Settings(
        dm_min,
        dm_max,
        snr_min,
        ranges(zap, "zap", "MHz"),
        Settings.model if model is None else home_path(model),
        max(max_plots, Settings.max_plots),
    )
    data, folder, known = _opened(source), home_path(out), catalogue_of(catalogue)
    plotted, stop = max(max_plots, 0) if plots else 0, stop or threading.Event()
    prepare_folder(folder)
    is_new = not (folder / BURSTS).exists()
    with (
        _stopping_on_signals(stop),
        thread_mapper(threads) as mapper,
        as_onnx(settings.model, settings.detector) as network,
        open_store(folder) as store,
    ):
        running = replace(settings, model=network)
        require_model(running)
        ledger = burst_ledger(store, running)
        journal = Journal(ledger, folder, known, join_beams, Listener(on_burst, on_warning, on_error))
        shared = Shared(running, journal, mapper)
        if isinstance(data, Path):
            Watcher(data, shared).watch(stop)
        else:
            search_pipe(data, shared, stop)
        journal.close()
        result = gather(ledger, known, join_beams, plotted)
        result = replace(result, warnings=tuple(dict.fromkeys([*result.warnings, *journal.remarks])))
        # A search that came to nothing must not cost the results of one with other settings.
        if ledger.has_begun or is_new:
            write_results(folder, result, replace(settings, max_plots=plotted), plots, progress)
    raise_failures(result.errors, keep_going)
    return result


def _opened(source: PathLike | IO[bytes]) -> Path | IO[bytes]:
    if not isinstance(source, str | os.PathLike):
        return source
    if os.fspath(source) != "-":
        if not os.path.isdir(folder := home_path(source)):  # noqa: PTH112 (Path.is_dir can raise)
            raise InputError(f"{folder}: is not a folder, so it cannot be watched")
        return folder
    if not sys.stdin or sys.stdin.isatty():
        raise InputError("standard input: nothing is piped into it")
    # Python cannot exit while a thread waits in the buffered reader.
    return getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)


@contextmanager
def _stopping_on_signals(stop: threading.Event) -> Iterator[None]:
    """A second signal has its usual effect."""
    is_main = threading.current_thread() is threading.main_thread()
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if is_main}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def ask_to_stop(*_: object) -> None:
        restore()
        stop.set()

    for number in usual:
        signal.signal(number, ask_to_stop)
    try:
        yield
    finally:
        restore()
