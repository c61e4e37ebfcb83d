"""The readers of folded candidates, other than plots."""

import csv
import dataclasses
import gzip
import io
import os
import struct
import sys
import zipfile
from importlib import reload

import numpy as np
import pytest
from folded_files import centres_mhz, pulsar_cube, write_archive, write_pfd, write_phcx, write_plot
from hypothesis import given, settings
from hypothesis import strategies as st
from refusing import refusal

import pulsesift
from pulsesift.errors import InputError
from pulsesift.fold import Fold
from pulsesift.formats import folded
from pulsesift.formats.folded import SUFFIXES, is_plot_of_another, read_fold, registry, write_fold

CUBE = pulsar_cube(shape=(8, 4, 32))


def assert_views_of(fold, cube, tolerance=1e-9):
    cube = cube - cube.mean(axis=2, keepdims=True)
    np.testing.assert_allclose(fold.profile, cube.sum(axis=(0, 1)), atol=tolerance)
    np.testing.assert_allclose(fold.time_phase, cube.sum(axis=1), atol=tolerance)
    np.testing.assert_allclose(fold.freq_phase, cube.sum(axis=0), atol=tolerance)
    np.testing.assert_allclose(fold.freqs_mhz, centres_mhz(cube.shape[1]))


def edited(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))
    return path


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize("barycentric", [False, True])
def test_pfd_is_aligned_to_its_best_values(tmp_path, order, old, barycentric):
    options = {"order": order, "old": old, "barycentric": barycentric}
    fold = read_fold(write_pfd(tmp_path / "a.pfd", CUBE, 0.031, 77.0, drift=(0.71, -1.3, 0.43), **options))
    assert_views_of(fold, CUBE)
    assert (fold.period_s, fold.dm, fold.dm_curve) == (0.031, 77.0, None)


def test_pfd_shifts_worked_out_by_hand(tmp_path):
    # The sub-bands' top channels are at 1218.75 and 1468.75 MHz, which DM 100 sets 87.0 ms apart: 2.78 bins.
    # Folding 1/16 Hz too fast makes the pulse half a turn late after 8 s.
    stored = np.zeros((2, 2, 8))
    stored[0, 1, 1] = stored[0, 0, 4] = stored[1, 1, 5] = stored[1, 0, 0] = 1
    path = write_pfd(tmp_path / "a.pfd", np.zeros((2, 2, 8)), 1 / (4 - 1 / 16), 100.0, drift=(1, 0, 0))
    content, statistics = path.read_bytes(), 4 * 7 * 8
    path.write_bytes(content[: -statistics - stored.nbytes] + stored.tobytes() + content[-statistics:])
    assert read_fold(path).profile.tolist() == [-0.5, 3.5, *[-0.5] * 6]


def test_pfd_folded_with_polycos_ignores_its_folding_frequency(tmp_path):
    path = write_pfd(tmp_path / "a.pfd", CUBE)
    edited(path, struct.pack("<d", 4.0), struct.pack("<d", 4.01))
    trials = struct.pack("<5d", 0.25 * 1.002, 0.25, 1e-9, 2e-9, 0)
    assert_views_of(read_fold(edited(path, trials, struct.pack("<5d", 0.25, 0.24, 1e-9, 0, -1e-9))), CUBE)


def test_offsets_and_zapped_profiles_leave_no_trace(tmp_path):
    offsets = np.random.default_rng(1).uniform(0, 1e5, (8, 4, 1))
    kept = CUBE.copy()
    kept[2] = kept[:, 1] = kept[5, 3] = 0
    stored = kept + offsets * (1 + 1e-14 * CUBE)
    stored[5, 3, 7] = np.nan
    fold = read_fold(write_pfd(tmp_path / "a.pfd", stored))
    assert_views_of(fold, kept, 1e-6)
    assert not fold.time_phase[2].any() and not fold.freq_phase[1].any()


@pytest.mark.parametrize("write", [write_pfd, write_archive, write_phcx])
def test_a_single_row_is_a_missing_view(tmp_path, write):
    series, snapshot = (
        read_fold(write(tmp_path / "a", CUBE[:, :1])),
        read_fold(write(tmp_path / "b", CUBE[:1])),
    )
    assert (series.freq_phase, series.freqs_mhz, series.time_phase.shape) == (None, None, (8, 32))
    assert (snapshot.time_phase, snapshot.freq_phase.shape) == (None, (4, 32))


def test_pfd_with_false_sizes_is_refused(tmp_path):
    path = write_pfd(tmp_path / "a.pfd", CUBE)
    content = path.read_bytes()
    for damaged, cause in [
        (content[:-32], "cut short"),
        (content[:55], "cut short"),
        (content[:12] + struct.pack("<3i", *[1 << 20] * 3) + content[24:], "is not 1 to 67,108,864"),
        (content[:48] + struct.pack("<i", -8) + content[52:], "a name of -8 bytes"),
        (content[:24] + struct.pack("<i", 2) + content[28:], "4 sub-bands of 2 channels"),
        (content.replace(struct.pack("<d", 60), struct.pack("<d", np.nan)), "not usable numbers"),
    ]:
        path.write_bytes(damaged)
        assert cause in refusal(read_fold, path)


@pytest.mark.parametrize("name", ["a.phcx", "a.phcx.gz"])
def test_phcx_gives_the_optimised_section(tmp_path, name):
    fold = read_fold(write_phcx(tmp_path / name, CUBE))
    assert (fold.period_s, fold.dm, fold.dm_curve) == (0.25, 60.0, None)
    assert fold.freqs_mhz.tolist() == [1437.5, 1312.5, 1187.5, 1062.5]
    assert np.corrcoef(fold.freq_phase[0], CUBE[:, -1].sum(axis=0))[0, 1] > 0.999
    assert np.corrcoef(fold.time_phase[0], CUBE[0].sum(axis=0))[0, 1] > 0.999
    assert np.corrcoef(fold.profile, CUBE.sum(axis=(0, 1)))[0, 1] > 0.999


def test_phcx_from_another_editor_or_without_a_barycentric_period(tmp_path):
    path = edited(write_phcx(tmp_path / "a.phcx", CUBE), b"<BaryPeriod>0.25", b"<BaryPeriod>-1")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert read_fold(path).period_s == 0.25 * 1.0001


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"P0 = 0.25\n", "has no header of"),
        (b"\x0c\0\0\0HEADER_START", "SIGPROC"),
        (bytes(88) + b"05-12-2014\0", "Timer archive"),
        (b"<!DOCTYPE a [<!ENTITY b 'c'>]><a>&b;</a>", "DOCTYPE"),
        (b"<?xml version='1.0' encoding='x'?><a/>", "not the XML"),
        (b"<html></html>", "no .phcx section"),
        (b"<a><Section><Profile nBins='999999999'>00</Profile></Section></a>", "holds 1 values"),
        (b"<a><Section><Profile nBins='1'>0G</Profile></Section></a>", "not hexadecimal"),
        (gzip.compress(b"<a>" + b" " * (1 << 23), 1), "unpacks to more than"),
        (gzip.compress(b"<a></a>")[:-9], "damaged gzip"),
        (gzip.compress(bytes(99)), "unpack it first"),
        (b"%!PS-Adobe", "PostScript"),
        (b"PK\3\4", "damaged .npz"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(tmp_path, content, cause):
    (tmp_path / "a").write_bytes(content)
    assert cause in refusal(read_fold, tmp_path / "a")


def test_only_regular_files_are_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe.pfd")
    assert "not a regular file" in refusal(read_fold, tmp_path / "pipe.pfd")
    assert "not a regular file" in refusal(read_fold, tmp_path)
    assert "cannot be read" in refusal(read_fold, tmp_path / "absent.pfd")


@pytest.mark.parametrize("pol_type", ["AA+BB", "AABB", "AABBCRCI", "IQUV"])
@pytest.mark.parametrize("dedispersed", [False, True])
def test_archive_gives_weighted_total_intensity(tmp_path, pol_type, dedispersed):
    weights = np.random.default_rng(2).integers(0, 3, (8, 4))
    path = write_archive(tmp_path / "a.ar", CUBE, pol_type=pol_type, weights=weights, dedispersed=dedispersed)
    assert_views_of(read_fold(path), CUBE * weights[..., None], 0.01)


@pytest.mark.parametrize("table", ["PERIOD", "POLYCO", "T2PREDICT", "PSRPARAM"])
def test_archive_period(tmp_path, table):
    fold = read_fold(write_archive(tmp_path / "a.ar", CUBE, period_in=table))
    assert (fold.period_s, fold.dm) == pytest.approx((0.25, 60), rel=1e-7)
    assert_views_of(fold, CUBE, 0.01)


def test_archive_needs_a_period_only_to_dedisperse(tmp_path):
    assert "gives no period" in refusal(read_fold, write_archive(tmp_path / "a.ar", CUBE, period_in=None))
    assert np.isnan(
        read_fold(write_archive(tmp_path / "a.ar", CUBE, period_in=None, dedispersed=True)).period_s
    )


def test_unusable_archives(tmp_path):
    path = write_archive(tmp_path / "a.ar", CUBE)
    path.write_bytes(path.read_bytes()[:-2880])
    assert "cut short" in refusal(read_fold, path)
    assert "search-mode" in refusal(read_fold, edited(path, b"'PSR     '", b"'SEARCH  '"))


def test_npz_round_trip(tmp_path):
    views = {"profile": CUBE[0, 0], "time_phase": CUBE[:, 0], "freq_phase": CUBE[0], "dm_curve": CUBE[1, 1]}
    whole = Fold(**views, dms=np.arange(32.0), freqs_mhz=centres_mhz(4), period_s=0.25, dm=3.0)
    for fold in (whole, Fold(profile=CUBE[0, 0])):
        write_fold(tmp_path / "a", fold)
        np.testing.assert_equal(dataclasses.asdict(read_fold(tmp_path / "a")), dataclasses.asdict(fold))
    with pytest.raises(InputError, match="cannot be written"):
        write_fold(tmp_path / "absent" / "a", whole)


def test_npz_as_users_save_it(tmp_path):
    image = np.arange(24, dtype=">i2").reshape(6, 4).T
    np.savez_compressed(tmp_path / "a.npz", time_phase=image, dm=5, name="ignored")
    fold = read_fold(tmp_path / "a.npz")
    assert fold.time_phase.tolist() == image.tolist() and fold.dm == 5


def test_npz_is_neither_unpickled_nor_believed(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, profile=np.array([{}] * 4))
    assert "not an array of real numbers" in refusal(read_fold, path)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (1 << 40,)}
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("profile.npy", header.getvalue())
    assert "damaged" in refusal(read_fold, path)


def test_plots_of_other_files():
    names = {
        "a.pfd",
        "a.pfd.png",
        "a.png",
        "b.phcx.gz",
        "b.phcx.png",
        "C.AR",
        "C.PNG",
        "d.pfd.png",
        "d.pfd.ps",
    }
    candidates = {name for name in names if name.lower().endswith(SUFFIXES)}
    kept = {name for name in candidates if not is_plot_of_another(name, names)}
    assert kept == {"a.pfd", "b.phcx.gz", "C.AR", "d.pfd.png"}


NEW_FORMAT = """
from pulsesift.fold import Fold

SUFFIXES = (".toy",)

def recognises(opening):
    return opening.startswith(b"<toy>")

def read(file, size):
    return Fold(profile=list(file.read()[5:]))
"""


def test_a_new_format_is_one_module(tmp_path, monkeypatch):
    (tmp_path / "toy.py").write_text(NEW_FORMAT)
    (tmp_path / "a.TOY").write_bytes(b"<toy>\1\2\3\4")
    try:
        with monkeypatch.context() as patch:
            patch.setattr(folded, "__path__", [*folded.__path__, str(tmp_path)])
            assert {*reload(registry).SUFFIXES} == {*SUFFIXES, ".toy"}
            assert read_fold(tmp_path / "a.TOY").profile.tolist() == [1, 2, 3, 4]
            assert registry.is_plot_of_another("a.png", {"a.TOY"})
    finally:
        sys.modules.pop(f"{folded.__name__}.toy", None)
        reload(registry)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder, cube = tmp_path_factory.mktemp("samples"), CUBE[:2, :2, :8]
    write_fold(folder / "a.npz", read_fold(write_pfd(folder / "a.pfd", cube)))
    write_phcx(folder / "a.phcx", cube)
    write_phcx(folder / "a.phcx.gz", cube)
    write_plot(folder / "a.png", cube, height=300)
    for table in ("POLYCO", "T2PREDICT", "PSRPARAM"):
        write_archive(folder / f"{table}.ar", cube, period_in=table)
    return {path.name: path.read_bytes() for path in sorted(folder.iterdir())}


NUMBERS = [b"0", b"-1", b"9" * 12, b"1e308", b"nan", b"\xff" * 8, bytes(8), b"\xff\xff\xff\x7f"]
DAMAGE = st.tuples(st.integers(0, 1 << 20), st.binary(min_size=1, max_size=8) | st.sampled_from(NUMBERS))


@pytest.mark.filterwarnings("error")
@settings(max_examples=150)
@given(data=st.data(), damage=st.lists(DAMAGE, max_size=4), kept=st.just(1.0) | st.floats(0, 1))
def test_damage_gives_a_fold_or_a_named_error(samples, tmp_path_factory, data, damage, kept):
    content = bytearray(samples[data.draw(st.sampled_from(list(samples)))])
    meaningful = np.flatnonzero(~np.isin(np.frombuffer(content, np.uint8), [0, 32]))
    for choice, junk in damage:
        position = meaningful[choice % len(meaningful)]
        content[position : position + len(junk)] = junk
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(content[: round(kept * len(content))])
    try:
        assert isinstance(read_fold(path), Fold)
    except InputError:
        refusal(read_fold, path)


REFUSED = {
    "*.bestprof": "only a profile",
    "damaged/*": "cut short",
    "psrchive_example.ar": "Timer archive",
    "*_ACCEL_0": "give it to `fold --candidates`",
    "*.cands": "give the .ar files",
    "*.singlepulse": "give it to `search --candidates`",
    "*.npy": "one bare array",
    "*.h5": "HDF5",
    "*.db.gz": "is gzipped, but is no .phcx",
    "ghrss_views.npz": "a stack of 1229 images",
    "*.npz": "no array named profile",
    **dict.fromkeys(["*.mask", "*.cand", "*.json", "*.csv"], "is not a folded candidate"),
}


def test_every_real_file_is_screened_or_refused_by_cause(real_data):
    folders = ("folded", "peer_outputs", "cutouts", "catalogues", "masks")
    paths = [path for folder in folders for path in (real_data / folder).rglob("*") if path.is_file()]
    paths += real_data.glob("*_views.npz")
    result = pulsesift.screen(paths, threads=1, keep_going=True)
    errors, rows = (
        dict(error.split(": ", 1) for error in result.errors),
        {r.file: r for r in result.candidates},
    )
    for path in paths:
        cause = next((cause for pattern, cause in REFUSED.items() if path.match(pattern)), None)
        assert cause in errors[str(path)] if cause else path in rows, path
    with (real_data / "folded.csv").open(encoding="utf-8") as table:
        for truth in filter(lambda truth: truth["file"], csv.DictReader(table)):
            row = rows[real_data / truth["file"]]
            assert (row.period_s, row.dm) == pytest.approx(
                (float(truth["p_s"]), float(truth["dm"])), rel=2e-4
            )
    assert all(row.is_pulsar for path, row in rows.items() if path.suffix in (".png", ".ar"))


def test_real_pfd_gives_prestos_own_profile(real_data):
    path = real_data / "peer_outputs" / "psr_253.70ms_Cand.pfd"
    fold, profile = read_fold(path), np.loadtxt(f"{path}.bestprof")[:, 1]
    np.testing.assert_allclose(fold.profile, profile - profile.mean(), atol=100)
    assert (fold.period_s, fold.dm) == pytest.approx((0.2537, 59.347), rel=1e-5)


def test_real_archives(real_data):
    pulsarx = read_fold(real_data / "peer_outputs" / "px_60000.0000000000_cfbf00001_00001.ar")
    assert np.corrcoef([half.sum(axis=0) for half in np.split(pulsarx.freq_phase, 2)])[0, 1] > 0.7
    meerkat = read_fold(real_data / "folded" / "archives" / "J1827-0750_2020-01-10-08_29_29_zap.ar")
    # PSRCHIVE's own period is the bin width in the file's history, times the bins.
    assert meerkat.period_s == pytest.approx(1024 * 0.0002641573274815, rel=1e-9)
    assert (meerkat.time_phase, meerkat.freq_phase.shape) == (None, (768, 1024))


def test_real_phcx_has_the_blanked_top_of_the_band_first(real_data):
    fold = read_fold(real_data / "folded" / "htru_ksm" / "2009-12-27-22_59_33.05.fil_sigproc_001.phcx.gz")
    assert fold.freqs_mhz[np.ptp(fold.freq_phase, axis=1) == 0].tolist() == [1569.5, 1544.5]
    assert (fold.period_s, fold.dm) == pytest.approx((0.653062, 23.92056))
