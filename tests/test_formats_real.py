"""Files as telescopes and other programs wrote them."""

import csv
import subprocess
import sys

import numpy as np
import pytest
from astropy.io import fits
from refusing import refusal
from test_formats_filterbank import make_filterbank, read_all
from test_formats_psrfits import levels, make_psrfits

from pulsesift.formats import open_file
from pulsesift.survey.grouping import find_streams

REFUSED = {
    "search/fake_16bit_header_only.fil": "no data",
    "search/parkes_uwl_header_only_0.sf": "no whole row",
    "search/gbt_j1807-0847.tim": "time series",
    "search/gbt_j1807-0847.dat": "time series",
    "search/gbt_j1807-0847.inf": "time series",
    "folded/archives/J1827-0750_2020-01-10-08_29_29_zap.ar": "fold-mode",
}


@pytest.fixture
def intensity(real_data):
    return lambda name: read_all(open_file(real_data / "search" / name)).intensity()


def test_every_listed_file_matches_its_description(real_data):
    with (real_data / "search.csv").open() as listing:
        rows = [
            r for r in csv.DictReader(listing) if r["file"].startswith("search/") and r["file"] not in REFUSED
        ]
    assert len(rows) >= 15
    for row in rows:
        file = open_file(real_data / row["file"])
        header = file.observation
        found = header.nbits, header.nchan, header.freqs_mhz[0], header.tsamp_s, header.channel_width_mhz
        listed = [abs(float(row[key])) for key in ("nbits", "nchan", "fch1_mhz", "tsamp_s", "foff_mhz")]
        assert found == pytest.approx(listed), file.path
        assert header.duration_s == pytest.approx(float(row["duration_s"]), abs=1e-5), file.path
        assert header.ambiguous_order == ("bad_freq_order" in row["file"]), file.path
        assert np.isfinite(read_all(file).intensity()).all(), file.path


@pytest.mark.parametrize(("name", "cause"), REFUSED.items())
def test_unsearchable_files_are_refused(real_data, name, cause):
    assert cause in refusal(open_file, real_data / name)


def test_one_burst_in_both_formats(real_data, intensity):
    data = intensity("askap_frb180417_beam28.fil")
    np.testing.assert_array_equal(intensity("askap_frb180417_beam28.fits")[:5120], data)
    header = open_file(real_data / "search/askap_frb180417_beam28.fits").observation
    shifts = np.rint(474.8 * header.unit_delays_s / header.tsamp_s).astype(int)
    series = sum(data[shift : shift + 4000, channel] for channel, shift in enumerate(shifts))
    assert series.argmax() * header.tsamp_s == pytest.approx(2.0295, abs=0.003)


@pytest.mark.parametrize(("nbits", "least"), [(2, 0.9), (1, 0.75)])
def test_requantised_copies_follow_the_original_channel_by_channel(intensity, nbits, least):
    pair = intensity("parkes_uwl_8bit_part1.fil"), intensity(f"parkes_uwl_{nbits}bit_part1.fil")
    a, b = (data - data.mean(axis=0) for data in pair)
    assert (a * b).mean() / a.std() / b.std() > least


def test_four_bit_parkes_data_agree_with_astropy(real_data, intensity):
    with fits.open(real_data / "search/parkes_uwl_4bit_4pol.sf") as hdus:
        rows = hdus["SUBINT"].data
        raw = np.stack([rows["DATA"] >> 4, rows["DATA"] & 15], axis=-1).reshape(2, 2048, 4, 416)
        scale, offset = (rows[name].reshape(2, 1, 4, 416) for name in ("DAT_SCL", "DAT_OFFS"))
        expected = ((raw - 7.5) * scale + offset)[:, :, :2].sum(axis=2).reshape(-1, 416)
    assert (np.abs(intensity("parkes_uwl_4bit_4pol.sf") - expected) < 1e-5 * expected.max(axis=0)).all()


def test_only_the_two_parkes_parts_join(real_data):
    streams, errors = find_streams([real_data / "search"])
    joined = [[file.path.name for file in stream.files] for stream in streams if len(stream.files) > 1]
    assert joined == [["parkes_uwl_8bit_part1.fil", "parkes_uwl_8bit_part2.fil"]]
    assert len(errors) == 2


def test_headers_open_without_numba_or_astropy(tmp_path):
    make_psrfits(tmp_path / "a.fits", levels(2, 4), 2)
    make_filterbank(tmp_path / "b.fil", np.zeros((8, 4, 4), "u1"), signed=1)
    script = (
        "import sys; from pulsesift.survey.grouping import find_streams;"
        "print(len(find_streams(['.'])[0]), *{'numba', 'astropy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).split() == [b"2"]
