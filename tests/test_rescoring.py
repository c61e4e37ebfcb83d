"""`search --candidates`. The lists are written here from each program's conventions, not with our own."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from searching import FALLING, RISING, assert_found, read_table, run, search

from pulsesift.barycentre import barycentric_delays_s
from pulsesift.bursts import chain
from pulsesift.bursts.listed import assign, pin_lists
from pulsesift.bursts.settings import Settings
from pulsesift.errors import InputError
from pulsesift.formats import Stream, open_file, write_filterbank
from pulsesift.formats.pulse_conventions import HEIMDALL, PRESTO, YOUR
from pulsesift.formats.pulse_lists import read_pulse_list
from pulsesift.simulate import Burst, Simulation

BURST = Burst(200, 0.8, 25, 4e-3)
HEADING = "# DM      Sigma      Time (s)     Sample    Downfact\n"


def presto(dm, time_s, samples, bin_s=5e-4):
    sample = round(time_s / bin_s)
    return f"{dm:7.2f} {9:7.2f} {sample * bin_s:13.6f} {sample:10d}     {samples:3d}\n"


def heimdall(dm, time_s, code):
    return f"12.5\t{round(time_s / 2.5e-4)}\t{time_s:g}\t{code}\t77\t{dm}\t40\t1\t2\t\n"


def transientx(dm, time_s, file, band="1248\t1500"):
    return f"cfbf00000\t1\t{FALLING.mjd(time_s):.15f}\t{dm}\t4.00\t12.5\t{band}\tmy plot.png\t1\t{file}\n"


def inf(mjd, is_barycentric=0, dm=200):
    return (
        " J2000 Right Ascension = 16:00:00.0\n J2000 Declination (dd:mm:ss.ssss) = -20:00:00\n"
        f" Epoch of observation (MJD) = {mjd:.15f}\n Barycentered? (1 yes, 0 no) = {is_barycentric}\n"
        " Number of bins in the time series = 4000000\n Width of each time series bin (sec) = 0.0005\n"
        f" Dispersion measure (cm-3 pc) = {dm}\n"
    )


def written(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="utf-8", newline="")
    return path


def header_only(path, observation=FALLING, **changes):
    path.parent.mkdir(exist_ok=True)
    write_filterbank(path, Simulation(replace(observation, nsamples=64, **changes)))
    return open_file(path)


def sweeps(path, *streams):
    return [[row.sweep for row in rows] for rows in assign(pin_lists([path]), streams).listed.values()]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    simulation, path = (
        Simulation(RISING, (BURST, Burst(90, 1.5, 25, 2e-3))),
        tmp_path_factory.mktemp("raw") / "a.fil",
    )
    write_filterbank(path, simulation)
    return path, simulation.tracks[:1]


@pytest.mark.parametrize("program", ["presto", "heimdall", "transientx", "your"])
def test_only_the_listed_burst_is_found_by_each_programs_conventions(tmp_path, data, program):
    path, tracks = data
    time_s = tracks[0].centre_s
    lowest_s = time_s + 4148.808 * 200 * (1248**-2 - 1500**-2)
    text = {
        "presto": HEADING + presto(203, time_s, 9),
        "heimdall": heimdall(197, time_s, 4),
        "transientx": transientx(200, time_s, "/else where/a.fil"),
        "your": f",file,snr,stime,width,dm,label,chan_mask_path,num_files\n0,a.fil,9,{lowest_s},4,200,0,,1\n",
    }[program]
    outcome = search(tmp_path, path, "--candidates", written(tmp_path / "list.txt", text))
    assert outcome.status == 0
    assert_found(outcome.rows, tracks, RISING)
    assert outcome.rows[0]["listed"] == f"list.txt:{text.count(chr(10))}"


def test_every_row_of_many_lists_comes_out_and_a_changed_list_is_scored_again(tmp_path, data, monkeypatch):
    monkeypatch.setattr(chain, "MOST_REJECTED", 1)
    path, tracks = data
    time_s = tracks[0].centre_s
    rows = [presto(200, time_s, 9), presto(300, 0.3, 2), presto(200, 50, 2), presto(900, 0.1, 2)]
    lists = [
        written(tmp_path / "a_DM1.singlepulse", HEADING + "".join(rows)),
        written(tmp_path / "a_DM2.singlepulse", HEADING + presto(204, time_s, 14)),
        written(tmp_path / "a_DM3.singlepulse", ""),
    ]
    outcome = search(tmp_path, path, "--dm-max", 500, "--candidates", *lists)
    assert_found(outcome.rows, tracks, RISING)
    reasons = {row["listed"]: row["rejection"] for row in read_table(outcome.out / "rejected.csv")}
    (repeat,) = {"a_DM1.singlepulse:2", "a_DM2.singlepulse:2"} - {outcome.rows[0]["listed"]}
    assert reasons == {
        repeat: "a repeat of another row",
        "a_DM1.singlepulse:3": "S/N is below the limit",
        "a_DM1.singlepulse:4": "the time is outside the data",
        "a_DM1.singlepulse:5": "DM is outside the range searched",
    }
    assert len(json.loads((outcome.out / "search.json").read_text())["settings"]["candidates"]) == 3
    written(lists[2], HEADING + presto(90, 1.5, 4))
    assert len(search(tmp_path, path, "--dm-max", 500, "--candidates", tmp_path).rows) == 2


def test_heimdalls_width_code_ten_is_1024_samples(tmp_path):
    simulation = Simulation(replace(FALLING, tsamp_s=2.5e-5, nsamples=2**16), (Burst(300, 0.8, 25, 0.024),))
    write_filterbank(tmp_path / "a.fil", simulation)
    time_s = simulation.tracks[0].centre_s
    typed = written(tmp_path / "typed", f"21.3 {round(time_s / 2.5e-5)} {time_s:g} 10 77 300 40 1 2")
    ((sweep,),) = sweeps(typed, Stream([open_file(tmp_path / "a.fil")]))
    assert (sweep.width_s, sweep.dm) == pytest.approx((0.0256, 300 * 4150 / 4148.808))
    written(typed, f"{typed.read_text()}\n7.1 8000 0.2 10 77 300 40 1 2")
    stream, settings = Stream([open_file(tmp_path / "a.fil")]), Settings(candidates=pin_lists([typed]))
    listed = assign(settings.candidates, [stream]).listed[stream]
    profile = chain.find_bursts(stream, settings, listed=listed).bursts[0].views.profile
    assert np.nanargmax(np.convolve(profile, np.ones(4), "same")) == pytest.approx(len(profile) / 2, abs=2)
    outcome = search(tmp_path, tmp_path / "a.fil", "--candidates", typed, plots=True)
    (row,), (rejected,) = outcome.rows, read_table(outcome.out / "rejected.csv")
    assert (row["width_ms"], row["toa_s"]) == (pytest.approx(25, rel=0.3), pytest.approx(time_s, abs=0.005))
    assert (row["listed"], row["score"] > 0.55, (outcome.out / row["plot"]).exists()) == (
        "typed:1",
        True,
        True,
    )
    assert (rejected["listed"], rejected["rejection"]) == ("typed:2", "S/N is below the limit")


def test_late_times_keep_their_digits_and_bands_count_from_the_top(tmp_path):
    stream = Stream([header_only(tmp_path / "a.fil", RISING)])
    assert sweeps(written(tmp_path / "b", heimdall(9, 1234.56775, 0)), stream)[0][0].toa_s == pytest.approx(
        1234.56775, abs=1e-6
    )
    ((sweep,),) = sweeps(written(tmp_path / "b", transientx(9, 0, "a.fil", "1500\t1440")), stream)
    assert (sweep.first, sweep.stop) == (0, 16)


def test_the_inf_gives_the_stream_and_undoes_barycentring(tmp_path):
    here = {"ra_deg": 240.0, "dec_deg": -20.0, "telescope": "Parkes"}
    streams = [
        Stream([header_only(tmp_path / f"{day}.fil", start_day=day, **here)]) for day in (59990, 60000)
    ]
    seen = streams[1].observation = replace(streams[1].observation, nsamples=8_000_000)
    first_s, late_s = barycentric_delays_s(seen, [0, 1800])
    assert abs(late_s - first_s) > 0.1
    path = written(tmp_path / "x.singlepulse", presto(200, 1800 + late_s - first_s, 2))
    written(tmp_path / "x.inf", inf(seen.mjd(first_s - 4149.4 * 200 / 1500**2), 1))
    none, (sweep,) = sweeps(path, *streams)
    assert (none, sweep.toa_s) == ([], pytest.approx(1800, abs=5e-4))
    written(path, presto(200, 1, 2))
    written(tmp_path / "x.inf", inf(seen.mjd(30)))
    assert sweeps(path, *streams)[1][0].toa_s == pytest.approx(31, abs=1e-5)


def test_a_list_that_fits_two_beams_is_refused_until_a_name_tells(tmp_path):
    streams = [Stream([header_only(tmp_path / "raw" / f"beam{n}.fil")]) for n in (1, 11)]
    with pytest.raises(InputError, match=r"x.cand: may belong to .*beam1.fil or to .*beam11.fil"):
        sweeps(written(tmp_path / "x.cand", heimdall(9, 0.01, 0)), *streams)
    for name in ("beam11_x.cand", "beam11/x.cand"):
        assert list(map(len, sweeps(written(tmp_path / name, heimdall(9, 0.01, 0)), *streams))) == [0, 1]
    mixed = "".join(f"{heimdall(9, 0.01, 0).strip()}\t1\t1\t1\t9\t{beam}\n" for beam in (1, 2))
    with pytest.raises(InputError, match="mixes 2 beams"):
        sweeps(written(tmp_path / "x_all.cand", mixed), streams[0])


def test_rows_go_to_the_file_they_name_or_are_named_as_outside(tmp_path):
    first, other = (header_only(tmp_path / folder / "a.fil") for folder in ("one", "two"))
    second = header_only(tmp_path / "one" / "b.fil", start_seconds=FALLING.start_seconds + 64 * 2.5e-4)
    streams, head = [Stream([first, second]), Stream([other])], "file,snr,stime,width,dm\n"
    path = written(
        tmp_path / "y.csv", f"{head}/old/two/a.fil,9,0.002,1,5\nb.fil,9,0.002,1,5\nc.fil,9,0,1,5\n"
    )
    assert [s.toa_s for (s,) in sweeps(path, *streams)] == pytest.approx([0.018, 0.002], abs=2e-6)
    assert "line 4 is outside the data given: c.fil" in assign(pin_lists([path]), streams).warnings[0]
    for name, message in (("a.fil", "may belong"), ("c.fil", "outside the data")):
        with pytest.raises(InputError, match=message):
            sweeps(written(path, f"{head}{name},9,0,1,5\n"), *streams)


def test_a_table_as_a_spreadsheet_saves_it_reads_the_same(tmp_path):
    text = '\ufeffNight of 2024-01-02\r\n;;\r\nDM;"File"; Stime;width;SNR\r\n5;"a;b.fil";0.5;3;9\r\n;;;;\r\n'
    (row,) = read_pulse_list(written(tmp_path / "y", text))
    assert (row.convention, row.file, row.time, row.dm, row.width) == (YOUR, "a;b.fil", 0.5, 5, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,snr,stime,width,dm\na.fil,9,1,64,5\n", "line 2: the width is 64, but must be log2"),
        (HEADING + presto(5, 1, 1) + "5.00 9.0", "line 3: has 2 columns"),
        (presto(5, 1, 1) + presto(math.nan, 1, 1), "line 2: the DM is 'nan'"),
        ("1 60 0 3.9 0 10\n", "line 1: has 6 columns"),
        ("some words\n", "is not a list of single pulses"),
    ],
)
def test_a_bad_list_gets_one_line(tmp_path, data, text, message):
    result = run("search", data[0], "-o", tmp_path, "--candidates", written(tmp_path / "bad", text))
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert f"bad: {message}" in result.stderr
    assert not (tmp_path / "bursts.csv").exists()


def test_widths_go_back_to_each_programs_unit():
    assert [each.their_width(0.25, 2.5e-4) for each in (PRESTO, HEIMDALL)] == [1000, 10]


def test_the_peers_own_files(real_data):
    folder = real_data / "peer_outputs"
    rows = read_pulse_list(folder / "sp_DM1098.30.singlepulse")
    assert [(r.convention, r.dm, r.sample, r.width) for r in rows] == [
        (PRESTO, 1098.3, n, 14) for n in (6360, 6368)
    ]
    with pytest.raises(InputError, match="periodic candidates"):
        read_pulse_list(folder / "px_60000.0000000000_cfbf00001.cands")
