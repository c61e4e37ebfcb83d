"""A pulsar in a fold: its shape, what the interstellar medium does to it, and how it varies."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pulsesift.simulate.folds.frame import Frame, Harmonics, Real, Signal, scintles, smooth_noise
from pulsesift.simulate.randomness import log_uniform, pick

_FWHM_TO_SIGMA = 1 / 2.355


@dataclass(frozen=True)
class Pulsar:
    signal: Signal
    width_turns: float
    """Of the finest detail that carries much of the power."""


def random_pulsar(rng: Generator, frame: Frame, snr: float) -> Pulsar:
    pulses, turns = _period_ratio(rng, snr)
    own_harmonics = frame.harmonics * turns / pulses
    own_period_s = frame.period_s * turns / pulses
    narrowest = 0.03 if own_period_s < 0.03 else 0.006
    width = log_uniform(
        rng, narrowest, pick(rng, (0.1, 0.2, 0.35) if own_period_s < 0.03 else (0.04, 0.08, 0.3))
    )
    width = max(min(width, 0.6 / turns), 0.6 / frame.bins * pulses / turns)
    ratios = (frame.freqs_mhz / frame.freqs_mhz.mean()).astype(np.float32)[:, None]
    shape = _shape(rng, own_harmonics, width, ratios) * (frame.harmonics % pulses == 0)
    if rng.random() < 0.3:
        tail = min(log_uniform(rng, 0.3 * width, 6 * width), 0.3 / turns) * ratios**-4
        shape = shape / (1 + 2j * math.pi * own_harmonics * tail)
    if rng.random() < 0.3:
        shape = shape * np.sinc(own_harmonics * min(rng.uniform(0, 2) * width, 0.3 / turns) * ratios**-3)
    in_frequency = shape * _spectrum(rng, ratios[:, 0], snr)[:, None].astype(np.float32)
    power = np.abs(in_frequency.sum(axis=0)) ** 2 + 1e-30
    width_turns = 0.27 / math.sqrt(power @ frame.harmonics**2 / power.sum())
    in_frequency = _filtered(rng, frame, in_frequency, width_turns)
    if rng.random() < 0.3:
        # A fold that was not refined, or a DM that a neighbouring harmonic gave.
        error = np.clip(rng.normal(0, 0.7 * width_turns), -0.3 * frame.sweep_turns, 0.3 * frame.sweep_turns)
        in_frequency = in_frequency * frame.delayed(error * frame.turns_per_dm / frame.turns_per_dm.max())
    track = _track(rng, frame, width_turns, snr)
    in_time = frame.delayed(track) * _light_curve(rng, frame, snr)[:, None].astype(np.float32)
    signal = Signal(in_time, in_frequency).seen_in(frame)
    return Pulsar(signal.times(snr / signal.snr), width_turns)


def _period_ratio(rng: Generator, snr: float) -> tuple[int, int]:
    """A fold at a harmonic shows so many pulses in a turn, and turns so many times for each of them."""
    if rng.random() > 0.15:
        return 1, 1
    pulses = pick(rng, (1, 1, 1, 1, 2, 2, 2, 3, 3, 4, int(rng.integers(2, 12)) if snr > 20 else 2))
    turns = pick(rng, (1, 1, 2, 3, int(rng.integers(2, 24))))
    return pulses // math.gcd(pulses, turns), turns // math.gcd(pulses, turns)


def _shape(rng: Generator, harmonics: Real, width: float, ratios: Real) -> Harmonics:
    """(sub-band, harmonic): Gaussian components, whose heights change across the band, and an interpulse."""
    count = pick(rng, (1, 1, 1, 2, 2, 3, 4))
    centres = rng.normal(0, rng.uniform(0.5, 1.6) * width, count)
    widths = width * np.exp(rng.normal(0, 0.4, count))
    heights = rng.uniform(0.15, 1, count)
    centres[0], widths[0], heights[0] = 0, width, 1
    if count > 1 and rng.random() < (0.5 if width > 0.04 else 0.15):
        centres[-1] = pick(rng, (rng.normal(0.5, 0.03), rng.random()))
    angles = 2 * math.pi * harmonics
    components = np.exp(
        -0.5 * np.outer(widths * _FWHM_TO_SIGMA, angles) ** 2 - 1j * np.outer(centres, angles)
    )
    spectra = heights * widths * ratios ** rng.normal(0, 0.7, count)
    return (spectra @ components * np.exp(-1j * angles * rng.random())).astype(np.complex64)


def _spectrum(rng: Generator, ratios: Real, snr: float) -> Real:
    flux = ratios ** rng.normal(-1, 1.5)
    if rng.random() < 0.45:
        # Scintillation leaves a faint pulsar enough of the band to be told from a transmitter.
        depth = min(rng.uniform(0.3, 1.3), 1.0 if snr > 12 else 0.8)
        flux = flux * (1 - depth + depth * scintles(rng, len(flux), log_uniform(rng, 0.04, 0.6)))
    return flux


def _filtered(rng: Generator, frame: Frame, in_frequency: Harmonics, width_turns: float) -> Harmonics:
    """Filters against interference dig dips beside a pulse, and leave its negative along DM zero."""
    if rng.random() < 0.25 and frame.sweep_turns > 3 * width_turns:
        undone = frame.undispersed()
        in_frequency = in_frequency - rng.uniform(0.5, 1.5) * undone * (in_frequency * undone.conj()).mean(
            axis=0
        )
    if rng.random() < 0.15 and width_turns < 0.08:
        corner = rng.uniform(0.03, 0.15) / width_turns
        in_frequency = in_frequency * (frame.harmonics**2 / (frame.harmonics**2 + corner**2))
    return in_frequency


def _track(rng: Generator, frame: Frame, width_turns: float, snr: float) -> Real:
    """(sub-integration,): the pulse's phase, with jitter, a slightly wrong period or an orbit."""
    times = frame.times
    track = rng.normal(0, rng.uniform(0, 0.2) * width_turns, len(times))
    if rng.random() < 0.2:
        track += rng.normal(0, 0.5 * width_turns) * times
    if rng.random() < 0.2:
        reach = min(log_uniform(rng, 0.3, 3 if snr > 15 else 1) * width_turns, 0.25)
        orbit = np.sin(log_uniform(rng, 1, 6) * times + rng.uniform(0, 2 * math.pi))
        orbit -= orbit.mean() + times * (orbit @ times) / (times @ times)
        track += reach * orbit / np.abs(orbit).max()
    return track


def _light_curve(rng: Generator, frame: Frame, snr: float) -> Real:
    """(sub-integration,): pulse-to-pulse changes, scintillation, the beam drifting by, nulls and eclipses."""
    times = frame.times
    flux = np.exp(rng.normal(0, log_uniform(rng, 0.03, 0.9 if frame.period_s > 0.1 else 0.3), len(times)))
    if rng.random() < 0.3:
        flux *= 0.15 + scintles(rng, len(times), log_uniform(rng, 0.08, 1))
    if rng.random() < 0.12:
        flux *= np.exp(-0.5 * ((times - rng.uniform(-1, 1)) / rng.uniform(0.35, 1)) ** 2)
    if rng.random() < 0.15:
        states = smooth_noise(rng, len(times), log_uniform(rng, 0.01, 0.4))
        most_off = 0.85 if snr > 12 and frame.period_s > 0.2 else 0.55
        flux *= 0.01 + (states >= np.sort(states)[int(rng.uniform(0.1, most_off) * len(times))])
    return flux
