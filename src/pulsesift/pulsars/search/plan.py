"""Which DMs, periods and accelerations to try at which time resolution, from the header alone.

The FFT searches each DM on the finest level that smearing leaves useful. The FFA searches every level of
about a millisecond or more with the same few boxcars, so wide pulses are found on coarse levels.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import count, takewhile

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.formats.timing import LIGHT_M_S
from pulsesift.observation import Observation
from pulsesift.pulsars.search.settings import PeriodicSettings
from pulsesift.signal.plan import Level, Plan, dm_reach, plan_of, require_searchable, unit_smearing_s

FEWEST_TURNS = 3
_FEWEST_SAMPLES = 256
_MOST_SAMPLES_A_PERIOD = 128
"""Of the shortest period. Finer levels would only add harmonics that are not summed."""
_FASTEST_PERIOD_S, _MOST_SAMPLES_OF_FASTEST = 1e-3, 32
"""The fastest pulsars have wide pulses, and cost the most."""
_SHORTEST_FFA_S, _FINEST_FFA_S = 0.05, 0.7e-3
_FEWEST_BINS, _MOST_BINS = 16, 2048
_SMEARING_SAMPLES = (2.5, 1.25, 0.6)
"""A level ends where smearing spans the first of these for which the channels fit in memory."""
_DM_STEPS = 2.0, 3.0
"""Samples of sweep between trials: without smearing, and at most."""
_ACCEL_STEP = 16
"""Half a step leaves a parabola one sample deep."""
_MOST_ACCELS = 2001
_SERIES_FINENESS = 4
"""A lone series is cheap, so it is folded into this many times the bins."""


@dataclass(frozen=True)
class Job:
    """The search of one level's series."""

    tsamp_s: float
    samples: int
    periods_s: tuple[float, float]
    bins: range
    """The periods, in whole samples, at which the FFA folds."""
    accels: NDArray[np.float64]

    @cached_property
    def length(self) -> int:
        """Of the FFT: the next multiple of 64 whose other factors are small."""
        odd = (3**threes * 5**fives for threes in range(4) for fives in range(3))
        return min(part << max((math.ceil(self.samples / part) - 1).bit_length(), 6) for part in odd)


def longest_period_s(observation: Observation, settings: PeriodicSettings) -> float:
    return min(settings.period_max_s, observation.duration_s / FEWEST_TURNS)


def plan_series(observation: Observation, settings: PeriodicSettings) -> dict[int, Job]:
    """By the number of the series' samples in one of the job's."""
    factors = _factors(observation, settings, _SERIES_FINENESS)
    jobs = {factor: _job(observation, settings, factor, 0, _SERIES_FINENESS) for factor in factors}
    return {factor: job for factor, job in jobs.items() if job.bins or factor == factors[0]}


def plan_raw(
    observation: Observation, settings: PeriodicSettings, room_bytes: float
) -> tuple[Plan, dict[int, Job]]:
    """The levels to clean and dedisperse within `room_bytes`, and the `Job` of each that is searched."""
    require_searchable(observation)
    dm_max = min(settings.dm_max, observation.duration_s / observation.unit_sweep_s)
    if dm_max <= settings.dm_min:
        raise InputError(
            f"its {observation.duration_s:.3g} s are too short for any sweep above DM {settings.dm_min:g}"
        )
    for smearing_samples in _SMEARING_SAMPLES:
        levels, jobs = _levels(observation, settings, dm_max, smearing_samples)
        plan = plan_of(observation, settings.dm_min, dm_max, levels)
        if plan.memory_bytes <= room_bytes:
            return plan, jobs
    raise InputError(
        f"{observation.nchan} channels to DM {dm_max:g} need {(plan.memory_bytes - room_bytes) / 1e9:.2f} GB "
        "more; raise --memory or lower --dm-max"
    )


def _factors(observation: Observation, settings: PeriodicSettings, fineness: int) -> list[int]:
    """Of the levels that may be searched, from the finest."""
    longest_s, tsamp_s = longest_period_s(observation, settings), observation.tsamp_s
    if observation.nsamples < _FEWEST_SAMPLES or longest_s <= max(settings.period_min_s, 4 * tsamp_s):
        raise InputError(
            f"its {observation.nsamples} samples ({observation.duration_s:.3g} s) are too few, or too "
            f"coarse, for periods from {settings.period_min_s:g} to {settings.period_max_s:g} s"
        )
    shortest_s = settings.period_min_s
    for_fft_s = max(
        shortest_s / _MOST_SAMPLES_A_PERIOD, min(shortest_s, _FASTEST_PERIOD_S) / _MOST_SAMPLES_OF_FASTEST
    )
    finest = 2 ** max(math.ceil(math.log2(for_fft_s / tsamp_s)), 0)
    # The FFA resolves narrower pulses than the FFT, and a narrow range of periods must not lose them.
    while finest > 1 and _longest_ffa_s(finest // 2 * tsamp_s, fineness) > shortest_s:
        finest //= 2
    coarser = (finest << doublings for doublings in count(1))
    return [finest, *takewhile(lambda factor: _FEWEST_BINS * factor * tsamp_s <= longest_s, coarser)]


def _levels(
    observation: Observation, settings: PeriodicSettings, dm_max: float, smearing_samples: float
) -> tuple[list[Level], dict[int, Job]]:
    factors, levels, jobs = _factors(observation, settings, 1), [], {}
    # Trials down to DM 0 are what tells an undispersed signal.
    dm_min, finer = (0.0 if settings.dm_min < dm_max / 4 else settings.dm_min), (math.nan, math.nan)
    for factor in (1 << doublings for doublings in range(factors[-1].bit_length())):
        tsamp_s = factor * observation.tsamp_s
        reach = math.inf if factor == factors[-1] else dm_reach(observation, tsamp_s, smearing_samples)
        low, high = max(dm_min, observation.coherent_dm - reach), min(dm_max, observation.coherent_dm + reach)
        job = _job(observation, settings, factor, high * observation.unit_sweep_s, 1)
        first = finer[1] if not job.bins and low == finer[0] else low
        if factor not in factors or first >= high:
            levels.append(Level(factor, tsamp_s, None, None, ((), ()), 0))
            continue
        finer, jobs[factor] = (low, high), job
        dms = np.linspace(first, high, 33)
        smearing = unit_smearing_s(observation) * np.abs(dms - observation.coherent_dm) / tsamp_s
        steps = np.hypot(_DM_STEPS[0], smearing).clip(max=_DM_STEPS[1])
        levels.append(
            Level(factor, tsamp_s, (first, high), None, (tuple(dms.tolist()), tuple(steps.tolist())), high)
        )
    return levels[: max(jobs).bit_length()], jobs


def _longest_ffa_s(tsamp_s: float, fineness: int) -> float:
    """Slower pulsars have smaller duty cycles and cost less: from 100 bins at 0.1 s to 650 at 10 s."""
    return 0.1 * (2 * fineness * tsamp_s / 1e-3) ** (5 / 3) if fineness * tsamp_s > _FINEST_FFA_S else 0


def _job(
    observation: Observation, settings: PeriodicSettings, factor: int, sweep_s: float, fineness: int
) -> Job:
    tsamp_s, longest_s = factor * observation.tsamp_s, longest_period_s(observation, settings)
    bins = range(0)
    if handover_s := _longest_ffa_s(tsamp_s, fineness):
        first = max(int(max(settings.period_min_s, _SHORTEST_FFA_S) / tsamp_s), _FEWEST_BINS)
        bins = range(first, min(math.ceil(min(handover_s, longest_s) / tsamp_s), _MOST_BINS))
    step = _ACCEL_STEP * LIGHT_M_S * tsamp_s / observation.duration_s**2
    side = math.ceil(settings.accel_max / step - 0.5)
    if 2 * side + 1 > _MOST_ACCELS:
        raise InputError(
            f"{observation.duration_s:.4g} s would need {2 * side + 1:,} trial accelerations, over the limit "
            f"of {_MOST_ACCELS:,}; lower --accel-max to {step * (_MOST_ACCELS // 2):.3g}"
        )
    samples = math.ceil(observation.nsamples / factor) + math.ceil(sweep_s / tsamp_s)
    accels = step * np.arange(-side, side + 1, dtype=np.float64)
    return Job(tsamp_s, samples, (settings.period_min_s, longest_s), bins, accels)
