"""The output of a search for bursts: its tables, masks and plots."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from pulsesift.bursts.settings import Settings
from pulsesift.progress import Progress
from pulsesift.results import summary
from pulsesift.results.burst_tables import write_bursts, write_rejected, write_sources
from pulsesift.results.folder import PLOTS, claim_folder, free_name, portable_stem, remove_ours, writing_into
from pulsesift.results.masks import save_masks
from pulsesift.results.records import Pulse, SearchResult, StreamReport

BURSTS, REJECTED, SOURCES, SUMMARY = "bursts.csv", "rejected.csv", "sources.csv", "search.json"
MASKS = "masks"
_OUR_OPENINGS = {
    BURSTS: rb"file,toa_s,mjd,[\w,]*,plot(,source,beams,known)?(,listed)?\r?\n",
    REJECTED: rb"file,toa_s,mjd,[\w,]*,rejection(,listed)?\r?\n",
    SOURCES: rb"file,source,pulses,[\w,]*,in_phase\r?\n",
    SUMMARY: re.escape(summary.OPENING),
}


def prepare_folder(out: Path) -> None:
    """Make the folder, and refuse before the search if its results could not be written there."""
    claim_folder(out, _OUR_OPENINGS, [PLOTS, MASKS])


def write_results(
    out: Path, result: SearchResult, settings: Settings, plots: bool, progress: Progress
) -> None:
    """Replace any earlier results in `out`. The tables come first, so an interrupted run keeps them."""
    # The folder may have changed during a long search.
    prepare_folder(out)
    with writing_into(out):
        for name in (PLOTS, MASKS):
            remove_ours(out / name, of_pulsars=False)
        plot_names = [
            free_name(out, f"{PLOTS}/{rank:04d}_{_label(pulse)}", ".png")
            if plots and pulse.candidate.views
            else ""
            for rank, pulse in enumerate(result.bursts, 1)
        ]
        mask_names = _mask_names(out, result.streams, ".npz")
        write_bursts(out / BURSTS, result.bursts, plot_names, bool(settings.candidates))
        write_rejected(out / REJECTED, result.rejected, bool(settings.candidates))
        write_sources(out / SOURCES, result.sources)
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


def _mask_names(out: Path, streams: Sequence[StreamReport], suffix: str) -> list[str]:
    return [
        free_name(out, f"{MASKS}/{number:04d}_{portable_stem(stream.files[0])}", suffix)
        for number, stream in enumerate(streams, 1)
    ]


def _label(pulse: Pulse) -> str:
    return f"{portable_stem(pulse.file)}_{pulse.toa_s:.3f}s_dm{pulse.dm:.1f}"
