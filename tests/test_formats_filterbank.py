"""Filterbank files built byte by byte, without the package's writer."""

import io
import struct
import threading
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from refusing import refusal

from pulsesift.errors import InputError
from pulsesift.formats import open_file, pipe

INTEGER_KEYS = {"nchans", "nbits", "nifs", "data_type", "telescope_id", "ibeam", "nsamples", "barycentric"}
KEYS_THAT_ALL_READERS_KNOW = INTEGER_KEYS - {"nsamples"} | {"machine_id", "source_name", "src_raj", "src_dej"}
KEYS_THAT_ALL_READERS_KNOW |= {"tstart", "tsamp", "fch1", "foff"}


def text(value, order="<"):
    return struct.pack(order + "i", len(value)) + value.encode()


def frequency_table(freqs_mhz):
    entries = b"".join(text("fchannel") + struct.pack("<d", freq) for freq in freqs_mhz)
    return text("FREQUENCY_START") + entries + text("FREQUENCY_END")


def make_filterbank(path, data, extra=b"", order="<", **keys):
    """`data` is (time, [IF,] channel) or bytes. A key set to None is left out."""
    defaults = {"nifs": 1, "tsamp": 0.001, "tstart": 60000.5, "fch1": 1500.0, "foff": -1.0}
    if isinstance(data, np.ndarray):
        nifs = data.shape[1] if data.ndim == 3 else 1
        defaults |= {"nchans": data.shape[-1], "nbits": 8 * data.itemsize, "nifs": nifs}
        data = data.tobytes()
    header = text("HEADER_START", order) + extra
    for key, value in (defaults | keys).items():
        if isinstance(value, str):
            header += text(key, order) + text(value, order)
        elif value is not None:
            code = "b" if key == "signed" else "i" if key in INTEGER_KEYS else "d"
            header += text(key, order) + struct.pack(order + code, value)
    path.write_bytes(header + text("HEADER_END", order) + data)
    return path


def noise(*shape, mean=100, seed=0):
    return np.random.default_rng(seed).normal(mean, 10, shape).round()


def read_all(source):
    return source.read(0, source.observation.nsamples)


def check_refused_or_sound(path):
    try:
        file = open_file(path)
    except InputError:
        refusal(open_file, path)
        return
    header = file.observation
    assert 0 < header.nsamples * header.nchan <= 101 * 8 * path.stat().st_size
    assert 0 < header.unit_sweep_s < np.inf and 0 < header.duration_s < np.inf
    assert header.channel_width_mhz > 0 and np.isfinite(header.mjd())
    assert all(note.isprintable() for note in file.warnings)
    assert read_all(file).samples.shape == (header.nsamples, header.nchan)


def piped(content):
    """The header and the samples, as they come through a pipe."""
    intake = pipe.Intake(io.BytesIO(content))
    try:
        source, blocks = pipe.FilterbankPipe(Path("pipe"), intake, threading.Event()), []
        while source.has_more or not intake.has_ended:
            blocks.append(source.take(1024))
        return source.observation, np.concatenate([block.samples for block in blocks if block])
    finally:
        intake.end()


def check_piped_like_the_file(path):
    try:
        file = open_file(path)
    except InputError:
        with pytest.raises(InputError):
            piped(path.read_bytes())
    else:
        np.testing.assert_array_equal(piped(path.read_bytes())[1], read_all(file).samples)


@pytest.mark.parametrize(
    ("nbits", "levels"), [(4, [4, 14]), (2, [0, 1, 2, 3]), (1, [0, 0, 1, 0, 0, 1, 1, 1])]
)
def test_first_sample_is_in_the_lowest_bits(tmp_path, nbits, levels):
    path = make_filterbank(tmp_path / "a", b"\xe4" * 300, nbits=nbits, nchans=100 * len(levels))
    samples = read_all(open_file(path)).samples
    assert samples.dtype == np.uint8
    assert samples.tolist() == [levels * 100] * 3


def test_spectra_need_not_start_on_a_byte(tmp_path):
    file = open_file(make_filterbank(tmp_path / "a", b"\xe4\x1b\xe4", nbits=2, nchans=3))
    assert file.read(1, 2).samples.tolist() == [[3, 3, 2], [1, 0, 0]]
    assert (file.observation.nsamples, file.warnings) == (4, ())


@pytest.mark.parametrize("dtype", ["<u1", "<u2", "<f4", ">u2", ">f4"])
def test_wide_samples_keep_their_type(tmp_path, dtype):
    data = (noise(50, 7) * (1 if dtype == "<u1" else 400)).astype(dtype)
    samples = open_file(make_filterbank(tmp_path / "a", data, order=dtype[0])).read(3, 40).samples
    assert samples.dtype == np.dtype(dtype[1:]) and samples.flags.c_contiguous
    np.testing.assert_array_equal(samples, data[3:43])


@pytest.mark.parametrize(
    ("flag", "dtype", "mean", "note"),
    [(-1, "i1", 0, None), (0, "u1", 128, None), (1, "i1", 0, "as signed"), (1, "u1", 128, "as unsigned")],
)
def test_both_meanings_of_signed(tmp_path, flag, dtype, mean, note):
    data = noise(1024, 16, mean=mean).astype(dtype)
    file = open_file(make_filterbank(tmp_path / "a", data, signed=flag))
    assert read_all(file).samples.dtype == np.uint8
    np.testing.assert_array_equal(read_all(file).intensity(), data)
    assert [note in warning for warning in file.warnings] == ([True] if note else [])


@pytest.mark.parametrize(("dtype", "mean"), [("i1", 0), ("u1", 200)])
def test_lost_data_do_not_decide_the_sign(tmp_path, dtype, mean):
    data = noise(1024, 512, mean=mean).astype(dtype)
    data[200:800] = 0
    file = open_file(make_filterbank(tmp_path / "a", data, signed=1))
    np.testing.assert_array_equal(read_all(file).intensity(), data)


@pytest.mark.parametrize(
    ("means", "summed"), [([150, 160], 2), ([150, 160, 60, 60], 2), ([150, 60, 60, 60], 1)]
)
def test_several_ifs_give_total_intensity(tmp_path, means, summed):
    data = (noise(64, len(means), 16, mean=0) + np.array(means)[:, None]).astype("u1")
    file = open_file(make_filterbank(tmp_path / "a", data))
    np.testing.assert_array_equal(read_all(file).samples, data[:, :summed].sum(axis=1))
    assert len(file.warnings) == (len(means) == 4)


def test_unknown_keys_are_skipped_and_named(tmp_path):
    values = {
        "four": struct.pack("<i", 7),
        "eight": struct.pack("<d", 2),
        "one": b"\1",
        "words": text("a_word"),
    }
    extra = b"".join(text(key) + value for key, value in (values | {"bare": b""}).items())
    data = noise(8, 4).astype("u1")
    file = open_file(make_filterbank(tmp_path / "a", data, extra, refdm=0.0, period=0.1, data_type=0))
    np.testing.assert_array_equal(read_all(file).samples, data)
    assert file.warnings == ("ignored the unknown header keys four, eight, one, words, bare",)


def test_frequency_table_with_a_hole(tmp_path):
    freqs = np.delete(1500 - 0.5 * np.arange(1124), np.s_[300:400])
    extra = frequency_table(freqs)
    path = make_filterbank(tmp_path / "a", np.zeros((2, 1024), "u1"), extra, fch1=None, foff=None)
    header = open_file(path).observation
    np.testing.assert_array_equal(header.freqs_mhz, freqs)
    assert (header.channel_width_mhz, header.nsamples) == (0.5, 2)


def test_a_long_piped_header_is_not_parsed_once_for_each_byte(tmp_path, monkeypatch):
    freqs = 1500 - 0.1 * np.arange(4096)
    path = make_filterbank(tmp_path / "a", np.zeros((8, 4096), "u1"), frequency_table(freqs))
    attempts, parse = iter(range(20)), pipe.parse_header
    monkeypatch.setattr(pipe, "parse_header", lambda data: (next(attempts), parse(data))[1])
    np.testing.assert_array_equal(piped(path.read_bytes())[0].freqs_mhz, freqs)


def test_header_fields(tmp_path):
    keys = {"source_name": "B0000\n", "src_raj": 53431.9, "src_dej": -3015.0, "telescope_id": 21, "ibeam": 3}
    header = open_file(make_filterbank(tmp_path / "a", np.zeros((2, 4), "u1"), foff=2.0, **keys)).observation
    assert (header.source, header.telescope, header.beam) == ("B0000", "FAST", 3)
    assert (header.ra_deg, header.dec_deg) == pytest.approx((83.6329167, -0.5041667))
    assert (header.start_day, header.start_seconds) == (60000, 43200)
    assert header.freqs_mhz.tolist() == [1500, 1502, 1504, 1506]


def test_degrees_are_not_taken_for_minutes_and_seconds(tmp_path):
    path = make_filterbank(tmp_path / "a", np.zeros((2, 4), "u1"), src_raj=283.6, src_dej=-72.5)
    header = open_file(path).observation
    assert (header.ra_deg, header.dec_deg) == (None, None)


@pytest.mark.parametrize(("keys", "note"), [({}, "end after 0.01 s"), ({"nsamples": 510}, "0.5 s less")])
def test_a_file_cut_short_opens_with_a_warning(tmp_path, keys, note):
    file = open_file(make_filterbank(tmp_path / "a", bytes(43), nchans=4, nbits=8, **keys))
    assert file.observation.nsamples == 10
    assert note in file.warnings[0]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"nchans": 2**31 - 1}, "65536"),
        ({"nchans": 1}, "time series"),
        ({"nchans": 65536}, "no data"),
        ({"nchans": None}, "lacks nchans"),
        ({"data_type": 2}, "time series"),
        ({"nbits": 3}, "3-bit"),
        ({"nifs": -1}, "polarisations"),
        ({"tsamp": 0.0}, "sampling time"),
        ({"tsamp": np.nan}, "sampling time"),
        ({"fch1": 2.0}, "frequencies"),
        ({"foff": np.inf}, "frequencies"),
        ({"foff": 0.0}, "neither rise nor fall"),
        ({"tstart": np.inf}, "not a date"),
    ],
)
def test_impossible_headers_are_refused(tmp_path, keys, cause):
    assert cause in refusal(open_file, make_filterbank(tmp_path / "a", np.zeros((8, 4), "u1"), **keys))


def test_other_things_are_refused(tmp_path):
    path = tmp_path / "a.fil"
    assert "No such file" in refusal(open_file, path)
    assert "not a regular file" in refusal(open_file, tmp_path)
    for content, cause in (b"", "empty"), (b"%PDF", "not a SIGPROC"), (text("HEADER_START"), "cut short"):
        path.write_bytes(content)
        assert cause in refusal(open_file, path)


def test_reads_past_the_data_fail(tmp_path):
    file = open_file(make_filterbank(tmp_path / "a", np.zeros((8, 4), "u1")))
    with pytest.raises(IndexError):
        file.read(4, 5)
    file.path.write_bytes(file.path.read_bytes()[:-1])
    with pytest.raises(InputError, match="shorter"):
        file.read(0, 8)


@pytest.mark.filterwarnings("error")
@settings(max_examples=200)
@given(
    keys=st.dictionaries(st.sampled_from(sorted(INTEGER_KEYS)), st.integers(-2, 33), max_size=2),
    floats=st.dictionaries(
        st.sampled_from(["tsamp", "tstart", "fch1", "foff", "src_raj"]), st.floats(), max_size=1
    ),
    damage=st.dictionaries(st.integers(0, 200), st.integers(0, 255), max_size=2),
    length=st.none() | st.integers(0, 200),
)
def test_fuzzed_headers_are_refused_or_sound(tmp_path_factory, keys, floats, damage, length):
    path = tmp_path_factory.getbasetemp() / "fuzzed.fil"
    make_filterbank(path, noise(32, 8).astype("u1"), source_name="x", signed=1, **keys, **floats)
    content = bytearray(path.read_bytes())
    for position, byte in damage.items():
        content[position] = byte
    path.write_bytes(content[:length])
    check_refused_or_sound(path)
    check_piped_like_the_file(path)
