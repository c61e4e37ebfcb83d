"""Training examples: what the proposal stage really yields on simulated scenes, labelled from their truth."""

import math

import numpy as np
from numpy.typing import NDArray

from pulsesift.bursts.chain import proposals_by_segment
from pulsesift.bursts.cutout import COLUMNS, FACTS, ROWS, VIEWS, Cutout, cut_out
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
_MOST_NEGATIVES = 50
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
    pyramid = Pyramid(simulation, plan, np.zeros(observation.nchan, np.bool_))
    chirps = [source for source in simulation.interference if isinstance(source, Chirp)]
    # Cut-outs must be taken while the rings hold their data, so the choice among them comes after.
    cutouts = [cut_out(pyramid.rings, p) for batch in proposals_by_segment(pyramid, settings) for p in batch]
    labels = label([cutout.proposal for cutout in cutouts], simulation.tracks, observation)
    examples = []
    for index, track in labels.bursts.items():
        if (mask := _mask(cutouts[index], track, observation)).any():
            examples.append(_example(cutouts[index], True, mask))
    # One storm must not outweigh a hundred quiet scenes.
    for index in rng.permutation(labels.others)[:_MOST_NEGATIVES]:
        cutout, mask = cutouts[index], np.zeros((ROWS, COLUMNS), np.bool_)
        if chirp := next((c for c in chirps if follows(cutout.proposal, c, observation)), None):
            if passes_for_a_sweep(chirp, observation):
                continue
            mask = _mask(cutout, chirp, observation)
        examples.append(_example(cutout, False, mask))
    return np.array(examples, EXAMPLE)


def _example(cutout: Cutout, is_burst: bool, mask: NDArray[np.bool_]) -> tuple:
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
