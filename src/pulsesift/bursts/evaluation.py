"""Score a search against the bursts that were put into its data."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from pulsesift.bursts.candidate import Candidate, Measurement, Sweep
from pulsesift.dispersion import delay_s
from pulsesift.errors import InputError
from pulsesift.observation import Observation
from pulsesift.simulate import Burst, Track
from pulsesift.simulate.randomness import log_uniform
from pulsesift.simulate.spectra import random_band

_MATCH_WIDTHS = 2.0
_MATCH_SAMPLES = 4
_APART_WIDTHS = 8


@dataclass(frozen=True)
class Population:
    """Gaussian bursts with uniform DM and log-uniform width, whose whole sweep lies inside the data."""

    snrs: tuple[float, ...] = (6, 7, 8, 8, 10, 12, 15, 20, 50)
    """Taken in turn."""
    dm_range: tuple[float, float] = (25, 1150)
    width_range_s: tuple[float, float] = (0.25e-3, 25e-3)
    band_share: tuple[float, float] = (0.12, 0.7)
    narrow_share: float = 0.0
    """The share of the bursts that cover only `band_share` of the band."""

    def __post_init__(self) -> None:
        if not 0 <= self.narrow_share <= 1:
            raise InputError(
                f"the share of narrow-band bursts must be between 0 and 1, not {self.narrow_share}"
            )
        if not self.dm_range[1] > 0:
            raise InputError("the DMs to inject must reach above 0")
        for snr, width_s in product(self.snrs, self.width_range_s):
            Burst(self.dm_range[0], 0.0, snr, width_s)  # Raises before a long run rather than during it.

    def deepest_dm(self, observation: Observation) -> float:
        """The highest DM to draw. Refuses data in which no such burst could be found."""
        dm = min(self.dm_range[1], 0.8 * observation.duration_s / observation.unit_sweep_s)
        if dm < self.dm_range[0]:
            raise InputError(
                f"{observation.duration_s:.3g} s is too short for a sweep at DM {self.dm_range[0]:g}"
            )
        if dm * observation.unit_sweep_s < observation.tsamp_s:
            raise InputError(f"even at DM {dm:.4g} the sweep across the band is less than one sample")
        return dm

    def draw(
        self, rng: np.random.Generator, observation: Observation, count: int, first: int = 0
    ) -> list[Burst]:
        """Up to `count` bursts, fewer if more would touch; `first` is how many were drawn before."""
        deepest_dm = self.deepest_dm(observation)
        bursts: list[Burst] = []
        while len(bursts) < count:
            dm, width_s = rng.uniform(self.dm_range[0], deepest_dm), log_uniform(rng, *self.width_range_s)
            band = (
                random_band(rng, observation, *self.band_share) if rng.random() < self.narrow_share else None
            )
            snr = self.snrs[(first + len(bursts)) % len(self.snrs)]
            room_s = observation.duration_s - dm * observation.unit_sweep_s
            tries = (
                Burst(dm, room_s * rng.uniform(0.02, 0.98), snr, width_s, band_mhz=band) for _ in range(50)
            )
            clear = next(
                (b for b in tries if not any(_touch(b, other, observation) for other in bursts)), None
            )
            if clear is None:
                break
            bursts.append(clear)
        return bursts


def _touch(one: Burst, other: Burst, observation: Observation) -> bool:
    """Whether two sweeps run side by side. They may cross."""
    gaps_s = one.toa_s - other.toa_s + (one.dm - other.dm) * np.array([0, observation.unit_sweep_s])
    reach_s = _APART_WIDTHS * (one.width_s + other.width_s + 2 * observation.tsamp_s)
    return bool(abs(np.diff(gaps_s)[0]) < 4 * reach_s and gaps_s.min() < reach_s and gaps_s.max() > -reach_s)


@dataclass(frozen=True)
class Trial:
    """One injected burst. What was found of it is NaN if it was missed."""

    snr: float
    dm: float
    width_s: float
    """Of the best boxcar, with smearing."""
    band_share: float
    toa_s: float
    found_snr: float = math.nan
    found_dm: float = math.nan
    found_dm_err: float = math.nan
    found_toa_s: float = math.nan
    found_band_share: float = math.nan
    mask_dm: float = math.nan
    mask_toa_s: float = math.nan
    mask_completeness: float = math.nan
    """The mask's area over the true mask's."""

    @property
    def is_found(self) -> bool:
        return math.isfinite(self.found_snr)


@dataclass(frozen=True)
class Evaluation:
    trials: tuple[Trial, ...] = ()
    false_count: int = 0
    """Rows that match no burst, or one that a brighter row has matched."""
    searches: int = 0
    duration_s: float = 0.0

    def __add__(self, other: "Evaluation") -> "Evaluation":
        return Evaluation(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def recall(self, low_snr: float = 0, high_snr: float = math.inf) -> tuple[int, int]:
        """How many were found, of those with an S/N in this closed range."""
        trials = [trial for trial in self.trials if low_snr <= trial.snr <= high_snr]
        return sum(trial.is_found for trial in trials), len(trials)

    def errors(self) -> dict[str, float]:
        """Medians over the bursts that were found, and how often `dm_err` covers the truth."""
        found = [trial for trial in self.trials if trial.is_found]
        if not found:
            return {}
        return {
            "Median DM error (%)": _median(100 * abs(t.found_dm / t.dm - 1) for t in found),
            "Median DM error before refinement (%)": _median(100 * abs(t.mask_dm / t.dm - 1) for t in found),
            "Median time error (widths)": _median(abs(t.found_toa_s - t.toa_s) / t.width_s for t in found),
            "Median S/N found over injected": _median(t.found_snr / t.snr for t in found),
            "Median S/N error (%)": _median(100 * abs(t.found_snr / t.snr - 1) for t in found),
            "DM within dm_err (%)": 100
            * float(np.mean([abs(t.found_dm - t.dm) <= t.found_dm_err for t in found])),
        }

    def summary(self) -> list[str]:
        lines = []
        for snr in sorted({trial.snr for trial in self.trials}):
            found, injected = self.recall(snr, snr)
            lines.append(f"Recall at S/N {snr:g}: {found / injected:.1%} ({found} of {injected})")
        lines.append(
            f"False candidates: {self.false_count} in {self.searches} searches ({self.duration_s:.4g} s)"
        )
        return lines + [f"{name}: {value:.3g}" for name, value in self.errors().items()]


def _median(values: Iterable[float]) -> float:
    finite = [value for value in values if math.isfinite(value)]
    return float(np.median(finite)) if finite else math.nan


def is_match(sweep: Sweep, track: Track, observation: Observation) -> bool:
    """Whether the sweep meets the burst in the middle of its band, and stays near it at the band's ends."""
    ends_s = delay_s(
        1, np.clip(track.band_mhz, observation.bottom_mhz, observation.top_mhz), observation.top_mhz
    )
    gaps_s = sweep.toa_s - track.centre_s + (sweep.dm - track.burst.dm) * ends_s
    reach_s = _MATCH_WIDTHS * max(track.boxcar_width_s, min(sweep.width_s, 2 * track.boxcar_width_s))
    reach_s += _MATCH_SAMPLES * observation.tsamp_s
    return bool(abs(gaps_s.mean()) < reach_s and max(np.abs(gaps_s).max(), sweep.width_s / 3) < 3 * reach_s)


def is_same_sweep(one: Sweep, other: Sweep, observation: Observation) -> bool:
    gaps_s = one.toa_s - other.toa_s + (one.dm - other.dm) * np.array([0, observation.unit_sweep_s])
    return bool(np.abs(gaps_s).max() < _MATCH_WIDTHS * (one.width_s + other.width_s))


def score(tracks: Sequence[Track], found: Sequence[Candidate], observation: Observation) -> Evaluation:
    """Give each burst the brightest row that matches it."""
    unclaimed = sorted(found, key=lambda candidate: -candidate.sweep.snr)
    trials = []
    for track in tracks:
        matches = [
            i for i, candidate in enumerate(unclaimed) if is_match(candidate.sweep, track, observation)
        ]
        trials.append(_trial(track, unclaimed.pop(matches[0]) if matches else None, observation))
    return Evaluation(tuple(trials), len(unclaimed), 1, observation.duration_s)


def _trial(track: Track, found: Candidate | None, observation: Observation) -> Trial:
    span_mhz = observation.top_mhz - observation.bottom_mhz + observation.channel_width_mhz
    band_mhz = track.band_mhz[1] - track.band_mhz[0]
    truth = (
        track.burst.snr,
        track.burst.dm,
        track.boxcar_width_s,
        min(band_mhz / span_mhz, 1),
        track.centre_s,
    )
    if found is None:
        return Trial(*truth)
    sweep, instance = found.sweep, found.instance
    # A Gaussian stays above a quarter of its peak for 1.19 times the width of its best boxcar.
    true_area = 1.19 * track.boxcar_width_s * band_mhz
    return Trial(
        *truth,
        sweep.snr,
        sweep.dm,
        sweep.dm_err if isinstance(sweep, Measurement) else math.nan,
        sweep.toa_s,
        (sweep.stop - sweep.first) / observation.nchan,
        found.mask_dm,
        found.mask_toa_s,
        instance.mask_area / true_area,
    )
