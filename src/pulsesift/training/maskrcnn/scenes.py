"""Simulate a set of pictures with their masks."""

import math
import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from pulsesift.bursts.maskrcnn.picture import Grid, tiles
from pulsesift.bursts.maskrcnn.windows import SLOPES
from pulsesift.observation import Observation, Source
from pulsesift.progress import Progress
from pulsesift.simulate import (
    TELESCOPES,
    Burst,
    Chirp,
    Interference,
    Simulation,
    Telescope,
    Track,
    pulse_train,
    random_burst,
    random_interference,
    random_observation,
)
from pulsesift.simulate.interference.mix import louder
from pulsesift.simulate.randomness import log_uniform, new_seed, pick
from pulsesift.training.labels import passes_for_a_sweep
from pulsesift.training.maskrcnn.coco import Entry, write_coco
from pulsesift.training.maskrcnn.outlines import outline
from pulsesift.training.scenes import INTERFERENCE_ODDS, lookalikes, restless_baseline

ANNOTATIONS = "simulated.json"
_CHANNELS = (64, 128, 256, 256, 256, 256, 256, 256, 256, 336, 336, 512)
_BURSTS_PER_COLUMN = (0, 2e-3, 4e-3, 4e-3, 6e-3, 6e-3, 6e-3, 8e-3)
_SNRS = ((7, 12), (8, 16), (8, 16), (10, 22), (10, 22), (12, 35), (12, 35), (20, 100), (40, 1500))
"""As left in the picture, whose pixels are coarser than the data's."""
_WIDTHS = (0.2, 40.0)
_SHORTEST_SWEEP = 16.0
"""Both in columns."""


@dataclass(frozen=True)
class Design:
    seed: int
    columns: int
    telescope: Telescope | None
    """Without one, each picture has a random set-up that is simulated at about the picture's resolution."""
    without: tuple[type[Interference], ...]


def write_set(folder: Path, count: int, design: Design, workers: int, progress: Progress) -> int:
    """Write `count` pictures and their COCO file. Returns the number of masks."""
    folder.mkdir(parents=True, exist_ok=True)
    # An interrupted run must not leave old masks beside new pictures.
    (folder / ANNOTATIONS).unlink(missing_ok=True)
    entries = []
    with ProcessPoolExecutor(min(workers, count), multiprocessing.get_context("spawn")) as pool:
        for entry in pool.map(partial(_write_scene, folder, design), range(count)):
            entries.append(entry)
            progress("Simulating", len(entries), count)
    write_coco(folder / ANNOTATIONS, entries)
    return sum(len(entry.outlines) for entry in entries)


def _write_scene(folder: Path, design: Design, number: int) -> Entry:
    simulation = scene(design, number)
    return write_picture(folder / f"simulated-{number:05d}.npy", simulation, simulation.tracks)


def write_picture(path: Path, source: Source, tracks: tuple[Track, ...]) -> Entry:
    grid = Grid(source.observation)
    picture = np.concatenate(list(tiles(source, np.zeros(source.observation.nchan, np.bool_))), axis=1)
    largest = np.finfo(np.float16).max
    np.save(path, picture.clip(-largest, largest).astype(np.float16, order="C"))
    return Entry(path.name, picture.shape, list(filter(None, (outline(track, grid) for track in tracks))))


def scene(design: Design, number: int) -> Simulation:
    rng = np.random.default_rng([design.seed, number])
    if design.telescope:
        column_s = Grid(design.telescope.observation(1)).column_s
        observation, loudness = design.telescope.observation(design.columns * column_s), 1.0
    else:
        # Summing a fine spectrum into pixels lifts lasting interference by up to this much over the noise.
        observation, loudness = _random_set_up(rng, design.columns), log_uniform(rng, 1, 16)
    sources = random_interference(rng, observation, pick(rng, INTERFERENCE_ODDS))
    if rng.random() < 0.7:
        sources += lookalikes(rng, observation)
    interference = [
        louder(source, loudness)
        for source in sources
        if type(source) not in design.without
        and not (isinstance(source, Chirp) and passes_for_a_sweep(source, observation))
    ]
    if rng.random() < 0.3:
        interference += (s for s in restless_baseline(rng, observation) if type(s) not in design.without)
    return Simulation(observation, _bursts(rng, Grid(observation)), interference, new_seed(rng))


def _random_set_up(rng: np.random.Generator, columns: int) -> Observation:
    """Half have FAST's band. Some have the long columns of the coarser scales."""
    nchan = pick(rng, _CHANNELS)
    column_s = Grid(TELESCOPES["fast"].observation(1)).column_s * pick(rng, (1, 1, 1, 2, 4))
    band = random_observation(rng, nchan, columns)
    if rng.random() < 0.5:
        band = Telescope.spanning("FAST", nchan, 1000, 1500, column_s).observation(1)
    nbits = pick(rng, (1, 2, *[8] * 6, *[32] * 16))
    return replace(band, tsamp_s=column_s, nsamples=columns, nbits=nbits, coherent_dm=0.0)


def _bursts(rng: np.random.Generator, grid: Grid) -> Iterator[Burst]:
    observation, column_s = grid.observation, grid.column_s
    column_dm = column_s / observation.unit_sweep_s
    longest = 1.1 * SLOPES[1] * len(grid.rows.freqs_mhz)
    for _ in range(rng.poisson(grid.columns * pick(rng, _BURSTS_PER_COLUMN))):
        # A few outlast their scale, so that the network gives them whole and they can be left to the next.
        reach = pick(rng, (0.6, 0.6, 0.8, 0.8, 0.8, 1, 1, 1.6)) * longest
        burst = random_burst(
            rng,
            observation,
            (_SHORTEST_SWEEP * column_dm, reach * column_dm),
            (_WIDTHS[0] * column_s, _WIDTHS[1] * column_s),
            pick(rng, _SNRS),
            (0, observation.duration_s),
        )
        low, high = burst.band_mhz or (observation.bottom_mhz, observation.top_mhz)
        sweep_s = burst.dm * observation.unit_sweep_s
        own_sweep_s = sweep_s * (high - low) / (observation.top_mhz - observation.bottom_mhz)
        width_s = burst.width_s + burst.scattering_s
        # With no visible sweep, nothing tells a pulse from interference.
        if own_sweep_s < max(width_s, _SHORTEST_SWEEP / 4 * column_s):
            continue
        snr = burst.snr / snr_kept(burst.dm, width_s, grid)
        burst = replace(burst, toa_s=burst.toa_s - 0.4 * sweep_s, snr=snr)
        if rng.random() < 0.03:
            period_s = (0.15 * sweep_s + 4 * width_s + 12 * column_s) * log_uniform(rng, 1, 8)
            yield from pulse_train(replace(burst, snr=1.4 * snr), period_s, int(rng.integers(2, 10)), rng)
        else:
            yield burst


def snr_kept(dm: float, width_s: float, grid: Grid) -> float:
    """Roughly the share of a pulse's S/N that is left once it is smeared over the picture's pixels."""
    observation = grid.observation
    sweep_s = dm * observation.unit_sweep_s
    in_data_s = math.hypot(width_s, sweep_s / observation.nchan, observation.tsamp_s)
    return math.sqrt(in_data_s / math.hypot(width_s, sweep_s / len(grid.rows.freqs_mhz), grid.column_s))
