"""Find fast radio bursts in raw telescope files."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pulsesift.errors import InputError

if TYPE_CHECKING:
    from pulsesift.api import search
    from pulsesift.bursts.impic import SweepFit, impic
    from pulsesift.results.records import Pulse, SearchResult

__version__ = "0.1.0"
__all__ = ["InputError", "Pulse", "SearchResult", "SweepFit", "impic", "search"]

# Numba takes a third of a second to import, which commands such as `info` should not pay.
_HOMES = {
    "search": "api",
    "impic": "bursts.impic",
    "SweepFit": "bursts.impic",
    "Pulse": "results.records",
    "SearchResult": "results.records",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pulsesift' has no attribute {name!r}")
    return getattr(import_module(f"pulsesift.{_HOMES[name]}"), name)
