"""Draw a candidate: put signals in noise, and refine its DM and period as a folding program would."""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from pulsesift.fold import Fold
from pulsesift.signal.rotation import dm_window, stacked_power
from pulsesift.simulate.folds import interference, noise
from pulsesift.simulate.folds.frame import (
    Frame,
    Harmonics,
    Signal,
    complex_noise,
    near_mains,
    random_frame,
)
from pulsesift.simulate.folds.plotted import as_archived
from pulsesift.simulate.folds.pulsar import Pulsar, random_pulsar
from pulsesift.simulate.randomness import log_uniform, pick

KINDS = {
    "pulsar": 0.41,
    "noise": 0.20,
    "mains": 0.09,
    "zero_dm": 0.09,
    "narrow_band": 0.08,
    "bursts": 0.05,
    "red_noise": 0.08,
}
"""With their shares of the training examples."""
_FAINTEST_SNR = 7.5
_LEAST_DM_SIGMAS, _LEAST_SWEEP_WIDTHS = 3, 0.12
"""A pulsar whose DM cannot be told from zero is not called one."""
_STEPS = np.sinh(np.linspace(-3, 3, 15)) / math.sinh(3)
_SLOPES, _BENDS = (grid.ravel() for grid in np.meshgrid(_STEPS, _STEPS[1::2]))


def random_labelled(rng: Generator) -> tuple[Fold, bool]:
    """Any kind of candidate in any form that archives keep, and whether it is a pulsar."""
    kind = rng.choice(list(KINDS), p=list(KINDS.values()))
    return as_archived(rng, random_candidate(rng, kind)), kind == "pulsar"


def random_candidate(rng: Generator, kind: str, snr: float | None = None) -> Fold:
    """One of `KINDS`. `snr` is that of a pulsar's profile by a matched filter; by default it is drawn."""
    frame = random_frame(rng)
    profile = complex_noise(rng, 1, len(frame.harmonics))[0]
    reach_turns = log_uniform(rng, 0.3, 3)
    if kind == "pulsar":
        snr = snr or _random_snr(rng)
        pulsar = random_pulsar(rng, frame, snr)
        if frame.sweep_turns < pulsar.width_turns * max(2 * _LEAST_DM_SIGMAS / snr, _LEAST_SWEEP_WIDTHS):
            return random_candidate(rng, kind, snr)
        signals = [pulsar.signal, *_on_top(rng, frame, pulsar)]
        reach_turns = min(pulsar.width_turns, 0.4 * frame.sweep_turns)
    elif kind == "noise":
        profile = noise.lucky_profile(rng, frame)
        signals = _background(rng, frame, log_uniform(rng, 2, 12), 3) if rng.random() < 0.35 else []
    else:
        frame, signals = _interference(rng, frame, kind)
        if rng.random() < 0.3:
            profile = 0.5 * profile + 0.6 * noise.lucky_profile(rng, frame)
    return _folded(rng, frame, signals, profile, reach_turns if rng.random() < 0.75 else 0)


def inject_pulsar(rng: Generator, fold: Fold) -> Fold | None:
    """A real fold of noise or interference with a pulsar added that stands clear of it, if it is complete."""
    if fold.time_phase is None or fold.freq_phase is None or fold.freqs_mhz is None:
        return None
    bins, images = fold.time_phase.shape[1], {"time_phase": fold.time_phase, "freq_phase": fold.freq_phase}
    is_large = min(*fold.time_phase.shape, len(np.unique(fold.freqs_mhz))) >= 8 and bins <= 256
    if not is_large or fold.freq_phase.shape[1] != bins or math.isnan(fold.period_s * fold.dm):
        return None
    images = {name: rows - rows.mean(axis=1, keepdims=True) for name, rows in images.items()}
    gains = [(np.ptp(rows, axis=1) > 0).astype(np.float32) for rows in images.values()]
    frame = Frame(bins, fold.freqs_mhz, fold.period_s, max(fold.dm, 0), 0, *gains)
    dm = max(fold.dm, log_uniform(rng, 0.1, 1) / frame.turns_per_dm.max(), 3)
    signal = random_pulsar(rng, frame, _random_snr(rng) + 2).signal
    for name, rows in images.items():
        # Whatever the profile already holds counts as noise.
        images[name] = rows + frame.image(getattr(signal, name)) * rows.sum(axis=0).std() * math.sqrt(
            bins / 2
        )
    time_phase, freq_phase = images.values()
    return Fold(time_phase.sum(axis=0), None, time_phase, freq_phase, None, fold.freqs_mhz, fold.period_s, dm)


def _random_snr(rng: Generator) -> float:
    return min(_FAINTEST_SNR * math.exp(rng.gamma(1.4, 0.75)), 3000)


def _interference(rng: Generator, frame: Frame, kind: str) -> tuple[Frame, list[Signal]]:
    cycles = 1
    if kind == "mains" or (kind == "narrow_band" and rng.random() < 0.3):
        frame, cycles = near_mains(rng, frame)
    elif kind != "narrow_band" and rng.random() < 0.5:
        frame = replace(frame, period_s=log_uniform(rng, 0.3, 12))
    if rng.random() < (0.65 if kind == "zero_dm" else 0.25):
        # An undispersed signal is mostly found at a DM that barely smears it.
        frame = replace(frame, dm=min(log_uniform(rng, 0.003, 1) / frame.turns_per_dm.max(), frame.dm))
    made = (
        interference.mains(rng, frame, cycles) if kind == "mains" else interference.SOURCES[kind](rng, frame)
    )
    level = 6 * math.exp(rng.gamma(2, 0.8))
    signals = [interference.at_level(signal, frame, level * rng.uniform(0.6, 1)) for signal in made]
    # Only what shows in the profile becomes a candidate.
    boost = min(max(log_uniform(rng, 5, 15) / math.hypot(*(signal.snr for signal in signals)), 1), 5)
    signals, level = [signal.times(boost) for signal in signals], level * boost
    if rng.random() < 0.4:
        signals += _background(rng, frame, level * log_uniform(rng, 0.2, 1.5), math.inf)
    return frame, signals


def _on_top(rng: Generator, frame: Frame, pulsar: Pulsar) -> list[Signal]:
    """A narrow pulse is still plain on a baseline that holds more power than it does."""
    if rng.random() > 0.45:
        return []
    snr = pulsar.signal.snr
    most = (snr - 0.7 * _FAINTEST_SNR) * (1.2 if pulsar.width_turns < 0.04 else 0.5)
    level = snr * log_uniform(rng, 0.2, 5 if pulsar.width_turns < 0.08 else 1.2)
    return _background(rng, frame, level, max(most, 0) * rng.uniform(0.3, 1))


def _background(rng: Generator, frame: Frame, level: float, most_snr: float) -> list[Signal]:
    """Interference that is not the reason for the candidate."""
    kind = pick(rng, ("red_noise", "red_noise", "red_noise", "bursts", "bursts", "mains", "narrow_band"))
    signals = [interference.at_level(s, frame, level) for s in interference.SOURCES[kind](rng, frame)]
    scale = min(most_snr / math.hypot(*(signal.snr for signal in signals)), 1)
    return [signal.times(scale) for signal in signals]


def _folded(
    rng: Generator, frame: Frame, signals: list[Signal], profile: Harmonics, reach_turns: float
) -> Fold:
    """`profile` holds the harmonics of the noise. The search may tilt either image by `reach_turns`."""
    colour = noise.random_colour(rng, frame)
    time_shares, freq_shares = (noise.noise_shares(rng, g) for g in (frame.time_gains, frame.freq_gains))
    freq_noise = noise.noise_rows(rng, freq_shares, profile * colour, colour)
    dm = frame.dm
    if reach_turns:
        reach = reach_turns / frame.turns_per_dm.max()
        dms = dm_window(dm, reach, 97) if rng.random() < 0.8 else dm + np.linspace(-reach, reach, 97)
        rows = frame.image(sum((signal.freq_phase for signal in signals), freq_noise))
        dm = dms[stacked_power(rows, np.outer(dms - dm, frame.turns_per_dm)).argmax()]
        turn = frame.delayed((frame.dm - dm) * frame.turns_per_dm)
        signals, freq_noise = [signal.times(1, turn) for signal in signals], freq_noise * turn
    time_noise = noise.noise_rows(rng, time_shares, freq_noise.sum(axis=0), colour)
    if reach_turns:
        tracks = reach_turns / 2 * (np.outer(_SLOPES, frame.times) + np.outer(_BENDS, frame.times**2))
        rows = frame.image(sum((signal.time_phase for signal in signals), time_noise))
        turn = frame.delayed(-tracks[stacked_power(rows, tracks).argmax()])
        signals, time_noise = [signal.times(turn) for signal in signals], time_noise * turn
        freq_noise = noise.adding_up_to(freq_noise, freq_shares, time_noise.sum(axis=0))
    time_phase = frame.image(sum((signal.time_phase for signal in signals), time_noise))
    freq_phase = frame.image(sum((signal.freq_phase for signal in signals), freq_noise))
    return Fold(
        time_phase.sum(axis=0), None, time_phase, freq_phase, None, frame.freqs_mhz, frame.period_s, dm
    )
