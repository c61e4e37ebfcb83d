import math
import runpy
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pulsesift.bursts.impic import impic
from pulsesift.dispersion import delay_s
from pulsesift.errors import InputError

FREQS = np.linspace(1500, 1000, 64)


def sweep(dm, toa_s=1.0, freqs=FREQS):
    return toa_s + delay_s(dm, freqs, 1500)


def trace(centres_s, freqs=FREQS, thickness=5, pixel_s=1e-3):
    """Times and frequencies of a mask `thickness` pixels thick around each row's centre."""
    offsets = (np.arange(thickness) - (thickness - 1) / 2) * pixel_s
    return np.add.outer(centres_s, offsets).ravel(), np.repeat(freqs, thickness)


def power_law(index):
    shape = (FREQS / 1500) ** -index - 1
    return 1 + 0.5 * shape / shape[-1]


@pytest.mark.parametrize("thickness", [1, 2, 9, 200])
@pytest.mark.parametrize("dm", [-40, 3, 565])
def test_recovers_an_exact_sweep_and_its_centre(dm, thickness):
    fit = impic(*trace(sweep(dm), thickness=thickness))
    assert (fit.dm, fit.toa_s) == pytest.approx((dm, 1), abs=1e-9)
    assert (fit.freq_lo_mhz, fit.freq_hi_mhz, fit.inlier_fraction) == (1000, 1500, 1)
    assert (fit.index, fit.bend) == pytest.approx((2, 0), abs=1e-4)


def test_reports_width_r2_and_the_time_at_a_reference():
    times, freqs = trace(sweep(10))
    fit = impic(times, freqs, reference_mhz=2000)
    assert fit.width_s == pytest.approx(5e-3)
    assert fit.r2 == pytest.approx(np.corrcoef(times, freqs**-2)[0, 1] ** 2)
    assert fit.toa_s == pytest.approx(sweep(10, freqs=2000), abs=1e-9)


def test_a_trace_one_pixel_thick_is_one_pixel_wide():
    assert impic(sweep(300).round(3), FREQS).width_s == pytest.approx(1e-3, rel=0.2)


@pytest.mark.parametrize(
    "intruder",
    [
        tuple(np.random.default_rng(1).uniform((0, 900), (3, 1600), (100, 2)).T),
        trace(sweep(50, toa_s=1.25), thickness=2),
        trace(np.full(64, 1.1), thickness=2),
    ],
    ids=["stray pixels", "crossing sweep", "undispersed spike"],
)
def test_ignores_what_is_not_the_sweep(intruder):
    times, freqs = np.hstack([trace(sweep(300), thickness=7), intruder])
    fit = impic(times, freqs, reference_mhz=1500)
    assert (fit.dm, fit.index) == pytest.approx((300, 2), abs=0.1)
    assert fit.toa_s == pytest.approx(1, abs=2e-4)
    assert fit.inlier_fraction == pytest.approx(7 * 64 / times.size, abs=0.02)
    assert fit.width_s == pytest.approx(7e-3)


@pytest.mark.parametrize("index", [-1, 0.05, 1, 4.1])
def test_tells_other_power_laws_from_a_sweep(index):
    fit = impic(*trace(power_law(index)))
    assert fit.index == pytest.approx(index, abs=0.02)
    assert abs(fit.index - 2) > 10 * fit.index_err
    assert fit.bend > 3


def test_bend_is_the_gap_between_the_two_fits_in_widths():
    chirp = power_law(-1)
    gap_s = np.abs(np.polyval(np.polyfit(FREQS**-2, chirp, 1), FREQS**-2) - chirp).max()
    assert impic(*trace(chirp, pixel_s=0.1)).bend == pytest.approx(gap_s / 0.5)


@pytest.mark.parametrize(
    "mask",
    [
        trace(sweep(0)),
        ([1, 1, 1], FREQS[:3]),
        trace(sweep(100)[:3], FREQS[:3]),
        ([*np.linspace(1, 1.01, 500), 2], [1500] * 500 + [1000]),
    ],
    ids=["undispersed", "one column", "three rows", "nearly one row"],
)
def test_index_error_is_infinite_where_the_mask_cannot_tell(mask):
    fit = impic(*mask)
    assert [value for value in astuple(fit) if not math.isfinite(value)] == [fit.index_err] == [math.inf]


@pytest.mark.parametrize("thickness", [3, 30])
def test_errors_match_the_scatter_of_rows_however_thick(thickness):
    jitters = np.random.default_rng(2).normal(0, 1e-3, (200, FREQS.size))
    fits = [impic(*trace(sweep(200) + jitter, thickness=thickness, pixel_s=2e-3)) for jitter in jitters]
    assert np.std([(fit.dm - 200) / fit.dm_err for fit in fits]) == pytest.approx(1, abs=0.2)
    assert np.std([(fit.index - 2) / fit.index_err for fit in fits]) == pytest.approx(1, abs=0.2)


def test_the_answer_depends_on_the_seed_but_not_on_pixel_order():
    rng = np.random.default_rng(3)
    # Two equal tracks and a single pair of pixels leave the outcome to the draw.
    pixels = np.hstack([trace(sweep(100)), trace(sweep(300))])
    shuffled = rng.permutation(pixels, axis=1)
    first, second = (
        [impic(*mask, sample_size=2, rounds=1, seed=seed) for seed in range(20)]
        for mask in (pixels, shuffled)
    )
    assert first == second
    assert len(set(first)) > 1


def test_stays_exact_for_a_narrow_pulse_late_in_a_file():
    times, freqs = trace(sweep(1200, toa_s=9000), pixel_s=1e-5)
    untouched = times.copy()
    fit = impic(times, freqs)
    assert (fit.dm, fit.toa_s, fit.width_s) == pytest.approx((1200, 9000, 5e-5), abs=1e-9, rel=0)
    assert fit.bend < 1e-4
    np.testing.assert_array_equal(times, untouched)


@pytest.mark.parametrize(
    ("times", "freqs", "settings", "message"),
    [
        ([], [], {}, "at least 3 pixels"),
        ([1, 2], FREQS[:2], {}, "at least 3 pixels"),
        ([1, 2, 3], [1400] * 3, {}, "single frequency"),
        ([1, 2, math.nan], FREQS[:3], {}, "finite"),
        ([1, 2, 3], [1400, 1300, math.inf], {}, "finite"),
        ([1, 2, 3], [1400, 1300, 0], {}, "positive"),
        ([1, 2, 3], FREQS, {}, "one shape"),
        (np.ones((8, 8)), FREQS.reshape(8, 8), {}, "1-D"),
        (sweep(10), FREQS, {"reference_mhz": math.nan}, "reference_mhz"),
        (sweep(10), FREQS, {"sample_size": 1}, "sample_size"),
        (sweep(10), FREQS, {"rounds": 0}, "rounds"),
    ],
)
def test_refuses_what_cannot_give_a_dm(times, freqs, settings, message):
    with pytest.raises(InputError, match=message):
        impic(times, freqs, **settings)


@given(
    dm=st.floats(0, 3000),
    toa_s=st.floats(0, 5000),
    pixel_s=st.floats(1e-5, 1e-2),
    thickness=st.integers(2, 12),
    rows=st.integers(8, 64),
)
def test_a_pixelated_sweep_is_recovered_to_a_pixel(dm, toa_s, pixel_s, thickness, rows):
    freqs = FREQS[:rows]
    centres = sweep(dm, toa_s, freqs)
    fit = impic(*trace(np.round(centres / pixel_s) * pixel_s, freqs, thickness, pixel_s))
    assert np.abs(sweep(fit.dm, fit.toa_s, freqs) - centres).max() < pixel_s
    assert fit.width_s == pytest.approx(thickness * pixel_s, rel=1e-4)


def test_median_dm_error_on_the_crafts_masks_is_within_two_percent(real_data):
    benchmark = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "impic_masks.py"))
    masks = benchmark["read_masks"](real_data / "masks" / "crafts_frt_val.json")
    assert len(masks) == 587
    assert np.median(benchmark["score"](masks).error_percent) <= 2
