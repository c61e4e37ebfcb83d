"""How long work reports to whoever is waiting."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Told what is being done, how much of it is finished, and how much there is."""


def silent(task: str, done: int, total: int) -> None:
    """For callers who are not watching."""
