"""prepfold's plots, read back into views."""

import struct
import zlib

import numpy as np
import pytest
from folded_files import dm_curve_of, pulsar_cube, write_plot
from PIL import Image, ImageDraw, ImageOps

from pulsesift.errors import InputError
from pulsesift.formats.folded import read_fold

CUBE = pulsar_cube()


def likeness(first, second):
    """Correlation, whatever the offset of each row."""
    first, second = (view - view.mean(axis=-1, keepdims=True) for view in (first, second))
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def assert_native_views(fold, cube, least=0.97):
    assert likeness(fold.profile, cube.sum(axis=(0, 1))) > least
    assert likeness(fold.time_phase, cube.sum(axis=1)) > least
    assert likeness(fold.freq_phase, cube.sum(axis=0)) > least


@pytest.fixture(scope="module")
def picture(tmp_path_factory):
    return Image.open(write_plot(tmp_path_factory.mktemp("plot") / "a.png", CUBE)).copy()


def read_picture(picture, folder):
    picture.save(folder / "a.png", compress_level=1)
    return read_fold(folder / "a.png")


@pytest.mark.parametrize(
    ("height", "shape", "period_s", "dm"),
    [
        (570, (30, 32, 50), 0.012345, 67.89),
        (792, (40, 128, 64), 0.25, 60),
        (1300, (16, 8, 128), 1.98765, 432.1),
    ],
)
def test_views_and_print_are_recovered(tmp_path, height, shape, period_s, dm):
    cube = pulsar_cube(shape=shape)
    fold = read_fold(write_plot(tmp_path / "a.png", cube, period_s, dm, height=height))
    assert_native_views(fold, cube)
    assert (fold.period_s, fold.dm) == pytest.approx((period_s, dm), rel=1e-9)
    dms, curve = dm_curve_of(cube, period_s, dm)
    assert fold.dms[[0, -1]] == pytest.approx(dms[[0, -1]], abs=0.01 * np.ptp(dms))
    assert np.abs(fold.dm_curve - np.interp(fold.dms, dms, curve / curve.max())).mean() < 0.02


def on_clear_paper(picture):
    ink = Image.new("RGBA", picture.size, "black")
    ink.putalpha(ImageOps.invert(picture))
    return ink


def erased(picture, first, last):
    picture = picture.copy()
    ImageDraw.Draw(picture).rectangle((first, 0, last, picture.height), fill=255)
    return picture


CHANGES = {
    "clockwise": lambda picture: picture.rotate(-90, expand=True),
    "anticlockwise": lambda picture: picture.rotate(90, expand=True),
    "upside down": lambda picture: picture.rotate(180),
    "margins and a border": lambda picture: ImageOps.expand(ImageOps.expand(picture, 83, 255), 2, 0),
    "cropped": lambda picture: picture.crop(ImageOps.invert(picture).getbbox()),
    "palette": lambda picture: picture.convert("RGB").quantize(64),
    "16 bits": lambda picture: Image.fromarray(np.asarray(picture).astype(np.uint16) * 257),
    "transparent": on_clear_paper,
    "without the left line": lambda picture: erased(picture, 59, 62),
    "without the right line": lambda picture: erased(picture, 366, 371),
}


@pytest.mark.parametrize("change", CHANGES)
def test_any_framing_and_colour_type(tmp_path, picture, change):
    fold = read_picture(CHANGES[change](picture), tmp_path)
    assert_native_views(fold, CUBE)
    assert (fold.period_s, fold.dm) == (0.25, 60)


@pytest.mark.parametrize("size", [(440, 340), (700, 640)])
def test_resized_picture_keeps_the_pulse_and_misreads_nothing(tmp_path, picture, size):
    fold = read_picture(picture.resize(size, Image.Resampling.LANCZOS), tmp_path)
    for profile in (fold.profile, fold.time_phase.sum(axis=0), fold.freq_phase.sum(axis=0)):
        assert (profile.argmax() + 0.5) / len(profile) == pytest.approx(0.305, abs=0.025)
    assert fold.period_s == 0.25 or np.isnan(fold.period_s)
    assert fold.dm == 60 or np.isnan(fold.dm)


def test_old_layout_with_one_turn_of_sub_bands(tmp_path):
    assert_native_views(read_fold(write_plot(tmp_path / "a.png", CUBE, old=True)), CUBE)


def test_time_series(tmp_path):
    fold = read_fold(write_plot(tmp_path / "a.png", CUBE[:, :1]))
    assert (fold.freq_phase, fold.dm_curve, fold.period_s) == (None, None, 0.25)
    assert likeness(fold.time_phase, CUBE[:, 0]) > 0.97


def test_noise_gains_no_pulse_and_zapped_rows_stay_flat(tmp_path):
    cube = pulsar_cube(snr=0)
    cube[[0, 9, -1]] = cube[:, -2:] = 0
    fold = read_fold(write_plot(tmp_path / "a.png", cube))
    assert_native_views(fold, cube)
    assert np.flatnonzero(np.ptp(fold.time_phase, axis=1) == 0).tolist() == [0, 9, 31]
    assert np.flatnonzero(np.ptp(fold.freq_phase, axis=1) == 0).tolist() == [14, 15]


def test_profile_is_traced_where_one_row_takes_all_the_grey(tmp_path):
    cube = CUBE.copy()
    cube[3, 0, 50], cube[4, 0, 50] = 1e4, -1e4
    profile = read_fold(write_plot(tmp_path / "a.png", cube)).profile
    turns = np.arange(len(profile)) / len(profile)
    assert likeness(profile, np.interp(64 * turns, np.arange(64), cube.sum(axis=(0, 1)), period=64)) > 0.95


def test_curve_that_peaks_among_the_ticks_at_dm_zero(tmp_path):
    fold = read_fold(write_plot(tmp_path / "a.png", CUBE, dm=0.0))
    assert fold.dms[0] == 0 and fold.dm_curve[0] > 0.9 and fold.dm_curve.argmax() < 5


@pytest.mark.parametrize("name", ["a.bestprof", "a.pfd.bestprof"])
def test_bestprof_fills_in_what_cannot_be_read(tmp_path, picture, name):
    blotted = picture.copy()
    for corners in ((660, 122, 668, 134), (816, 105, 824, 117)):
        ImageDraw.Draw(blotted).rectangle(corners, fill=0)
    fold = read_picture(blotted, tmp_path)
    assert np.isnan([fold.period_s, fold.dm]).all()
    (tmp_path / name).write_text(
        "# Best DM  =  59.347\n# P_topo (ms) =  253.5  +/- 0.01\n# P_bary (ms) =  N/A\n"
    )
    fold = read_fold(tmp_path / "a.png")
    assert (fold.period_s, fold.dm) == (0.2535, 59.347)


def test_other_pictures_are_refused(tmp_path, picture):
    grid = np.full((500, 650), 255, np.uint8)
    grid[::20] = grid[:, ::20] = 0
    noise = np.random.default_rng(0).integers(0, 256, (300, 400), np.uint8)
    halves = [picture.crop((0, 0, 420, 792)), ImageOps.mirror(picture)]
    for other in (Image.new("L", (1, 1)), Image.fromarray(grid), Image.fromarray(noise), *halves):
        with pytest.raises(InputError, match=r"a\.png: is not a prepfold plot"):
            read_picture(other, tmp_path)


def test_false_size_is_refused_before_decoding(tmp_path, picture):
    picture.save(path := tmp_path / "a.png")
    content = path.read_bytes()
    header = b"IHDR" + struct.pack(">2i", 60000, 60000) + content[24:29]
    path.write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    with pytest.raises(InputError, match="60000 x 60000 pixels"):
        read_fold(path)
    path.write_bytes(content[:5000])
    with pytest.raises(InputError, match="damaged PNG"):
        read_fold(path)


def test_real_plot_matches_its_pfd(real_data, tmp_path):
    path = real_data / "peer_outputs" / "psr_253.70ms_Cand.pfd"
    # A link, so that the .bestprof is not beside it.
    (tmp_path / "a.png").symlink_to(f"{path}.png")
    fold, plotted = read_fold(path), read_fold(tmp_path / "a.png")
    for view in ("profile", "time_phase", "freq_phase"):
        assert likeness(getattr(fold, view), getattr(plotted, view)) > 0.99
    assert (plotted.period_s, plotted.dm) == pytest.approx((0.2537, 59.347))
    assert plotted.dms[plotted.dm_curve.argmax()] == pytest.approx(59.347, abs=3)


def test_real_plot_of_2012_without_antialiasing(real_data):
    fold = read_fold(real_data / "folded" / "plots" / "J0519+54.fft.png")
    assert (fold.time_phase.shape, fold.freq_phase.shape) == ((30, 100), (128, 100))
    assert (fold.period_s, fold.dm) == pytest.approx((0.340194, 42.598))
