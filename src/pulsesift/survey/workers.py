"""Run tasks in this process, in local worker processes or on a Dask cluster."""

import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, TypeVar

from pulsesift.errors import InputError
from pulsesift.extras import require_extra
from pulsesift.progress import Progress, silent
from pulsesift.signal.scratch import Workspace
from pulsesift.threads import Mapper, thread_count, thread_mapper
from pulsesift.version import __version__

Task = TypeVar("Task")
Result = TypeVar("Result")
_WATCH_S = 0.2
"""A local worker looks this often for its parent."""
_CONNECT_S, _FEWEST_QUEUED = 20, 32
_DIED = "the worker process died on it, perhaps for lack of memory"
_per_thread = threading.local()


@dataclass(frozen=True)
class Station:
    """What one task after another may use, where it runs."""

    threads: int
    mapper: Mapper
    progress: Progress = silent
    memory: Workspace = field(default_factory=Workspace)


@dataclass(frozen=True)
class Crew:
    threads: int | None = None
    """For each worker."""
    workers: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        thread_count(self.threads)
        if self.workers is not None and (self.workers < 1 or self.scheduler):
            raise InputError("the number of workers must be 1 or more, and a scheduler has its own")

    @property
    def is_local(self) -> bool:
        """Whether tasks run in this very process."""
        return not self.scheduler and (self.workers or 1) == 1

    def for_light_tasks(self, workers_worth: int) -> "Crew":
        """Unless the user chose, cores go to processes, which share light tasks better than threads do."""
        if self.workers or self.scheduler or workers_worth < (cores := thread_count(self.threads)):
            return self
        # A worker of the user's own pool may have no children.
        return self if multiprocessing.current_process().daemon else replace(self, threads=1, workers=cores)


def completed(
    work: Callable[[Task, Station], Result], tasks: Iterable[Task], crew: Crew, progress: Progress = silent
) -> Iterator[tuple[Task, Result | InputError]]:
    """Each task as it ends, with its result or why it failed. Only tasks in this process show `progress`."""
    if crew.scheduler:
        yield from _on_cluster(work, iter(tasks), crew.scheduler, crew.threads or 1)
    elif crew.workers and crew.workers > 1:
        threads = crew.threads or max(thread_count(None) // crew.workers, 1)
        yield from _in_processes(work, iter(tasks), crew.workers, threads)
    else:
        with thread_mapper(crew.threads) as mapper:
            station = Station(thread_count(crew.threads), mapper, progress)
            yield from ((task, _outcome(work, task, station)) for task in tasks)


def _outcome(work: Callable[[Task, Station], Result], task: Task, station: Station) -> Result | InputError:
    try:
        return work(task, station)
    except InputError as error:
        # A fresh error holds no traceback, and with it none of the file's arrays.
        return InputError(str(error))


def _in_worker(work: Callable[[Task, Station], Result], task: Task, threads: int, version: str) -> Any:
    if version != __version__:
        raise InputError(f"a worker has pulsesift {__version__}, not {version}")
    if not hasattr(_per_thread, "station") or _per_thread.station.threads != threads:
        _per_thread.station = Station(threads, ThreadPoolExecutor(threads).map if threads > 1 else map)
    return _outcome(work, task, _per_thread.station)


def _finished(
    pool: Executor, work: Callable, tasks: Iterator[Task], threads: int, room: Callable[[], int]
) -> Iterator[tuple[Task, Future]]:
    """Keeps `room()` tasks under way, and takes no more from `tasks` once the pool has broken."""
    running: dict[Future, Task] = {}
    is_whole = True
    while True:
        for task in islice(tasks, max(room() - len(running), 0) * is_whole):
            try:
                future = pool.submit(_in_worker, work, task, threads, __version__)
            except BrokenExecutor as error:
                (future := Future()).set_exception(error)
            running[future] = task
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            is_whole &= future.cancelled() or not isinstance(future.exception(), BrokenExecutor)
            yield running.pop(future), future


def _in_processes(
    work: Callable, tasks: Iterator[Task], workers: int, threads: int
) -> Iterator[tuple[Task, Any]]:
    """A worker's death breaks the pool. All that was under way is then run again, each task alone."""
    while True:
        suspects = []
        with _process_pool(workers) as pool:
            for task, future in _finished(pool, work, tasks, threads, lambda: 2 * workers):
                if isinstance(future.exception(), BrokenExecutor):
                    suspects.append(task)
                else:
                    yield task, future.result()
        if not suspects:
            return
        for task in suspects:
            with _process_pool(1) as pool:
                ((_, future),) = _finished(pool, work, iter([task]), threads, lambda: 1)
            yield (
                task,
                InputError(_DIED) if isinstance(future.exception(), BrokenExecutor) else future.result(),
            )


@contextmanager
def _process_pool(workers: int) -> Iterator[Executor]:
    # Unlike the standard library's, its workers do not run the user's script again.
    import loky

    pool = loky.ProcessPoolExecutor(
        workers,
        initializer=_end_with,
        initargs=(os.getpid(),),
        env={"OPENBLAS_NUM_THREADS": "1"},
    )
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _end_with(parent: int) -> None:
    """The worker of a killed run would finish its task, and then wait for ever to hand over the result."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_WATCH_S)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def _on_cluster(
    work: Callable, tasks: Iterator[Task], address: str, threads: int
) -> Iterator[tuple[Task, Any]]:
    """The scheduler gives a lost worker's tasks to the others."""
    require_extra("cluster", "--scheduler", "distributed")
    import distributed

    try:
        client = distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from error

    def room() -> int:
        # A batch queue starts workers one by one.
        return max(2 * sum(client.nthreads().values()), _FEWEST_QUEUED)

    with client:
        try:
            for task, future in _finished(client.get_executor(pure=False), work, tasks, threads, room):
                is_killed = isinstance(future.exception(), distributed.KilledWorker)
                yield task, InputError(_DIED) if is_killed else future.result()
        except Exception as error:  # Dask's errors share no narrower base class.
            raise InputError(
                f"the cluster at {address} failed with {error!r}; run again to carry on"
            ) from error
