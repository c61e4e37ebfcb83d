"""Known bursts go in through the real command, and the right rows must come out."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from searching import PULSE, STANDARD, assert_found, brief, search, search_source, standard

from pulsesift.formats import write_filterbank, write_psrfits
from pulsesift.simulate import (
    INTERFERENCE_KINDS,
    TELESCOPES,
    ArraySource,
    Burst,
    Chirp,
    Simulation,
    drifting_sub_bursts,
    random_interference,
)
from pulsesift.simulate.interference import Impulse, NoiseDiode

EARLY = replace(PULSE, toa_s=0.8)


@pytest.mark.parametrize(("nbits", "kept"), [(1, 0.8), (2, 0.93), (4, 1), (8, 1), (16, 1), (32, 1)])
def test_every_depth_that_we_write_is_searched(tmp_path, nbits, kept):
    source = brief([EARLY], nbits=nbits)
    assert_found(search_source(tmp_path, source).rows, source.tracks, snr_kept=kept)


@pytest.mark.parametrize(("nbits", "npol"), [(8, 1), (2, 1), (8, 4), (32, 2)])
def test_psrfits_layouts(tmp_path, nbits, npol):
    source = brief([EARLY], nbits=nbits)
    outcome = search_source(tmp_path, source, write=partial(write_psrfits, npol=npol))
    assert_found(outcome.rows, source.tracks)


def test_a_falling_band_gives_the_row_of_a_rising_one(tmp_path):
    rising = brief([EARLY]).in_memory()
    falling = ArraySource(
        replace(rising.observation, freqs_mhz=STANDARD.freqs_mhz[::-1]), rising.samples[:, ::-1].copy()
    )
    (one,), (other,) = (search_source(tmp_path, source).rows for source in (rising, falling))
    assert other["snr"] == pytest.approx(one["snr"], abs=0.5)
    assert other["toa_s"] == pytest.approx(one["toa_s"], abs=1e-4)
    assert one["mjd"] == pytest.approx(STANDARD.mjd(one["toa_s"]), abs=1e-10)
    assert (one["freq_lo_mhz"], one["freq_hi_mhz"]) == (1000, 1500)


def test_a_band_with_a_hole(tmp_path):
    source = brief([EARLY], freqs_mhz=STANDARD.freqs_mhz + 50 * (STANDARD.freqs_mhz > 1200))
    assert_found(search_source(tmp_path, source).rows, source.tracks, source.observation)


@pytest.mark.parametrize(
    "bursts",
    [
        pytest.param([Burst(100, 3.0, 15, 1e-5)], id="one sample wide"),
        pytest.param([Burst(900, 3.0, 25, 0.2)], id="0.2 s wide"),
        pytest.param([Burst(4, 3.0, 20, 1e-3)], id="DM 4"),
        pytest.param([Burst(15, 3.0, 300, 5e-3)], id="bright at low DM"),
        pytest.param([Burst(2900, 0.5, 15, 5e-3)], id="DM 2900"),
        pytest.param([Burst(300, 0.001, 20, 2e-3)], id="at the start"),
        pytest.param([Burst(300, 1024 * 8 * 256e-6, 20, 2e-3)], id="on a tile edge"),
        pytest.param([Burst(300, 3.0, 3000, 2e-3)], id="S/N 3000"),
        pytest.param(
            [Burst(300, 3.0, 1000, 2e-3), Burst(300, 3.03, 12, 2e-3)], id="30 ms after a bright one"
        ),
        pytest.param([Burst(800, 3.0, 500, 2e-3), Burst(800, 3.03, 15, 2e-3)], id="the same at high DM"),
        pytest.param([Burst(500, 2 + 0.04 * i, 15, 2e-3) for i in range(10)], id="overlapping train"),
        pytest.param([Burst(300, 3 + 0.012 * i, 15, 2e-3) for i in range(5)], id="short train"),
        pytest.param([Burst(200, 3.0, 15, 2e-3), Burst(600, 2.7, 15, 2e-3)], id="crossing"),
        pytest.param([Burst(400, 3.0, 40, 2e-3, scattering_s=0.01)], id="scattered"),
    ],
)
def test_each_burst_comes_out_exactly_once(tmp_path, bursts):
    source = brief(bursts, nbits=32)
    assert_found(search_source(tmp_path, source).rows, source.tracks)


@pytest.mark.parametrize("toa_s", [-0.3, 7.7], ids=["begun before the start", "running off the end"])
def test_part_of_a_sweep_is_enough(tmp_path, toa_s):
    source = brief([replace(PULSE, toa_s=toa_s)])
    (row,) = search_source(tmp_path, source).rows
    assert row["toa_s"] == pytest.approx(toa_s, abs=0.005)
    assert row["dm"] == pytest.approx(300, abs=3)


def test_a_dense_train_gives_its_pulses_and_not_their_envelope(tmp_path):
    source = brief([Burst(300, 3 + 0.012 * i, 15, 2e-3) for i in range(20)])
    assert_found(search_source(tmp_path, source).rows, source.tracks, snr_kept=0)


def test_a_faint_pulse_four_widths_after_a_bright_one_is_its_own_row(tmp_path):
    source = brief([Burst(150, 3.0, 200, 3e-3), Burst(150, 3.014, 16, 3e-3)], nbits=32)
    assert_found(search_source(tmp_path, source).rows, source.tracks, snr_kept=0)


def test_drifting_sub_bursts_are_one_burst(tmp_path):
    source = brief([Burst(565, 3.0, 60, 0.015, components=drifting_sub_bursts(3, (1100, 1450)))])
    (row,) = search_source(tmp_path, source).rows
    assert row["dm"] == pytest.approx(565, rel=0.04)


def test_narrow_band_bursts_whose_sweeps_would_cross_are_two(tmp_path):
    high = Burst(300, 3.0, 25, 8e-3, band_mhz=(1380, 1480))
    low = Burst(150, 3.025, 40, 8e-3, band_mhz=(1020, 1120))
    assert len(search_source(tmp_path, brief([high, low])).rows) == 2


def test_bursts_between_the_pulses_of_a_noise_diode(tmp_path):
    diode = NoiseDiode(period_s=0.18, width_s=0.018, snr=500)
    source = standard([Burst(600, 1 + i, 13, 6e-3) for i in range(5)], [diode])
    assert_found(search_source(tmp_path, source, "--snr-min", 8).rows, source.tracks, snr_kept=0)


def test_a_narrow_band_burst_is_measured_in_its_band(tmp_path):
    (row,) = search_source(tmp_path, brief([replace(PULSE, snr=14, band_mhz=(1215, 1290))])).rows
    assert (row["freq_lo_mhz"], row["freq_hi_mhz"]) == pytest.approx((1215, 1290), abs=12)
    assert row["snr"] == pytest.approx(14, abs=3)


@pytest.mark.parametrize("value", [0, np.nan, 1e6], ids=["dropout", "NaN", "saturation"])
def test_a_burst_next_to_damage(tmp_path, value):
    source = brief(nbits=32)
    samples = source.in_memory().samples.copy()
    samples[11000:11700] = samples[13000:13100] = value
    outcome = search_source(tmp_path, ArraySource(source.observation, samples))
    assert_found(outcome.rows, source.tracks)
    assert "no usable data for 0.205 s: 2.816-2.995 s" in outcome.messages


@pytest.mark.parametrize("damage", ["frozen", "mostly zero", "mostly saturated"])
def test_a_blind_stretch_is_reported_and_gives_no_row(tmp_path, damage):
    source = standard()
    samples = source.in_memory().samples.copy()
    if damage == "frozen":
        samples[20000:24000] = samples[20000]
    else:
        samples[20000:24000, 16:] = 0 if damage == "mostly zero" else 255
    outcome = search_source(tmp_path, ArraySource(source.observation, samples), "--snr-min", 7.5)
    assert_found(outcome.rows, source.tracks)
    assert "no usable data for 1.02 s: 5.120-6.144 s" in outcome.messages


@pytest.mark.parametrize("value", [3e38, -3e38, 1e12])
def test_corrupt_floats_count_as_missing(tmp_path, value):
    source = standard(nbits=32, nsamples=16384)
    samples = source.in_memory().samples.copy()
    samples[12000, 300] = value
    samples[12500] = value * np.linspace(0.5, 1, 1024)
    assert_found(search_source(tmp_path, ArraySource(source.observation, samples)).rows, source.tracks)


def test_a_sweep_across_two_files_is_one_row_in_the_first(tmp_path):
    source = standard()
    samples, cut = source.in_memory().samples, 12500
    for name, first, stop in (("b.fil", 0, cut), ("a.fil", cut, len(samples))):
        header = replace(STANDARD, nsamples=stop - first, start_seconds=first * STANDARD.tsamp_s)
        write_filterbank(tmp_path / name, ArraySource(header, samples[first:stop]))
    rows = search(tmp_path, tmp_path).rows
    assert_found(rows, source.tracks)
    assert rows[0]["file"].endswith("b.fil")


def test_bursts_all_along_a_stream_of_many_segments(tmp_path):
    observation = TELESCOPES["askap"].observation(300)
    source = Simulation(observation, [Burst(900, 1.5 + 4.1 * i, 16, 3e-3 * (1 + i % 9)) for i in range(72)])
    assert_found(search_source(tmp_path, source).rows, source.tracks, observation, snr_kept=0)


@pytest.mark.parametrize(
    ("telescope", "seconds", "burst"),
    [
        ("chime", 16, Burst(350, 3.0, 15, 4e-3)),
        ("lofar", 20, Burst(30, 3.0, 15, 1e-2)),
        ("parkes-uwl", 2, Burst(57, 0.5, 15, 1e-3)),
        ("fast-2bit", 2, Burst(565, 0.3, 15, 1e-3)),
    ],
)
def test_other_telescopes_need_no_settings(tmp_path, telescope, seconds, burst):
    source = Simulation(TELESCOPES[telescope].observation(seconds), [burst])
    assert_found(search_source(tmp_path, source).rows, source.tracks, source.observation)


def test_a_pulse_that_lasts_seconds_on_coarse_data(tmp_path):
    observation = replace(TELESCOPES["lofar"].observation(1), tsamp_s=0.5, nsamples=600)
    source = Simulation(observation, [Burst(273, 120, 25, 5.0)])
    assert_found(search_source(tmp_path, source).rows, source.tracks, observation)


def test_a_short_file_says_what_could_not_be_searched(tmp_path):
    source = standard([replace(PULSE, toa_s=0.4)], nsamples=round(1.5 / STANDARD.tsamp_s))
    outcome = search_source(tmp_path, source, "--dm-max", 5000)
    assert_found(outcome.rows, source.tracks)
    assert "above DM 651.5 a sweep outlasts the data" in outcome.messages
    assert "pulses wider than 197 ms were not searched" in outcome.messages


def test_noise_gives_an_empty_table(tmp_path):
    assert search_source(tmp_path, standard([])).rows == []


@pytest.mark.parametrize("kind", sorted(set(INTERFERENCE_KINDS) - {"false-sweep", "solar-burst", "chirp"}))
def test_each_kind_of_interference_neither_hides_the_burst_nor_passes_for_one(tmp_path, kind):
    observation = replace(STANDARD, nsamples=16384)
    interference = random_interference(np.random.default_rng(5), observation, "heavy", kinds=[kind])
    source = Simulation(observation, [PULSE], interference)
    # At the default limit, noise puts a row into about one such file in twenty, and more with some help.
    assert_found(
        search_source(tmp_path, source, "--dm-max", 1000, "--snr-min", 8).rows, source.tracks, snr_kept=0
    )


def test_an_undispersed_spike_and_a_linear_chirp_are_not_bursts(tmp_path):
    spike = Impulse(time_s=3.2, width_s=1e-3, snr=500)
    chirp = Chirp(observation=STANDARD, time_s=5.0, sweep_s=0.6, width_s=3e-3, snr=60)
    source = standard(interference=[spike, chirp])
    assert_found(search_source(tmp_path, source).rows, source.tracks)


def test_threads_do_not_change_the_result(tmp_path):
    source = standard(
        interference=random_interference(np.random.default_rng(1), STANDARD, "heavy")
    ).in_memory()
    tables = [
        (search_source(tmp_path, source, "--threads", threads).out / "rejected.csv").read_text()
        for threads in (1, 3)
    ]
    assert tables[0] == tables[1]
    assert tables[0].count("\n") > 3
