"""Time series built by hand, as PRESTO and SIGPROC lay them out."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_formats_filterbank import make_filterbank

from pulsesift.errors import InputError
from pulsesift.formats.inf_writer import format_inf
from pulsesift.formats.series import is_series, open_series

INF = """\
 Data file name without suffix          =  a=b
 Telescope used                         =  GBT
 Object being observed                  =  J0000=x
 J2000 Right Ascension (hh:mm:ss.ssss)  =  18:00:00.0000
 J2000 Declination     (dd:mm:ss.ssss)  =  -00:30:00.0000
 Epoch of observation (MJD)             =  59313.500000000001000
 Barycentered?           (1=yes, 0=no)  =  1
 Number of bins in the time series      =  100
 Width of each time series bin (sec)    =  0.5
 Any breaks in the data? (1=yes, 0=no)  =  0
 Type of observation (EM band)          =  Radio
 Dispersion measure (cm-3 pc)           =  100
 Central freq of low channel (Mhz)      =  701
 Total bandwidth (Mhz)                  =  200
 Number of channels                     =  100
 Channel bandwidth (Mhz)                =  2
 Any additional notes:
    Number of bins in the time series = 7
"""
RAMP = np.arange(100, dtype="<f4")


def make_dat(folder, inf=INF, data=RAMP, names=("a.dat", "a.inf")):
    (folder / names[1]).write_bytes(inf.encode())
    (folder / names[0]).write_bytes(bytes(data))
    return folder / names[0]


def make_tim(path, data, **keys):
    keys = {"nchans": 1, "data_type": 2, "foff": None, "nbits": 8 * np.asarray(data).itemsize} | keys
    return make_filterbank(path, bytes(data), **keys)


def with_pairs(*pairs):
    lines = "".join(f" On/Off bin pair #  {count}   =  {pair}\n" for count, pair in enumerate(pairs, 1))
    return INF.replace(" Type of", lines + " Type of")


def refusal(path):
    with pytest.raises(InputError) as caught:
        open_series(path)
    assert str(caught.value).startswith(str(path.parent)) and "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("names", [("a.dat", "a.inf"), ("DM1.50.DAT", "DM1.50.INF")])
@pytest.mark.parametrize("named", [0, 1])
@pytest.mark.parametrize("inf", [INF, "\ufeff" + INF.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_dat_opens_by_either_name(tmp_path, names, named, inf):
    path = make_dat(tmp_path, inf, names=names)
    series = open_series(tmp_path / names[named])
    seen = series.observation
    assert is_series(tmp_path / names[named]) and (series.path, series.warnings) == (path, ())
    assert (seen.freqs_mhz.tolist(), seen.channel_width_mhz, seen.duration_s) == ([800], 200, 50)
    assert (seen.source, seen.ra_deg, seen.dec_deg, seen.is_barycentric) == ("J0000=x", 270, -0.5, True)
    assert seen.start_seconds - 43200 == pytest.approx(8.64e-8, rel=1e-3)
    assert series.dm * 4148.808 == pytest.approx(100 / 2.41e-4) and seen.site_m
    assert series.read().dtype == np.float32 and np.array_equal(series.read(), RAMP)


def test_padding_and_infinities_are_nan(tmp_path):
    data = np.where(RAMP == 3, np.float32(np.inf), RAMP)
    samples = open_series(make_dat(tmp_path, with_pairs("12, 96", "0 , 9", "20, 30", "99, 99"), data)).read()
    assert np.flatnonzero(np.isnan(samples)).tolist() == [3, 10, 11, 97, 98, 99]


def test_inf_is_read_by_label_whatever_its_lines(tmp_path):
    head, notes = with_pairs("0 , 89", "99, 99").split(" Any additional")
    x_rays = [
        " Field-of-view diameter (arcsec)        =  3.00",
        " Central energy (kev)                   =  1.0",
    ]
    inf = "\n".join([*x_rays, *reversed(head.splitlines()), " Any additional" + notes])
    series = open_series(make_dat(tmp_path, inf))
    seen = series.observation
    assert (seen.nsamples, seen.tsamp_s, seen.is_barycentric, seen.source) == (100, 0.5, True, "J0000=x")
    np.testing.assert_array_equal(series.read(), np.where(RAMP < 90, RAMP, np.nan))


def test_a_written_inf_keeps_any_name_on_its_line_and_within_prestos_buffers(tmp_path):
    seen = replace(open_series(make_dat(tmp_path)).observation, source="é" * 80, telescope="T" * 80)
    lines = format_inf("a\n Telescope used = b", seen, 10).splitlines()
    assert [line[43:] for line in lines[:4]] == ["a  Telescope used = b", "T" * 39, "Unknown", "é" * 49]


def test_x_rays_have_no_band_or_dm(tmp_path):
    inf = INF.partition("Radio")[0] + "X-ray\n Central energy (kev) = 1\n Energy bandpass (kev) = 5\n"
    series = open_series(make_dat(tmp_path, inf))
    assert series.observation.freqs_mhz.tolist() == [1400] and np.isnan(series.dm)


@pytest.mark.parametrize(
    ("size", "nsamples", "note"), [(243, 60, "cut short: 20 s"), (480, 100, "holds 120")]
)
def test_a_dat_of_another_length_is_read_with_a_warning(tmp_path, size, nsamples, note):
    series = open_series(make_dat(tmp_path, data=bytes(size)))
    assert len(series.read()) == nsamples and series.warnings[0].startswith(f"{series.path}: {note}")


@pytest.mark.parametrize(
    ("inf", "data", "cause"),
    [
        (INF, b"", "is empty"),
        (INF, b"ab", "holds none"),
        ("[Version]\nSignature=x", RAMP, "lacks the line"),
        (INF.replace("0.5", "0,5"), RAMP, "'0,5', not a number"),
        (INF.replace("0.5", "0"), RAMP, "sampling time"),
        (with_pairs("9, 0"), RAMP, "line 11"),
    ],
    ids=range(6),
)
def test_unusable_dat_is_refused(tmp_path, inf, data, cause):
    assert cause in refusal(make_dat(tmp_path, inf, data))


def test_half_a_pair_names_the_other(tmp_path):
    make_dat(tmp_path, names=("a.dat", "b.inf"))
    assert "needs a.inf" in refusal(tmp_path / "a.dat") and "needs b.dat" in refusal(tmp_path / "b.inf")
    assert "cannot be read" in refusal(tmp_path / "c.inf")


@pytest.mark.parametrize(
    ("data", "keys", "expected"),
    [
        (b"\xe4", {"nbits": 1}, [0, 0, 1, 0, 0, 1, 1, 1]),
        (b"\xe4", {"nbits": 2}, [0, 1, 2, 3]),
        (b"\xe4", {"nbits": 4}, [4, 14]),
        (np.uint8([1, 255, 3]), {}, [1, 255, 3]),
        (np.int8([1, -1, 3]), {"signed": -1}, [1, -1, 3]),
        (np.int8([1, -1, -2, 3]), {"signed": 1}, [1, -1, -2, 3]),
        (np.uint8([127, 129, 130, 126]), {"signed": 1}, [127, 129, 130, 126]),
        (np.array([1, 40000, 3], "<u2"), {}, [1, 40000, 3]),
        (np.array([1.5, -2, 3], "<f4"), {}, [1.5, -2, 3]),
        (np.array([1.5, -2, 3], ">f4"), {"order": ">"}, [1.5, -2, 3]),
    ],
)
def test_tim_at_every_depth(tmp_path, data, keys, expected):
    samples = open_series(make_tim(tmp_path / "a.tim", data, **keys)).read()
    assert samples.dtype == np.float32 and samples.tolist() == expected


def test_tim_may_keep_the_channels_of_its_raw_data(tmp_path):
    series = open_series(make_tim(tmp_path / "a.x", RAMP, nchans=101, foff=-2.0, refdm=30.0, barycentric=1))
    seen = series.observation
    assert (seen.freqs_mhz.tolist(), seen.channel_width_mhz, seen.nsamples) == ([1400], 202, 100)
    assert series.dm == 30 and seen.is_barycentric and is_series(series.path)


def test_other_files_are_not_series(tmp_path):
    spectra = make_filterbank(tmp_path / "a.dat", np.zeros((4, 4), np.uint8))
    assert not any(map(is_series, (spectra, tmp_path, tmp_path / "missing.fil")))
    assert "not a time series" in refusal(spectra)
    (tmp_path / "arrivals.tim").write_text("FORMAT 1\n")
    assert "neither" in refusal(tmp_path / "arrivals.tim")
    assert "no series" in refusal(make_tim(tmp_path / "a.tim", RAMP[:0]))
    assert "2 IFs" in refusal(make_tim(tmp_path / "a.tim", RAMP, nifs=2))


@pytest.mark.filterwarnings("error")
@settings(max_examples=100)
@given(st.integers(0, 800), st.integers(0, 9), st.binary(max_size=8))
def test_damage_gives_a_series_or_an_input_error(tmp_path_factory, start, length, patch):
    folder = tmp_path_factory.getbasetemp()
    for path in (make_dat(folder).with_suffix(".inf"), make_tim(folder / "a.tim", RAMP[:9])):
        content = path.read_bytes()
        place = start % len(content)
        path.write_bytes(content[:place] + patch + content[place + length :])
        with suppress(InputError):
            series = open_series(path)
            assert len(series.read()) == series.observation.nsamples


@pytest.mark.parametrize("suffix", [".dat", ".tim"])
def test_real_series_hold_their_pulsar(real_data, suffix):
    series = open_series(real_data / "search" / f"gbt_j1807-0847{suffix}")
    samples = series.read()
    bins = (np.arange(len(samples)) * series.observation.tsamp_s / 0.163713 % 1 * 32).astype(int)
    profile = np.bincount(bins, samples - samples.mean())
    assert profile.max() > 10 * samples.std() * np.sqrt(len(samples) / 32)
    assert series.dm == pytest.approx(112.39, abs=0.011) and not series.warnings
