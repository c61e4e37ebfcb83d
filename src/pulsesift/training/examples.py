"""Training examples: what the proposal stage really yields on simulated scenes, labelled from their truth."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pulsesift.bursts.cutout import COLUMNS, FACTS, ROWS, VIEWS, Cutout, cut_out
from pulsesift.bursts.device import proposals_by_segment
from pulsesift.bursts.refine import refine
from pulsesift.bursts.segment import BOX_SAMPLES
from pulsesift.bursts.settings import Settings
from pulsesift.observation import Observation
from pulsesift.signal.plan import plan_search
from pulsesift.signal.pyramid import Pyramid
from pulsesift.simulate import Chirp, Track
from pulsesift.training.labels import follows, label, passes_for_a_sweep
from pulsesift.training.scenes import Scene, scenes_of

IMAGE_STEP = 1 / 16
"""Images are stored as bytes in steps of this size, an eighth of the noise."""
EXAMPLE = np.dtype(
    [
        ("images", np.int8, (len(VIEWS), ROWS, COLUMNS)),
        ("facts", np.float32, FACTS),
        ("is_burst", np.bool_),
        ("box", np.float32, 4),
        ("mask", np.uint8, (ROWS, COLUMNS // 8)),
        ("set_up", np.int32),
    ]
)
"""A chirp is no burst but has a mask, so that IMPIC can test its shape."""
_MOST_BURSTS, _MOST_NEGATIVES = 24, 40
_CHANNELS_PER_ROW = 3


def examples_of(seed: int, set_up: int) -> NDArray[np.void]:
    """The examples of one numbered set-up."""
    rng = np.random.default_rng([seed, set_up, 1])
    examples = np.concatenate([_scene_examples(scene, rng) for scene in scenes_of(seed, set_up)])
    examples["set_up"] = set_up
    return examples


def _scene_examples(scene: Scene, rng: np.random.Generator) -> NDArray[np.void]:
    simulation, observation = scene.simulation, scene.simulation.observation
    settings = Settings(dm_min=scene.dm_max / 1000, dm_max=scene.dm_max)
    plan = plan_search(observation, settings.dm_min, settings.dm_max, spare_cells_per_second=0)
    # A seed must keep giving the examples that the shipped weights were trained on.
    plan = replace(plan, levels=tuple(replace(level, has_quiet_noise=False) for level in plan.levels))
    pyramid = Pyramid(simulation, plan, np.zeros(observation.nchan, np.bool_))
    # A scene fits in one segment, so the rings still hold all of it.
    (proposals,) = proposals_by_segment(pyramid, settings)
    labels = label(proposals, simulation.tracks, observation, most=2)
    # One storm or pulse train must not outweigh a hundred quiet scenes.
    bursts = rng.permutation(list(labels.bursts))[:_MOST_BURSTS].astype(int).tolist()
    others = rng.permutation(labels.others)[:_MOST_NEGATIVES].astype(int).tolist()
    # The network also takes a second look, at whatever refinement makes of a proposal.
    refined = [refine(pyramid.rings, proposals[index], settings.snr_min) for index in bursts + others]
    refined = [sweep for sweep in refined if sweep.snr > settings.snr_min]
    second = label(refined, simulation.tracks, observation, most=1)
    labelled = [
        *((proposals[index], labels.bursts.get(index)) for index in bursts + others),
        *((refined[index], second.bursts.get(index)) for index in [*second.bursts, *second.others]),
    ]

    chirps = [source for source in simulation.interference if isinstance(source, Chirp)]
    examples = []
    for sweep, track in labelled:
        chirp = None if track else next((c for c in chirps if follows(sweep, c, observation)), None)
        if chirp and passes_for_a_sweep(chirp, observation):
            continue
        cutout, signal = cut_out(pyramid.rings, sweep), track or chirp
        mask = _mask(cutout, signal, observation) if signal else np.zeros((ROWS, COLUMNS), np.bool_)
        if mask.any() or not track:
            examples.append(as_example(cutout, bool(track), mask))
    return np.array(examples, EXAMPLE)


def as_example(cutout: Cutout, is_burst: bool, mask: NDArray[np.bool_]) -> tuple:
    images = np.rint(cutout.images / IMAGE_STEP).clip(-127, 127)
    return images, cutout.facts, is_burst, _box(mask), np.packbits(mask, axis=1), 0


def _mask(cutout: Cutout, signal: Track | Chirp, observation: Observation) -> NDArray[np.bool_]:
    """The signal's mask on the pixels of the dedispersed view."""
    edges = cutout.rows.edges
    fractions = (np.arange(_CHANNELS_PER_ROW) + 0.5) / _CHANNELS_PER_ROW
    ranks = (edges[:-1, None] + fractions * np.diff(edges)[:, None]).astype(np.intp).ravel()
    channels = observation.channels_at(ranks)
    times = cutout.start_s + cutout.pixel_s * (np.arange(2 * COLUMNS) / 2 - 0.25)
    times = times + cutout.proposal.dm * observation.unit_delays_s[channels, None]
    lit = signal.mask_at(channels, times) & (times > -observation.tsamp_s) & (times < observation.duration_s)
    return (lit[:, ::2] | lit[:, 1::2]).reshape(ROWS, _CHANNELS_PER_ROW, COLUMNS).max(axis=1)


def _box(mask: NDArray[np.bool_]) -> tuple[float, float, float, float]:
    rows, columns = np.nonzero(mask)
    if not len(rows):
        return 0, 0, 0, 0
    # A Gaussian's best boxcar is 0.84 times its width at a quarter of its peak.
    width = 0.84 * len(rows) / len(np.unique(rows))
    centre = columns.mean() - (COLUMNS - 1) / 2
    return centre / BOX_SAMPLES, math.log(width / BOX_SAMPLES), rows[0] / ROWS, (rows[-1] + 1) / ROWS
