import hashlib
import json
import math
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib.image import imread
from searching import read_texts

from pulsesift.bursts.band import band_mhz, rows_of
from pulsesift.bursts.candidate import Candidate, Image, Instance, Sweep, Views
from pulsesift.bursts.evaluation import Evaluation, Trial
from pulsesift.bursts.settings import Settings
from pulsesift.errors import InputError
from pulsesift.progress import silent
from pulsesift.results import burst_images
from pulsesift.results.burst_plot import facts, plot_bursts
from pulsesift.results.burst_tables import append_bursts
from pulsesift.results.evaluation_plot import binned_recall, plot_errors, plot_evaluation, running_median
from pulsesift.results.mask_plot import mask_layers
from pulsesift.results.masks import stage_masks
from pulsesift.results.output import prepare_folder, write_results
from pulsesift.results.records import Pulse, SearchResult, StreamReport
from pulsesift.results.sheet import Sheet
from pulsesift.signal.mask_log import TileMask
from pulsesift.simulate import Telescope

SPECTRUM = np.s_[232:658, 86:562]
"""Where the dedispersed spectrum lies in a plot."""


def observe(nchan=64, band=(1500, 1000), duration_s=2.348):
    return Telescope.spanning("dish", nchan, *band, 1e-3).observation(duration_s)


def make_pulse(file="a.fil", snr=30.0, nchan=64, width_s=4e-3, dm=100.0):
    observation, rng = observe(nchan), np.random.default_rng(0)
    sweep = Sweep(1.0, dm, width_s, 0, nchan, snr)
    rows, mask_rows = rows_of(observation, min(64, nchan)), rows_of(observation, 32)
    values = rng.standard_normal((len(rows.freqs_mhz), 128), np.float32)
    values[:, 62:66] += snr / math.sqrt(4 * len(values))
    image = Image(values, rows.edge_freqs_mhz, 1 - 63.5 * width_s / 4, width_s / 4)
    plane = replace(image, rows=dm + np.linspace(-9, 9, len(values) + 1))
    views = Views(values.sum(axis=0) / math.sqrt(len(values)), image, plane, image)
    pixel_mhz = -np.diff(mask_rows.edge_freqs_mhz).min()
    instance = Instance(0.9, sweep, 1 + dm * mask_rows.unit_delays_s, mask_rows.freqs_mhz, width_s, pixel_mhz)
    return Pulse(
        *(Path(file), 1.0, 60000.5, dm, 0.234, snr, 1e3 * width_s, *band_mhz(sweep, observation)),
        *(0.9, 0.1, dm, "", Candidate(sweep, instance, "", views=views), observation),
    )


def make_stream(file="a.fil", band=(1500, 1000)):
    """Channel 63 is out in the last tile, sub-band 0 has an impulse at 1.104 s, and 0.1-0.2 s is a gap."""
    tiles = []
    for factor, start, count in ((1, 0, 1024), (8, 0, 294), (1, 1024, 1324)):
        channels, impulses = np.zeros(64, bool), np.zeros((4, 32 * math.ceil(count / 256)), bool)
        gaps = np.zeros(count, bool)
        channels[63] = impulses[0, 10] = start > 0
        gaps[100:200] = (factor, start) == (1, 0)
        tiles.append(
            TileMask(factor, start, count, *(np.packbits(b, -1) for b in (channels, impulses, gaps)))
        )
    return StreamReport((Path(file),), observe(band=band), tuple(tiles), ("too short",))


def write(out, bursts=(), streams=None, plots=False, errors=(), rejected=(), progress=silent):
    streams = (make_stream(),) if streams is None else streams
    result = SearchResult(tuple(bursts), tuple(rejected), tuple(streams), ("careful",), tuple(errors))
    write_results(out, result, Settings(dm_max=np.float32(500), model=Path(__file__)), plots, progress)


def files_in(out):
    return {path.relative_to(out).as_posix() for path in out.rglob("*") if path.is_file()}


def test_a_failed_search_differs_from_an_empty_one(tmp_path):
    write(tmp_path, rejected=[replace(make_pulse(), rejection="faint")])
    summary = json.loads((tmp_path / "search.json").read_text())
    assert read_texts(tmp_path / "bursts.csv") == []
    assert read_texts(tmp_path / "rejected.csv")[0]["rejection"] == "faint"
    assert summary["settings"]["dm_max"] == 500
    assert summary["settings"]["model"]["sha256"] == hashlib.sha256(Path(__file__).read_bytes()).hexdigest()
    assert summary["streams"] == [
        {"files": ["a.fil"], "duration_s": 2.348, "unsearched": ["too short"], "mask": "masks/0001_a.npz"}
    ]
    assert (summary["warnings"], summary["errors"]) == (["careful"], [])

    write(tmp_path, streams=(), errors=["a.fil: is empty"], plots=True)
    summary = json.loads((tmp_path / "search.json").read_text())
    assert (summary["streams"], summary["errors"]) == ([], ["a.fil: is empty"])


def test_equal_long_and_odd_names_each_get_their_files(tmp_path):
    names = ["x/a.fil", "y/a.fil", "n" * 250 + ".fil", "$\\bad{$ 天\n\udcff.fil"]
    unpictured = replace(make_pulse(), candidate=replace(make_pulse().candidate, views=None))
    write(tmp_path, [*map(make_pulse, names), unpictured], [make_stream(name) for name in names], plots=True)
    *plots, last = (row["plot"] for row in read_texts(tmp_path / "bursts.csv"))
    assert last == ""
    assert [f"plots/{name}" for name in sorted(files_in(tmp_path / "plots"))] == plots
    assert len(files_in(tmp_path / "masks")) == 8


def test_a_rerun_removes_our_files_and_keeps_the_users(tmp_path):
    write(tmp_path, [make_pulse("old.fil")], [make_stream("old.fil")], plots=True)
    shutil.copy(next((tmp_path / "plots").iterdir()), tmp_path / "plots/0001_favourite.png")
    (tmp_path / "masks/0001_a.npz").write_text("mine")
    write(tmp_path)
    tables = {"bursts.csv", "rejected.csv", "sources.csv", "search.json"}
    assert files_in(tmp_path) == tables | {
        "plots/0001_favourite.png",
        "masks/0001_a.npz",
        "masks/0001_a_2.npz",
    }
    assert (tmp_path / "masks/0001_a.npz").read_text() == "mine"


@pytest.mark.parametrize(
    "name", ["bursts.csv", "rejected.csv", "sources.csv", "search.json", "plots", "masks"]
)
def test_a_users_file_in_the_way_is_refused_before_the_search(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        prepare_folder(tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_results_without_sources_are_replaced_too(tmp_path):
    columns = "file,toa_s,mjd,dm,dm_err,snr,width_ms,freq_lo_mhz,freq_hi_mhz,score,toa_err_ms,mask_dm,plot"
    (tmp_path / "bursts.csv").write_text(f"{columns}\n")
    write(tmp_path, [make_pulse()])
    assert (tmp_path / "bursts.csv").read_text().startswith(f"{columns},source,beams,known\n")
    assert read_texts(tmp_path / "bursts.csv")[0]["source"] == ""
    assert read_texts(tmp_path / "sources.csv") == []


def test_an_impossible_folder_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot be written"):
        prepare_folder(tmp_path / "file" / "out")


def test_an_interruption_while_plotting_keeps_the_table(tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, [make_pulse()], plots=True, progress=interrupt)
    assert len(read_texts(tmp_path / "bursts.csv")) == 1


def test_the_saved_mask_says_when_and_where(tmp_path):
    write(tmp_path)
    with np.load(tmp_path / "masks/0001_a.npz", allow_pickle=False) as file:
        saved = dict(file)
    assert saved["stage_count"] == 2
    assert saved["subband_edges_mhz"] == pytest.approx([1500, 1375, 1250, 1125, 1000])
    assert saved["stage0_tile_start_s"] == pytest.approx([0, 1.024])
    assert saved["stage1_tile_length_s"] == pytest.approx([2.352])
    assert np.argwhere(np.unpackbits(saved["stage0_channels"], axis=1)).tolist() == [[1, 63]]
    ((subband, run),) = np.argwhere(np.unpackbits(saved["stage0_impulses"], axis=1))
    assert (subband, run * saved["stage0_run_s"]) == pytest.approx((0, 1.104))
    assert np.flatnonzero(np.unpackbits(saved["stage0_gaps"])).tolist() == list(range(100, 200))


@pytest.mark.parametrize("band", [(1500, 1000), (1000, 1500)])
def test_the_mask_is_drawn_where_it_applied(band):
    stream = make_stream(band=band)
    axes = Sheet(300, 100).panel(0, 0, 235, 16)
    channels, impulses, gaps = mask_layers(axes, stage_masks(stream)[0], stream.observation)
    if stream.observation.is_rising:
        channels, impulses = channels[::-1], impulses[::-1]
    assert channels[-1, 103:] == pytest.approx(0.25, abs=0.09)
    assert not channels[:-1].any() and not channels[:, :102].any()
    assert np.argwhere(impulses).tolist() == [[row, 111] for row in range(4)]
    assert np.flatnonzero(gaps > 0.5).tolist() == list(range(10, 20))


@pytest.mark.parametrize(
    ("snr", "nchan", "width_s"), [(8, 64, 4e-3), (3000, 16384, 1.5), (20, 4, 2e-6), (12, 100, 1e-3)]
)
def test_the_pulse_stands_out_in_its_plot(tmp_path, snr, nchan, width_s):
    pulse = make_pulse(snr=snr, nchan=nchan, width_s=width_s)
    (path,) = plot_bursts({tmp_path / "a.png": pulse})
    green = imread(path)[SPECTRUM][..., 1].mean(axis=0)
    assert abs(green.argmax() - len(green) / 2) < 12
    assert green.max() > np.median(green) + 0.25


def test_masked_rows_show_and_missing_numbers_do_no_harm(tmp_path):
    pulse = make_pulse()
    pulse.candidate.views.dedispersed.values[:8] = 0
    pulse.candidate.views.dedispersed.values[-8:] = pulse.candidate.views.profile[:9] = np.nan
    empty = replace(pulse.candidate.instance, times_s=np.empty(0), freqs_mhz=np.empty(0))
    pulse = replace(pulse, dm_err=math.nan, candidate=replace(pulse.candidate, instance=empty))
    (path,) = plot_bursts({tmp_path / "a.png": pulse})
    is_grey = (np.rint(255 * imread(path)[SPECTRUM]) == burst_images.NO_DATA).all(axis=(1, 2))
    assert is_grey[:50].all() and is_grey[-50:].all() and not is_grey[55:-55].any()
    assert facts(pulse)["DM"].startswith("100.000 pc")


def test_a_plot_owes_nothing_to_the_one_before_or_to_the_users_style(tmp_path):
    pulse, other = make_pulse(), make_pulse("b.fil", 900, 4, 0.5)
    (alone,) = plot_bursts({tmp_path / "alone.png": pulse})
    with matplotlib.rc_context({"text.usetex": True, "figure.facecolor": "black"}):
        _, second = plot_bursts({tmp_path / "first.png": other, tmp_path / "second.png": pulse})
    assert np.array_equal(imread(alone), imread(second))


def test_the_numbers_are_rounded_to_their_errors():
    printed = facts(make_pulse())
    assert printed["DM"].startswith("100.00 ± 0.23")
    assert (printed["UTC"], printed["Width"]) == ("2023-02-25 12:00:00.000", "4 ms")


def test_the_outline_runs_on_both_sides_of_the_sweep_and_never_over_it():
    pulse = make_pulse()
    times_s, freqs_mhz = np.linspace(0.95, 1.3, 584), np.linspace(1499, 1001, 196)
    outline = burst_images.mask_outline(pulse, times_s, freqs_mhz)
    track = np.searchsorted(times_s, 1 + 4148.808 * 100 * (freqs_mhz**-2 - pulse.observation.top_mhz**-2))
    for row, column in zip(outline, track, strict=True):
        offsets = np.flatnonzero(row) - column
        assert -45 < offsets.min() < 0 < offsets.max() < 45 and np.abs(offsets).min() > 5


def test_recall_has_wilson_intervals():
    places, recall, bars = binned_recall(
        np.array([1, 1, 1, 9, 9]), np.array([1, 1, 1, 0, 1]), np.array([3, 5])
    )
    assert (places.tolist(), recall.tolist()) == ([1, 9], [1, 0.5])
    assert bars == pytest.approx(np.array([[0.25, 0.2887], [0, 0.2887]]), abs=1e-4)


def test_the_running_median_ignores_outliers_and_gaps():
    places = np.arange(200.0)
    values = 2 * places
    values[[50, 120]] = 1e9, np.nan
    centres, medians = running_median(places, values)
    assert len(centres) > 10 and medians == pytest.approx(2 * centres, abs=3)


@pytest.mark.parametrize("draw", [plot_errors, lambda path, each: plot_evaluation(path, {"$a_": each})])
def test_evaluations_are_drawn_even_when_empty(tmp_path, draw):
    found = [Trial(snr, 100, 1e-3, 1, 1, snr, 101, 1, 1.001, 1, 105, 1.01, 0.8) for snr in (8, 10, 20)]
    draw(tmp_path / "empty.png", Evaluation())
    draw(tmp_path / "some.png", Evaluation((*found, Trial(6, 50, 2e-3, 0.5, 2))))
    empty, some = (np.ptp(imread(tmp_path / f"{name}.png")[..., :3], axis=2) for name in ("empty", "some"))
    assert (some > 0.3).sum() > (empty > 0.3).sum() + 200


def test_any_name_comes_back_from_the_tables_and_none_is_a_formula(tmp_path):
    names = ["a,b.fil", 'a"b.fil', "a\nb.fil", "a\rb.fil", "\udcff.fil", "=1+1.fil", "-a.fil"]
    pulses = list(map(make_pulse, names))
    write(tmp_path, pulses, rejected=pulses)
    append_bursts(tmp_path / "live.csv", pulses[:1])
    append_bursts(tmp_path / "live.csv", pulses[1:])
    for table in ("bursts.csv", "rejected.csv", "live.csv"):
        assert [row["file"] for row in read_texts(tmp_path / table)] == [*names[:5], "./=1+1.fil", "./-a.fil"]


def test_without_a_home_to_write_in_the_fonts_are_listed_once_and_quietly(tmp_path):
    (tmp_path / "home").touch()
    environment = {"PATH": "", "HOME": str(tmp_path / "home"), "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", "import pulsesift.results, matplotlib.font_manager"]
    assert subprocess.run(command, env=environment, capture_output=True, check=True).stderr == b""
    assert len(list(tmp_path.glob("pulsesift/matplotlib/fontlist*"))) == 1
