"""Segment: the network's score, box and mask for each cut-out."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pulsesift.bursts.candidate import Instance, Sweep
from pulsesift.bursts.cutout import COLUMNS, FACTS, ROWS, VIEWS, Cutout
from pulsesift.errors import InputError
from pulsesift.network import open_network

BOX_SAMPLES = 4
"""The box is (centre, log width, first row, stop row): times in this many columns from the middle of the
cut-out, rows as fractions of its height."""


def load_model(path: Path, device: str = "cpu") -> Any:
    session = open_network(path, device)
    if [entry.shape[1:] for entry in session.get_inputs()] != [[len(VIEWS), ROWS, COLUMNS], [FACTS]]:
        raise InputError(f"{path}: not a sweep model, as written by `pulsesift train`")
    return session


def segment(model: Path, cutouts: Sequence[Cutout], device: str) -> list[Instance]:
    inputs = {
        "images": np.stack([cutout.images for cutout in cutouts]),
        "facts": np.stack([cutout.facts for cutout in cutouts]),
    }
    outputs = load_model(model, device).run(["score", "box", "mask"], inputs)
    return [_instance(*parts) for parts in zip(cutouts, *outputs, strict=True)]


def _instance(cutout: Cutout, logit: float, box: NDArray, mask_logits: NDArray) -> Instance:
    centre, log_width, first, stop = box.tolist()
    rows, proposal = cutout.rows, cutout.proposal
    lowest, count = int(rows.edges[0]), int(rows.edges[-1] - rows.edges[0])
    first_channel = min(max(round(first * count), 0), count - 1)
    sweep = Sweep(
        proposal.toa_s + centre * BOX_SAMPLES * cutout.pixel_s,
        proposal.dm,
        math.exp(min(max(log_width, -2), 2.5)) * BOX_SAMPLES * cutout.pixel_s,
        lowest + first_channel,
        lowest + min(max(round(stop * count), first_channel + 1), count),
        proposal.snr,
    )
    row, column = np.nonzero(mask_logits > 0)
    heights_mhz = rows.edge_freqs_mhz[:-1] - rows.edge_freqs_mhz[1:]
    return Instance(
        1 / (1 + math.exp(-max(float(logit), -50))),
        sweep,
        cutout.pixel_times_s()[row, column],
        rows.freqs_mhz[row],
        cutout.pixel_s,
        float(heights_mhz.max()),
        float(heights_mhz[row].sum()) * cutout.pixel_s,
    )
