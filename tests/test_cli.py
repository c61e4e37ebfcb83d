"""The commands and the API as users meet them, mistakes included."""

import subprocess
import sys

import numpy as np
import pytest
from searching import STANDARD, assert_found, read_table, run, search, standard

import pulsesift
from pulsesift.formats import open_file, write_filterbank
from pulsesift.simulate import ArraySource

SOURCE = standard(nsamples=16384)


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "good.fil"
    write_filterbank(path, SOURCE)
    return path


def test_demo_finds_its_three_bursts(tmp_path):
    result = run("demo", "-o", tmp_path)
    rows = read_table(tmp_path / "bursts.csv")
    assert sorted(row["dm"] for row in rows) == pytest.approx([300, 565, 1100], rel=0.04)
    assert all((tmp_path / row["plot"]).exists() for row in rows)
    assert str(tmp_path / "bursts.csv") in result.stdout


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "empty"), (b"\x89PNG" + bytes(5000), "not a"), (None, "such file")]
)
def test_a_bad_file_fails_alone(tmp_path, good, content, cause):
    bad = tmp_path / "bad.fil"
    if content is not None:
        bad.write_bytes(content)
    outcome = search(tmp_path, bad, good)
    (error,) = (line for line in outcome.messages.splitlines() if line.startswith("error"))
    assert outcome.status == 1
    assert str(bad) in error
    assert cause in error
    assert_found(outcome.rows, SOURCE.tracks)


def test_data_with_nothing_usable_is_a_failure_not_an_empty_result(tmp_path):
    write_filterbank(
        tmp_path / "flat.fil", ArraySource(STANDARD, np.ones((STANDARD.nsamples, 1024), np.uint8))
    )
    outcome = search(tmp_path, tmp_path / "flat.fil")
    assert outcome.status == 1
    assert "flat.fil: no usable data" in outcome.messages


def test_a_mistyped_path_leaves_earlier_results_alone(tmp_path, good):
    rows = search(tmp_path, good).rows
    outcome = search(tmp_path, tmp_path / "typo.fil")
    assert (outcome.status, outcome.rows) == (1, rows)


def test_a_search_inside_another_does_not_disturb_it(good):
    def search_again(task, done, total):
        pulsesift.search(good, dm_max=100)

    assert pulsesift.search(good, progress=search_again).bursts == pulsesift.search(good).bursts


def test_evaluate_fails_on_data_that_cannot_be_searched(tmp_path, good):
    result = run("evaluate", good, "-o", tmp_path, "--zap", "0:9999")
    assert result.exit_code == 1
    assert "good.fil: no usable data" in result.stderr


def test_a_file_cut_short_is_searched_with_a_warning(tmp_path, good):
    (tmp_path / "cut.fil").write_bytes(good.read_bytes()[:-1_000_300])
    outcome = search(tmp_path, tmp_path / "cut.fil")
    assert outcome.status == 0
    assert "cut short" in outcome.messages
    assert_found(outcome.rows, SOURCE.tracks)


def test_zapped_channels_are_masked_and_a_range_outside_the_band_warns(good):
    result = pulsesift.search(good, zap=[(1250, 1200), (100, 200)])
    masked = np.all([np.unpackbits(mask.channels) for mask in result.streams[0].masks], axis=0)
    np.testing.assert_array_equal(masked, np.abs(STANDARD.freqs_mhz - 1225) < 25.24)
    assert len(result.bursts) == 1
    assert any("100:200 MHz holds no channel" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--zap", "1200-1250"], "LOW:HIGH"),
        (["--zap", "a:b"], "not a number"),
        (["--zap", "0:5000"], "zapped"),
        (["--dm-min", "500", "--dm-max", "100"], "must rise"),
        (["--dm-max", "nan"], "must rise"),
        (["--snr-min", "3"], "S/N limit"),
        (["--model", __file__], "not an ONNX model"),
    ],
)
def test_impossible_settings_are_refused_in_one_line(tmp_path, good, options, cause):
    result = run("search", good, "-o", tmp_path, *options)
    assert result.exit_code == 1
    assert cause in result.stderr.splitlines()[-1]


def test_the_api_gives_the_rows_of_the_command_and_raises_on_failure(tmp_path, good):
    (row,), (pulse,) = search(tmp_path, good).rows, pulsesift.search(good).bursts
    assert (pulse.dm, pulse.toa_s, pulse.snr) == pytest.approx(
        (row["dm"], row["toa_s"], row["snr"]), abs=0.01
    )
    with pytest.raises(pulsesift.InputError, match=r"absent\.fil"):
        pulsesift.search([good, tmp_path / "absent.fil"])


def test_a_file_named_like_a_formula_stays_text(tmp_path, good, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "=1+$x^$.fil").symlink_to(good)
    assert search(tmp_path, "=1+$x^$.fil", plots=True).rows[0]["file"] == "./=1+$x^$.fil"


def test_info_shows_the_header_and_the_plan(good):
    text = run("info", good).stdout
    assert "1024 channels" in text
    assert "16384 samples of 256 us" in text
    assert "DM 3 to 3000" in text


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [("info", "numba"), ("search", "torch matplotlib astropy")],
)
def test_commands_import_only_what_they_need(tmp_path, good, command, unwanted):
    options = ["--no-plots"] * (command == "search")
    arguments = [sys.executable, "-X", "importtime", "-m", "pulsesift", command, good, *options]
    imports = subprocess.run(arguments, capture_output=True, text=True, check=True, cwd=tmp_path).stderr
    modules = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "numpy" in modules
    assert not modules & set(unwanted.split())


@pytest.mark.parametrize("name", ["made.fil", "made.fits"])
def test_simulate_then_inject_then_search(tmp_path, name):
    made, both = tmp_path / name, tmp_path / f"both-{name}"
    run("simulate", "-o", made, "--seconds", 4, "--burst", "dm=200, TOA=1, snr=20, width=3")
    run("inject", made, "-o", both, "--burst", "dm=400,toa=2,snr=25,width=2,scatter=1,scintle=5")
    truth = read_table(tmp_path / f"{name}.truth.csv") + read_table(tmp_path / f"both-{name}.truth.csv")
    rows = sorted(search(tmp_path, both).rows, key=lambda row: row["toa_s"])
    for column, tolerance in (("toa_s", 0.003), ("dm", 1.5), ("snr", 4)):
        assert [row[column] for row in rows] == pytest.approx([row[column] for row in truth], abs=tolerance)


def test_a_simulated_pulsar_is_in_the_file_and_in_its_list(tmp_path):
    made, truth = tmp_path / "made.fil", tmp_path / "made.fil.pulsars.truth.csv"
    simulate = ("simulate", "-o", made, "--seconds", 1, "--interference", "none")
    run(*simulate, "--pulsar", "period=2, dm=0, snr=40, duty=0.001, phase=0.1, accel=5")
    (row,), file = read_table(truth), open_file(made)
    peak_s = file.read(0, file.observation.nsamples).samples.sum(axis=1).argmax() * file.observation.tsamp_s
    assert (row["period_s"], row["snr"], row["accel_m_s2"]) == (2, 40, 5)
    assert peak_s == pytest.approx(row["epoch_s"] + 0.2, abs=0.001)
    run(*simulate)
    assert read_table(truth) == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--burst", "dm=300"], "needs toa and snr and width"),
        (["--burst", "dm=300,toa=1,snr=9,width=1,colour=2"], "no 'colour'"),
        (["--burst", "dm=300,toa=99,snr=9,width=1"], "misses the observation"),
        (["--burst", "dm=300,toa=1,snr=9,width=1,count=2"], "needs period"),
        (["--pulsar", "period=0.1,dm=30"], "needs snr and duty"),
        (["--pulsar", "period=0.1,dm=30,snr=9,duty=5"], "between 0 and 1"),
        (["--telescope", "hubble"], "unknown telescope"),
    ],
)
def test_simulate_names_a_mistake_and_writes_nothing(tmp_path, options, cause):
    result = run("simulate", "-o", tmp_path / "made.fil", *options)
    assert result.exit_code == 1
    assert cause in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("own_file", [False, True])
def test_evaluate_finds_bright_injections_and_misses_invisible_ones(tmp_path, good, own_file):
    data = [good] if own_file else ["--telescope", "askap", "--interference", "none"]
    result = run(
        "evaluate", *data, "-o", tmp_path, "--count", 8, "--snr", 1, "--snr", 25, "--narrow-share", 0
    )
    assert "Recall at S/N 1: 0.0% (0 of 4)" in result.stdout
    assert "Recall at S/N 25: 100.0% (4 of 4)" in result.stdout
    assert "False candidates: 0 " in result.stdout
    assert len(read_table(tmp_path / "injections.csv")) == 8
    assert (tmp_path / "recall.png").exists()
