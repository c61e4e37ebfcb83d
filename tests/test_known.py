"""Catalogues, and the names that they give to pulses and folds."""

import csv
import gzip
import math
from dataclasses import replace

import numpy as np
import pytest
from folded_files import pulsar_cube, write_pfd
from test_beams import pulse, stream

import pulsesift
from pulsesift.errors import InputError
from pulsesift.formats.angles import direction
from pulsesift.formats.catalogue import read_catalogue
from pulsesift.formats.folded import read_fold
from pulsesift.results.folded import Folded
from pulsesift.results.ranking import Screened
from pulsesift.survey.known import name_of_fold, name_of_pulse

PSRCAT = """#CATALOGUE made up
PSRJ J0400+5000 abc+01
PSRB B0356+49
RAJ 04:00:00.0 2 abc+01
DECJ +50:00:00 3
DM 30.00 2
F0 2.00000000 4
S400 7000
@---
PSRJ J0600+2326
ELONG 90.0000
ELAT 0.0000
DM 60.00
P0 0.03000000
P1 4.0E-13
PEPOCH 50000
@---
PSRJ J1000-0030
RAJ 10:00:00
DECJ -00:30:00
DM 90.00
P0 0.004000000
A1 2.0
PB 0.2
@---
PSRJ J1200+10
RAJ 12:00
DECJ +10
DM 120.0
P0 1.700000
@---
"""
BRIGHT, YOUNG, BINARY, ROUGH = (60.0, 50.0), (90.0, 23.4393), (150.0, -0.5), (180.0, 10.0)
NOWHERE = (math.nan, math.nan)


def catalogue_of(folder, text):
    (folder / "sources").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_catalogue(folder / "sources")


@pytest.fixture
def catalogue(tmp_path):
    return catalogue_of(tmp_path, gzip.compress(PSRCAT.encode()))


@pytest.fixture(scope="module")
def atnf(real_data):
    return read_catalogue(real_data / "catalogues/psrcat_v2.7.0.db.gz")


def fold(period_s, dm, position, beam_deg=0.2):
    return Screened(
        None, 0, period_s, dm, *[1.0] * 7, ra_deg=position[0], dec_deg=position[1], beam_deg=beam_deg
    )


@pytest.mark.parametrize(
    ("row", "name"),
    [
        (fold(0.50005, 31, BRIGHT), "B0356+49"),
        (fold(0.5002, 30, BRIGHT), ""),
        (fold(0.5, 45, BRIGHT), ""),
        (fold(0.25, 30, BRIGHT), "B0356+49 (1/2)"),
        (fold(1.5, 30, BRIGHT), "B0356+49 (3/1)"),
        (fold(0.5 * 7 / 13, 30, BRIGHT), "B0356+49 (7/13)"),
        (fold(1.7 * 7 / 13, 120, ROUGH), ""),
        (fold(8.0, 0, BRIGHT), ""),
        (fold(0.5, math.nan, BRIGHT), "B0356+49"),
        (fold(math.nan, 30, BRIGHT), ""),
        (fold(0.5, 30, (60, 52)), "B0356+49"),
        (fold(0.5, 30, (60, 60)), ""),
        (fold(0.004, 90, (150, 1.5)), ""),
        (fold(0.004, 90, (150, 1.5), beam_deg=3), "J1000-0030"),
        (fold(1.7, 120, (180, 10.9)), "J1200+10"),
        (fold(0.0040028, 90, BINARY), "J1000-0030"),
        (fold(0.004006, 90, BINARY), ""),
        (fold(0.03035, 60, YOUNG), "J0600+2326"),
        (fold(0.0295, 60, YOUNG), ""),
        (fold(0.25, 30, NOWHERE), "B0356+49 (1/2)"),
        (fold(0.5, 30, (0, 0)), "B0356+49"),
        (fold(0.5, 35, BRIGHT), "B0356+49"),
        (fold(0.5, 35, NOWHERE), ""),
        (fold(0.5 * 7 / 13, 30, NOWHERE), ""),
        (fold(0.5, math.nan, NOWHERE), ""),
    ],
)
def test_names_of_folds(catalogue, row, name):
    assert name_of_fold(catalogue, row) == name


@pytest.mark.parametrize(("mjd", "name"), [(60000, "J0600+2326"), (55000, "")])
def test_a_dated_fold_must_fit_the_spin_down(catalogue, mjd, name):
    row = Folded(None, 0, 0.0303456, 60, *[1.0] * 7, *[math.nan] * 5, mjd, *[math.nan] * 4, "", "")
    assert name_of_fold(catalogue, replace(row, ra_deg=YOUNG[0], dec_deg=YOUNG[1])) == name


@pytest.mark.parametrize(
    ("dm", "header", "name"),
    [
        (90.5, {"ra_deg": 150.0, "dec_deg": -0.4}, "J1000-0030"),
        (95, {"ra_deg": 150.0, "dec_deg": -0.4}, ""),
        (90, {"ra_deg": 150.0, "dec_deg": 0.1}, ""),
        (90, {"ra_deg": 150.0, "dec_deg": 0.1, "telescope": "MeerKAT"}, "J1000-0030"),
        (30, {"ra_deg": 60.0, "dec_deg": 50.6}, "B0356+49"),
        (90, {}, "J1000-0030"),
        (91.7, {}, ""),
    ],
)
def test_names_of_pulses(catalogue, dm, header, name):
    assert name_of_pulse(catalogue, pulse(stream(**header), 10, dm=dm)) == name


@pytest.mark.parametrize(
    ("source", "name"), [("", ""), ("PSR_J0400+5000", "B0356+49"), ("0356+49", "B0356+49")]
)
def test_a_large_catalogue_names_only_the_target_without_a_position(tmp_path, source, name):
    assert name_of_pulse(catalogue_of(tmp_path, PSRCAT * 3), pulse(stream(source=source), 10, dm=30)) == name


def test_a_crowded_beam_names_only_the_best_placed(tmp_path):
    rows = "".join(f"s{n},60,{20 + n / 50},{100 + n / 2:.2f}\n" for n in range(50))
    crowd, beam = (
        catalogue_of(tmp_path, f"name,ra,dec,dm\n{rows}"),
        stream(telescope="", ra_deg=60.0, dec_deg=20.0),
    )
    assert [name_of_pulse(crowd, pulse(beam, 10, dm=dm)) for dm in (100, 115)] == ["s0", ""]


@pytest.mark.parametrize(
    "text",
    [
        "name,ra,dec,dm,period_s\nMy source,04:00:00,-00:30:00,30.5,0.25\n",
        "\ufeffSources\r\n\r\nName;RA (deg);Dec (deg);DM (pc cm-3);Period (ms)\r\n"
        " My source ;60;-0,5;30,5;250\r\n;;;;\r\n",
        "#;PSRJ;RAJ;DECJ;DM;F0;P1\n;;(hms);(dms);(cm^-3 pc);(Hz);\n1;My source;04:00;-00:30;30.5;4;*\n",
        "#;PSRJ;RAJD;DECJD;DM;P0\n;;(deg);(deg);(cm^-3 pc);(s)\n1;My source;60;-0.5;30.5;0.25\n",
        "source\tra\tdec\tdm\tp0\tnotes\nMy source\t4h00m00s\t\u22120d30m00s\t30.5\t2.5E-1\tseen, twice\n",
        'name,ra,dec,dm,p0,notes\nMy source,60,-0.5,30.5,0.25,"two\nlines"\n',
        'name ra dec dm period\n"My source"  60.0 -0.5 30.5 .25\n# a remark\n',
    ],
)
def test_tables_as_users_save_them(tmp_path, text):
    table = catalogue_of(tmp_path, text)
    assert table.names == ("My source",)
    assert table.sources[["dm", "period_s"]].tolist() == [(30.5, 0.25)]
    np.testing.assert_allclose(table.sources["direction"][0], direction(60, -0.5))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "neither psrcat.db nor a table"),
        ("name,dm\n", "lists no sources"),
        ("name,dm\na,thirty", "line 2: DM is 'thirty'"),
        ("name,dm\na,30,5", "line 2: has 3 columns"),
        ('name,dm,notes\na,30,"open\nb,40,', "not a well-formed table"),
        ("name,dm\n,30", "line 2: has no name"),
        ("name,dm\n=1+1,30", "line 2: the name"),
        ("name,p0\na,0", "line 2: P0 is 0"),
        ("name,dm,ra,dec\na,3,5.5,20", "hours or degrees"),
        ("name,dm,ra,dec\na,3,25:00:00,20", "not hh:mm:ss"),
        ("name,dm,ra,dec\na,3,50,95", "not between -90 and 90"),
        ("name,dm,ra\na,3,50", "only one of RA and Dec"),
        ("name,dm,period (us)\na,3,50", "'period .us.' has a unit"),
        (PSRCAT[:-9], "cut short"),
        (PSRCAT.replace("@---\n", "", 1), "line 9: a line that starts with @"),
        (gzip.compress(PSRCAT.encode(), mtime=0)[:-20], "damaged gzip"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_bad_catalogues_say_why(tmp_path, text, message):
    with pytest.raises(InputError, match=f"sources: .*{message}"):
        catalogue_of(tmp_path, text)


def test_a_fold_knows_its_beam(tmp_path):
    new, old = (read_fold(write_pfd(tmp_path / "a.pfd", pulsar_cube(), old=old)) for old in (False, True))
    assert (new.ra_deg, new.dec_deg) == pytest.approx((82.99458, 33.14792))
    assert new.beam_deg * new.freqs_mhz.mean() == pytest.approx(68.7, rel=0.01)
    assert math.isnan(old.ra_deg)


def test_real_candidates_get_their_names(real_data, atnf):
    usual = dict(zip(atnf.other_names, atnf.names, strict=True))
    with (real_data / "folded.csv").open(encoding="utf-8") as table:
        rows = [row for row in csv.DictReader(table) if row["file"]]
    for row in rows:
        read = read_fold(real_data / row["file"])
        name = name_of_fold(atnf, fold(read.period_s, read.dm, (read.ra_deg, read.dec_deg), read.beam_deg))
        ratio = f" ({row['period_ratio']})" if row["label"] == "harmonic" else ""
        assert name == usual.get(row["psr"], "") + ratio, row["file"]


def test_a_real_series_is_named(real_data):
    series, psrcat = real_data / "search/gbt_j1807-0847.dat", real_data / "catalogues/psrcat_v2.7.0.db.gz"
    assert pulsesift.periodic(series, catalogue=psrcat, threads=1).candidates[0].known == "B1804-08"
