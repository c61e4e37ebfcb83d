"""The output folder: its layout, the names in it, and what a rerun may replace."""

import itertools
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pulsesift.bursts.settings import Settings
from pulsesift.errors import InputError
from pulsesift.progress import Progress
from pulsesift.results import summary
from pulsesift.results.masks import save_masks
from pulsesift.results.records import Pulse, SearchResult, StreamReport
from pulsesift.results.stamp import head, is_stamped
from pulsesift.results.tables import write_pulses

BURSTS, REJECTED, SUMMARY = "bursts.csv", "rejected.csv", "search.json"
PLOTS, MASKS = "plots", "masks"
_OUR_OPENINGS = {
    BURSTS: rb"file,toa_s,mjd,[\w,]*,plot\r?\n",
    REJECTED: rb"file,toa_s,mjd,[\w,]*,rejection\r?\n",
    SUMMARY: re.escape(summary.OPENING),
}
_LONGEST_STEM = 80


def prepare_folder(out: Path) -> None:
    """Make the folder, and refuse before the search if its results could not be written there."""
    with _writing_into(out):
        for name, opening in _OUR_OPENINGS.items():
            if os.path.lexists(out / name) and not re.match(opening, head(out / name)):
                raise InputError(f"{out / name}: not written by pulsesift; move it or choose another folder")
        for folder in (out, out / PLOTS, out / MASKS):
            if os.path.lexists(folder) and not folder.is_dir():
                raise InputError(f"{folder}: is not a folder; move it or choose another folder")
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()


def write_results(
    out: Path, result: SearchResult, settings: Settings, plots: bool, progress: Progress
) -> None:
    """Replace any earlier results in `out`. The tables come first, so an interrupted run keeps them."""
    # The folder may have changed during a long search.
    prepare_folder(out)
    with _writing_into(out):
        for path in (*(out / PLOTS).iterdir(), *(out / MASKS).iterdir()):
            if is_stamped(path):
                path.unlink()
        plot_names = [
            _free_name(out, f"{PLOTS}/{rank:04d}_{_label(pulse)}", ".png")
            if plots and pulse.candidate.views
            else ""
            for rank, pulse in enumerate(result.bursts, 1)
        ]
        mask_names = _mask_names(out, result.streams, ".npz")
        write_pulses(out / BURSTS, result.bursts, "plot", plot_names)
        write_pulses(out / REJECTED, result.rejected, "rejection", (p.rejection for p in result.rejected))
        summary.write_summary(out / SUMMARY, result, settings, mask_names)
        for name, stream in zip(mask_names, result.streams, strict=True):
            save_masks(out / name, stream)
        if plots and result.streams:
            _draw_plots(out, result, plot_names, progress)


def _draw_plots(out: Path, result: SearchResult, plot_names: Sequence[str], progress: Progress) -> None:
    # Matplotlib takes longer to import than a short file takes to search.
    from pulsesift.results.burst_plot import plot_bursts
    from pulsesift.results.mask_plot import plot_masks

    bursts = {out / name: pulse for name, pulse in zip(plot_names, result.bursts, strict=True) if name}
    mask_names = _mask_names(out, result.streams, ".png")
    streams = {out / name: stream for name, stream in zip(mask_names, result.streams, strict=True)}
    total = len(bursts) + len(streams)
    progress("Plotting", 0, total)
    for done, _ in enumerate(itertools.chain(plot_bursts(bursts), plot_masks(streams)), 1):
        progress("Plotting", done, total)


@contextmanager
def _writing_into(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{out}: cannot be written ({error.strerror})") from error


def _mask_names(out: Path, streams: Sequence[StreamReport], suffix: str) -> list[str]:
    return [
        _free_name(out, f"{MASKS}/{number:04d}_{_portable_stem(stream.files[0])}", suffix)
        for number, stream in enumerate(streams, 1)
    ]


def _label(pulse: Pulse) -> str:
    return f"{_portable_stem(pulse.file)}_{pulse.toa_s:.3f}s_dm{pulse.dm:.1f}"


def _portable_stem(file: Path) -> str:
    return re.sub(r"[^A-Za-z0-9.+-]+", "_", file.stem)[:_LONGEST_STEM]


def _free_name(out: Path, stem: str, suffix: str) -> str:
    """A path relative to `out` at which the user has no file."""
    names = (f"{stem}_{attempt}{suffix}" if attempt > 1 else stem + suffix for attempt in itertools.count(1))
    return next(name for name in names if not os.path.lexists(out / name))
