"""The search plan: which DMs to try at which time resolution, from the header alone.

The data are kept at a ladder of resolutions, each half the one before. Every level is searched with the same
few boxcars, so wide pulses are found on coarse levels. A level reaches as far in DM as it takes for smearing
inside a channel to span a few of its samples; beyond that, the next level loses little.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pulsesift.dispersion import smearing_s
from pulsesift.errors import InputError
from pulsesift.observation import Observation

BOXCAR_SAMPLES = (1, 2, 3, 4, 6)
TILE_SAMPLES = 1024
"""Samples that share one estimate of the bandpass, at the finest level of their stage."""
LEVELS_PER_STAGE = 3
"""Levels that are cleaned together. Each stage works on sums of the previous stage's input."""
CONTEXT_SAMPLES = 256
"""Samples on each side of a pulse, at its level, that are at hand when it is examined."""

MIN_CHANNELS = 4
_FEW_CHANNELS = 512
"""With no more, one sweep can light up most sub-bands for much of a tile."""
WIDEST_S = 0.25
_WIDEST_SAMPLES = 256
_USUAL_DM_MIN = 3.0
FEWEST_LEVEL_SAMPLES = 24
_SEGMENT_BYTES = 64 * 2**20
_SPARE_CELLS_PER_SECOND = 25e6
_COMFORTABLE_BYTES = 450 * 2**20
_MOST_BYTES = 1500 * 2**20
_MOST_SWEEP_SAMPLES = 2**16


@dataclass(frozen=True)
class Level:
    """One time resolution of the search."""

    factor: int
    """Raw samples in one of this level's."""
    tsamp_s: float
    dm_range: tuple[float, float] | None
    """DMs searched over the whole band; None where the level only serves to measure pulses."""
    subband_dm_range: tuple[float, float] | None
    """DMs searched over halves, quarters and eighths of the band."""
    step_curve: tuple[tuple[float, ...], tuple[float, ...]]
    """DMs across `dm_range`, and how many samples of sweep lie between neighbouring trials there."""
    history_dm: float
    """The longest sweep for which this level's data are kept."""
    has_quiet_noise: bool = False
    """Where much of a tile is bright, its noise is measured in the quiet stretches."""

    @property
    def place(self) -> tuple[int, int]:
        """Its stage, and how often that stage's samples are halved for it."""
        return divmod(self.factor.bit_length() - 1, LEVELS_PER_STAGE)

    def trial_scale(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """DMs, and the same on a scale along which trials are evenly spaced."""
        dms, steps = map(np.array, self.step_curve)
        return dms, np.concatenate([[0.0], np.cumsum(2 * np.diff(dms) / (steps[1:] + steps[:-1]))])

    def trial_count(self, delay_spread_s: float) -> int:
        """Number of trial DMs for a band whose delays at DM 1 have this standard deviation."""
        if self.dm_range is None:
            return 0
        return math.ceil(self.trial_scale()[1][-1] * delay_spread_s * math.sqrt(12) / self.tsamp_s)


@dataclass(frozen=True)
class Plan:
    observation: Observation
    dm_min: float
    dm_max: float
    levels: tuple[Level, ...]
    """Finest first, in whole stages."""
    segment_samples: int
    """Raw samples read between rounds of searching."""

    @property
    def searched_levels(self) -> tuple[Level, ...]:
        return tuple(level for level in self.levels if level.dm_range)

    @property
    def widest_s(self) -> float:
        return max(BOXCAR_SAMPLES) * self.searched_levels[-1].tsamp_s

    def capacity(self, level: Level) -> int:
        """Samples of `level` that are held in memory, in whole tiles' worth of cache lines."""
        tile = TILE_SAMPLES >> level.place[1]
        sweep = level.history_dm * self.observation.unit_sweep_s / level.tsamp_s
        streaming = sweep + max(self.segment_samples / level.factor, tile) + tile / 2 + 3 * CONTEXT_SAMPLES
        return 256 * math.ceil(min(streaming, self.observation.nsamples / level.factor) / 256)

    @property
    def memory_bytes(self) -> int:
        return sum(map(self.capacity, self.levels)) * (self.observation.nchan + 384)

    @property
    def cells_per_second(self) -> float:
        """Whole-band trials in DM and time for each second of data."""
        spread_s = float(self.observation.unit_delays_s.std())
        return sum(level.trial_count(spread_s) / level.tsamp_s for level in self.levels)


@dataclass(frozen=True)
class _Effort:
    smearing_samples: float
    """A level ends at the DM where smearing in the middle channel spans this many of its samples."""
    step: float
    """Scales the spacing of trial DMs."""
    subband_lag: int
    """Parts of the band are searched this many levels coarser than the whole."""
    longest_sweep: float = math.inf
    """In samples. Only around the DM of coherent dedispersion can a level's sweeps be this long."""


_STANDARD = _Effort(2.5, 1.0, 1)
_THOROUGH = (_Effort(5, 0.8, 0), _Effort(10, 0.7, 0), _Effort(20, 0.6, 0), _Effort(math.inf, 0.5, 0))
_FRUGAL = (
    _Effort(2.5, 1.0, 1, 2**18),
    _Effort(2.5, 1.0, 1, 2**16),
    _Effort(1.25, 0.8, 1, 2**16),
    _Effort(0.6, 0.7, 1, 2**14),
)


def plan_search(
    observation: Observation,
    dm_min: float,
    dm_max: float,
    spare_cells_per_second: float = _SPARE_CELLS_PER_SECOND,
) -> Plan:
    """The most thorough plan that is cheap, or else the standard one, in bounded memory."""
    require_searchable(observation)
    if dm_min > max(_reachable_dm(observation), _USUAL_DM_MIN):
        raise InputError(
            f"its {observation.duration_s:.3g} s are too short for any sweep above DM {dm_min:g}"
        )
    thorough = None
    for effort in _THOROUGH:
        plan = _build(observation, dm_min, dm_max, effort)
        if plan.cells_per_second > spare_cells_per_second or plan.memory_bytes > _COMFORTABLE_BYTES / 2:
            break
        thorough = plan
    if thorough:
        return _keep_finer_history(thorough)
    for effort in (_STANDARD, *_FRUGAL):
        plan = _build(observation, dm_min, dm_max, effort)
        if plan.memory_bytes <= _MOST_BYTES:
            return _keep_finer_history(plan)
    raise InputError(
        f"searching {observation.nchan} channels to DM {dm_max:g} needs {plan.memory_bytes / 2**30:.1f} GB, "
        f"above the limit of {_MOST_BYTES / 2**30:.1f} GB; lower --dm-max"
    )


def require_searchable(observation: Observation) -> None:
    if observation.nchan < MIN_CHANNELS:
        raise InputError(f"a search needs {MIN_CHANNELS} channels or more, and it has {observation.nchan}")
    if observation.nsamples < FEWEST_LEVEL_SAMPLES:
        raise InputError(f"its {observation.nsamples} spectra are too few to measure the noise")


def _reachable_dm(observation: Observation) -> float:
    """Past this DM, not even the highest eighth of the band is crossed within the observation."""
    eighth = observation.ranked_delays_s[max(1, observation.nchan // 8)]
    return observation.duration_s / max(float(eighth), 1e-300)


def unit_smearing_s(observation: Observation) -> float:
    """The sweep across the middle channel at DM 1."""
    return float(smearing_s(1, np.median(observation.freqs_mhz), observation.channel_width_mhz))


def dm_reach(observation: Observation, tsamp_s: float, smearing_samples: float) -> float:
    """How far from the coherent DM a level goes, if it ends where smearing spans so many of its samples."""
    return tsamp_s * min(
        smearing_samples / unit_smearing_s(observation), _MOST_SWEEP_SAMPLES / observation.unit_sweep_s
    )


def _build(observation: Observation, dm_min: float, dm_max: float, effort: _Effort) -> Plan:
    dm_max = max(min(dm_max, _reachable_dm(observation)), min(dm_max, 2 * dm_min))
    smearing_a_dm = unit_smearing_s(observation)
    widest = max(WIDEST_S / observation.tsamp_s, _WIDEST_SAMPLES)

    def dm_range(factor: float, is_last: bool = False) -> tuple[float, float] | None:
        tsamp = factor * observation.tsamp_s
        reach = dm_reach(observation, tsamp, effort.smearing_samples)
        low = max(dm_min, observation.coherent_dm - reach)
        high = min(
            dm_max, observation.coherent_dm + reach, effort.longest_sweep * tsamp / observation.unit_sweep_s
        )
        if is_last:
            low, high = dm_min, dm_max
        # Undispersed interference is best explained by a trial at DM 0.
        return (0.0 if low < high / 4 else low, high) if low < high else None

    levels: list[Level] = []
    factor, finished = 1, False
    while not finished:
        tsamp = factor * observation.tsamp_s
        # Smearing alone can make a pulse wider than the usual limit.
        needed = max(widest, smearing_a_dm * abs(dm_max - observation.coherent_dm) / observation.tsamp_s)
        finished = observation.nsamples < 2 * factor * FEWEST_LEVEL_SAMPLES or (
            factor * max(BOXCAR_SAMPLES) >= needed and dm_range(factor) == dm_range(factor, True)
        )
        searched = dm_range(factor, finished)
        lagging = factor >> effort.subband_lag
        in_parts = dm_range(lagging, finished) if lagging else None
        dms = np.linspace(*searched, 33) if searched else np.empty(0)
        smearing = smearing_a_dm * np.abs(dms - observation.coherent_dm) / tsamp
        steps = np.hypot(1.7, smearing)
        if lagging > 1 and (finer := dm_range(lagging // 2)):
            # A finer level covers the narrow pulses there, in parts of the band too.
            steps[(dms >= finer[0]) & (dms <= finer[1])] = 3.0
        curve = (tuple(dms.tolist()), tuple((effort.step * np.minimum(steps, 3.0)).tolist()))
        has_quiet_noise = observation.nchan <= _FEW_CHANNELS
        levels.append(Level(factor, tsamp, searched, in_parts, curve, dms.max(initial=0), has_quiet_noise))
        factor *= 2
    return plan_of(observation, dm_min, dm_max, levels)


def plan_of(observation: Observation, dm_min: float, dm_max: float, levels: list[Level]) -> Plan:
    """`levels` start at the data's own resolution. Stages that hold no data are left out."""
    while len(levels) % LEVELS_PER_STAGE:
        last = levels[-1]
        levels = [*levels, Level(2 * last.factor, 2 * last.tsamp_s, None, None, ((), ()), last.history_dm)]
    while not any(level.dm_range or level.history_dm for level in levels[:LEVELS_PER_STAGE]):
        levels = levels[LEVELS_PER_STAGE:]
    stage_tiles = 2**LEVELS_PER_STAGE * TILE_SAMPLES
    segment = stage_tiles * min(max(_SEGMENT_BYTES // (stage_tiles * observation.nchan), 1), 8)
    return Plan(observation, dm_min, dm_max, tuple(levels), segment)


def _keep_finer_history(plan: Plan) -> Plan:
    """Where memory allows, keep each level for the next one's sweeps too, to measure pulses more finely."""
    for index in range(len(plan.levels) - 1):
        levels = list(plan.levels)
        levels[index] = replace(levels[index], history_dm=levels[index + 1].history_dm)
        larger = replace(plan, levels=tuple(levels))
        if larger.memory_bytes <= _COMFORTABLE_BYTES:
            plan = larger
    return plan
