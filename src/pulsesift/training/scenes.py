"""Random simulated observations, as unlike one another as telescopes and skies can be."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pulsesift.dispersion import smearing_s
from pulsesift.observation import Observation
from pulsesift.simulate import (
    Burst,
    Simulation,
    Spectrum,
    pulse_train,
    random_burst,
    random_interference,
    random_observation,
)
from pulsesift.simulate.interference import BandImpulse, Chirp, Drift, FalseSweep, Impulse, Interference
from pulsesift.simulate.randomness import log_uniform, new_seed, pick
from pulsesift.simulate.spectra import BandShape, random_band

SCENES_PER_SET_UP = 4
"""Scenes share a set-up in fours, since planning a search takes as long as running a small one."""
_CHANNELS = (64, 96, 128, 256, 256, 336, 512, 512, 512, 832, 1024, 1024, 1536, 2048, 4096)
_NARROW_SHARE = 0.3
"""Faint narrow-band bursts are the hardest, so there are more of them than `random_burst` gives."""
_CUT_OFF_SHARE = 0.08
INTERFERENCE_ODDS = ("none", "light", "light", "heavy", "heavy", "heavy", "heavy", "storm")


@dataclass(frozen=True)
class Scene:
    simulation: Simulation
    dm_max: float


def scenes_of(seed: int, set_up: int) -> Iterator[Scene]:
    """The scenes of one numbered set-up."""
    rng = np.random.default_rng([seed, set_up])
    nchan = pick(rng, _CHANNELS)
    observation = random_observation(
        rng, nchan, pick(rng, (4096, 8192, 8192, 16384) if nchan <= 512 else (4096, 6144))
    )
    longest_sweep_s = observation.duration_s * log_uniform(rng, 0.08, pick(rng, (0.5, 0.5, 1.3)))
    dm_max = min(longest_sweep_s / observation.unit_sweep_s, 5000.0)
    if observation.coherent_dm:
        observation = replace(observation, coherent_dm=dm_max * rng.uniform(0.1, 0.9))
    for _ in range(SCENES_PER_SET_UP):
        interference = random_interference(rng, observation, pick(rng, INTERFERENCE_ODDS))
        if rng.random() < 0.6:
            interference += lookalikes(rng, observation)
        if rng.random() < 0.3:
            interference += restless_baseline(rng, observation)
        bursts = _bursts(rng, observation, dm_max)
        simulation = Simulation(
            observation, bursts, interference, new_seed(rng), flat_bandpass=rng.random() < 0.3
        )
        yield Scene(simulation, dm_max)


def lookalikes(rng: np.random.Generator, observation: Observation) -> tuple[Interference, ...]:
    """More of what is hardest to tell from a burst than a short scene would hold by chance."""
    kinds: tuple[type[Interference], ...] = (
        Chirp,
        Chirp,
        FalseSweep,
        BandImpulse,
        BandImpulse,
        BandImpulse,
        Impulse,
    )
    return tuple(pick(rng, kinds).random(rng, observation) for _ in range(rng.integers(2, 10)))


def restless_baseline(rng: np.random.Generator, observation: Observation) -> tuple[Drift, ...]:
    """Red noise that reaches down to the widths of bursts and differs across the band, as receivers give."""
    return tuple(
        Drift(
            spectrum=Spectrum.random(
                rng, observation, pick(rng, (None, random_band(rng, observation, 0.03, 0.6)))
            ),
            level=log_uniform(rng, 0.01, 0.3),
            timescale_s=observation.duration_s * log_uniform(rng, 0.01, 1),
            redness=rng.uniform(0.1, 1),
            seed=new_seed(rng),
        )
        for _ in range(rng.integers(1, 6))
    )


def _cut_off(rng: np.random.Generator, burst: Burst, observation: Observation) -> Burst:
    """The burst moved to an end of the data, which then hold only a part of its band."""
    share, is_late = rng.uniform(0.08, 0.5), rng.random() < 0.5
    delay_s = burst.dm * float(np.quantile(observation.unit_delays_s, share if is_late else 1 - share))
    snr = log_uniform(rng, 8, 60) / share**0.5
    return replace(burst, toa_s=is_late * observation.duration_s - delay_s, snr=snr, band_mhz=None)


def _bursts(rng: np.random.Generator, observation: Observation, dm_max: float) -> list[Burst]:
    bursts: list[Burst] = []
    for _ in range(pick(rng, (0, 0, 6, 12, 18, 24))):
        widest = observation.duration_s / pick(rng, (25, 100, 300, 300))
        snr_range = pick(rng, ((6, 12), (6, 12), (7, 20), (7, 20), (7, 20), (15, 100), (15, 100), (50, 5000)))
        widths = (observation.tsamp_s / 2, widest)
        burst = random_burst(
            rng, observation, (dm_max / 300, dm_max), widths, snr_range, (0, observation.duration_s)
        )
        if rng.random() < _NARROW_SHARE and len(burst.components) == 1:
            band = random_band(rng, observation, 0.1, 0.3)
            shape: BandShape = pick(rng, ("flat", "gaussian"))
            burst = replace(burst, band_mhz=band, band_shape=shape, snr=log_uniform(rng, 7, 25))
        sweep_s = burst.dm * observation.unit_sweep_s
        # With no visible sweep, nothing tells a pulse from interference.
        if sweep_s < max(burst.width_s + burst.scattering_s, 2 * observation.tsamp_s):
            continue
        burst = replace(burst, toa_s=burst.toa_s - 0.4 * sweep_s)
        if rng.random() < _CUT_OFF_SHARE and sweep_s > 30 * burst.width_s:
            burst = _cut_off(rng, burst, observation)
        smeared_s = smearing_s(
            burst.dm - observation.coherent_dm, observation.bottom_mhz, observation.channel_width_mhz
        )
        spacing_s = (burst.width_s + burst.scattering_s + float(smeared_s)) * log_uniform(rng, 3, 40)
        company = rng.random()
        if company < 0.05:
            bursts += pulse_train(burst, spacing_s, round(log_uniform(rng, 3, 30)), rng)
        elif company < 0.2:
            neighbour = replace(
                burst, toa_s=burst.toa_s + pick(rng, (-1, 1)) * spacing_s, snr=log_uniform(rng, 8, 30)
            )
            bursts += [burst, neighbour]
        else:
            bursts.append(burst)
    return bursts
