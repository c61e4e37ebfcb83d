"""Bursts, noise and injection, checked by plain dedispersion."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from pulsesift.dispersion import smearing_s
from pulsesift.errors import InputError
from pulsesift.simulate import (
    INTERFERENCE_KINDS,
    TELESCOPES,
    ArraySource,
    Burst,
    Component,
    Injected,
    Simulation,
    Telescope,
    Template,
    drifting_sub_bursts,
    pulse_train,
    random_burst,
    random_interference,
    random_observation,
    render,
)

NARROW = Telescope.spanning("test", 256, 1000, 1500, 256e-6)
SHAPES = {
    "plain": {},
    "boxcar": {"profile": "boxcar", "spectral_index": -3},
    "scattered": {"scattering_s": 0.006},
    "scintillating": {"scintle_mhz": 20},
    "flat band": {"band_mhz": (1100, 1200)},
    "gaussian band": {"band_mhz": (1300, 1400), "band_shape": "gaussian", "drift_s_per_mhz": 2e-5},
    "two peaks": {"components": (Component(-1, 0.5), Component(1, 0.3, 0.6))},
    "sub-bursts": {"components": drifting_sub_bursts(3, (1100, 1400))},
    "template": {"profile": Template(np.tril(np.ones((16, 16))))},
}


def whole(source):
    return source.read(0, source.observation.nsamples).intensity()


def noiseless(burst, observation):
    block = np.zeros((observation.nsamples, observation.nchan), np.float32)
    render(burst, observation).add_to(block, 0, 1.0)
    return block


def best_boxcar(data, observation, dm, band=(0, np.inf)):
    """S/N, centre and width in data whose noise has unit spread."""
    channels = np.flatnonzero((observation.freqs_mhz >= band[0]) & (observation.freqs_mhz <= band[1]))
    shifts = np.round(dm * observation.unit_delays_s / observation.tsamp_s).astype(int)
    series = sum(np.roll(data[:, channel].astype(float), -shifts[channel]) for channel in channels)
    totals = np.cumsum([0, *series]) / len(channels) ** 0.5
    sums = {
        width: (totals[width:] - totals[:-width]) / width**0.5 for width in range(1, min(len(data), 1000))
    }
    width = max(sums, key=lambda width: sums[width].max())
    centre = sums[width].argmax() + (width - 1) / 2
    return sums[width].max(), centre * observation.tsamp_s, width * observation.tsamp_s


def added_snr(before, after, observation, dm):
    live = before.std(axis=0) > 0
    excess = (after - before)[:, live] / before.std(axis=0)[live]
    freqs = observation.freqs_mhz[live]
    return best_boxcar(excess, replace(observation, freqs_mhz=freqs), dm)[0]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("width_s", [1e-4, 0.004, 0.08])
def test_the_signal_has_the_snr_asked_for(shape, width_s):
    observation = NARROW.observation(0.9)
    burst = Burst(60, 0.3001, 20, width_s, **SHAPES[shape])
    track = render(burst, observation)
    snr, centre_s, boxcar_s = best_boxcar(noiseless(burst, observation), observation, 60, track.band_mhz)
    assert snr == pytest.approx(20, rel=0.003)
    assert track.boxcar_width_s == pytest.approx(boxcar_s, rel=0.05)
    assert track.centre_s == pytest.approx(centre_s, abs=0.03 * boxcar_s)


@pytest.mark.parametrize("name", TELESCOPES)
def test_every_telescope_gives_back_snr_time_and_dm(name):
    telescope = TELESCOPES[name]
    observation = telescope.observation(1200 * telescope.tsamp_s)
    dm = 500 * observation.tsamp_s / observation.unit_sweep_s
    asked = 50 if observation.nbits > 1 else 25  # One bit saturates on anything brighter.
    burst = Burst(dm, 300 * observation.tsamp_s, asked, 8 * observation.tsamp_s)
    noise = whole(Simulation(observation, seed=1))
    data = (whole(Simulation(observation, [burst], seed=1)) - noise.mean(axis=0)) / noise.std(axis=0)
    snr, centre_s, _ = best_boxcar(data, observation, dm)
    assert snr == pytest.approx(asked * {1: 0.78, 2: 0.92}.get(observation.nbits, 1), rel=0.08)
    assert centre_s == pytest.approx(burst.toa_s, abs=1.01 * observation.tsamp_s)
    assert all(best_boxcar(data, observation, dm * wrong)[0] < 0.9 * snr for wrong in (0.96, 1.04))


def moments(block, observation):
    times_s = np.arange(len(block))[:, None] * observation.tsamp_s
    mean = (block * times_s).sum(axis=0) / block.sum(axis=0)
    return mean, np.sqrt((block * (times_s - mean) ** 2).sum(axis=0) / block.sum(axis=0))


@pytest.mark.parametrize("coherent_dm", [0, 150])
def test_channels_have_fractional_delays_and_smearing(coherent_dm):
    observation = replace(NARROW.observation(0.7), coherent_dm=coherent_dm)
    mean_s, spread_s = moments(noiseless(Burst(250, 0.05, 20, 5e-4), observation), observation)
    smear_s = smearing_s(250 - coherent_dm, observation.freqs_mhz, observation.channel_width_mhz)
    np.testing.assert_allclose(
        mean_s, 0.05 + 250 * observation.unit_delays_s, atol=0.05 * observation.tsamp_s
    )
    variance = (5e-4 / 2.355) ** 2 + (smear_s**2 + observation.tsamp_s**2) / 12
    np.testing.assert_allclose(spread_s, variance**0.5, rtol=0.02)


def test_scattering_follows_its_power_law():
    observation = NARROW.observation(0.4)
    mean_s, _ = moments(noiseless(Burst(0, 0.05, 20, 0.001, scattering_s=0.01), observation), observation)
    np.testing.assert_allclose(mean_s - 0.05, 0.01 * (observation.freqs_mhz / 1250) ** -4, rtol=0.03)


def test_sub_bursts_step_down_in_frequency():
    observation = NARROW.observation(0.1)
    block = noiseless(Burst(0, 0.05, 20, 0.03, components=drifting_sub_bursts(3, (1100, 1400))), observation)
    peaks_mhz = [observation.freqs_mhz[block[round(t / 256e-6)].argmax()] for t in (0.04, 0.05, 0.06)]
    assert peaks_mhz == pytest.approx([1325, 1250, 1175], abs=5)


def test_scintles_are_deep_and_as_wide_as_asked():
    observation = TELESCOPES["small"].observation(0.01)
    spectra = [noiseless(Burst(0, 0.005, 20, 0.001, scintle_mhz=5, seed=s), observation) for s in range(8)]
    gains = np.array([block.sum(axis=0) / block.sum(axis=0).mean() - 1 for block in spectra])
    assert gains.std() == pytest.approx(1, abs=0.15)
    assert (gains[:, 10:] * gains[:, :-10]).mean() / gains.var() == pytest.approx(0.5, abs=0.15)


def test_a_noisy_cutout_keeps_its_band_and_width():
    image = np.random.default_rng(0).normal(size=(128, 256))
    image[:64, 100:110] += 3
    template = Template.from_cutout(image)
    assert template.fwhm_samples == 10
    observation = NARROW.observation(0.1)
    block = noiseless(Burst(0, 0.05, 20, 0.01, profile=template), observation)
    assert block[175:216, :128].sum() > 0.95 * block.sum()


@pytest.mark.parametrize("shape", SHAPES)
def test_masks_follow_the_definition(shape):
    observation = NARROW.observation(0.4)
    burst = Burst(60, 0.1, 20, 0.008, **SHAPES[shape])
    block = noiseless(burst, observation).T
    fluence = block.sum(axis=1, keepdims=True)
    expected = (block > block.max(axis=1, keepdims=True) / 4) & (fluence > fluence.max() / 4)
    channels = np.arange(255, 0, -3)
    times_s = np.tile(np.arange(observation.nsamples) * observation.tsamp_s, (len(channels), 1))
    mask = render(burst, observation).mask_at(channels, times_s)
    assert (mask != expected[channels]).sum() < 0.01 * expected[channels].sum()


def test_a_burst_that_runs_off_the_file_keeps_its_brightness():
    burst = Burst(100, 0.1, 20, 0.002)
    short = noiseless(burst, NARROW.observation(0.2))
    np.testing.assert_array_equal(short, noiseless(burst, NARROW.observation(1.0))[: len(short)])


def test_a_pulse_train_is_periodic_and_varies():
    train = pulse_train(Burst(50, 1.0, 20, 0.002), 0.25, 200, np.random.default_rng(0))
    snrs = [burst.snr for burst in train]
    np.testing.assert_allclose([burst.toa_s for burst in train], 1 + 0.25 * np.arange(200))
    assert np.median(snrs) == pytest.approx(20, rel=0.15)
    assert max(snrs) > 4 * min(snrs)


@pytest.mark.parametrize("seed", range(12))
def test_random_scenes_do_not_depend_on_how_they_are_read(seed):
    rng = np.random.default_rng(seed)
    observation = random_observation(rng, 61, 3000)
    widths_s = (observation.tsamp_s / 4, 100 * observation.tsamp_s)
    bursts = [random_burst(rng, observation, (0, 300), widths_s, (8, 80), (0, 0.1)) for _ in range(3)]
    interference = random_interference(rng, observation, "heavy", kinds=INTERFERENCE_KINDS)
    simulation = Simulation(observation, bursts, interference, seed)
    cuts = np.unique([0, 1, *rng.integers(3000, size=15), 3000]).tolist()
    for source in (simulation, Injected(Simulation(observation, seed=seed), bursts)):
        with ThreadPoolExecutor(2) as pool:
            parts = [block.samples for block in pool.map(source.read, cuts[:-1], np.diff(cuts).tolist())]
        np.testing.assert_array_equal(np.concatenate(parts), source.read(0, 3000).samples)
    again = Simulation(observation, bursts, interference, seed).in_memory()
    np.testing.assert_array_equal(whole(again), whole(simulation))


def test_noise_is_independent_between_samples_channels_and_seeds():
    observation = replace(NARROW.observation(4.0), nbits=32)
    first, second = (
        (whole(Simulation(observation, seed=seed, flat_bandpass=True, gaussian_noise=True)) - 96) / 12
        for seed in (0, 1)
    )
    power = np.abs(np.fft.rfft2(first)) ** 2 / first.size
    assert power.mean() == pytest.approx(1, abs=0.005)
    assert power.max() < np.log(power.size) + 6
    assert abs((first * second).mean()) < 4 / first.size**0.5
    assert (first > 4).sum() == pytest.approx(3.17e-5 * first.size, rel=0.3)
    assert first.max() > 4.6


def test_noise_is_skewed_as_the_time_bandwidth_product_demands():
    observation = replace(TELESCOPES["fast"].observation(0.05), nbits=32)
    noise = (whole(Simulation(observation, flat_bandpass=True)) - 96) / 12
    assert (noise**3).mean() == pytest.approx(2 / 24**0.5, abs=0.02)


def test_the_bandpass_rolls_off_unless_flat():
    observation = NARROW.observation(0.5)
    shaped, flat = (whole(Simulation(observation, flat_bandpass=f)).mean(axis=0) for f in (False, True))
    assert max(shaped[0], shaped[-1]) < 0.5 * np.median(shaped)
    assert np.ptp(flat) < 0.03 * flat.mean()


@pytest.mark.parametrize("nbits", [1, 2, 4])
def test_few_bit_data_use_all_their_levels(nbits):
    samples = Simulation(replace(NARROW.observation(0.2), nbits=nbits)).in_memory().samples
    assert samples.dtype == np.uint8
    assert np.unique(samples).tolist() == list(range(2**nbits))


@pytest.mark.parametrize("nbits", [1, 2, 4, 8, 16, 32])
def test_injection_gives_the_snr_asked_for_at_any_depth(nbits):
    observation = replace(NARROW.observation(1.0), nbits=nbits)
    samples = Simulation(observation).in_memory().samples.copy()
    samples[:, 20:120] = 0
    source = ArraySource(observation, samples)
    after = whole(Injected(source, [Burst(100, 0.3, 30, 0.008)]))
    assert added_snr(whole(source), after, observation, 100) == pytest.approx(30, rel=0.06)
    assert not after[:, 20:120].any()


@pytest.mark.parametrize(("nbits", "npol"), [(1, 1), (2, 1), (1, 2), (2, 2), (8, 2)])
def test_injection_survives_sharing_rounding_and_clipping_in_a_file(nbits, npol):
    observation = replace(NARROW.observation(1.0), nbits=nbits)
    planes = np.array([whole(Simulation(observation, seed=seed)) for seed in range(npol)])
    before = planes.sum(axis=0)
    change = Injected(ArraySource(observation, before), [Burst(100, 0.3, 30, 0.008)]).change(0, before)
    rounded = np.floor(planes + change / npol + np.random.default_rng(0).random(planes.shape))
    after = rounded.clip(0, 2**nbits - 1).sum(axis=0)
    assert added_snr(before, after, observation, 100) == pytest.approx(30, rel=0.05)


def test_injection_measures_the_noise_near_each_burst():
    observation = replace(NARROW.observation(4.0), nbits=32)
    noise = np.random.default_rng(0).normal(size=(observation.nsamples, 256)).astype(np.float32)
    noise[8000:] *= 5
    noise[2100:2110] = 1e4
    noise[2500:2600] = np.nan
    bursts = [Burst(20, 0.6, 30, 0.004), Burst(20, 3.3, 30, 0.004)]
    change = Injected(ArraySource(observation, noise), bursts).change(0, noise)
    assert best_boxcar(change[:4000], observation, 20)[0] == pytest.approx(30, rel=0.03)
    assert best_boxcar(change[12000:], observation, 20)[0] == pytest.approx(150, rel=0.03)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Burst(100, 1, 10, 0), "width"),
        (lambda: Burst(-1, 1, 10, 0.001), "dm"),
        (lambda: Burst(1, 1, 10, 0.001, profile="square"), "profile"),
        (lambda: Template(np.zeros((4, 4))), "template"),
        (lambda: render(Burst(1, 1, 10, 0.001, band_mhz=(400, 800)), NARROW.observation(1)), "no usable"),
        (lambda: NARROW.observation(0), "duration"),
        (lambda: Simulation(replace(NARROW.observation(1), nbits=3)), "3-bit"),
        (lambda: Simulation(NARROW.observation(1), seed=-1), "seed"),
    ],
)
def test_impossible_settings_are_refused(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()
