"""Pulses at one DM, and the period that fits their times."""

import math
from dataclasses import replace

import numpy as np
import pytest
from searching import read_table, run

import pulsesift
from pulsesift.bursts.candidate import Sweep
from pulsesift.bursts.rhythm import find_rhythm
from pulsesift.bursts.sources import find_groups
from pulsesift.formats import write_filterbank
from pulsesift.simulate import Burst, Simulation, Telescope

PERIOD_S, WIDTH_S = 1.2345678, 0.004
OBSERVATION = Telescope.spanning("test", 128, 1200, 1500, 1e-3).observation(40)


def rhythm(times_s):
    return find_rhythm(np.asarray(times_s, float), np.full(len(times_s), WIDTH_S / 15), WIDTH_S)


@pytest.mark.parametrize(
    ("count", "duration_s", "jitter_s", "strays"),
    [
        (8, 60, 0.001, 0),
        (12, 60, 0.002, 2),
        (15, 100, 0.03, 0),
        (12, 14400, 0.003, 1),
        (2000, 14400, 0.003, 99),
    ],
)
def test_the_longest_period_is_found_through_jitter_and_strays(count, duration_s, jitter_s, strays):
    rng = np.random.default_rng(0)
    turns = rng.choice(int(duration_s / PERIOD_S), count, replace=False)
    found = rhythm(np.r_[rng.normal(turns * PERIOD_S, jitter_s), rng.uniform(0, duration_s, strays)])
    expected_err_s = jitter_s / turns.std() / math.sqrt(count)
    assert found.period_s == pytest.approx(PERIOD_S, abs=4 * expected_err_s)
    assert 0.4 < found.period_err_s / expected_err_s < 2
    assert found.in_phase == pytest.approx(count, rel=0.01, abs=1)
    assert found.chance < 1e-6


def test_second_peaks_in_a_turn_do_not_shorten_the_period():
    times_s = PERIOD_S * np.array([1, 4, 5, 11, 18, 20, 29, 33])
    assert rhythm(np.r_[times_s, times_s[::3] + 0.03]).period_s == pytest.approx(PERIOD_S, rel=1e-3)


@pytest.mark.parametrize("times_s", [[], [1], [1, 3], [1, 1, 1], [1, 1.02, 9, 9.02], [1, 8.31, 27.77]])
def test_too_few_times_give_no_period(times_s):
    found = rhythm(times_s)
    assert found.chance > 0.3
    assert math.isnan(found.period_s)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.uniform(0, 10, 5),
        lambda rng: rng.normal(rng.uniform(0, 20, (3, 1)), 0.03, (3, 6)).ravel(),
        lambda rng: np.cumsum(0.01 + 0.1 * rng.weibull(0.4, 20)),
    ],
    ids=["random", "clusters", "weibull"],
)
def test_times_without_a_period_rarely_get_a_low_chance(draw):
    rng = np.random.default_rng(0)
    chances = np.array([rhythm(draw(rng)).chance for _ in range(150)])
    assert np.mean(chances < 0.1) < 0.05
    assert chances.min() > 0.005


def test_groups_allow_for_each_pulses_own_precision():
    # The fifth is wide enough to reach both sets, and must not make them one.
    dms, widths_s = [50, 50.2, 54, 70, 58, 70.3, 90], [0.001, 0.001, 0.006, 0.001, 0.03, 0.001, 0.001]
    sweeps = [Sweep(i, dm, w, 0, 128, 10) for i, (dm, w) in enumerate(zip(dms, widths_s, strict=True))]
    errors = np.array([0.1, 0.1, 1.5, 0.1, 4, np.nan, 0.1])
    first, second = find_groups(sweeps, errors, errors / 1e3, OBSERVATION)
    assert (first.members, second.members) == ((0, 1, 2, 4), (3, 5))
    assert first.dm == pytest.approx(50.1, abs=0.1)


def test_the_command_finds_the_period_of_an_rrat(tmp_path):
    rng = np.random.default_rng(1)
    times_s = rng.normal(0.4 + PERIOD_S * np.array([1, 3, 4, 9, 14, 15, 21, 25, 30]), 0.003)
    rrat = [Burst(120, toa_s, rng.uniform(10, 25), WIDTH_S) for toa_s in (*times_s, 8.0)]
    others = [Burst(400, 14.0, 30, 0.006), Burst(400, 29.0, 15, 0.006), Burst(700, 23.0, 20, 0.008)]
    first, second, out = tmp_path / "first.fil", tmp_path / "second.fil", tmp_path / "out"
    write_filterbank(first, Simulation(OBSERVATION, rrat + others))
    write_filterbank(second, Simulation(replace(OBSERVATION, nsamples=4096, start_day=60001), rrat[:1]))

    text = run("search", first, second, "-o", out, "--no-plots", "--dm-max", 1000).stdout
    (source, pair), bursts = read_table(out / "sources.csv"), read_table(out / "bursts.csv")
    assert (source["file"], source["pulses"], source["in_phase"]) == (str(first), 10, 9)
    assert source["dm"] == pytest.approx(120, abs=4 * source["dm_err"])
    assert source["period_s"] == pytest.approx(PERIOD_S, abs=min(4 * source["period_err_s"], 5e-4))
    assert source["chance"] < 1e-6
    assert (pair["pulses"], pair["period_s"], pair["chance"]) == (2, "", 1)
    by_dm = sorted((row["file"], round(row["dm"], -2), row["source"]) for row in bursts)
    assert [number for *_, number in by_dm] == [1] * 10 + [2, 2, "", ""]
    assert "Source 1: 10 bursts at DM" in text
    assert "period 1.234" in text

    result = pulsesift.search(first, dm_max=1000)
    assert result.sources[0].bursts == tuple(pulse for pulse in result.bursts if pulse.source == 1)
    assert result.sources[0].period_s == pytest.approx(source["period_s"])
