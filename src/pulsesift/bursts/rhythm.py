"""The period that fits a few arrival times, and the chance that it does so by coincidence.

A trial puts a whole number of turns between two neighbouring pulses, and then predicts the others one by
one, outwards, refitting as it goes. Its odds are its share of all trials, times how much better it foretold
each pulse than a random phase would. Without a period such odds average 1 at most, so they reach `x` with a
chance under `1 / x`. A submultiple foretells every pulse less sharply, and so loses to the full period.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pulsesift.kernel import inlined, kernel

_SHORTEST_WIDTHS = 4.0
"""Pulses much closer than this are merged, so no shorter period could show."""
_MOST_TURNS = 1 << 14
_STARTS = 8
"""Gaps to start from. A stray pulse spoils two."""
_JITTERS = 2.0 ** np.arange(-3, 8)
"""Trial spreads of the arrival times, in pulse widths. One pulse may be far narrower than the profile."""
_MOST_JITTER = 0.1
"""In turns."""
_STRAY_SHARE = 0.1
_HOPELESS = 22.0
"""A trial is dropped once the logarithm of its odds is this far behind the best at the same pulse."""
_REPORTED_CHANCE = 0.1
_LEAST_CHANCE = 1e-99


@dataclass(frozen=True)
class Rhythm:
    """Where no period stands out, all but the chance is NaN or zero."""

    chance: float = 1.0
    """An upper limit on how often times without a period fit any trial this well."""
    period_s: float = math.nan
    period_err_s: float = math.nan
    """One standard deviation, from the scatter of the times."""
    in_phase: int = 0
    """How many pulses fit the period."""


def find_rhythm(times_s: NDArray[np.float64], errors_s: NDArray[np.float64], width_s: float) -> Rhythm:
    """Fit arrival times, (pulse,) in any order, given their standard errors and a typical pulse width."""
    if len(times_s) < 3:
        return Rhythm()
    by_time = np.argsort(times_s)
    times_s, variances = times_s[by_time], errors_s[by_time] ** 2
    gaps_s, shortest_s = np.diff(times_s), _SHORTEST_WIDTHS * width_s
    by_length = np.argsort(-gaps_s)[: np.count_nonzero(gaps_s >= shortest_s)]
    if not len(by_length):
        return Rhythm()
    # Long gaps fix the period well enough to count turns across the rest; short ones hold fewer turns.
    starts = by_length[np.unique(np.linspace(0, len(by_length) - 1, _STARTS).round().astype(np.intp))]
    # The trials share one unit of odds, evenly over the jitters and the logarithm of the period.
    log_share = -math.log(len(_JITTERS) * (1 + math.log(gaps_s.max() / shortest_s)))
    leading = np.zeros(len(times_s))
    fits = []
    for start in starts.tolist():
        offsets_s = times_s - times_s[start]
        others = np.r_[:start, start + 2 : len(times_s)]
        others = others[np.argsort(np.abs(offsets_s[others] - gaps_s[start] / 2))]
        order = np.r_[start, start + 1, others]
        inner_gaps_s = gaps_s[order - (order > start)]
        most_turns = min(int(gaps_s[start] / shortest_s), _MOST_TURNS)
        pulses = (offsets_s[order], variances[order], inner_gaps_s)
        fits.append(_best_trial(*pulses, most_turns, _JITTERS * width_s, log_share, leading))
    log_odds, period_s, period_err_s, in_phase = max(fits)
    chance = max(math.exp(-max(log_odds, 0.0)), _LEAST_CHANCE)
    return Rhythm(chance, period_s, period_err_s, in_phase) if chance < _REPORTED_CHANCE else Rhythm(chance)


@kernel
def _best_trial(
    times_s: NDArray[np.float64],
    variances: NDArray[np.float64],
    inner_gaps_s: NDArray[np.float64],
    most_turns: int,
    jitters_s: NDArray[np.float64],
    log_share: float,
    leading: NDArray[np.float64],
) -> tuple[float, float, float, int]:
    """As `_follow`, for the best count of turns between the first two pulses, summed over the jitters."""
    best = (-np.inf, np.nan, np.nan, 0)
    for turns in range(1, most_turns + 1):
        total, likeliest = -np.inf, (-np.inf, np.nan, np.nan, 0)
        log_odds = log_share + math.log((1 - _STRAY_SHARE) / turns)
        for jitter_s in jitters_s:
            if jitter_s > _MOST_JITTER * times_s[1] / turns:
                break
            fit = _follow(times_s, variances, inner_gaps_s, turns, jitter_s, log_odds, leading)
            if fit[0] > -np.inf:
                total = np.logaddexp(total, fit[0])
            if fit[0] > likeliest[0]:
                likeliest = fit
        if total > best[0]:
            best = (total, likeliest[1], likeliest[2], likeliest[3])
    return best


@inlined
def _follow(
    times_s: NDArray[np.float64],
    variances: NDArray[np.float64],
    inner_gaps_s: NDArray[np.float64],
    turns: int,
    jitter_s: float,
    log_odds: float,
    leading: NDArray[np.float64],
) -> tuple[float, float, float, int]:
    """One trial's log odds, period, error and pulses in phase, by a Kalman filter on epoch and period.

    Times count from the first pulse. `inner_gaps_s` lead to each pulse from its neighbour on that side.
    `leading` holds the best log odds so far at each pulse, and is updated.
    """
    epoch_s, period_s = 0.0, times_s[1] / turns
    epoch_var = variances[0] + jitter_s**2
    covariance, period_var = -epoch_var / turns, (epoch_var + variances[1] + jitter_s**2) / turns**2
    # Two degrees of freedom at the trial's own jitter keep a few lucky pulses from shrinking the error.
    in_phase, chi_square = 2, 2.0
    most_gain = math.log(_STRAY_SHARE + period_s / (math.sqrt(2 * math.pi) * jitter_s))
    for i in range(2, len(times_s)):
        can_break_even = log_odds + (len(times_s) - i) * most_gain > 0
        if not can_break_even or log_odds < leading[i - 1] - _HOPELESS:
            return -np.inf, np.nan, np.nan, 0
        turn = np.rint((times_s[i] - epoch_s) / period_s)
        miss_s = times_s[i] - epoch_s - turn * period_s
        with_epoch, with_period = epoch_var + turn * covariance, covariance + turn * period_var
        variance = with_epoch + turn * with_period + variances[i] + jitter_s**2
        density = period_s * math.exp(-min(miss_s**2 / variance / 2, 50)) / math.sqrt(2 * math.pi * variance)
        gain = math.log(_STRAY_SHARE + (1 - _STRAY_SHARE) * density)
        # The bursts of one cluster share a phase at any long period, which is no evidence for it.
        log_odds += gain if inner_gaps_s[i] > period_s / 2 else min(gain, 0.0)
        leading[i] = max(leading[i], log_odds)
        if (1 - _STRAY_SHARE) * density > _STRAY_SHARE:
            epoch_s += with_epoch * miss_s / variance
            period_s += with_period * miss_s / variance
            epoch_var -= with_epoch**2 / variance
            covariance -= with_epoch * with_period / variance
            period_var -= with_period**2 / variance
            in_phase += 1
            chi_square += miss_s**2 / variance
    return log_odds, period_s, math.sqrt(period_var * chi_square / in_phase), in_phase
