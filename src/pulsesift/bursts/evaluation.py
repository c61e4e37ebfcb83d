"""Score a search against the bursts that were put into its data."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from pulsesift.bursts.candidate import Candidate, Measurement, Sweep
from pulsesift.dispersion import delay_s
from pulsesift.observation import Observation
from pulsesift.simulate import Track

_MATCH_WIDTHS = 2.0
_MATCH_SAMPLES = 4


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
