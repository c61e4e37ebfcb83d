"""Training examples: what the proposal stage really yields on simulated scenes, labelled from their truth."""

import math
from collections.abc import Sequence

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
_MATCH, _MISS = 0.3, 0.15
"""A proposal that overlaps a burst's mask by an amount between these is left out as ambiguous."""
_MOST_NEGATIVES = 40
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
    bursts, others = [], []
    for proposals in proposals_by_segment(pyramid, settings):
        for proposal in proposals:
            cutout = cut_out(pyramid.rings, proposal)
            near = [track for track in simulation.tracks if _is_near(track, cutout, observation)]
            overlap, mask = _best_mask(cutout, near, observation)
            if overlap >= _MATCH:
                bursts.append(_example(cutout, True, mask))
            elif overlap < _MISS:
                others.append(cutout)
    # One storm must not outweigh a hundred quiet scenes.
    negatives = []
    for index in rng.permutation(len(others))[:_MOST_NEGATIVES]:
        near_chirps = [chirp for chirp in chirps if _crosses_centre(chirp, others[index], observation)]
        overlap, mask = _best_mask(others[index], near_chirps, observation)
        negatives.append(_example(others[index], False, mask & (overlap >= _MISS)))
    return np.array(bursts + negatives, EXAMPLE)


def _example(cutout: Cutout, is_burst: bool, mask: NDArray[np.bool_]) -> tuple:
    images = np.rint(cutout.images / IMAGE_STEP).clip(-127, 127)
    return images, cutout.facts, is_burst, _box(mask), np.packbits(mask, axis=1), 0


def _crosses_centre(chirp: Chirp, cutout: Cutout, observation: Observation) -> bool:
    proposal = cutout.proposal
    reach_s = abs(chirp.sweep_s) + 3 * (chirp.width_s + proposal.width_s)
    starts_s = np.asarray(chirp.times_s)
    if not ((starts_s > proposal.toa_s - reach_s) & (starts_s < proposal.end_s(observation) + reach_s)).any():
        return False
    ranks = np.linspace(proposal.first, proposal.stop - 1, 24).astype(np.intp)
    channels = observation.channels_at(ranks)
    times = proposal.toa_s + proposal.dm * observation.unit_delays_s[channels, None]
    return bool(chirp.mask_at(channels, times).sum() >= 2)


def _is_near(track: Track, cutout: Cutout, observation: Observation) -> bool:
    gaps_s = track.centre_s - cutout.proposal.toa_s
    gaps_s += (track.burst.dm - cutout.proposal.dm) * np.array([0, observation.unit_sweep_s])
    reach_s = 1.5 * (track.boxcar_width_s + cutout.proposal.width_s)
    return bool(gaps_s.min() < reach_s and gaps_s.max() > -reach_s)


def _best_mask(
    cutout: Cutout, signals: Sequence[Track | Chirp], observation: Observation
) -> tuple[float, NDArray[np.bool_]]:
    masks = [_mask(cutout, signal, observation) for signal in signals]
    nothing = 0.0, np.zeros((ROWS, COLUMNS), np.bool_)
    return max([nothing, *((_overlap(cutout, mask), mask) for mask in masks)], key=lambda pair: pair[0])


def _mask(cutout: Cutout, signal: Track | Chirp, observation: Observation) -> NDArray[np.bool_]:
    """The signal's mask on the pixels of the dedispersed view."""
    edges = cutout.rows.edges
    fractions = (np.arange(_CHANNELS_PER_ROW) + 0.5) / _CHANNELS_PER_ROW
    ranks = (edges[:-1, None] + fractions * np.diff(edges)[:, None]).astype(np.intp).ravel()
    channels = observation.channels_at(ranks)
    times = cutout.start_s + cutout.pixel_s * (np.arange(2 * COLUMNS) / 2 - 0.25)
    times = times + cutout.proposal.dm * observation.unit_delays_s[channels, None]
    lit = signal.mask_at(channels, times) & (times > -observation.tsamp_s) & (times < observation.duration_s)
    return (lit[:, ::2] | lit[:, 1::2]).reshape(ROWS, _CHANNELS_PER_ROW, COLUMNS).any(axis=1)


def _overlap(cutout: Cutout, mask: NDArray[np.bool_]) -> float:
    """Cosine between the proposal's box and the mask, over the rows that they share."""
    band = cutout.rows.between(cutout.proposal.first, cutout.proposal.stop)
    half_width = max(cutout.proposal.width_s / cutout.pixel_s / 2, 0.5)
    box = np.clip(half_width + 0.5 - np.abs(np.arange(COLUMNS) - (COLUMNS - 1) / 2), 0, 1)
    shared = mask[band][mask[band].any(axis=1)]
    if len(shared) < mask.any(axis=1).sum() / 8 or not len(shared):
        return 0.0
    return float((shared @ box).sum() / math.sqrt(shared.sum() * len(shared) * box.sum()))


def _box(mask: NDArray[np.bool_]) -> tuple[float, float, float, float]:
    rows, columns = np.nonzero(mask)
    if not len(rows):
        return 0, 0, 0, 0
    # A Gaussian's best boxcar is 0.84 times its width at a quarter of its peak.
    width = 0.84 * len(rows) / len(np.unique(rows))
    centre = columns.mean() - (COLUMNS - 1) / 2
    return centre / BOX_SAMPLES, math.log(width / BOX_SAMPLES), rows[0] / ROWS, (rows[-1] + 1) / ROWS
