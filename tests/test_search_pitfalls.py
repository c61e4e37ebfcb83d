"""Mistakes that a pulse search is prone to, each through the real command."""

import json
import os
from dataclasses import replace

import numpy as np
import pytest
from refusing import run_capped
from searching import (
    FALLING,
    PULSE,
    STANDARD,
    assert_found,
    half_sample_delays,
    read_table,
    run,
    search,
    search_source,
    standard,
)

from pulsesift.formats import write_filterbank
from pulsesift.simulate import TELESCOPES, ArraySource, Burst, Simulation, Telescope
from pulsesift.simulate.interference import Impulse

SHORT = replace(STANDARD, nsamples=5120)
EARLY = replace(PULSE, toa_s=0.3)
FLOATS = replace(FALLING, nbits=32, tsamp_s=1e-3, nsamples=4096)


def test_one_parkes_file_and_no_options_give_a_ranked_table_and_plots(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = Simulation(
        TELESCOPES["parkes"].observation(0.8), [Burst(150, 0.1, 15, 2e-3), Burst(150, 0.4, 25, 2e-3)]
    )
    write_filterbank(tmp_path / "parkes.fil", source)
    result, out = run("search", "parkes.fil"), tmp_path / "pulsesift-results"
    rows = read_table(out / "bursts.csv")
    assert result.exit_code == 0
    assert_found(rows, source.tracks, source.observation, snr_kept=0.93)
    assert rows[0]["snr"] > rows[1]["snr"]
    shown = [float(line.split()[2]) for line in result.stdout.splitlines() if line.endswith("parkes.fil")]
    assert shown == pytest.approx([0.4, 0.1], abs=2e-3)
    assert all((out / row["plot"]).read_bytes().startswith(b"\x89PNG") for row in rows)


def test_dm_limits_are_obeyed_and_saved_on_either_side_of_the_path(tmp_path):
    source = Simulation(FLOATS, [Burst(dm, 1 + dm / 300, 20, 4e-3) for dm in (100, 300, 600)])
    write_filterbank(path := tmp_path / "a.fil", source)
    low, high = ("--dm-min", 200), ("--dm-max", 450)
    for name, arguments in (("one", (*low, path, *high)), ("other", (*high, path, *low))):
        outcome = search(tmp_path / name, *arguments)
        assert_found(outcome.rows, source.tracks[1:2], FLOATS)
        settings = json.loads((outcome.out / "search.json").read_text())["settings"]
        assert (settings["dm_min"], settings["dm_max"]) == (200, 450)


def test_a_configuration_file_is_rejected_rather_than_ignored(tmp_path):
    (config := tmp_path / "search.toml").write_text("dm_max = 100\n")
    result = run("search", "a.fil", "-o", tmp_path / "out", "--config", config)
    assert result.exit_code == 2
    assert "No such option" in result.stderr
    assert not (tmp_path / "out").exists()


def test_snr_stays_steady_when_the_data_were_downsampled(tmp_path):
    observation = replace(FALLING, nbits=32, nsamples=15360)
    source = Simulation(observation, [Burst(300, 1.5, 30, 0.02)])
    samples, snrs = source.in_memory().samples, []
    for factor in (1, 2, 3, 10, 16):
        header = replace(observation, tsamp_s=factor * observation.tsamp_s, nsamples=len(samples) // factor)
        means = samples.reshape(header.nsamples, factor, -1).mean(axis=1)
        rows = search_source(tmp_path, ArraySource(header, means), "--dm-max", 600).rows
        assert_found(rows, source.tracks, header)
        snrs.append(rows[0]["snr"])
    assert max(snrs) < 1.15 * min(snrs)


def test_delays_of_half_a_sample_give_the_same_rows_on_any_number_of_threads(tmp_path):
    source = Simulation(half_sample_delays(64, 8192, dm=50), [Burst(50, 2.0, 25, 1e-5)])
    outcomes = [search_source(tmp_path / str(n), source, "--threads", n, "--dm-max", 200) for n in (1, 2, 5)]
    assert_found(outcomes[0].rows, source.tracks, source.observation, snr_kept=0)
    # The simulator rounds these delays to even samples, so a search may beat its S/N.
    assert outcomes[0].rows[0]["snr"] > 0.85 * 25
    rows = [[{**row, "file": ""} for row in outcome.rows] for outcome in outcomes]
    assert rows[0] == rows[1] == rows[2]


def test_the_saved_mask_is_the_one_applied_and_an_empty_range_warns(tmp_path):
    inside = Burst(200, 0.6, 30, 2e-3, band_mhz=(1200, 1250))
    source = Simulation(SHORT, [EARLY, inside]).in_memory()
    wanted = Simulation(SHORT, [EARLY]).tracks
    for zap, is_zapped, count in (
        ("1200:1250", np.abs(SHORT.freqs_mhz - 1225) < 25.24, 1),
        ("10:20", False, 2),
    ):
        outcome = search_source(tmp_path / str(count), source, "--zap", zap, "--dm-max", 500)
        assert len(outcome.rows) == count
        assert_found([row for row in outcome.rows if row["dm"] > 250], wanted)
        assert (f"{zap} MHz holds no channel" in outcome.messages) == (count == 2)
        (path,) = (outcome.out / "masks").glob("*.npz")
        with np.load(path) as saved:
            tiles = np.concatenate([saved[f"stage{k}_channels"] for k in range(saved["stage_count"])])
        np.testing.assert_array_equal(np.unpackbits(tiles, axis=1).all(axis=0), is_zapped)


@pytest.mark.parametrize("zap", [(), ("--zap", "1200:1250")], ids=["no mask", "mask"])
@pytest.mark.parametrize("dm_min", [0, 3], ids=["from DM 0", "above it"])
def test_a_spike_on_a_steep_bandpass_is_never_a_burst(tmp_path, zap, dm_min):
    source = standard([EARLY], [Impulse(time_s=0.6, width_s=1e-3, snr=500)], nbits=32, nsamples=5120)
    steep = ArraySource(source.observation, source.in_memory().samples * np.logspace(0, 3, 1024, dtype="f4"))
    assert_found(
        search_source(tmp_path, steep, *zap, "--dm-min", dm_min, "--dm-max", 500).rows, source.tracks
    )


@pytest.mark.parametrize("nchan", [4, 7, 16, 31])
def test_a_few_channels_give_each_burst_once(tmp_path, nchan):
    observation = Telescope.spanning("few", nchan, 1400, 1336, 1e-3).observation(4.096)
    source = Simulation(
        observation, [Burst(115, 1, 25, 6e-3), Burst(115, 2, 11, 6e-3), Burst(60, 3, 25, 6e-3)]
    )
    assert_found(search_source(tmp_path, source).rows, source.tracks, observation)


def test_flashes_in_one_of_a_few_channels_are_not_bursts(tmp_path):
    observation = Telescope.spanning("few", 8, 1400, 1300, 1e-3, nbits=32).observation(8.192)
    samples = Simulation(observation).in_memory().samples.copy()
    for channel, start in enumerate(range(500, 8000, 1000)):
        samples[start : start + 3 * channel + 4, channel] += 10 * samples[:400, channel].std()
    outcome = search_source(tmp_path, ArraySource(observation, samples))
    assert outcome.rows == []
    assert "bright in one channel only" in (outcome.out / "rejected.csv").read_text()


@pytest.mark.parametrize(("nchan", "snr"), [(64, 300), (128, 1000), (256, 10_000)])
def test_a_bright_sweep_over_few_sub_bands_keeps_its_snr(tmp_path, nchan, snr):
    observation = Telescope.spanning("few", nchan, 1500, 1000, 5e-4, nbits=32).observation(4.096)
    source = Simulation(observation, [Burst(300, 2.1, snr, 3e-3)])
    assert_found(search_source(tmp_path, source, "--dm-max", 1000).rows, source.tracks, observation)


@pytest.mark.parametrize("unit", [1e-30, 1e18, 1e30])
def test_floats_in_any_units_are_injected_into_and_searched(tmp_path, unit):
    source = Simulation(FLOATS, [Burst(900, 0.5, 25, 0.05)])
    write_filterbank(tmp_path / "a.fil", ArraySource(FLOATS, source.in_memory().samples * np.float32(unit)))
    run("inject", tmp_path / "a.fil", "-o", tmp_path / "b.fil", "--burst", "dm=300,toa=3,snr=20,width=2")
    tracks = (*source.tracks, *Simulation(FLOATS, [PULSE]).tracks)
    assert_found(search(tmp_path, tmp_path / "b.fil").rows, tracks, FLOATS)


def test_evaluate_draws_again_when_a_burst_falls_on_dead_channels(tmp_path):
    samples = Simulation(FLOATS).in_memory().samples.copy()
    samples[:, 16:] = 0
    write_filterbank(tmp_path / "a.fil", ArraySource(FLOATS, samples))
    result = run("evaluate", tmp_path / "a.fil", "-o", tmp_path, "--count", 6, "--narrow-share", 1)
    assert result.exit_code == 0, result.stderr
    assert len(read_table(tmp_path / "injections.csv")) == 6


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("simulate --seconds 1e300", "to a day"),
        ("simulate --burst dm=1e300,toa=1,snr=9,width=1", "dm must be between"),
        ("simulate --burst dm=9,toa=1,snr=1e300,width=1", "snr must be between"),
        ("simulate --burst dm=9,toa=1,snr=9,width=1,scintle=1e-300", "scintle_mhz must be between"),
        ("simulate --pulsar period=0.1,dm=1e12,snr=9,duty=0.1", "dm must be between"),
        ("simulate --pulsar period=0.001,dm=9,snr=9,duty=0.1,scatter=1e7", "smeared out"),
        ("evaluate --seconds 1e9", "to a day"),
        ("evaluate --snr 9 --snr inf", "snr must be between"),
        ("evaluate --dm-min 0 --dms 0:0", "above 0"),
        ("evaluate --widths 1:1e300", "width_s must be between"),
    ],
)
def test_absurd_numbers_are_refused_in_one_line(tmp_path, arguments, cause):
    result = run(*arguments.split(), "-o", tmp_path / "out")
    assert result.exit_code == 1
    assert cause in result.stderr.splitlines()[-1]
    assert not (tmp_path / "out").is_file()


def test_long_sweeps_stay_within_two_gigabytes_or_are_refused_with_the_figure(tmp_path):
    set_ups = {
        "nenufar": (192, 45, 82.5, 5.12e-6, 0.25),
        "low": (64, 10, 20, 1e-4, 0.01),
        "octaves": (1024, 130, 4030, 5e-5, 0.0094),
        "channels": (2**16, 100, 200, 1e-3, 0.032),
    }
    for day, (name, (*set_up, seconds)) in enumerate(set_ups.items()):
        observation = replace(Telescope.spanning(name, *set_up).observation(seconds), start_day=60000 + day)
        write_filterbank(tmp_path / f"{name}.fil", Simulation(observation))
    os.truncate(tmp_path / "channels.fil", (tmp_path / "channels.fil").stat().st_size + 2**33)  # Sparse.
    command = "search", ".", "--dm-max", "100", "--no-plots", "--threads", "1"
    process = run_capped("import pulsesift.cli; pulsesift.cli.run()", *command, timeout=600, cwd=tmp_path)
    (tmp_path / "channels.fil").unlink()
    errors = dict(line.split(": ", 2)[1:] for line in process.stderr.splitlines() if line.startswith("error"))
    assert process.returncode == 1
    assert "in 0.25 s of data from 1 file" in process.stdout, process.stderr
    assert "GB, above the limit of 1.5 GB" in errors["channels.fil"]
    assert "GB a thread, above the limit of 1 GB" in errors["octaves.fil"]
    assert "above the limit of 256 times" in errors["low.fil"]
