"""PSRFITS files built card by card, without the package's writer."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from refusing import refusal
from test_formats_filterbank import check_refused_or_sound, noise, read_all

from pulsesift.formats import open_file

CODES = {"|u1": "B", "|i1": "B", ">i2": "I", ">f4": "E", ">f8": "D"}
PRIMARY = {"SIMPLE": "T", "BITPIX": 8, "NAXIS": 0, "OBS_MODE": "'SEARCH'", "BACKEND": "'MB'", "CHAN_DM": "*"}
PRIMARY |= {"STT_IMJD": 60000, "STT_SMJD": 100, "STT_OFFS": "2.5D-1", "IBEAM": "' '", "SRC_NAME": "'A/B'"}
PRIMARY |= {"RA": "'01:00:00'", "DEC": "'-00:30:00'", "OBSBW": None, "TELESCOP": None}


def header_bytes(cards):
    lines = [f"{key:8}= {value} / note" for key, value in cards.items() if value is not None] + ["END"]
    content = "".join(line[:80].ljust(80) for line in lines).encode()
    return content + b" " * (-len(content) % 2880)


def make_psrfits(path, data, nbits=8, columns=None, **cards):
    """`data` is (row, time, polarisation, channel). Samples take 1 ms. None leaves a card or column out."""
    nrows, nsblk, npol, nchan = data.shape
    if nbits < 8:
        bits = np.unpackbits(data.astype(int).astype("u1")[..., None], axis=-1)[..., -nbits:]
        data = np.packbits(bits.reshape(nrows, -1), axis=1)
    cells = {
        "OFFS_SUB": (np.arange(nrows)[:, None] + 0.5) * nsblk * 0.001,
        "DAT_FREQ": 1400.0 + np.arange(nchan),
        "DAT_WTS": np.ones(nchan),
        "DAT_SCL": np.ones(nchan * npol),
        "DAT_OFFS": np.zeros(nchan * npol),
    } | (columns or {})
    table = {
        name: np.broadcast_to(cell, (nrows, np.shape(cell)[-1])).astype(
            ">f8" if name == "OFFS_SUB" else ">f4"
        )
        for name, cell in cells.items()
        if cell is not None
    }
    table["DATA"] = data.reshape(nrows, -1).astype({16: ">i2", 32: ">f4"}.get(nbits, data.dtype))
    rows = np.hstack([np.ascontiguousarray(cell).view("u1") for cell in table.values()])
    subint = {"XTENSION": "'BINTABLE'", "BITPIX": 8, "NAXIS": 2, "NAXIS1": rows.shape[1], "NAXIS2": nrows}
    subint |= {"TFIELDS": len(table), "EXTNAME": "'SUBINT'", "POL_TYPE": "'AABBCRCI'", "TBIN": 0.001}
    subint |= {"NSBLK": nsblk, "NPOL": npol, "NCHAN": nchan, "NBITS": nbits, "CHAN_BW": 1.0}
    for number, (name, cell) in enumerate(table.items(), 1):
        subint |= {
            f"TTYPE{number}": f"'{name}'",
            f"TFORM{number}": f"'{cell.shape[1]}{CODES[cell.dtype.str]}'",
        }
    primary = {key: cards.pop(key, value) for key, value in PRIMARY.items()}
    path.write_bytes(
        header_bytes(primary) + header_bytes(subint | cards) + rows.tobytes() + bytes(-rows.size % 2880)
    )
    return path


def levels(nbits=8, npol=1, nrows=4, nchan=16):
    """Rows of eight samples that use the whole range of the depth."""
    low, high = (-(2**15), 2**15) if nbits >= 16 else (0, 2**nbits)
    data = np.random.default_rng(1).integers(low, high, (nrows, 8, npol, nchan))
    return data if nbits >= 16 else data.astype("u1")


def intensity_of(data, planes=1):
    return data[:, :, :planes].sum(axis=2, dtype=float).reshape(-1, data.shape[-1])


@pytest.mark.parametrize(
    ("nbits", "cards", "expected"),
    [
        (4, {}, [14, 4]),
        (2, {}, [3, 2, 1, 0]),
        (1, {}, [1, 1, 1, 0, 0, 1, 0, 0]),
        (1, {"TFORM6": "'1024X'"}, [1, 1, 1, 0, 0, 1, 0, 0]),
        (1, {"BACKEND": "'FB_1BIT'"}, [0, 0, 1, 0, 0, 1, 1, 1]),
        (4, {"SIGNINT": 1}, [-2, 4]),
        (2, {"SIGNINT": 1}, [-1, -2, 1, 0]),
    ],
)
def test_first_sample_is_in_the_highest_bits(tmp_path, nbits, cards, expected):
    data = np.full((1, 8 * nbits, 1, 16 // nbits), 0xE4, "u1")
    columns = {"DAT_FREQ": 1400.0 + np.arange(16), "DAT_WTS": [1], "DAT_SCL": [1], "DAT_OFFS": [0]}
    path = make_psrfits(tmp_path / "a", data, 8, columns, NBITS=nbits, NCHAN=16, NSBLK=64 // nbits, **cards)
    assert read_all(open_file(path)).intensity().ravel().tolist() == expected * 128


@pytest.mark.parametrize("nchan", [16, 5])
@pytest.mark.parametrize("nbits", [1, 2, 4, 8, 16, 32])
@pytest.mark.parametrize(
    ("npol", "pol_type", "planes"), [(1, "AA+BB", 1), (2, "AABB", 2), (4, "AABBCRCI", 2), (4, "IQUV", 1)]
)
def test_every_depth_and_polarisation_layout(tmp_path, nbits, npol, pol_type, planes, nchan):
    data = levels(nbits, npol, nchan=nchan)
    block = open_file(make_psrfits(tmp_path / "a", data, nbits, POL_TYPE=f"'{pol_type}'")).read(3, 26)
    np.testing.assert_array_equal(block.intensity(), intensity_of(data, planes)[3:29])
    bits = nbits * planes
    assert block.samples.dtype == (np.uint8 if bits <= 8 else np.uint16 if bits == 16 else np.float32)
    assert block.samples.flags.c_contiguous


@pytest.mark.parametrize("tdim", [None, "(16,1,4)", "(1,16,1,4)", "(16,1,8)"])
def test_tdim_is_ignored(tmp_path, tdim):
    path = make_psrfits(tmp_path / "a", levels(4), 4, TDIM6=tdim and f"'{tdim}'")
    np.testing.assert_array_equal(read_all(open_file(path)).samples, intensity_of(levels(4)))


@pytest.mark.parametrize(("dtype", "mean"), [("<i2", 0), ("<u2", 32768)])
def test_sixteen_bits_stored_as_byte_pairs(tmp_path, dtype, mean):
    data = noise(2, 8, 1, 16, mean=mean).astype(dtype)
    data[0] = 0
    path = make_psrfits(tmp_path / "a", data.view("u1"), NBITS=16, NCHAN=16)
    np.testing.assert_array_equal(read_all(open_file(path)).intensity(), intensity_of(data))


def test_signed_bytes_and_tzero(tmp_path):
    data = levels(8, 2).view("i1")
    block = read_all(open_file(make_psrfits(tmp_path / "a", data, SIGNINT=1)))
    np.testing.assert_array_equal(block.intensity(), intensity_of(data, 2))
    block = read_all(open_file(make_psrfits(tmp_path / "b", levels(16), 16, TZERO6=32768)))
    np.testing.assert_array_equal(block.intensity(), intensity_of(levels(16)) + 32768)


@pytest.mark.parametrize("signint", [0, 1])
def test_tzero_and_tscal_come_before_the_rows_own_scales(tmp_path, signint):
    cards = {"TZERO6": -128, "TSCAL6": 0.5, "TSCAL2": 2, "TZERO2": -1800, "SIGNINT": signint, "CHAN_BW": 2}
    file = open_file(make_psrfits(tmp_path / "a", levels(), 8, {"DAT_SCL": np.full(16, 4)}, **cards))
    np.testing.assert_array_equal(read_all(file).intensity(), 4 * (0.5 * intensity_of(levels()) - 128))
    assert file.observation.freqs_mhz.tolist() == list(range(1000, 1032, 2))


@pytest.mark.parametrize(("scaled_pols", "row_type"), [(4, np.float32), (1, np.uint16)])
def test_weights_scales_and_offsets_change_every_row(tmp_path, scaled_pols, row_type):
    data = levels(8, 4)
    scale, offset = np.random.default_rng(2).uniform(1, 9, (2, 4, 1, scaled_pols, 16))
    weights = np.ones((4, 16))
    weights[1:, 3], weights[2, 4] = 0, 0.5
    columns = {"DAT_SCL": scale.reshape(4, -1), "DAT_OFFS": offset.reshape(4, -1), "DAT_WTS": weights}
    file = open_file(make_psrfits(tmp_path / "a", data, 8, columns, ZERO_OFF=-127.5))
    kept = np.where(weights, 1, np.nan)[:, None, None]
    expected = intensity_of(((data - 127.5) * scale + offset) * kept, 2)
    np.testing.assert_allclose(read_all(file).samples, expected, atol=1e-3)
    np.testing.assert_allclose(file.read(16, 8).intensity(), expected[16:24], atol=1e-3)
    assert file.read(16, 8).samples.dtype == row_type


def test_broken_scales_discard_only_their_channel(tmp_path):
    scale = np.r_[np.nan, np.inf, 0, np.ones(13)]
    intensity = read_all(open_file(make_psrfits(tmp_path / "a", levels(), 8, {"DAT_SCL": scale}))).intensity()
    assert np.isnan(intensity[:, :3]).all()
    np.testing.assert_array_equal(intensity[:, 3:], intensity_of(levels())[:, 3:])


def test_header_fields(tmp_path):
    freqs = 1000 + 500 / 4096 * np.arange(4096) + 0.01
    cards = {"CHAN_BW": 500 / 4096, "CHAN_DM": 56.7, "IBEAM": "'07'", "NSTOT": 13, "NSUBOFFS": 10}
    columns = {"DAT_FREQ": freqs, "OFFS_SUB": [[0.084], [0.092]]}
    file = open_file(make_psrfits(tmp_path / "a", levels(nrows=2, nchan=4096), 8, columns, **cards))
    header = file.observation
    assert (header.source, header.beam, header.coherent_dm, header.nsamples) == ("A/B", 7, 56.7, 13)
    assert (header.ra_deg, header.dec_deg, file.warnings) == (15, -0.5, ())
    assert (header.start_day, header.start_seconds) == (60000, pytest.approx(100.33, abs=1e-9))
    assert np.diff(header.freqs_mhz) == pytest.approx(500 / 4096)


@pytest.mark.parametrize(("chan_bw", "ambiguous"), [(4.0, False), (-1.0, True)])
def test_dat_freq_wins_over_the_header(tmp_path, chan_bw, ambiguous):
    file = open_file(make_psrfits(tmp_path / "a", levels(4), 4, CHAN_BW=chan_bw, OBSBW=16 * chan_bw))
    assert file.observation.freqs_mhz.tolist() == list(range(1400, 1416))
    assert (file.observation.channel_width_mhz, file.observation.ambiguous_order) == (1, ambiguous)
    assert "followed DAT_FREQ" in file.warnings[0]


def test_dropped_rows_are_padded(tmp_path):
    file = open_file(
        make_psrfits(tmp_path / "a", levels(), 8, {"OFFS_SUB": np.c_[[0.5, 1.5, 4.5, 5.5]] * 0.008})
    )
    expected = np.insert(intensity_of(levels()), 16, np.full((16, 16), np.nan), axis=0)
    for start, count in (0, 48), (18, 4), (30, 5), (32, 16):
        np.testing.assert_array_equal(file.read(start, count).intensity(), expected[start : start + count])
    assert "0.016 s of dropped rows" in file.warnings[0]


@pytest.mark.parametrize("last", [1e9 + 0.004, 80.004, np.nan, np.inf, 0.004, -5])
def test_wild_offs_sub_does_not_stretch_the_file(tmp_path, last):
    file = open_file(
        make_psrfits(tmp_path / "a", levels(), 8, {"OFFS_SUB": np.c_[[0.004, 0.012, 0.02, last]]})
    )
    assert file.observation.nsamples == 32
    assert "OFFS_SUB" in file.warnings[0]


def test_indexval_times_a_file_without_offs_sub(tmp_path):
    file = open_file(make_psrfits(tmp_path / "a", levels(), 8, {"OFFS_SUB": [0], "INDEXVAL": [11]}))
    assert (file.observation.start_seconds, file.warnings) == (pytest.approx(100.33), ())


def test_single_precision_offs_sub_is_rounded_to_a_row_edge(tmp_path):
    columns = {"OFFS_SUB": None, "SINGLE": [7200.012]}
    file = open_file(make_psrfits(tmp_path / "a", levels(nrows=1), 8, columns, TTYPE5="'OFFS_SUB'"))
    assert file.observation.start_seconds == pytest.approx(100.25 + 7200.008, abs=1e-9)


def test_a_file_cut_in_mid_row_keeps_its_whole_rows(tmp_path):
    path = make_psrfits(tmp_path / "a", levels())
    os.truncate(path, 2 * 2880 + 1000)
    file = open_file(path)
    np.testing.assert_array_equal(read_all(file).samples, intensity_of(levels())[:16])
    assert "0.016 s less" in file.warnings[0]
    os.truncate(path, 2 * 2880 + 100)
    assert "no whole row" in refusal(open_file, path)


def test_rows_past_naxis2_are_not_left_out_in_silence(tmp_path):
    file = open_file(make_psrfits(tmp_path / "a", levels(), NAXIS2=1))
    assert file.observation.nsamples == 8 and "left out 0.024 s" in file.warnings[0]


def test_a_wild_chan_dm_is_ignored(tmp_path):
    file = open_file(make_psrfits(tmp_path / "a", levels(), CHAN_DM=1e12))
    assert file.observation.coherent_dm == 0 and "CHAN_DM" in file.warnings[0]


def test_the_mock_spectrometers_name_for_arecibo_gives_its_site(tmp_path):
    file = open_file(make_psrfits(tmp_path / "a", levels(), TELESCOP="'ARECIBO 305m'"))
    assert file.observation.site_m == pytest.approx((2390487, -5564731, 1994721), abs=1)


@pytest.mark.parametrize("naxis2", [0, 1000])
def test_padding_and_later_extensions_are_not_rows(tmp_path, naxis2):
    path = make_psrfits(tmp_path / "a", levels(), NAXIS2=naxis2)
    path.write_bytes(path.read_bytes() + header_bytes({"XTENSION": "'BINTABLE'"}))
    file = open_file(path)
    assert (file.observation.nsamples, len(file.warnings)) == (32, 1)


@pytest.mark.parametrize(
    ("cards", "cause"),
    [
        ({"OBS_MODE": "'PSR'"}, "fold-mode"),
        ({"EXTNAME": "'IMAGE'"}, "without a SUBINT"),
        ({"POL_TYPE": "'AA+BB'"}, "total intensity"),
        ({"NBITS": 32, "NSBLK": 2}, "type B"),
        ({"NBITS": 4}, "DATA has"),
        ({"NCHAN": 10**9}, "65536"),
        ({"NAXIS1": 10**12}, "NAXIS1"),
        ({"TBIN": "*"}, "TBIN"),
        ({"TBIN": -1.0}, "sampling time"),
        ({"columns": {"DAT_FREQ": np.zeros(16)}}, "frequencies"),
        ({"columns": {"DAT_FREQ": None}}, "DAT_FREQ"),
        ({"columns": {"DAT_SCL": np.ones(5)}}, "DAT_SCL"),
    ],
)
def test_impossible_headers_are_refused(tmp_path, cards, cause):
    assert cause in refusal(open_file, make_psrfits(tmp_path / "a", levels(8, 4), **cards))


def test_threads_read_rows_larger_than_the_cache(tmp_path):
    data = np.random.default_rng(3).integers(0, 256, (2, 600, 4, 1024), "u1")
    file = open_file(make_psrfits(tmp_path / "a", data))
    starts = range(0, 500, 37)
    expected = intensity_of(data, 2)
    with ThreadPoolExecutor(4) as pool:
        for start, block in zip(starts, pool.map(lambda start: file.read(start, 700), starts), strict=True):
            assert np.array_equal(block.samples, expected[start : start + 700])


FUZZED_CARDS = (
    "BITPIX NAXIS NAXIS1 NAXIS2 TFIELDS TFORM1 TFORM2 TFORM6 TTYPE1 TTYPE2 TZERO6 NSBLK NPOL NCHAN NBITS"
)
FUZZED_CARDS += (
    " TBIN CHAN_BW ZERO_OFF SIGNINT NSUBOFFS NSTOT STT_IMJD STT_SMJD STT_OFFS RA DEC IBEAM CHAN_DM"
)
FUZZED_CARDS += " TSCAL1 TSCAL2 TSCAL4 TSCAL6 TZERO1 TZERO2"


@pytest.mark.filterwarnings("error")
@settings(max_examples=200)
@given(
    cards=st.dictionaries(
        st.sampled_from(FUZZED_CARDS.split()),
        st.none() | st.integers() | st.floats() | st.text("'0128BDEX:*/ \n", max_size=6),
        max_size=2,
    ),
    offs_sub=st.none() | st.lists(st.floats(), min_size=4, max_size=4),
    damage=st.dictionaries(st.integers(0, 7000), st.integers(0, 255), max_size=4),
    length=st.none() | st.integers(0, 8000),
)
def test_fuzzed_headers_are_refused_or_sound(tmp_path_factory, cards, offs_sub, damage, length):
    path = tmp_path_factory.getbasetemp() / "fuzzed.fits"
    make_psrfits(path, levels(8, 2), 8, offs_sub and {"OFFS_SUB": np.c_[offs_sub]}, **cards)
    content = bytearray(path.read_bytes())
    for position, byte in damage.items():
        content[position] = byte
    path.write_bytes(content[:length])
    check_refused_or_sound(path)
