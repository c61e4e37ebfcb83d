"""What cleaning leaves of noise, interference and damage."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from pulsesift.signal.gains import impulse_gains
from pulsesift.signal.median import median
from pulsesift.signal.plan import BOXCAR_SAMPLES, plan_search
from pulsesift.signal.pyramid import Pyramid
from pulsesift.signal.ring import STORED_SIGMA
from pulsesift.simulate import ArraySource, Simulation, Telescope

OBSERVATION = Telescope.spanning("test", 512, 1500, 1000, 1e-3, nbits=32).observation(8.192)


def cleaned(source):
    """The pyramid of a source that fits in one segment, and each level in units of the noise."""
    observation = source.observation
    pyramid = Pyramid(source, plan_search(observation, 3, 1000), np.zeros(observation.nchan, bool))
    pyramid.advance()
    assert pyramid.is_complete
    return pyramid, [
        ring.samples[: observation.nchan, : ring.length] / STORED_SIGMA for ring in pyramid.rings
    ]


@pytest.fixture
def noise():
    return (
        np.random.default_rng(0).normal(100, 1, (OBSERVATION.nsamples, OBSERVATION.nchan)).astype(np.float32)
    )


@pytest.mark.parametrize("nbits", [1, 2, 4, 8, 16, 32])
def test_sums_of_noise_have_unit_spread_and_no_bias_at_every_level(nbits):
    _, levels = cleaned(Simulation(replace(OBSERVATION, nbits=nbits), seed=nbits))
    for level in levels[:6]:
        sums = level.reshape(8, 64, -1).sum(axis=1) / 8
        assert sums.std() == pytest.approx(1, abs=0.05)
        assert abs(sums.mean()) < 0.06


@pytest.mark.parametrize("factor", [1, 2, 3, 10, 16])
def test_downsampled_noise_has_unit_spread_in_every_boxcar(factor):
    observation = replace(
        OBSERVATION, freqs_mhz=OBSERVATION.freqs_mhz[:128], tsamp_s=factor * 1e-3, nsamples=4096
    )
    raw = np.random.default_rng(factor).integers(0, 4, (4096, factor, 128), np.uint8)
    _, levels = cleaned(ArraySource(observation, raw.mean(axis=1, dtype=np.float32)))
    for level, width in product(levels[:5], BOXCAR_SAMPLES):
        boxcars = sliding_window_view(level.reshape(32, 4, -1).sum(axis=1), width, axis=1).sum(axis=2)
        assert boxcars.std() / np.sqrt(4 * width) == pytest.approx(1, abs=0.05)


def test_correlated_samples_do_not_inflate_the_noise(noise):
    noise[1:] += noise[:-1].copy()
    noise[:, 1:] += noise[:, :-1].copy()
    _, levels = cleaned(ArraySource(OBSERVATION, noise))
    for level in levels[:5]:
        assert (level.reshape(8, 64, -1).sum(axis=1) / 8).std() < 1.1


def test_loud_and_flickering_channels_are_left_out_and_no_others(noise):
    noise[:, 100:110] += np.random.default_rng(1).normal(0, 5, (len(noise), 10))
    noise[:, 300] += 6 * (np.arange(len(noise)) % 400 < 30)
    pyramid, levels = cleaned(ArraySource(OBSERVATION, noise))
    masked = np.array([np.unpackbits(mask.channels) for mask in pyramid.masks if mask.factor == 1])
    assert np.flatnonzero(masked.all(axis=0)).tolist() == [*range(100, 110), 300]
    assert masked.mean() < 12 / 512
    assert np.abs(levels[0][100:110]).max() < 0.3


@pytest.mark.parametrize(
    "disturbance",
    [lambda t: 0.5 * np.sin(2 * np.pi * 50 * t), lambda t: 2 * np.sin(t), lambda t: 3.0 * (t > 4.9)],
    ids=["mains", "drift", "step"],
)
def test_what_the_whole_band_shares_is_removed(noise, disturbance):
    noise += disturbance(np.arange(len(noise)) * 1e-3)[:, None] * np.linspace(0.5, 1.5, 512)
    _, levels = cleaned(ArraySource(OBSERVATION, noise))
    for level in levels[:5]:
        assert (level.sum(axis=0) / np.sqrt(512)).std() < 1.4


def test_a_narrow_packet_is_blanked_and_recorded(noise):
    noise[3000:3020, 192:216] += 40
    pyramid, levels = cleaned(ArraySource(OBSERVATION, noise))
    assert np.abs(levels[0][192:208, 3000:3020]).max() < 0.3
    assert np.unpackbits(list(pyramid.masks)[2].impulses, axis=1)[200 // 16, (3008 - 2048) // 8]


@pytest.mark.parametrize("value", [0, np.nan, np.inf, 255])
def test_a_dropout_leaves_nothing_and_the_noise_beside_it_intact(noise, value):
    noise[2200:2900] = value
    pyramid, levels = cleaned(ArraySource(OBSERVATION, noise))
    assert not levels[0][:, 2200:2900].any()
    assert levels[0][:, 2900:3072].std() == pytest.approx(1, abs=0.03)
    assert np.unpackbits(list(pyramid.masks)[2].gaps).sum() == 700


def test_a_broadband_plateau_does_not_lift_the_sweeps_that_cross_it(noise):
    noise[1300:1360] += 3
    _, levels = cleaned(ArraySource(OBSERVATION, noise))
    assert levels[0][:, 1304:1352].mean() < 0.05
    beside = np.concatenate([levels[0][:, 1260:1290], levels[0][:, 1370:1400]], axis=1)
    assert abs(beside.mean()) < 0.03


def test_a_slow_bright_line_leaves_no_stripes(noise):
    times = np.arange(1000, 5000)
    noise[times, (times - 1000) // 20] += 40
    _, levels = cleaned(ArraySource(OBSERVATION, noise))
    assert np.percentile(levels[0][(times - 1000) // 20, times], 90) < 4


def test_a_restless_part_of_the_band_loses_weight(noise):
    noise[:, 64:80] += 0.4 * np.random.default_rng(1).choice([-1, 1], (len(noise), 1))
    pyramid, _ = cleaned(ArraySource(OBSERVATION, noise))
    strip = pyramid.rings[0].strip(0, 4.0, 4096, np.array([0, 64, 80, 512]))
    assert (strip.cleaned / np.sqrt(np.maximum(strip.live, 1))).std(axis=1).max() < 1.25


def test_strong_hum_does_not_hide_the_noise_under_it(noise):
    noise += 3 * np.sin(np.arange(len(noise), dtype=np.float32))[:, None]
    _, levels = cleaned(ArraySource(OBSERVATION, noise))
    assert levels[0].std() == pytest.approx(1, abs=0.1)


@given(seed=st.integers(0, 999), height=st.floats(-1e4, 1e4), width=st.integers(1, 40))
def test_impulses_are_turned_down_to_the_limit_and_nothing_is_turned_up(seed, height, width):
    series = np.random.default_rng(seed).standard_normal((3, 256), np.float32)
    series[1, 100 : 100 + width] += height
    gains = impulse_gains(series, 4.0, np.ones((3, 32), np.float32))
    assert ((gains > 0) & (gains <= 1)).all()
    assert np.abs(series * gains).max() <= 4
    assert np.abs((series * gains).reshape(3, -1, 8).sum(axis=2)).max() <= 4.001 * np.sqrt(8)
    assert (gains[::2] == 1).mean() > 0.95


@given(values=st.lists(st.floats(width=32) | st.sampled_from([0.0, 1.0]), min_size=1, max_size=70))
def test_the_median_is_what_sorting_puts_in_the_middle(values):
    values = np.array(values, np.float32)
    np.testing.assert_array_equal(median(values), np.sort(values)[len(values) // 2])
