"""Hand the network's detections to the shared chain, while the cleaned data around each are in memory."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

import numpy as np

from pulsesift.bursts.candidate import Candidate, Instance, Sweep
from pulsesift.bursts.examine import judge_mask
from pulsesift.bursts.maskrcnn.detect import Detection, detect
from pulsesift.bursts.maskrcnn.inside import THICKNESS_SAMPLES
from pulsesift.bursts.maskrcnn.picture import Grid, tiles
from pulsesift.bursts.maskrcnn.windows import SLOPES, scale_factors
from pulsesift.bursts.settings import MASKRCNN_MIN_SCORE, Settings
from pulsesift.errors import InputError
from pulsesift.observation import Source
from pulsesift.signal.plan import Plan
from pulsesift.signal.pyramid import Pyramid
from pulsesift.signal.ring import Ring
from pulsesift.threads import Mapper

_FEWEST_CHANNELS = 64
_CONTEXT_THICKNESSES = 4
"""Data this many times the mask's thickness past the end of a sweep are needed to measure it."""


def candidates_by_segment(
    source: Source, pyramid: Pyramid, settings: Settings, mapper: Mapper
) -> Iterator[list[Candidate]]:
    """Read on a segment at a time. Until the next, the pyramid holds the data around these candidates."""
    observation, plan = source.observation, pyramid.plan
    if observation.nchan < _FEWEST_CHANNELS:
        raise InputError(
            f"the maskrcnn detector needs {_FEWEST_CHANNELS} channels or more, and it has "
            f"{observation.nchan}; use the sweep detector"
        )
    grid = Grid(observation)
    # The network reads ahead on its own, since its coarsest windows outlast what the pyramid holds.
    ahead = detect(settings.model, tiles(source, settings.zapped(observation), mapper), _scales(plan), mapper)
    judge = partial(judge_mask, pyramid.rings, MASKRCNN_MIN_SCORE, settings)
    waiting: list[Instance] = []
    horizon = 0.0
    while not pyramid.is_complete:
        while horizon * grid.factor < pyramid.samples_read + plan.segment_samples:
            detections, horizon = next(ahead)
            waiting += (_instance(detection, grid) for detection in detections)
        pyramid.advance(mapper)
        arrived = [pyramid.is_complete or _has_arrived(each.box, pyramid.rings) for each in waiting]
        ready = [each for each, is_here in zip(waiting, arrived, strict=True) if is_here]
        waiting = [each for each, is_here in zip(waiting, arrived, strict=True) if not is_here]
        yield list(chain.from_iterable(mapper(judge, ready)))


def beyond_reach(plan: Plan) -> list[str]:
    """A line on the DMs of a plan whose sweeps are too long for the coarsest scale, if there are any."""
    reach_dm = SLOPES[1] * _scales(plan)[-1] / _unit_slope(Grid(plan.observation))
    note = f"above DM {reach_dm:.4g} a sweep is too long for the maskrcnn detector; use the sweep detector"
    return [note] if reach_dm < plan.levels[-1].history_dm else []


def _scales(plan: Plan) -> list[int]:
    grid = Grid(plan.observation)
    return scale_factors(plan.levels[-1].history_dm * _unit_slope(grid), grid.columns)


def _unit_slope(grid: Grid) -> float:
    """Columns a row at DM 1."""
    return grid.observation.unit_sweep_s / grid.column_s / len(grid.rows.freqs_mhz)


def _instance(detection: Detection, grid: Grid) -> Instance:
    """Its box is the sweep from the middle of the mask's first row to that of its last, and as thick."""
    rows, pixel_s = grid.rows, detection.factor * grid.column_s
    row, column = detection.mask.pixels(detection.factor)
    times_s = grid.seconds(column + detection.factor / 2)
    top, bottom = row[0], row[-1]
    first_s, last_s = (float(times_s[row == end].mean()) for end in (top, bottom))
    dm = (last_s - first_s) / rows.span_s(slice(top, bottom + 1))
    box = Sweep(
        first_s - dm * float(rows.unit_delays_s[top]),
        dm,
        pixel_s * float(np.median(np.unique_counts(row).counts)),
        int(rows.edges[top]),
        int(rows.edges[bottom + 1]),
        math.nan,
    )
    heights_mhz = -np.diff(rows.edge_freqs_mhz)
    area = float(heights_mhz[row].sum()) * pixel_s
    return Instance(
        detection.score, box, times_s, rows.freqs_mhz[row], pixel_s, float(heights_mhz.max()), area
    )


def _has_arrived(box: Sweep, rings: Sequence[Ring]) -> bool:
    """Whether the ring on which the sweep will be measured has been written past its end."""
    deep_enough = [ring for ring in rings if ring.level.history_dm >= box.dm] or rings[-1:]
    fine_enough = [ring for ring in deep_enough if ring.level.tsamp_s <= box.width_s / THICKNESS_SAMPLES]
    ring = (fine_enough or deep_enough[:1])[-1]
    return ring.sample(box.end_s(ring.observation) + _CONTEXT_THICKNESSES * box.width_s) < ring.written
