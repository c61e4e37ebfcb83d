"""The formats that this package holds, and which files of a folder are theirs."""

from collections.abc import Container
from importlib import import_module
from pkgutil import iter_modules

_MODULES = [
    import_module(f"{__package__}.{found.name}")
    for found in iter_modules(import_module(__package__).__path__)
]
FORMATS = [module for module in _MODULES if hasattr(module, "recognises")]
SUFFIXES = tuple(dict.fromkeys(suffix for module in FORMATS for suffix in module.SUFFIXES))
"""For `name.lower().endswith(SUFFIXES)`."""
_PLOT = ".png"
_DATA_SUFFIXES = tuple(suffix for suffix in SUFFIXES if suffix != _PLOT)


def is_plot_of_another(name: str, names: Container[str]) -> bool:
    """Whether `name` is x.png or x.pfd.png, and its folder's `names` hold x.pfd or the like."""
    if not name.lower().endswith(_PLOT):
        return False
    stem = name[: -len(_PLOT)]
    others = (stem + cased for suffix in ("", ".gz", *_DATA_SUFFIXES) for cased in (suffix, suffix.upper()))
    return any(other in names and other.lower().endswith(_DATA_SUFFIXES) for other in others)
