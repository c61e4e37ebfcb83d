"""Examples that the periodicity search itself finds and folds, in small simulated observations.

Its false folds are unlike those of other programs: a few turns long, and holding what cleaning left.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from pulsesift.fold import Fold
from pulsesift.observation import Observation
from pulsesift.progress import silent
from pulsesift.pulsars.search.chain import search_source
from pulsesift.pulsars.search.folding import Bands, Folding, Target, fold_source
from pulsesift.pulsars.search.motion import Motion
from pulsesift.pulsars.search.optimise import optimise
from pulsesift.pulsars.search.settings import PeriodicSettings
from pulsesift.simulate import Pulsar, Simulation, random_interference, random_observation
from pulsesift.simulate.interference.mix import louder
from pulsesift.simulate.randomness import log_uniform, new_seed, pick

_WITH_PULSARS, _PULSARS = 0.55, 12
_LEVELS = ("light", "light", "heavy", "heavy", "heavy")
_MOST_FALSE = 16
"""Of one observation, so that no single transmitter weighs much."""
_FAINTEST_SIGMA, _LEAST_DM_SIGMAS = 6.5, 3.0
_SWEEP_SAMPLES = (40, 160)
"""At the highest DM. The search's cost goes with it."""


def searched_folds(rng: Generator) -> Iterator[tuple[Fold, bool]]:
    """Folds without end, and whether each is a pulsar. The false ones are from data that hold none."""
    while True:
        observation = _set_up(rng)
        dm_max = max(rng.uniform(*_SWEEP_SAMPLES) * observation.tsamp_s / observation.unit_sweep_s, 10)
        if dm_max > 3000 or dm_max * observation.unit_sweep_s > 2 * _SWEEP_SAMPLES[1] * observation.tsamp_s:
            continue
        has_pulsars = rng.random() < _WITH_PULSARS
        pulsars = [_pulsar(rng, observation, dm_max) for _ in range(_PULSARS * has_pulsars)]
        # More channels would lift lasting interference by up to this much over the noise of their sum.
        loudness, level = log_uniform(rng, 1, 6), pick(rng, _LEVELS)
        interference = [louder(source, loudness) for source in random_interference(rng, observation, level)]
        source = Simulation(observation, (), interference, new_seed(rng), pulsars=pulsars).in_memory()
        motion, zapped = Motion(observation), np.zeros(observation.nchan, np.bool_)
        peaks = search_source(source, zapped, motion, PeriodicSettings(dm_max=dm_max), 1, None, silent).peaks
        if has_pulsars:
            peaks = peaks[[_is_of(peak, pulsars, observation) for peak in peaks]]
        bands = Bands(observation)
        foldings = [Folding(Target.of(peak, motion), bands) for peak in peaks[:_MOST_FALSE]]
        if foldings:
            fold_source(source, zapped, foldings, map, lambda done: None)
        for folding in foldings:
            best = optimise(folding)
            if best.time_phase.any() and (not has_pulsars or best.dm > _LEAST_DM_SIGMAS * best.dm_err):
                yield best.as_fold(bands.centres_mhz, folding.period_s), has_pulsars


def _set_up(rng: Generator) -> Observation:
    """Most last as long as real ones, for the sake of long periods."""
    observation = random_observation(rng, pick(rng, (32, 64, 64, 128)), round(log_uniform(rng, 6e3, 2e4)))
    tsamp_s = log_uniform(rng, *pick(rng, ((1e-4, 1e-3), (1e-3, 8e-3), (2e-3, 8e-3))))
    return replace(observation, tsamp_s=tsamp_s, coherent_dm=0.0)


def _pulsar(rng: Generator, observation: Observation, dm_max: float) -> Pulsar:
    period_s = log_uniform(
        rng, max(pick(rng, (10, 200, 600)) * observation.tsamp_s, 1.5e-3), observation.duration_s / 5
    )
    narrowest = max(0.004, 1.5 * observation.tsamp_s / period_s)
    dm, duty = rng.uniform(0.1, 1) * dm_max, log_uniform(rng, narrowest, max(narrowest, 0.18))
    # No smearing may wipe the pulse out.
    dm = min(dm, 0.1 * period_s * observation.nchan / observation.unit_sweep_s)
    snr = log_uniform(rng, 10, pick(rng, (16, 30, 30, 30, 200)))
    return Pulsar(
        period_s, dm, snr, duty, phase=rng.random(), modulation=rng.uniform(0, 1), seed=new_seed(rng)
    )


def _is_of(peak: np.void, pulsars: list[Pulsar], observation: Observation) -> bool:
    def miss_turns(pulsar: Pulsar) -> float:
        drift = (peak["freq_hz"] - 1 / pulsar.period_s) * observation.duration_s
        return np.hypot(drift, (peak["dm"] - pulsar.dm) * observation.unit_sweep_s / pulsar.period_s)

    return peak["sigma"] > _FAINTEST_SIGMA and min(map(miss_turns, pulsars)) < 2 * peak["width_turns"]
