"""The text file that prepfold writes with its plot."""

import math
import os
import re
from pathlib import Path

from pulsesift.disk import opened

_HEADER_BYTES = 4096


def period_and_dm(plot: Path) -> tuple[float, float]:
    """The period in seconds and the DM from the .bestprof beside a plot; NaN if it does not give them."""
    for path in (plot.with_suffix(".bestprof"), plot.with_suffix(".pfd.bestprof")):
        if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises if the name is too long)
            with opened(path) as file:
                header = file.read(_HEADER_BYTES)
            periods_ms = (_labelled(header, label) for label in (rb"P_bary \(ms\)", rb"P_topo \(ms\)"))
            return next((ms / 1000 for ms in periods_ms if ms > 0), math.nan), _labelled(header, b"Best DM")
    return math.nan, math.nan


def _labelled(header: bytes, label: bytes) -> float:
    found = re.search(label + rb"\s*=\s*(-?\d{1,20}(?:\.\d*)?(?:e[-+]?\d\d?)?)\s", header)
    return float(found[1]) if found else math.nan
