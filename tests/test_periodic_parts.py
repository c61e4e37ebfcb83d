"""The periodicity search's kernels against plain arithmetic, and its statistics against noise."""

import math
from dataclasses import replace
from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial import Polynomial

from pulsesift.pulsars.search import ffa
from pulsesift.pulsars.search.folding import Bands, Folding, Target
from pulsesift.pulsars.search.harmonics import LANES, find_harmonics
from pulsesift.pulsars.search.motion import spin_at
from pulsesift.pulsars.search.optimise import optimise
from pulsesift.pulsars.search.plan import plan_raw, plan_series
from pulsesift.pulsars.search.settings import PeriodicSettings
from pulsesift.pulsars.search.significance import HARMONICS, power_limits, sigma_of_power
from pulsesift.pulsars.search.spectrum import half_bin_powers, whiten
from pulsesift.signal.clean import dither_place
from pulsesift.simulate import Telescope


def powers_of(series):
    spectrum = np.fft.rfft(series.astype(np.float32), norm="ortho")
    whiten(spectrum)
    powers = np.empty(len(series) + 2 * LANES, np.float32)
    half_bin_powers(spectrum, powers)
    return powers, spectrum


@given(turns=st.integers(3, 150), bins=st.integers(16, 130), data=st.data())
def test_the_ffa_follows_every_drift(turns, bins, data):
    drift, phase = data.draw(st.integers(0, turns - 1)), data.draw(st.integers(0, bins - 1))
    count = data.draw(st.integers(1, ffa.MOST_SERIES))
    steps = np.zeros((turns * bins + 64, count), np.int16)
    lags = np.rint(np.arange(turns) * drift / (turns - 1)).astype(int)
    steps[np.arange(turns) * bins + (phase + lags) % bins] = 1 + np.arange(count)
    length = ffa._row_length(bins * count)
    rows = np.full((2 * turns + 1) * length, 99, np.int16)

    ffa.fold_at_every_drift(steps, turns, bins, rows)

    padded = rows[: turns * length].reshape(turns, length)
    profiles, whole = padded[:, : bins * count].reshape(turns, bins, count), turns * (1 + np.arange(count))
    assert (profiles.sum(axis=1) == whole).all()
    assert (np.roll(profiles[drift], 2 - phase, axis=0)[:5].sum(axis=0) == whole).all()
    assert (padded[:, bins * count :][:, :64] == padded[:, :64]).all()


def test_the_ffa_measures_a_train_of_pulses_and_ignores_a_single_one():
    noise, times = np.random.default_rng(0).standard_normal((3, 4000), np.float32), np.arange(4000)
    is_on = times % 333.3 < 4
    noise[1] += 2 * is_on
    noise[2, 1500:1506] = 50
    nothing, found, single = ffa.find_folds(noise, 4000, range(300, 400), 9)
    period, snr, width = found[found[:, 1].argmax()]
    assert (period, width) == (pytest.approx(333.3, abs=0.2), 4)
    assert snr == pytest.approx(2 * math.sqrt(is_on.sum()), rel=0.2)
    assert not len(nothing) and not len(single)
    assert not len(ffa.find_folds(noise[2:], 4000, range(1000, 1300), 6)[0])


@pytest.mark.parametrize(("samples", "bins"), [(3000, range(16, 900)), (300_000, range(16, 80))])
def test_folding_in_bytes_first_loses_no_peak(samples, bins):
    """With a low limit every period is folded exactly, so those peaks are the whole truth."""
    noise = np.random.default_rng(1).standard_normal((8 if samples < 10_000 else 4, samples), np.float32)
    truth = np.concatenate(ffa.find_folds(noise, samples, bins, 1))
    limit = 4 if samples < 10_000 else 4.6
    found = np.concatenate(ffa.find_folds(noise, samples, bins, limit))
    passing = truth[(truth[:, 1] >= limit) & (samples / truth[:, 0] >= 64)]
    assert len(passing) > 10
    assert set(map(tuple, passing)) <= set(map(tuple, found))


@pytest.mark.parametrize("harmonics", HARMONICS)
def test_sigma_is_that_of_the_gamma_distribution(harmonics):
    for sigma in (4, 6, 8):
        power = float(power_limits(sigma)[HARMONICS.index(harmonics)])
        chance = math.exp(-power) * sum(power**k / math.factorial(k) for k in range(harmonics))
        assert -NormalDist().inv_cdf(chance) == pytest.approx(sigma, abs=0.02)
        assert sigma_of_power(power, harmonics) == pytest.approx(sigma, abs=0.01)


def test_red_noise_comes_out_with_unit_powers_on_and_between_bins():
    rng = np.random.default_rng(1)
    white, strides = rng.standard_normal((2, 2**17))
    powers, _ = powers_of(white + 0.05 * (strides - strides.mean()).cumsum())
    for part in (powers[100:2000], powers[2000:-80:2], powers[2001:-80:2]):
        assert part.mean() == pytest.approx(1, abs=0.12)
    assert np.mean(powers[2000:-80] > 6) == pytest.approx(math.exp(-6), rel=0.25)


@given(cycles=st.floats(40, 3000), duty=st.sampled_from([0.004, 0.02, 0.1]), snr=st.sampled_from([25, 200]))
def test_a_signal_is_found_at_its_fundamental_wherever_that_falls(cycles, duty, snr):
    count = 2**16
    duty = max(duty, 3 * cycles / count)
    pulses = np.exp(-0.5 * ((np.arange(count) * cycles / count % 1 - 0.5) * 2.355 / duty) ** 2)
    series = np.random.default_rng(0).standard_normal(count) + snr * pulses / pulses.std() / math.sqrt(count)
    found = np.empty((64, 3))
    found = found[: find_harmonics(*powers_of(series), 6.0, power_limits(6), found)]
    assert found[0, 0] / 2 == pytest.approx(cycles, abs=0.15)
    assert found[0, 1] > 0.45 * snr


def bright_series(count, cycles, duty, snr):
    pulses = np.exp(-0.5 * ((np.arange(count) * cycles / count % 1 - 0.5) * 2.355 / duty) ** 2)
    noise = np.random.default_rng(0).standard_normal(count)
    return noise + snr * (pulses - pulses.mean()) / pulses.std() / math.sqrt(count)


def test_a_bright_millisecond_pulsar_is_not_put_at_a_fraction_of_its_frequency():
    for cycles in np.linspace(700.3, 3000.7, 40):
        series, found = bright_series(2**15, cycles, 1.5 * cycles / 2**15, 400), np.empty((64, 3))
        assert find_harmonics(*powers_of(series), 6.0, power_limits(6), found)
        assert found[0, 0] / 2 == pytest.approx(cycles, abs=0.3)


def test_a_bright_isolated_pulsar_gets_no_period_derivative():
    observation = Telescope.spanning("Parkes", 64, 1500, 1200, 5e-4).observation(8)
    bands = Bands(replace(observation, freqs_mhz=observation.freqs_mhz[:1]))
    series = bright_series(observation.nsamples, 8 * 31.7, 0.02, 1000).astype(np.float32)
    for miss_hz in np.linspace(-0.005, 0.005, 8):
        folding = Folding(Target(Polynomial([0, 31.7 + miss_hz]), 10, 0.04), bands)
        folding.add(series[:, None])
        assert spin_at(optimise(folding).phase, 4)[:2] == (pytest.approx(31.7, abs=1e-3), 0)


@pytest.mark.parametrize("period_s", [0.01, 0.06, 0.3, 1.0, 5.0])
def test_a_higher_shortest_period_keeps_the_resolution_of_the_periods_that_remain(period_s):
    observation = Telescope.spanning("Parkes", 64, 1500, 1200, 6.4e-5).observation(60)
    for plan in (plan_series, lambda *given: plan_raw(*given, 1e9)[1]):
        usual, narrow = (plan(observation, PeriodicSettings(period_min_s=low)) for low in (1e-3, period_s))
        assert {f for f, job in usual.items() if job.bins.stop * job.tsamp_s > period_s} <= set(narrow)
        assert narrow[min(narrow)].tsamp_s <= period_s / 64


def test_the_dither_of_cleaning_has_no_period():
    places = np.array([dither_place.py_func(sample) for sample in range(0, 2**17, 4)])
    powers = np.abs(np.fft.rfft(places - places.mean())) ** 2
    assert powers.max() < 20 * powers.mean()
