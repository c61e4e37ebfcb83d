"""Signals from the ground, as they look when folded at a period and DM that are not theirs."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from pulsesift.simulate.folds.frame import (
    Frame,
    Harmonics,
    Signal,
    complex_noise,
    smooth_noise,
)
from pulsesift.simulate.folds.pulsar import random_pulsar
from pulsesift.simulate.randomness import log_uniform, pick

_MOST_IMBALANCE = 25
"""A signal that cancels in one image is at most this much stronger in the other."""


def mains(rng: Generator, frame: Frame, cycles: int = 1) -> list[Signal]:
    """Hum and sparks, whose phase wanders with the load on the grid."""
    in_time = _periodic(rng, frame, cycles, is_smooth=rng.random() < 0.7, is_steady=rng.random() < 0.1)
    if rng.random() < 0.3:
        # Sparks come at random, but favour one phase.
        in_time = in_time * (1 + rng.uniform(0.5, 3) * complex_noise(rng, *in_time.shape))
    return [Signal(in_time, _broad(rng, frame) if rng.random() < 0.8 else _lines(rng, frame))]


def zero_dm(rng: Generator, frame: Frame) -> list[Signal]:
    """Radar or a digital clock: it may be as steady and sharp as a pulsar, but it is not dispersed."""
    if rng.random() < 0.3:
        return [random_pulsar(rng, replace(frame, dm=0), 20).signal.times(1, frame.undispersed())]
    cycles = pick(rng, (1, 1, 1, 1, 1, 2, 3, int(rng.integers(2, 30))))
    in_time = _periodic(rng, frame, cycles, is_smooth=rng.random() < 0.5, is_steady=rng.random() < 0.5)
    return [Signal(in_time, _broad(rng, frame))]


def narrow_band(rng: Generator, frame: Frame) -> list[Signal]:
    """Modulated transmitters, which have no DM, so that any will do."""
    cycles = pick(rng, (1, 1, 1, 1, 1, 1, 2, 3, int(rng.integers(2, 12))))
    in_time = _periodic(rng, frame, cycles, is_smooth=rng.random() < 0.7, is_steady=rng.random() < 0.65)
    return [Signal(in_time, _lines(rng, frame))]


def bursts(rng: Generator, frame: Frame) -> list[Signal]:
    """Impulses in a few sub-integrations, or a source that is on for a moment."""
    rows, signals = len(frame.times), []
    for _ in range(rng.integers(1, 4)):
        in_time = np.zeros((rows, len(frame.harmonics)), np.complex64)
        hits = rng.integers(rows, size=round(log_uniform(rng, 1, 20)))
        if rng.random() < 0.4:
            hits = np.minimum(hits[0] + hits % max(rows // 10, 1), rows - 1)
        heights = np.exp(rng.normal(0, 0.8, (len(hits), 1))) * pick(rng, (1, 1, 1, -1))
        shape = _waveform(rng, frame, 1, is_smooth=rng.random() < 0.25)
        np.add.at(in_time, hits, heights * shape * frame.delayed(rng.random(len(hits))))
        signals.append(Signal(in_time, _broad(rng, frame) if rng.random() < 0.6 else _lines(rng, frame)))
    return signals


def red_noise(rng: Generator, frame: Frame) -> list[Signal]:
    """Changes of gain that many channels share. A steady drift folds into a sawtooth."""
    signals = []
    for _ in range(rng.integers(1, 4)):
        in_time = complex_noise(rng, len(frame.times), len(frame.harmonics))
        in_time *= frame.harmonics ** -rng.uniform(0.2, 1.8)
        in_time *= np.exp(rng.normal(0, rng.uniform(0, 1), (len(in_time), 1)))
        # The search chose this period for having more power than its neighbours.
        in_time[:, 0] += rng.uniform(0, 0.7) * complex_noise(rng, 1, 1)[0]
        if rng.random() < 0.15:
            in_time += 1j * rng.normal(0, 1) / frame.harmonics
        signals.append(Signal(in_time, _broad(rng, frame) if rng.random() < 0.8 else _lines(rng, frame)))
    return signals


SOURCES: dict[str, Callable[[Generator, Frame], list[Signal]]] = {
    source.__name__: source for source in (mains, zero_dm, narrow_band, bursts, red_noise)
}


def at_level(signal: Signal, frame: Frame, level: float) -> Signal:
    """`level` is the S/N that the rows of the fainter image would give if they were in line."""
    signal = signal.seen_in(frame)
    images = signal.time_phase, signal.freq_phase
    faint, bright = sorted(float(np.linalg.norm(rows)) * math.sqrt(len(rows)) for rows in images)
    return signal.times(level / max(faint, bright / _MOST_IMBALANCE, 1e-6))


def _periodic(rng: Generator, frame: Frame, cycles: int, is_smooth: bool, is_steady: bool) -> Harmonics:
    times = frame.times
    track = np.zeros(len(times))
    if not is_steady:
        scale = log_uniform(rng, 0.05, 1.5)
        track += log_uniform(rng, 0.03, 6) * smooth_noise(rng, len(times), scale) * max(scale, 0.3) / cycles
        if rng.random() < 0.2:
            track += rng.normal(0, 0.3, len(times)).cumsum() * (rng.random() < 0.5) + rng.normal(0, 1) * times
    flux = np.exp(log_uniform(rng, 0.03, 1.3) * smooth_noise(rng, len(times), log_uniform(rng, 0.01, 0.5)))
    if rng.random() < 0.3:
        states = smooth_noise(rng, len(times), log_uniform(rng, 0.02, 0.5))
        flux *= 0.01 + (states >= np.sort(states)[int(rng.uniform(0.2, 0.97) * len(times))])
    moved = frame.delayed(track) * frame.smeared(np.gradient(track))
    return moved * _waveform(rng, frame, cycles, is_smooth) * flux[:, None].astype(np.float32)


def _waveform(rng: Generator, frame: Frame, cycles: int, is_smooth: bool) -> Harmonics:
    """(1, harmonic): nearly a sine; or a pulse, a square wave or something ragged."""
    cycles = min(cycles, len(frame.harmonics))
    own = frame.harmonics / cycles
    ragged = complex_noise(rng, 1, len(own))
    if is_smooth:
        shape = np.where(own == 1, 1, rng.uniform(0, 0.6) * ragged * own ** -rng.uniform(1, 3))
    else:
        width = log_uniform(rng, 0.008, 0.3)
        pulse = np.exp(-0.5 * (2.67 * width * own) ** 2)
        forms = pulse, pulse, np.sinc(own * width), np.sinc(own * rng.uniform(0.3, 0.9)), ragged * pulse
        shape = pick(rng, forms) * pick(rng, (1, 1, 1, 1, -1))
    return (shape * (frame.harmonics % cycles == 0) * frame.delayed(rng.random())).astype(np.complex64)


def _broad(rng: Generator, frame: Frame) -> Harmonics:
    """Undispersed over much of the band, and therefore swept backwards by the fold's DM."""
    count = len(frame.freqs_mhz)
    flux = np.exp(rng.uniform(0, 1.2) * smooth_noise(rng, count, log_uniform(rng, 0.02, 0.8)))
    if rng.random() < 0.25:
        flux *= np.exp(-0.5 * ((np.linspace(0, 1, count) - rng.random()) / rng.uniform(0.06, 0.4)) ** 4)
    sweep = frame.dm * frame.turns_per_dm
    if rng.random() < 0.3:
        # What a zero-DM filter leaves.
        flux -= flux.mean() * rng.uniform(0.7, 1)
    even = frame.undispersed()
    # Uneven channels leave something of a sweep that wraps within a sub-band, at a phase of its own. Out of
    # all DMs, the search has found one at which these happen to add up.
    uneven = complex_noise(rng, count, len(frame.harmonics)) + rng.uniform(0, 5) / math.sqrt(count)
    unevenness = log_uniform(rng, 0.02, 0.6) * np.tanh(np.outer(-np.gradient(sweep), frame.harmonics))
    return ((even + unevenness * uneven) * flux[:, None]).astype(np.complex64)


def _lines(rng: Generator, frame: Frame) -> Harmonics:
    count = len(frame.freqs_mhz)
    flux = np.zeros(count, np.float32)
    lines = min(pick(rng, (1, 1, 1, 2, 2, 3, 4, 6)), max(count // 7, 1))
    for start in rng.choice(np.flatnonzero(frame.freq_gains), lines):
        width = pick(rng, (1, 1, 1, 2, max(count // 12, 1))) if count > 16 else 1
        flux[start : start + width] += np.exp(rng.normal(0, 0.6) + rng.normal(0, 0.3, width))[: count - start]
    # Out of all DMs, the search has found one that brings the lines roughly into step.
    sweep = frame.dm * frame.turns_per_dm
    phases = -sweep if sweep.max() < 1 or rng.random() < 0.4 else rng.normal(0, rng.uniform(0, 0.15), count)
    return frame.delayed(phases) * flux[:, None]
