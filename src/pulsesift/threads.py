"""The threads that share out a search's work."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from pulsesift.errors import InputError

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
"""`map`, or a thread pool's."""
_MOST_DEFAULT_THREADS = 8
"""A segment has eight tiles to share out, and each thread needs its own working memory."""


def thread_count(threads: int | None) -> int:
    """By default one for each core."""
    if threads is not None and threads < 1:
        raise InputError(f"the number of threads must be 1 or more, not {threads}")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return threads or min(cores, _MOST_DEFAULT_THREADS)


@contextmanager
def thread_mapper(threads: int | None) -> Iterator[Mapper]:
    """A `map` over threads, whose working memory is given back at the end."""
    pool = ThreadPoolExecutor(thread_count(threads))
    try:
        yield pool.map
    finally:
        # After an error or Ctrl-C, nobody wants the rest.
        pool.shutdown(cancel_futures=True)
