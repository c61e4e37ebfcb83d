"""Each kind of interference does what its name says."""

from dataclasses import replace

import numpy as np
import pytest

from pulsesift.errors import InputError
from pulsesift.simulate import (
    INTERFERENCE_KINDS,
    TELESCOPES,
    Simulation,
    Spectrum,
    Telescope,
    random_interference,
)
from pulsesift.simulate import interference as rfi
from pulsesift.simulate.interference.mix import spoiled_channels

# Channels of 2 MHz, falling, and samples of 1 ms.
OBSERVATION = Telescope.spanning("test", 200, 1400, 1000, 1e-3).observation(2.0)
FREQS = OBSERVATION.freqs_mhz
BAND = Spectrum((1100, 1120))
IN_BAND = (FREQS > 1100) & (FREQS < 1120)


def drawn(source, background=0.0):
    block = np.full((OBSERVATION.nsamples, OBSERVATION.nchan), background, np.float32)
    source.apply(block, 0, OBSERVATION)
    return block


def example(kind, seed=0):
    return INTERFERENCE_KINDS[kind].random(np.random.default_rng(seed), OBSERVATION)


@pytest.mark.parametrize("kind", INTERFERENCE_KINDS)
def test_every_random_example_changes_the_data(kind):
    for seed in range(5):
        assert (drawn(example(kind, seed), background=1.0) != 1).any()


def test_a_carrier_is_steady_flickering_intermittent_or_drifting():
    steady = rfi.Carrier(spectrum=Spectrum((1200.9, 1201.1)), level=5)
    np.testing.assert_array_equal(drawn(steady), np.tile(5 * (FREQS == 1201), (2000, 1)))
    flickering = drawn(replace(steady, flicker=0.5, flicker_s=0.005)).sum(axis=1)
    assert np.log(flickering).std() == pytest.approx(0.5, rel=0.15)
    intermittent = drawn(replace(steady, duty=0.3, slot_s=0.005)).sum(axis=1)
    assert (intermittent > 0).mean() == pytest.approx(0.3, abs=0.07)
    assert FREQS[drawn(replace(steady, drift_mhz_per_s=20))[1000].argmax()] == 1221
    assert not drawn(replace(steady, drift_mhz_per_s=-900))[300:].any()


def test_a_satellite_is_noisy_modulated_and_wanders():
    satellite = rfi.Satellite(spectrum=BAND, level=10)
    assert drawn(replace(satellite, noisiness=0.3))[:, IN_BAND].std() == pytest.approx(3, rel=0.05)
    modulated = drawn(replace(satellite, modulation=0.5, frame_s=0.1)).max(axis=1)
    assert modulated[[0, 50, 100, 150]] == pytest.approx([5, 10, 5, 10])
    wandering = drawn(replace(satellite, wander_mhz=8, wander_s=0.02))
    assert (wandering @ FREQS / wandering.sum(axis=1)).std() == pytest.approx(8, rel=0.25)


def test_a_mobile_downlink_switches_as_one_block():
    lit = drawn(replace(example("mobile"), spectrum=BAND, modulation=0.0)) != 0
    np.testing.assert_array_equal(lit, np.outer(lit.any(axis=1), IN_BAND))
    assert 0 < lit.any(axis=1).mean() < 0.9


def test_a_comb_lights_evenly_spaced_channels():
    lit = drawn(rfi.Comb(spectrum=Spectrum(comb_mhz=100.1), level=3)).any(axis=0)
    assert FREQS[lit].tolist() == [1301, 1201, 1101, 1001]


def test_a_hopper_uses_one_of_its_frequencies_at_a_time():
    block = drawn(rfi.Hopper(spectrum=BAND, level=5, slot_s=0.01, duty=0.5, hop_mhz=40, hops=3))
    packets = block[block.any(axis=1)] > 0
    assert len(packets) == pytest.approx(1000, rel=0.2)
    assert set(packets @ FREQS / 10) == {1110, 1150, 1190}


@pytest.mark.parametrize(("spectrum", "snr"), [(Spectrum(), 50), (BAND, 50), (Spectrum(slope=2), -20)])
def test_an_impulse_is_undispersed_and_has_its_snr(spectrum, snr):
    block = drawn(rfi.Impulse(spectrum=spectrum, time_s=1.0, width_s=0.009, snr=snr, profile="boxcar"))
    assert np.flatnonzero(np.abs(block).max(axis=1) > 1e-6).tolist() == list(range(996, 1005))
    assert np.linalg.norm(block) * np.sign(block.sum()) == pytest.approx(snr, rel=1e-3)


def test_band_impulses_leave_part_of_the_band_alone():
    assert drawn(example("impulse")).any(axis=0).all()
    assert 0 < drawn(example("band-impulse")).any(axis=0).mean() < 0.9


def test_a_storm_has_all_its_impulses():
    storm = replace(example("impulse-storm"), time_s=0.1, count=40, spacing_s=0.03, width_s=1e-6, noisiness=0)
    assert set(np.flatnonzero(drawn(storm).any(axis=1))) == set(np.round(storm.times_s * 1000))
    assert len(storm.times_s) == 40


def test_compression_dips_the_rest_of_the_band():
    row = drawn(rfi.Compression(spectrum=BAND, time_s=1.0, width_s=0.002, snr=500))[1000]
    np.testing.assert_array_equal(np.sign(row), np.where(IN_BAND, 1, -1))


def test_a_radar_pulses_and_is_brightest_as_its_beam_passes():
    block = drawn(rfi.Radar(spectrum=BAND, period_s=0.02, width_s=1e-4, snr=100, time_s=1.0, sidelobes=0.1))
    assert np.flatnonzero(block.any(axis=1)).tolist() == list(range(0, 2000, 20))
    assert np.linalg.norm(block[[1000, 0]], axis=1) == pytest.approx([100, 10], rel=1e-3)


def test_a_noise_diode_is_a_square_wave():
    series = drawn(rfi.NoiseDiode(period_s=0.1, width_s=0.025, snr=100)).mean(axis=1)
    assert (series > 0.99 * series.max()).mean() == (series > 1e-6).mean() == 0.25


def test_mains_has_its_harmonics_and_spikes():
    def lines_hz(mains):
        amplitudes = np.abs(np.fft.rfft(drawn(mains).sum(axis=1)))
        return (np.flatnonzero(amplitudes > 0.05 * amplitudes.max()) / 2).tolist()

    assert lines_hz(rfi.Mains(snr=1, frequency_hz=60, harmonics=(1, 0, 0.5))) == [60, 180]
    assert lines_hz(rfi.Mains(snr=0, spike_snr=5)) == [100, 200, 300, 400, 500]


@pytest.mark.parametrize("sweep_s", [0.4, -0.4])
def test_a_chirp_is_straight_repeats_and_has_a_mask(sweep_s):
    chirp = rfi.Chirp(observation=OBSERVATION, time_s=0.5, sweep_s=sweep_s, width_s=0.01, snr=50, count=2)
    block = drawn(chirp)
    np.testing.assert_allclose(block[:1000].argmax(axis=0), 500 + sweep_s * 2.5 * (1400 - FREQS), atol=1)
    np.testing.assert_allclose(block[:1000], block[1000:], atol=1e-5)
    mask = chirp.mask_at(np.arange(200), np.tile(np.arange(2000) * 1e-3, (200, 1)))
    np.testing.assert_array_equal(mask.T, block > block.max(axis=0) / 4)


@pytest.mark.parametrize("seed", range(5))
def test_a_false_sweep_falls_but_fits_no_dm(seed):
    sweep = replace(example("false-sweep", seed), time_s=0.1)
    block = drawn(sweep)
    lit = block.any(axis=0)
    times_s, delays_s = block.argmax(axis=0)[lit] * 1e-3, OBSERVATION.unit_delays_s[lit]
    fit = np.polyfit(delays_s, times_s, 1)
    assert fit[0] > 0
    assert np.ptp(times_s - np.polyval(fit, delays_s)) > sweep.width_s


def test_a_solar_burst_is_slow_and_falls():
    block = drawn(replace(example("solar-burst"), spectrum=Spectrum(), time_s=0.3, sweep_s=0.5))
    assert block[:, -1].argmax() - block[:, 0].argmax() == pytest.approx(500, abs=30)
    assert (block[:, 0] > block[:, 0].max() / 2).sum() > 190


def test_drift_is_red():
    series = drawn(rfi.Drift(level=1, timescale_s=0.05))[:, 0]
    assert series.std() == pytest.approx(1, rel=0.3)
    assert np.diff(series).std() < 0.2


def test_ripple_keeps_its_period_while_its_phase_moves():
    modes = np.fft.rfft(drawn(rfi.Ripple(level=1, period_mhz=20, timescale_s=0.2)), axis=1)
    assert set(np.abs(modes).argmax(axis=1)) == {20}
    assert np.ptp(np.unwrap(np.angle(modes[:, 20]))) > 1


def test_a_gain_step_moves_the_baseline_and_scales_the_noise():
    step = rfi.GainStep(time_s=0.5, duration_s=1.0, band_mhz=BAND.band_mhz, gain=1.1)
    inside = np.outer((np.arange(2000) >= 500) & (np.arange(2000) < 1500), IN_BAND)
    np.testing.assert_allclose(drawn(step), inside * 0.1 * 4000**0.5, rtol=1e-5)
    np.testing.assert_allclose(drawn(step, 1.0) - drawn(step), 1 + 0.1 * inside, rtol=1e-5)


def test_relevelling_jumps_only_between_intervals_and_subbands():
    block = drawn(rfi.Relevelling(level=1, interval_s=0.5, subbands=4))
    assert np.flatnonzero(np.diff(block, axis=0).any(axis=1)).tolist() == [499, 999, 1499]
    assert np.flatnonzero(np.diff(block, axis=1).any(axis=0)).tolist() == [49, 99, 149]


@pytest.mark.parametrize(
    ("nbits", "fill", "value"),
    [
        (8, "zero", 0),
        (8, "saturated", 255),
        (2, "saturated", 3),
        (8, "nan", 0),
        (8, "mean", 96),
        (32, "zero", 0),
        (32, "nan", np.nan),
    ],
)
def test_a_dropout_overwrites_whatever_else_is_there(nbits, fill, value):
    sources = [
        rfi.Dropout(time_s=0.1, duration_s=0.05, band_mhz=BAND.band_mhz, fill=fill),
        rfi.Carrier(spectrum=BAND, level=0.5),
    ]
    simulation = Simulation(replace(OBSERVATION, nbits=nbits), interference=sources, flat_bandpass=True)
    samples = simulation.read(0, 200).samples
    np.testing.assert_array_equal(samples[100:150, IN_BAND], value)
    assert samples[100:150, ~IN_BAND].std(axis=0).all()
    assert samples[150:].std(axis=0).all()


def test_a_dead_band_lasts_throughout():
    changed = drawn(example("dead-band"), background=1.0) != 1
    assert 0 < changed.any(axis=0).sum() == changed.all(axis=0).sum() < 20


@pytest.mark.parametrize("seed", range(8))
def test_heavy_interference_has_every_common_kind_and_spoils_a_tenth_of_the_band(seed):
    observation = TELESCOPES["fast"].observation(6.0)
    sources = random_interference(np.random.default_rng(seed), observation, "heavy")
    common = ["carrier", "satellite", "hopper", "impulse", "band-impulse", "radar", "chirp", "mains"]
    common += ["gain-step", "dropout", "drift"]
    assert {type(source) for source in sources} >= {INTERFERENCE_KINDS[kind] for kind in common}
    assert 0.1 <= np.any([spoiled_channels(source, observation) for source in sources], axis=0).mean() <= 0.15


def test_events_scale_with_level_length_and_sampling():
    def impulses(level, duration_s, tsamp_s=1e-3):
        observation = Telescope("test", 64, 1400, -1, tsamp_s).observation(duration_s)
        sources = random_interference(np.random.default_rng(0), observation, level, kinds=["impulse"])
        assert all(type(source) is rfi.Impulse for source in sources)
        return len(sources)

    assert [impulses(level, 60) for level in ("none", "light", "heavy", "storm")] == [0, 8, 40, 320]
    assert impulses("heavy", 600) == 400
    assert impulses("heavy", 600, tsamp_s=0.5) <= 2


@pytest.mark.parametrize(("level", "kinds"), [("awful", None), ("heavy", ["microwave"])])
def test_unknown_names_are_refused(level, kinds):
    with pytest.raises(InputError, match="unknown interference"):
        random_interference(np.random.default_rng(0), OBSERVATION, level, kinds)
