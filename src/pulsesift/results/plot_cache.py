"""Keep Matplotlib's list of fonts between runs, also where the home folder is read-only."""

import os
import sys
from pathlib import Path

from pulsesift.cache import cache_folder
from pulsesift.home import home_path


def choose_plot_cache() -> None:
    """Call it before Matplotlib is imported, which would otherwise warn, and list the fonts at every run."""
    if os.environ.get("MPLCONFIGDIR") or os.name != "posix" or all(map(_can_be_written, _usual_folders())):
        return
    if folder := cache_folder():
        os.environ["MPLCONFIGDIR"] = str(folder / "matplotlib")


def _usual_folders() -> list[Path]:
    if sys.platform == "darwin":
        return [home_path("~/.matplotlib")]
    bases = {"XDG_CONFIG_HOME": "~/.config", "XDG_CACHE_HOME": "~/.cache"}
    return [home_path(os.environ.get(name) or usual) / "matplotlib" for name, usual in bases.items()]


def _can_be_written(folder: Path) -> bool:
    """Or made."""
    nearest = next(filter(os.path.lexists, (folder, *folder.parents)), folder)
    return os.path.isdir(nearest) and os.access(nearest, os.W_OK)  # noqa: PTH112 (Path.is_dir can raise)
