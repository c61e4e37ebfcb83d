"""The noise of a fold, whose two images add up to the same profile."""

import math

import numpy as np
from numpy.random import Generator

from pulsesift.simulate.folds.frame import Frame, Harmonics, Real, complex_noise
from pulsesift.simulate.randomness import log_uniform, pick


def noise_shares(rng: Generator, gains: Real) -> Real:
    """(row, 1): each row's share of the variance. A few may be far noisier than the rest."""
    variances = gains.astype(np.float32) ** 2
    if rng.random() < 0.3:
        rows = rng.integers(len(gains), size=rng.integers(1, 4))
        variances[rows] *= log_uniform(rng, 1.5, 0.6 * len(gains))
    return (variances / variances.sum())[:, None]


def noise_rows(rng: Generator, shares: Real, profile: Harmonics, colour: Real) -> Harmonics:
    """Rows that add up to `profile`. `colour` is the noise's amplitude in each harmonic."""
    return adding_up_to(
        complex_noise(rng, len(shares), len(colour)) * colour * np.sqrt(shares), shares, profile
    )


def adding_up_to(rows: Harmonics, shares: Real, profile: Harmonics) -> Harmonics:
    return rows + shares * (profile - rows.sum(axis=0))


def random_colour(rng: Generator, frame: Frame) -> Real:
    """(harmonic,): white, or a little red."""
    if rng.random() < 0.85:
        return np.ones_like(frame.harmonics)
    return np.sqrt(1 + log_uniform(rng, 0.1, 2) * frame.harmonics ** -rng.uniform(0.5, 2))


def lucky_profile(rng: Generator, frame: Frame) -> Harmonics:
    """The best of the millions of noise profiles that a search has tried."""
    profile = complex_noise(rng, 1, len(frame.harmonics))[0]
    if rng.random() < 0.6:
        # A sum of harmonics ignores their phases. Its tail follows Wilson and Hilferty's approximation.
        count = min(pick(rng, (1, 1, 2, 4, 8, 16, 32)), len(profile))
        sigma, spread = rng.triangular(3, 5, 6.8), 1 / (9 * count)
        power = 2 * count * (1 - spread + sigma * math.sqrt(spread)) ** 3
        profile[:count] *= math.sqrt(power) / np.linalg.norm(profile[:count])
        return profile
    width = log_uniform(rng, 0.7 / frame.bins, 0.4)
    template = np.sinc(frame.harmonics * width) * frame.delayed(rng.random())[0]
    template /= np.linalg.norm(template)
    return profile + template * (rng.triangular(4, 5.8, 7.5) - np.vdot(template, profile).real)
