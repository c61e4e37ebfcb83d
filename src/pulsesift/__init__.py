"""Find fast radio bursts and pulsars in raw telescope files, and screen folded candidates."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pulsesift.errors import InputError
from pulsesift.version import __version__ as __version__

if TYPE_CHECKING:
    from pulsesift.api.bursts import search
    from pulsesift.api.exporting import export
    from pulsesift.api.live import search_live
    from pulsesift.api.periodicity import fold_at, periodic
    from pulsesift.api.screening import screen
    from pulsesift.bursts.impic import SweepFit, impic
    from pulsesift.fold import Fold
    from pulsesift.formats.folded import read_fold
    from pulsesift.results.export.job import Exported
    from pulsesift.results.folded import Folded, PeriodicResult
    from pulsesift.results.ranking import Screened, ScreenResult
    from pulsesift.results.records import Pulse, PulseSource, SearchResult

__all__ = [
    "Exported",
    "Fold",
    "Folded",
    "InputError",
    "PeriodicResult",
    "Pulse",
    "PulseSource",
    "ScreenResult",
    "Screened",
    "SearchResult",
    "SweepFit",
    "export",
    "fold_at",
    "impic",
    "periodic",
    "read_fold",
    "screen",
    "search",
    "search_live",
]

# Numba takes a third of a second to import, which commands such as `info` should not pay.
_HOMES = {
    "search": "api.bursts",
    "search_live": "api.live",
    "screen": "api.screening",
    "periodic": "api.periodicity",
    "fold_at": "api.periodicity",
    "export": "api.exporting",
    "Exported": "results.export.job",
    "Folded": "results.folded",
    "PeriodicResult": "results.folded",
    "PulseSource": "results.records",
    "Fold": "fold",
    "read_fold": "formats.folded",
    "Screened": "results.ranking",
    "ScreenResult": "results.ranking",
    "impic": "bursts.impic",
    "SweepFit": "bursts.impic",
    "Pulse": "results.records",
    "SearchResult": "results.records",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pulsesift' has no attribute {name!r}")
    return getattr(import_module(f"pulsesift.{_HOMES[name]}"), name)
