"""The dispersion transform and its boxcars, against plain brute force."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from pulsesift.errors import InputError
from pulsesift.signal.plan import BOXCAR_SAMPLES, plan_search
from pulsesift.signal.ring import LIVE, RESTORE, STORED_SIGMA, Ring
from pulsesift.signal.schedule import build_schedule
from pulsesift.signal.scratch import Workspace
from pulsesift.signal.transform import dedisperse, find_peaks
from pulsesift.simulate import TELESCOPES, Telescope


def filled_ring(data, rising=False, dm_max=60, capacity=None):
    """A ring that holds the end of `data`, (channel, time) in stored units, and its schedule."""
    nchan, nsamples = data.shape
    edges = (1000, 1500) if rising else (1500, 1000)
    observation = Telescope.spanning("test", nchan, *edges, 1e-3).observation(nsamples * 1e-3)
    level = plan_search(observation, 0, dm_max).levels[0]
    ring = Ring(observation, level, capacity or -(-nsamples // 256) * 256, Workspace())
    ring.samples[:] = 0
    ring.written = nsamples
    held = np.arange(ring.oldest, nsamples)
    ring.samples[:nchan, held % ring.capacity] = data[:, held]
    ring.cells[[RESTORE, LIVE]] = 1
    return ring, build_schedule(level, observation.unit_delays_s)


def brute_force(data, ring, schedule, times):
    """Each trial's exact sweep through the linearly interpolated data, (trial, time)."""
    observation = ring.observation
    lags = (observation.unit_delays_s - observation.unit_sweep_s) / observation.tsamp_s
    grid = np.arange(-1, data.shape[1] + 1)
    series = np.zeros((len(schedule.trial_dms), len(times)))
    for channel, samples in enumerate(np.pad(data, ((0, 0), (1, 1)))):
        first, stop = schedule.bands[schedule.trial_bands].T
        inside = (first <= channel) & (channel < stop)
        delays = (schedule.trial_dms * lags[channel] + schedule.trial_offsets)[inside]
        series[inside] += np.interp(times + delays[:, None], grid, samples)
    return series / STORED_SIGMA


@given(nchan=st.integers(4, 400), rising=st.booleans(), seed=st.integers(0, 99))
def test_every_band_and_trial_follows_its_sweep(nchan, rising, seed):
    # Slow waves turn an error in any channel's delay into an error in the sum.
    phases = np.random.default_rng(seed).uniform(0, 2 * np.pi, (nchan, 1))
    data = np.rint(6 * np.sin(phases + np.arange(1024) / 3)).astype(np.int8)
    ring, schedule = filled_ring(data, rising, capacity=768)
    times = np.arange(700, 830)

    error = dedisperse(ring, schedule, 700, 130) - brute_force(data, ring, schedule, times)

    channels = np.diff(schedule.bands)[schedule.trial_bands]
    one_sample_off = 6 / 3 / STORED_SIGMA * np.sqrt(channels / 2)
    assert np.sqrt(np.mean((error / one_sample_off) ** 2)) < 0.7


@pytest.mark.parametrize("nchan", [5, 16, 96, 336, 832, 4096])
def test_each_channel_counts_once(nchan):
    height = 2 if nchan < 4096 else 1  # Sums then halve exactly, and stay below saturation.
    ring, schedule = filled_ring(np.full((nchan, 512), height, np.int8))
    series = dedisperse(ring, schedule, 300, 64) * STORED_SIGMA
    expected = height * np.diff(schedule.bands)[schedule.trial_bands]
    np.testing.assert_allclose(series, np.broadcast_to(expected, series.shape), rtol=2e-3)


def test_full_scale_saturates_and_never_wraps():
    ring, schedule = filled_ring(np.full((4096, 512), 127, np.int8))
    channels = np.diff(schedule.bands)[schedule.trial_bands]
    assert (dedisperse(ring, schedule, 300, 64) / np.sqrt(channels) > 20).all()


@pytest.mark.parametrize("nchan", [72, 336, 832, 1040, 4096])
def test_rounding_adds_neither_bias_nor_noise(nchan):
    data = np.rint(4 * np.random.default_rng(0).standard_normal((nchan, 4096))).astype(np.int8)
    data[:, 2048:] = -data[:, :2048]
    ring, schedule = filled_ring(data, dm_max=20)
    series = dedisperse(ring, schedule, 0, 4096) / np.sqrt(np.diff(schedule.bands)[schedule.trial_bands])
    assert abs(series[schedule.trial_bands == 0].mean()) < 0.02
    assert series.std() == pytest.approx(1, abs=0.015)


def test_a_sweep_off_either_end_sums_only_the_data_that_exist():
    ring, schedule = filled_ring(np.full((64, 500), 8, np.int8))
    times = np.arange(700)
    series = dedisperse(ring, schedule, 0, 700)
    expected = brute_force(np.full((64, 500), 8), ring, schedule, times)
    np.testing.assert_allclose(series.sum(axis=1), expected.sum(axis=1), rtol=5e-3)
    assert not series[:, 660:].any()


def test_the_best_peak_is_the_best_boxcar_of_all_trials(monkeypatch):
    monkeypatch.setattr("pulsesift.signal.transform._FIRST_ROOM", 2**14)
    data = np.rint(4 * np.random.default_rng(0).standard_normal((128, 2048))).astype(np.int8)
    ring, schedule = filled_ring(data, dm_max=80)
    series = dedisperse(ring, schedule, 200, 1506).astype(np.float64)
    totals = np.pad(series.cumsum(axis=1), ((0, 0), (1, 0)))
    channels = np.diff(schedule.bands)[schedule.trial_bands]
    snr = np.stack(
        [(totals[:, w:] - totals[:, :-w])[:, :1500] / np.sqrt(w * channels) for w in BOXCAR_SAMPLES]
    )

    peaks = find_peaks(ring, schedule, 200, 1500, np.full(len(schedule.bands), 0.5))

    assert len(peaks.snr) > 2**14, "the table of peaks must have had to grow"
    widths = np.searchsorted(BOXCAR_SAMPLES, peaks.width)
    np.testing.assert_allclose(peaks.snr, snr[widths, peaks.trial, peaks.start - 200], rtol=1e-4)
    for band in range(len(schedule.bands)):
        best = snr[:, schedule.trial_bands == band].max()
        assert peaks.snr[schedule.trial_bands[peaks.trial] == band].max() == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize("nchan", [12, 336, 1024])
def test_no_band_with_a_boxcar_over_its_threshold_goes_unreported(nchan):
    data = np.rint(4 * np.random.default_rng(nchan).standard_normal((nchan, 1024))).astype(np.int8)
    ring, schedule = filled_ring(data, dm_max=80)
    every = find_peaks(ring, schedule, 200, 700, np.full(len(schedule.bands), 1.0))
    best = np.zeros(len(schedule.bands))
    np.maximum.at(best, schedule.trial_bands[every.trial], every.snr)

    peaks = find_peaks(ring, schedule, 200, 700, best - 1e-6)

    assert set(schedule.trial_bands[peaks.trial]) == set(range(len(best)))


@given(dm=st.floats(0, 100), centre=st.floats(-0.2, 1.2), rising=st.booleans())
@example(dm=0.0, centre=0.5, rising=False)
@example(dm=0.0, centre=0.5, rising=True)
def test_a_strip_is_a_plain_shift_and_sum(dm, centre, rising):
    data = np.random.default_rng(1).integers(-100, 100, (40, 1024), np.int8)
    ring, _ = filled_ring(data, rising, capacity=768)
    centre += np.pi * 1e-7  # A round time lies midway between two samples, and either would be right.
    strip = ring.strip(dm, centre, 50, np.array([0, 10, 40]))

    starts = np.floor((strip.start_s + dm * ring.observation.unit_delays_s) / 1e-3 + 0.5).astype(int)
    times = starts[:, None] + np.arange(50)
    is_held = (times >= 256) & (times < 1024)
    shifted = np.take_along_axis(data, times.clip(0, 1023), axis=1) * is_held
    shifted, is_held = (rows[::-1] if rising else rows for rows in (shifted, is_held))
    np.testing.assert_allclose(
        strip.cleaned * STORED_SIGMA, [shifted[:10].sum(0), shifted[10:].sum(0)], atol=0.01
    )
    np.testing.assert_array_equal(strip.live, [is_held[:10].sum(0), is_held[10:].sum(0)])
    channels = ring.strip(dm, centre, 50, np.arange(41))
    np.testing.assert_allclose(channels.cleaned * STORED_SIGMA, shifted, atol=0.01)


@pytest.mark.parametrize("name", TELESCOPES)
def test_the_plan_covers_every_dm_in_memory_that_does_not_grow(name):
    hour, day = (plan_search(TELESCOPES[name].observation(seconds), 3, 3000) for seconds in (3600, 86400))
    assert hour.searched_levels[-1].dm_range == (0, 3000)
    assert hour.widest_s >= 0.25
    assert day.memory_bytes < 750 * 2**20


def test_coherently_dedispersed_data_keep_full_resolution_around_their_dm():
    observation = replace(TELESCOPES["fast"].observation(60), coherent_dm=1500)
    low, high = plan_search(observation, 3, 3000).levels[0].dm_range
    assert low < 1200 < 1800 < high


def test_a_very_low_band_is_downsampled_to_fit():
    observation = Telescope.spanning("NenuFAR", 192, 45, 82.5, 5.12e-6).observation(600)
    plan = plan_search(observation, 3, 100)
    assert plan.levels[0].factor >= 64
    assert plan.memory_bytes < 100 * 2**20


def test_a_low_band_with_coherent_dedispersion_is_coarsened_to_fit():
    observation = replace(
        Telescope.spanning("LOFAR", 400, 110, 188, 5.12e-6).observation(600), coherent_dm=57
    )
    assert plan_search(observation, 3, 3000).searched_levels[-1].dm_range == (0, 3000)


def test_a_search_that_cannot_fit_is_refused_with_the_figure():
    with pytest.raises(InputError, match=r"needs [\d.]+ GB"):
        plan_search(Telescope.spanning("huge", 65536, 400, 800, 1e-4).observation(3600), 3, 3000)
