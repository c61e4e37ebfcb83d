"""Pulsars in raw data, checked by plain folding."""

from dataclasses import replace

import numpy as np
import pytest

from pulsesift.errors import InputError
from pulsesift.simulate import Pulsar, Simulation, Telescope
from pulsesift.simulate.pulsar import PulsarTrack

OBSERVATION = replace(Telescope.spanning("test", 32, 1400, 1432, 256e-6).observation(6), nbits=32)
TIMES_S = np.arange(OBSERVATION.nsamples) * OBSERVATION.tsamp_s
MIDDLE_S = OBSERVATION.duration_s / 2


def signal(pulsar, observation=OBSERVATION):
    block = np.zeros((observation.nsamples, observation.nchan), np.float32)
    PulsarTrack(pulsar, observation).add_to(block, 0)
    return block


def fold(samples, pulsar, bins, late_s=np.zeros_like):
    """Each phase bin's sum and count, with the middle of the observation at phase 0."""
    times_s = TIMES_S[:, None] - pulsar.dm * OBSERVATION.unit_delays_s
    places = ((times_s - late_s(times_s) - MIDDLE_S) / pulsar.period_s % 1 * bins).astype(int).ravel() % bins
    return np.bincount(places, samples.ravel(), bins), np.bincount(places, minlength=bins)


def best_snr(sums, counts):
    totals, pixels = (np.cumsum(np.tile(values, 2)) for values in (sums, counts))
    widths = range(1, len(sums) // 2)
    return max(np.max((totals[w:] - totals[:-w]) / np.sqrt(pixels[w:] - pixels[:-w])) for w in widths)


@pytest.mark.parametrize(
    "pulsar",
    [
        Pulsar(0.00113, 10, 20, 0.1),
        Pulsar(0.0031, 300, 20, 0.02, phase=0.3),
        Pulsar(0.0517, 80, 20, 0.15, interpulse=0.6, spectral_index=-20),
        Pulsar(0.21, 50, 20, 0.01, scattering_s=0.004),
        Pulsar(3.0, 100, 20, 0.03),
        Pulsar(20.0, 100, 20, 0.005, phase=0.1),
    ],
)
def test_a_plain_fold_has_the_snr_that_was_asked_for(pulsar):
    observed = min(pulsar.period_s, OBSERVATION.duration_s)
    sums, counts = fold(signal(pulsar), pulsar, round(800 * pulsar.period_s / observed))
    assert best_snr(sums, counts + 1e-9) == pytest.approx(20, rel=0.02)


def test_the_snr_holds_in_a_simulations_noise():
    pulsar = Pulsar(0.0517, 80, 60, 0.05)
    samples = Simulation(OBSERVATION, pulsars=[pulsar], flat_bandpass=True).in_memory().samples
    noise = Simulation(OBSERVATION, flat_bandpass=True).in_memory().samples
    assert best_snr(*fold((samples - noise.mean()) / noise.std(), pulsar, 256)) == pytest.approx(60, abs=3)


@pytest.mark.parametrize(
    ("motion", "late_s"),
    [
        ({}, np.zeros_like),
        ({"accel_m_s2": 3e4}, lambda t: 3e4 * (t - MIDDLE_S) ** 2 / 6e8),
        ({"delays_s": lambda t: 0.002 * np.sin(t / 2)}, lambda t: 0.002 * np.sin(t / 2)),
    ],
)
def test_pulses_arrive_when_they_should(motion, late_s):
    pulsar = Pulsar(0.01, 100, 20, 0.05, phase=0.3, **motion)
    sums, counts = fold(signal(pulsar), pulsar, 200, late_s)
    assert np.average((np.arange(200) + 0.5) / 200, weights=sums / counts) == pytest.approx(0.3, abs=0.002)
    assert best_snr(sums, counts) == pytest.approx(20, rel=0.02)


def test_coherent_dedispersion_leaves_the_pulse_narrow():
    pulsar = Pulsar(0.02, 1000, 20, 0.03)
    smeared, sharp = (PulsarTrack(pulsar, replace(OBSERVATION, coherent_dm=dm)) for dm in (0, 1000))
    assert smeared.boxcar_width_s == pytest.approx(2.9e-3, rel=0.1)
    assert sharp.boxcar_width_s == pytest.approx(0.75e-3, rel=0.1)


def test_each_pulse_has_one_strength_in_all_channels():
    pulsar = Pulsar(64 * 256e-6, 0, 20, 0.1, phase=0.5 - MIDDLE_S / (64 * 256e-6), modulation=0.5)
    steady, varied = (
        signal(each)[: 360 * 64].reshape(360, 64, -1).sum(axis=1)
        for each in (replace(pulsar, modulation=0), pulsar)
    )
    strengths = varied / steady
    assert (strengths.mean(), strengths.std()) == pytest.approx((1, 0.5), abs=0.08)
    assert np.ptp(strengths, axis=1).max() < 1e-4


def test_samples_do_not_depend_on_how_they_are_read():
    pulsar = Pulsar(0.0073, 200, 500, 0.1, accel_m_s2=500, modulation=1, interpulse=0.3)
    simulation = Simulation(OBSERVATION, pulsars=[pulsar])
    whole = simulation.in_memory().samples
    for start, count in ((0, 1), (255, 2), (777, 3001), (len(whole) - 5, 5)):
        np.testing.assert_array_equal(simulation.read(start, count).samples, whole[start : start + count])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"period_s": 0}, "period"),
        ({"duty": 5}, "duty"),
        ({"dm": np.nan}, "dm"),
        ({"accel_m_s2": 1e9}, "acceleration"),
        ({"period_s": 100, "phase": 0.5}, "no pulse"),
        ({"period_s": 0.001, "dm": 3000, "duty": 0.9}, "smeared out"),
    ],
)
def test_impossible_pulsars_are_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        Simulation(OBSERVATION, pulsars=[replace(Pulsar(0.1, 30, 20, 0.05), **change)])
