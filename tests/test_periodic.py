"""`periodic` and `fold` through the real command."""

from dataclasses import replace

import numpy as np
import pytest
from searching import outcome_of

import pulsesift
from pulsesift.barycentre import barycentric_delays_s
from pulsesift.formats import open_file, write_filterbank
from pulsesift.formats.series import open_series
from pulsesift.formats.sigproc_header import format_header
from pulsesift.pulsars.search import chain
from pulsesift.simulate import ArraySource, Pulsar, Simulation, Telescope, random_interference

SMALL = Telescope.spanning("Parkes", 64, 1500, 1200, 5e-4).observation(12)
FAST, SLOW = Pulsar(0.0071234, 31, 18, 0.12), Pulsar(0.4321, 75, 18, 0.01, phase=0.3)
TO_DM = ("--dm-max", 100)


def command(name, *arguments, plots=False):
    return outcome_of(name, "pulsars.csv", *arguments, plots=plots)


def written(path, pulsars, observation=SMALL, interference=(), seed=0):
    write_filterbank(path, Simulation(observation, (), interference, seed, pulsars=pulsars))
    return path


def write_tim(path, series, tsamp_s):
    items = [("data_type", 2), ("nchans", 1), ("nbits", 32), ("tsamp", tsamp_s), ("tstart", 60000.0)]
    path.write_bytes(format_header([*items, ("refdm", 10.0)]) + series.astype("<f4").tobytes())
    return path


def accepted(outcome):
    assert outcome.status == 0, outcome.messages
    return sorted((row for row in outcome.rows if row["is_pulsar"]), key=lambda row: row["period_s"])


def assert_is(row, pulsar):
    assert row["period_s"] == pytest.approx(pulsar.period_s, abs=5 * row["period_err_s"])
    assert row["period_err_s"] < pulsar.period_s**2 / SMALL.duration_s / 20
    assert row["dm"] == pytest.approx(pulsar.dm, abs=5 * row["dm_err"]) and row["dm_err"] < 3
    assert row["snr"] == pytest.approx(pulsar.snr, rel=0.3)


@pytest.fixture(scope="module")
def two_pulsars(tmp_path_factory):
    hum = random_interference(
        np.random.default_rng(1), SMALL, "light", ["mains", "drift", "carrier", "radar"]
    )
    return written(tmp_path_factory.mktemp("periodic") / "two.fil", [FAST, SLOW], interference=hum)


def test_each_pulsar_gives_one_row_a_plot_and_a_fold_that_screens_alike(tmp_path, two_pulsars):
    outcome = command("periodic", tmp_path, two_pulsars, *TO_DM, plots=True)
    for row, pulsar in zip(accepted(outcome), (FAST, SLOW), strict=True):
        assert_is(row, pulsar)
        assert (outcome.out / row["plot"]).read_bytes().startswith(b"\x89PNG")
        (again,) = pulsesift.screen(outcome.out / row["pfd"]).pulsars
        assert (again.period_s, again.snr) == (
            pytest.approx(row["period_s"]),
            pytest.approx(row["snr"], rel=0.2),
        )
    assert [row["score"] for row in outcome.rows] == sorted(
        (row["score"] for row in outcome.rows), reverse=True
    )


def test_spilling_and_threads_change_nothing(two_pulsars, monkeypatch):
    held = pulsesift.periodic(two_pulsars, dm_max=40, threads=2)
    store = chain.series_store
    monkeypatch.setattr(chain, "series_store", lambda room, folder: store(1e5, folder))
    assert repr(pulsesift.periodic(two_pulsars, dm_max=40, threads=1)) == repr(held) and held.pulsars


def test_listed_frequencies_are_left_out(tmp_path, two_pulsars):
    (tmp_path / "bad.txt").write_text("".join(f"{k / FAST.period_s} 0.3\n" for k in range(1, 8)))
    (row,) = accepted(
        command("periodic", tmp_path, two_pulsars, *TO_DM, "--bad-frequencies", tmp_path / "bad.txt")
    )
    assert_is(row, SLOW)


def test_a_very_bright_pulsar_hides_no_other_and_has_no_echoes(tmp_path):
    bright = Pulsar(0.1637, 60, 300, 0.02, interpulse=0.8, modulation=0.5)
    fast, slow = accepted(command("periodic", tmp_path, written(tmp_path / "a.fil", [bright, FAST]), *TO_DM))
    assert_is(fast, FAST)
    assert slow["period_s"] == pytest.approx(bright.period_s, rel=1e-4)


def test_an_undispersed_pulse_is_no_pulsar(tmp_path):
    path = written(tmp_path / "a.fil", [replace(FAST, dm=0, snr=40), replace(SLOW, dm=0, snr=40)])
    assert accepted(command("periodic", tmp_path, path, *TO_DM)) == []


def test_a_very_slow_narrow_pulsar_is_accepted(tmp_path):
    """Its whole sweep is about one bin of the network's 64."""
    observation, slow = replace(SMALL, tsamp_s=4e-3, nsamples=40_000), Pulsar(23.5, 300, 30, 0.001)
    path = written(tmp_path / "a.fil", [slow], observation)
    (row,) = accepted(command("periodic", tmp_path, path, "--dm-max", 500, "--period-min", 5))
    assert (row["period_s"], row["dm"]) == (pytest.approx(23.5, rel=1e-3), pytest.approx(300, rel=0.1))


def test_a_fold_spares_the_results_of_a_search(tmp_path, two_pulsars):
    found = command("periodic", tmp_path, two_pulsars, "--dm-max", 40)
    assert len(command("fold", tmp_path, two_pulsars, "--period", SLOW.period_s, "--dm", SLOW.dm).rows) == 1
    again = command("periodic", tmp_path, two_pulsars, "--dm-max", 40)
    assert "Skipped 1 input" in again.messages and again.rows == found.rows


def test_acceleration_finds_a_binary(tmp_path):
    binary = replace(FAST, snr=13, accel_m_s2=60_000)
    path = written(tmp_path / "a.fil", [binary])
    options = ("--dm-min", 25, "--dm-max", 40, "--period-max", 0.02)
    (row,) = accepted(command("periodic", tmp_path, path, *options, "--accel-max", 90_000))
    assert_is(row, binary)
    assert row["accel_m_s2"] == pytest.approx(binary.accel_m_s2, rel=0.2)
    assert not any(
        other["sigma"] > row["sigma"] - 2 for other in command("periodic", tmp_path, path, *options).rows
    )


def test_the_earths_motion_is_taken_out_of_a_long_series(tmp_path):
    """Over four hours it would spread this pulsar over several turns."""
    tsamp_s, period_s = 1.5e-3, 0.0043
    items = [("telescope_id", 21), ("src_raj", 150000.0), ("src_dej", 100000.0), ("data_type", 2)]
    items += [("nchans", 1), ("nbits", 8), ("tsamp", tsamp_s), ("tstart", 60000.8)]
    (path := tmp_path / "long.tim").write_bytes(format_header(items) + bytes(9_000_000))
    knots_s = np.linspace(0, 13_500, 400)
    delays_s = barycentric_delays_s(open_series(path).observation, knots_s)
    assert np.ptp(delays_s - np.polyval(np.polyfit(knots_s, delays_s, 1), knots_s)) > period_s / 2
    times_s = np.arange(9_000_000) * tsamp_s
    turns = (times_s + np.interp(times_s, knots_s, delays_s)) / period_s % 1
    series = np.random.default_rng(0).integers(100, 156, len(turns), np.uint8) + (turns < 0.25)
    path.write_bytes(format_header(items) + series.tobytes())

    best = pulsesift.periodic(path, period_max=0.01).candidates[0]
    assert (
        best.period_bary_s == pytest.approx(period_s, rel=1e-8) and abs(best.period_s / period_s - 1) > 1e-5
    )
    assert abs(best.accel_m_s2) < 1e-3 and best.sigma > 40
    assert (best.epoch_bary_mjd - best.epoch_mjd) * 86400 == pytest.approx(delays_s[199:201].mean(), abs=1e-3)


def test_a_series_with_drift_and_mains(tmp_path):
    rng, times_s = np.random.default_rng(2), np.arange(60_000) * 5e-4
    pulses = np.exp(-0.5 * ((times_s / 1.234 % 1 - 0.5) / 0.003) ** 2)
    series = 1e4 + rng.normal(size=len(times_s)) + 0.02 * rng.normal(size=len(times_s)).cumsum()
    series += 1.1 * pulses + 0.5 * np.sin(2 * np.pi * 50.02 * times_s) ** 3
    (row,) = accepted(command("periodic", tmp_path, write_tim(tmp_path / "a.tim", series, 5e-4)))
    assert (row["period_s"], row["dm"], row["dm_err"]) == (pytest.approx(1.234, rel=3e-4), 10, "")


@pytest.mark.parametrize(
    ("name", "period_s"),
    [
        ("gbt_j1807-0847.dat", 0.163713),
        ("gbt_j1807-0847.tim", 0.163713),
        ("fake_2bit_pulsar_p250ms_dm30.fil", 0.25),
    ],
)
def test_real_files_rank_their_pulsar_first(tmp_path, real_data, name, period_s):
    outcome = command("periodic", tmp_path, real_data / "search" / name)
    assert accepted(outcome) == outcome.rows[:1]
    assert outcome.rows[0]["period_s"] == pytest.approx(period_s, rel=2e-5)


def test_a_fold_corrects_a_rough_period_and_dm(tmp_path, two_pulsars):
    (row,) = accepted(command("fold", tmp_path, two_pulsars, "--period", FAST.period_s * 1.0003, "--dm", 33))
    assert_is(row, FAST)


def test_a_list_is_folded_in_one_read_and_each_as_if_alone(tmp_path, two_pulsars, monkeypatch):
    pulsars = [FAST, SLOW, SLOW, *(Pulsar(0.0103 * n, 200 + n, 1, 0.1) for n in range(2, 99))]
    lines = (f"{n} {p.dm} 0 {1 / p.period_s} 0 10\n" for n, p in enumerate(pulsars))
    (tmp_path / "list.txt").write_text("".join(lines))
    kind, counts = type(open_file(two_pulsars)), []
    read = kind.read
    monkeypatch.setattr(
        kind, "read", lambda file, start, count: counts.append(count) or read(file, start, count)
    )
    outcome = command("fold", tmp_path, two_pulsars, "--candidates", tmp_path / "list.txt")
    assert sum(counts) == SMALL.nsamples
    assert len({row["pfd"] for row in outcome.rows}) == len(list((outcome.out / "folds").iterdir())) == 100
    (tmp_path / "one.txt").write_text(f"1 {SLOW.dm} 0 {1 / SLOW.period_s} 0 10\n")
    (alone,) = command("fold", tmp_path, two_pulsars, "--candidates", tmp_path / "one.txt").rows
    twins = [
        (row["period_s"], row["dm"], row["snr"])
        for row in outcome.rows
        if row["listed"] in ("list.txt:1", "list.txt:2")
    ]
    assert twins == [(alone["period_s"], alone["dm"], alone["snr"])] * 2


def test_phase_holds_across_a_gap_between_files(tmp_path):
    """The gap is no whole number of samples, and the files come in reverse order."""
    later_s, half = 4 + 3.45678, replace(SMALL, nsamples=8000)
    pulsar = Pulsar(0.005, 31, 14, 0.2)
    first = written(tmp_path / "b.fil", [pulsar], half)
    moved = replace(pulsar, phase=-later_s / pulsar.period_s % 1)
    second = written(tmp_path / "a.fil", [moved], replace(half, start_seconds=later_s), seed=1)
    (row,) = accepted(command("fold", tmp_path, second, first, "--period", 0.005, "--dm", 31))
    assert row["file"] == str(first) and row["snr"] > 1.1 * pulsar.snr
    assert row["period_s"] == pytest.approx(0.005, abs=5 * row["period_err_s"])
    assert pulsesift.search([second, first]).bursts == ()


def test_a_rerun_replaces_our_folds_and_keeps_the_users(tmp_path, two_pulsars):
    first = command("fold", tmp_path, two_pulsars, "--period", SLOW.period_s, "--dm", SLOW.dm)
    ours, kept = first.out / first.rows[0]["pfd"], first.out / "folds" / "kept.pfd"
    kept.write_bytes(ours.read_bytes())
    mistyped = command("fold", tmp_path, tmp_path / "none.fil", "--period", 1, "--dm", 1)
    assert mistyped.status == 1 and mistyped.rows == first.rows and ours.exists()
    second = command("fold", tmp_path, two_pulsars, "--period", FAST.period_s, "--dm", FAST.dm)
    assert set(kept.parent.iterdir()) == {kept, second.out / second.rows[0]["pfd"]}


def test_a_bad_file_fails_alone(tmp_path, two_pulsars):
    write_filterbank(tmp_path / "flat.fil", ArraySource(SMALL, np.full((SMALL.nsamples, 64), 7, np.uint8)))
    write_tim(tmp_path / "short.tim", np.arange(20.0), 1e-3)
    outcome = command("periodic", tmp_path, tmp_path, two_pulsars, "--dm-max", 40)
    assert outcome.status == 1 and outcome.rows[0]["is_pulsar"]
    assert "flat.fil: no usable data" in outcome.messages and "short.tim: its 20 samples" in outcome.messages


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("periodic", "--period-min", 2, "--period-max", 1), "must rise"),
        (("periodic", "--memory", 0.1), "0.5 GB or more"),
        (("periodic", "--dm-min", 2e4, "--dm-max", 3e4), "too short for any sweep"),
        (("fold",), "either a period"),
        (("fold", "--period", 0.1), "give --dm"),
        (("fold", "--period", 250, "--dm", 30), "length of the data"),
        (("fold", "--period", "nan", "--dm", 30), "impossible"),
    ],
)
def test_impossible_settings_are_named(tmp_path, two_pulsars, arguments, cause):
    outcome = command(arguments[0], tmp_path, two_pulsars, *arguments[1:])
    assert outcome.status == 1 and cause in outcome.messages
