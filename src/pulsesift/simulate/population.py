"""Random bursts of every morphology."""

from dataclasses import replace

import numpy as np

from pulsesift.observation import Observation
from pulsesift.simulate.burst import Burst, Component, drifting_sub_bursts
from pulsesift.simulate.profiles import PROFILES
from pulsesift.simulate.randomness import log_uniform, new_seed, pick, sometimes
from pulsesift.simulate.spectra import Band, random_band, whole_band

Range = tuple[float, float]


def random_burst(
    rng: np.random.Generator,
    observation: Observation,
    dm_range: Range,
    width_range_s: Range,
    snr_range: Range,
    toa_range_s: Range,
) -> Burst:
    """Width and S/N are log-uniform and time is uniform. DM is either, to cover both ends of its range."""
    evenly = dm_range[0] <= 0 or rng.random() < 0.5
    width_s = log_uniform(rng, *width_range_s)
    band = _random_burst_band(rng, observation) if rng.random() < 0.35 else None
    low, high = band or whole_band(observation)
    burst = Burst(
        dm=float(rng.uniform(*dm_range)) if evenly else log_uniform(rng, *dm_range),
        toa_s=float(rng.uniform(*toa_range_s)),
        snr=log_uniform(rng, *snr_range),
        width_s=width_s,
        band_mhz=band,
        band_shape=pick(rng, ("flat", "gaussian", "gaussian")),
        # The same index tilts an ultra-wide band far more than a narrow one.
        spectral_index=sometimes(rng, 0.7, rng.normal(-0.7, 2.2) / max(1.0, 2 * np.log(high / low))),
        scattering_s=sometimes(rng, 0.35, width_s * log_uniform(rng, 0.1, 4.0)),
        scattering_index=float(rng.uniform(-4.6, -3.2)),
        scintle_mhz=sometimes(rng, 0.45, (high - low) * log_uniform(rng, 0.001, 0.25)),
        scintillation_depth=float(rng.uniform(0.3, 1.5)),
        drift_s_per_mhz=sometimes(rng, 0.3 if band else 0.05, rng.uniform(0.1, 1.0) * width_s / (high - low)),
        profile=pick(rng, PROFILES) if rng.random() < 0.35 else "gaussian",
        seed=new_seed(rng),
    )
    structure = rng.random()
    if structure < 0.15:
        return replace(burst, components=_random_peaks(rng, int(rng.integers(2, 7))))
    if structure < 0.27:
        steps = drifting_sub_bursts(int(rng.integers(2, 6)), (low, high), rng.uniform(0.3, 0.85))
        uneven = tuple(replace(step, height=log_uniform(rng, 0.4, 1.0)) for step in steps)
        return replace(burst, band_mhz=None, components=uneven)
    return burst


def _random_burst_band(rng: np.random.Generator, observation: Observation) -> Band:
    """Many real bursts are cut off by an edge of the receiver's band."""
    low, high = random_band(rng, observation, 0.1, 0.8)
    bottom, top = whole_band(observation)
    shift = pick(rng, (0.0, 0.0, 0.0, 0.0, bottom - low, top - high))
    return low + shift, high + shift


def _random_peaks(rng: np.random.Generator, count: int) -> tuple[Component, ...]:
    offsets = (np.arange(count) + rng.uniform(0.2, 0.8, count)) / count - 0.5
    return tuple(
        Component(float(offset), log_uniform(rng, 0.2, 1.0) / count, log_uniform(rng, 0.25, 1.0))
        for offset in offsets
    )
