"""The maskrcnn detector with its shipped weights, through the real commands."""

import json
from dataclasses import replace

import numpy as np
import pytest
from searching import STANDARD, assert_found, run, search, search_source, standard

import pulsesift
from pulsesift.bursts.coverage import unsearched
from pulsesift.bursts.settings import Settings
from pulsesift.formats import write_filterbank
from pulsesift.signal.plan import plan_search
from pulsesift.simulate import Burst
from pulsesift.simulate.interference import Chirp, Impulse
from pulsesift.training.maskrcnn.coco import write_coco
from pulsesift.training.maskrcnn.scenes import write_picture

MASKRCNN = ("--detector", "maskrcnn")
COARSE = {"freqs_mhz": STANDARD.freqs_mhz[::4], "channel_width_mhz": 500 / 256, "tsamp_s": 1.5e-3}


def test_bursts_are_found_and_measured_among_interference_and_plotted(tmp_path):
    bursts = (
        Burst(60, 0.4, 30, 2e-3),
        Burst(300, 1.0, 60, 0.4e-3),
        Burst(900, 1.5, 35, 8e-3),
        Burst(500, 3.0, 40, 5e-3, band_mhz=(1050, 1250)),
    )
    interference = (
        Impulse(time_s=2.0, width_s=4e-3, snr=300),
        Chirp(observation=STANDARD, time_s=4.6, sweep_s=-0.3, width_s=3e-3, snr=60),
    )
    source = standard(bursts, interference, nsamples=20480)
    rows = search_source(tmp_path, source, *MASKRCNN, "--dm-max", 1200, plots=True).rows
    assert_found(rows, source.tracks)
    assert [row["mask_dm"] for row in rows] == pytest.approx([row["dm"] for row in rows], rel=0.08)
    assert all((tmp_path / "out" / row["plot"]).exists() for row in rows)


def test_sweeps_across_the_edges_of_windows_and_of_any_length_give_one_row_each(tmp_path):
    # Windows start at 0, 5.09 and 10.18 s, and end at 6.14 and 11.23 s. At DM 2800 a sweep lasts 6.5 s.
    bursts = (
        Burst(300, 4.7, 40, 6e-3),
        Burst(300, 5.3, 40, 6e-3),
        Burst(300, 5.9, 40, 6e-3),
        Burst(2800, 6.8, 50, 0.03),
    )
    source = standard(bursts, nsamples=9400, **COARSE)
    assert_found(search_source(tmp_path, source, *MASKRCNN).rows, source.tracks, source.observation)


def test_a_stream_of_many_segments_is_measured_as_it_passes(tmp_path):
    bursts = [Burst(100, toa_s, 40, 1e-3) for toa_s in (0.3, 4.0, 8.2, 9.5)]
    source = standard(bursts, nsamples=150_000, tsamp_s=70e-6)
    write_filterbank(tmp_path / "long.fil", source)
    steps = []
    result = pulsesift.search(
        tmp_path / "long.fil", dm_max=200, detector="maskrcnn", progress=lambda *step: steps.append(step)
    )
    assert len(steps) > 2
    assert_found([vars(pulse) for pulse in result.bursts], source.tracks, source.observation)


def test_the_network_itself_accepts_hardly_anything_in_noise(tmp_path):
    outcome = search_source(tmp_path, standard([], nsamples=4000, **COARSE), *MASKRCNN, "--dm-max", 400)
    assert outcome.rows == []
    assert (outcome.out / "rejected.csv").read_text().count("S/N is below") <= 3


def test_sweeps_too_long_for_it_are_named_in_a_warning():
    assert not any("maskrcnn" in note for note in unsearched(plan_search(STANDARD, 3, 3000), [], "maskrcnn"))
    low = replace(STANDARD, freqs_mhz=STANDARD.freqs_mhz / 10, channel_width_mhz=0.05, nsamples=10**7)
    assert "above DM 1457" in unsearched(plan_search(low, 3, 3000), [], "maskrcnn")[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--detector", "yolo"], "sweep or maskrcnn"),
        ([*MASKRCNN, "--model", Settings.model], "not a maskrcnn model"),
        (["--model", Settings(detector="maskrcnn").model], "not a sweep model"),
        ([*MASKRCNN, "--device", "cuda"], "cpu only"),
        (MASKRCNN, "64 channels or more"),
    ],
)
def test_impossible_settings_are_refused_in_one_line(tmp_path, options, cause):
    write_filterbank(tmp_path / "few.fil", standard([], nsamples=512, freqs_mhz=STANDARD.freqs_mhz[:32]))
    result = run("search", tmp_path / "few.fil", "-o", tmp_path, *options)
    assert result.exit_code == 1
    assert cause in result.stderr.splitlines()[-1]


def test_evaluate_gives_the_papers_metrics(tmp_path):
    pytest.importorskip("pycocotools")
    source = standard([Burst(dm, dm / 150, 40, 5e-3) for dm in (50, 150, 300)], nsamples=2048, **COARSE)
    entry = write_picture(tmp_path / "a.npy", source, source.tracks)
    absent = replace(entry.outlines[0], corners=entry.outlines[0].corners + np.array([1700, 0]))
    write_coco(tmp_path / "a.json", [replace(entry, outlines=[*entry.outlines, absent])])
    result = run("evaluate", "masks", tmp_path / "a.json", "-o", tmp_path, "--min-score", 0.55)
    metrics = json.loads((tmp_path / "masks.json").read_text())
    assert "By instance: recall 75.0%, FPPI 0.00" in result.stdout
    assert (metrics["box_ap"], metrics["mask_ap"]) == pytest.approx((0.75, 0.75), abs=0.01)


@pytest.mark.parametrize("name", ["beam28.fil", "beam29.fil"])
def test_frb_20180417a(real_data, tmp_path, name):
    (row,) = search(tmp_path, real_data / "search" / f"askap_frb180417_{name}", *MASKRCNN).rows
    assert (row["dm"], 1e3 * row["toa_s"]) == pytest.approx((474.8, 2029.5), abs=3)
