from dataclasses import dataclass, replace

import numpy as np
import pytest
from astropy.io import fits
from test_formats_filterbank import KEYS_THAT_ALL_READERS_KNOW, make_filterbank, noise, read_all
from test_formats_psrfits import levels, make_psrfits

from pulsesift.errors import InputError
from pulsesift.formats import Stream, open_file, write_filterbank, write_like, write_psrfits
from pulsesift.formats.sigproc_header import parse_header
from pulsesift.observation import Block, Observation


@dataclass
class ArraySource:
    observation: Observation
    block: Block

    def read(self, start, count):
        assert count <= 1024
        return replace(self.block, samples=self.block.samples[start : start + count])


def source_of(nbits, nchan=16, **fields):
    samples = np.random.default_rng(0).integers(0, 2 ** min(nbits, 16), (2500, nchan))
    header = Observation(
        1500 - 0.5 * np.arange(nchan), 0.5, 98.304e-6, len(samples), nbits, 60123, 4321.123456
    )
    header = replace(header, source="J0000-00", telescope="FAST", beam=4, ra_deg=83.5, dec_deg=-0.25)
    block = Block.unscaled(samples.astype({16: "u2", 32: "f4"}.get(nbits, "u1")))
    return ArraySource(replace(header, **fields), block)


def assert_same_header(read, written):
    for name in "nsamples nbits tsamp_s start_day source telescope beam channel_width_mhz".split():  # noqa: SIM905
        assert getattr(read, name) == getattr(written, name), name
    for name in "freqs_mhz", "start_seconds", "ra_deg", "dec_deg":
        assert getattr(read, name) == pytest.approx(getattr(written, name), abs=1e-6), name


@pytest.mark.parametrize("nchan", [16, 6])
@pytest.mark.parametrize("nbits", [1, 2, 4, 8, 16, 32])
@pytest.mark.parametrize("npol", [None, 1, 2, 4])
def test_written_files_read_back(tmp_path, nbits, npol, nchan):
    source, path = source_of(nbits, nchan), tmp_path / "a"
    write_psrfits(path, source, npol) if npol else write_filterbank(path, source)
    file = open_file(path)
    assert file.warnings == ()
    assert_same_header(file.observation, source.observation)
    np.testing.assert_array_equal(read_all(file).intensity(), source.block.samples)


def test_filterbank_uses_only_keys_that_every_reader_knows(tmp_path):
    write_filterbank(tmp_path / "a", source_of(8))
    values = parse_header((tmp_path / "a").read_bytes()).values
    assert values["data_type"] == 1
    assert set(values) <= KEYS_THAT_ALL_READERS_KNOW


def test_filterbank_keeps_the_site_and_revives_no_discarded_channel(tmp_path):
    source = source_of(8, telescope="PKS", ra_deg=360 - 1e-9)
    source.block.scale[3] = 0
    write_filterbank(tmp_path / "a", source)
    file = open_file(tmp_path / "a")
    assert file.observation.telescope == "Parkes"
    assert parse_header(file.path.read_bytes()).values["src_raj"] == 0
    assert np.flatnonzero(~read_all(file).samples.any(axis=0)).tolist() == [3]


def test_barycentred_data_do_not_become_topocentric_psrfits(tmp_path):
    with pytest.raises(InputError, match="barycentred"):
        write_psrfits(tmp_path / "a", source_of(8, is_barycentric=True))


@pytest.mark.parametrize("write", [write_filterbank, write_psrfits])
def test_uneven_channels_survive(tmp_path, write):
    source = source_of(8, freqs_mhz=np.r_[1000:1004:0.5, 1050:1054:0.5])
    write(tmp_path / "a", source)
    assert_same_header(open_file(tmp_path / "a").observation, source.observation)


def test_astropy_reads_our_psrfits_as_we_do(tmp_path):
    source = source_of(8, coherent_dm=56.7)
    source.block = Block(source.block.samples, np.arange(16, dtype="f4"), np.full(16, 7, "f4"))
    write_psrfits(tmp_path / "a", source, npol=4)
    with fits.open(tmp_path / "a") as hdus:
        hdus.verify("exception")
        rows = hdus["SUBINT"].data
        scale, offset = (rows[name].reshape(3, 1, 4, 16) for name in ("DAT_SCL", "DAT_OFFS"))
        intensity = (rows["DATA"] * scale + offset)[:, :, :2].sum(axis=2).reshape(-1, 16)
        assert hdus[0].header["CHAN_DM"] == 56.7
    np.testing.assert_array_equal(intensity[:2500, 1:], source.block.intensity()[:, 1:])
    np.testing.assert_array_equal(read_all(open_file(tmp_path / "a")).intensity(), source.block.intensity())


def test_a_cut_from_four_polarisations_keeps_values_and_time(tmp_path):
    whole = open_file(make_psrfits(tmp_path / "a", levels(8, 4, nrows=700)))
    header = replace(whole.observation, nsamples=5000, nbits=16, start_seconds=100.25 + 0.123)
    cut = ArraySource(header, whole.read(123, 5000))
    write_psrfits(tmp_path / "cut", cut)
    file = open_file(tmp_path / "cut")
    assert_same_header(file.observation, header)
    np.testing.assert_array_equal(read_all(file).intensity(), cut.block.intensity())
    with fits.open(file.path) as hdus:
        hdus.verify("exception")
        assert (hdus["SUBINT"].header["NPOL"], hdus["SUBINT"].data["DATA"].shape) == (1, (5, 1024, 1, 16))


@pytest.mark.parametrize("write", [write_filterbank, write_psrfits])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, write):
    source = source_of(2)
    source.block.samples[2000, 0] = 4
    (tmp_path / "a").write_text("old")
    with pytest.raises(InputError, match="not 2-bit levels"):
        write(tmp_path / "a", source)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    with pytest.raises(InputError, match="cannot be written"):
        write(tmp_path / "no" / "folder", source)


def test_the_input_is_never_overwritten(tmp_path):
    file = open_file(make_filterbank(tmp_path / "a", noise(8, 4).astype("u1")))
    (tmp_path / "link").symlink_to(file.path)
    with pytest.raises(InputError, match="is the input"):
        write_psrfits(tmp_path / "link", Stream([file]))
    with pytest.raises(InputError, match="is the input"):
        write_like(file.path, file, lambda start, intensity: intensity)


def adding(signal):
    return lambda start, intensity: signal[start : start + len(intensity)]


@pytest.mark.parametrize("nbits", [2, 4, 8, 16, 32])
@pytest.mark.parametrize("npol", [1, 4])
def test_a_fraction_of_a_level_is_added_without_bias(tmp_path, nbits, npol):
    data = np.random.default_rng(0).integers(0, 3, (3, 1000, npol, 15), "u1")
    columns = {
        "DAT_SCL": np.random.default_rng(1).uniform(2, 4, (3, 15 * npol)),
        "DAT_WTS": np.arange(15) > 0,
    }
    file = open_file(make_psrfits(tmp_path / "a", data, nbits, columns))
    signal = np.zeros((3000, 15), "f4")
    signal[500:2500, :10] = 0.5
    write_like(tmp_path / "b", file, adding(signal))
    added = read_all(open_file(tmp_path / "b")).intensity() - read_all(file).intensity()
    assert added[500:2500, 1:10].mean() == pytest.approx(0.5, abs=0.03)
    assert not np.nan_to_num(added[signal == 0]).any()
    write_like(tmp_path / "c", file, adding(signal))
    assert (tmp_path / "b").read_bytes() == (tmp_path / "c").read_bytes()


@pytest.mark.parametrize("nbits", [1, 2, 8, 16, 32])
def test_only_the_changed_sample_differs_on_disk(tmp_path, nbits):
    data = levels(nbits, 4, nchan=5)
    file = open_file(make_psrfits(tmp_path / "a", data, nbits, POL_TYPE="'IQUV'"))
    signal = np.zeros((32, 5), "f4")
    signal[11, 2] = -1 if data[1, 3, 0, 2] > 0 else 1
    write_like(tmp_path / "b", file, adding(signal))
    data[1, 3, 0, 2] = int(data[1, 3, 0, 2]) + signal[11, 2]
    expected = make_psrfits(tmp_path / "c", data, nbits, POL_TYPE="'IQUV'")
    assert (tmp_path / "b").read_bytes() == expected.read_bytes()


def test_additions_clip_at_the_ends_of_the_range(tmp_path):
    file = open_file(make_filterbank(tmp_path / "a", np.array([[100, -100, -5]], "i1"), signed=-1))
    write_like(tmp_path / "b", file, adding(np.array([[1e3, -1e3, 10]], "f4")))
    assert read_all(open_file(tmp_path / "b")).intensity().tolist() == [[127, -128, 5]]
