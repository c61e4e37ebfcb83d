"""Exports, checked against the other tools' conventions by sums of their own."""

import os
import shutil
import sys
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from folded_files import pulsar_cube, write_pfd
from searching import read_table, run

import pulsesift
from pulsesift.bursts.candidate import Candidate, Instance, Measurement
from pulsesift.formats import Stream, open_file, write_filterbank, write_psrfits
from pulsesift.formats.inf import parse_inf
from pulsesift.formats.pulse_lists import read_pulse_list
from pulsesift.formats.text import lines_of
from pulsesift.observation import Observation
from pulsesift.results.export.fetch_images import fetch_images
from pulsesift.results.records import Pulse
from pulsesift.results.store import open_store
from pulsesift.results.store.bursts import Searched, add_stream
from pulsesift.results.store.labels import set_label
from pulsesift.signal.mask_log import TileMask
from pulsesift.simulate import ArraySource, Burst, Simulation
from pulsesift.survey.ledger import Ledger

FALLING = Observation(
    1498.0 - 4 * np.arange(64), 4.0, 1e-3, 3072, start_seconds=3723.5, source="B<i>&,\"1", telescope="Parkes",
    beam=7, ra_deg=83.633, dec_deg=22.0145,
)  # fmt: skip
RISING = replace(FALLING, freqs_mhz=FALLING.freqs_mhz[::-1].copy())
DM, TOA_S = 500.0, 1.9
SWEEP_S = 4148.808 * DM * (1246.0**-2 - 1498.0**-2)
AWKWARD = 'a, "b" <c>&\td'
bands = pytest.mark.parametrize("observation", [FALLING, RISING], ids=["falling", "rising"])


def record(folder, observation=FALLING, parts=1, name="obs", npol=0):
    """Files with one burst, which crosses from the second into the third if there are three."""
    simulation = Simulation(observation, [Burst(DM, TOA_S, 60, 8e-3)], (), 1)
    samples = simulation.read(0, observation.nsamples).samples
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{name}_{part + 1:04d}{'.fits' if npol else '.fil'}" for part in range(parts)]
    for part, (path, piece) in enumerate(zip(paths, np.split(samples, parts), strict=True)):
        start = observation.start_seconds + part * len(piece) * observation.tsamp_s
        held = ArraySource(replace(observation, nsamples=len(piece), start_seconds=start), piece)
        write_psrfits(path, held, npol) if npol else write_filterbank(path, held)
    return paths


def found(toa_s=TOA_S, snr=60.0, rejection="", dm=DM):
    sweep = Measurement(toa_s, dm, 9e-3, 0, 48, snr, 0.5, 1e-4)
    return Candidate(sweep, Instance(0.75, sweep), rejection)


def store_of(out, *streams, candidates=None, masks=()):
    """As a search would leave it, but with exact numbers."""
    out.mkdir()
    with open_store(out) as store:
        ledger = Ledger(store, "bursts", "search", {}, Path(__file__))
        for place, paths in enumerate(streams):
            stream = Stream(map(open_file, paths))
            searched = Searched(tuple(map(str, paths)), stream.observation, (), masks)
            pulses = [Pulse.of(candidate, stream) for candidate in candidates or [found()]]
            add_stream(store, ledger.add(ledger.entry(place, paths)), searched, pulses)
    return out


def exported(out, name, **options):
    return pulsesift.export(out, name, **options)[name].files


def described(inf):
    with lines_of(inf) as lines:
        return parse_inf(lines)


@pytest.fixture
def out(tmp_path):
    return store_of(tmp_path / "out", record(tmp_path / "raw", parts=3))


@bands
def test_lists_follow_each_tools_conventions(tmp_path, observation):
    paths = record(tmp_path / "raw", observation, 3, AWKWARD)
    out = store_of(tmp_path / "out", paths)
    shutil.rmtree(tmp_path / "raw")

    inf, presto = exported(out, "presto")
    assert presto.name == "a_b_c_d_0001_DM499.93.singlepulse"
    assert presto.read_text().splitlines()[1:] == [" 499.93   60.00      1.900000       1900       9"]
    assert {line.index("=") for line in inf.read_text().splitlines()[:20]} == {40}
    series = described(inf)
    assert (series.dm, series.observation.start_seconds) == pytest.approx((DM, 3723.5), abs=0.005)
    assert (series.observation.nsamples, series.observation.top_mhz) == (3072, 1372)

    (heimdall,) = exported(out, "heimdall")
    assert heimdall.read_text() == "60.00\t1900\t1.900000\t3\t0\t499.8564\t1\t1896\t1904\n"

    (transientx,) = exported(out, "transientx")
    beam, count, mjd, dm, width, _, *band, _, _, file = transientx.read_text().split()
    assert (beam, count, dm, width, unquote(file)) == ("cfbf00007", "1", "499.9314", "9.0000", str(paths[1]))
    assert float((Decimal(mjd) - 60000) * 86400) == pytest.approx(3723.5 + TOA_S, abs=1e-6)
    assert [*map(float, band)] == ([1308, 1500] if observation.is_rising else [1500, 1308])


@bands
@pytest.mark.parametrize("name", ["presto", "heimdall", "transientx", "your"])
def test_our_readers_get_the_burst_back(tmp_path, observation, name):
    out = store_of(tmp_path / "out", record(tmp_path, observation, name=AWKWARD))
    (row,) = read_pulse_list(exported(out, name)[-1])
    dm = row.convention.our_dm(row.dm)
    time_s = (row.time - observation.mjd()) * 86400 if row.is_dated else row.time
    assert dm == pytest.approx(DM, abs=0.005)
    assert time_s - row.convention.lag_s(dm, observation) == pytest.approx(TOA_S, abs=1e-5)
    assert row.convention.our_width_s(row.width, 1e-3) == pytest.approx(9e-3, rel=0.12)


def test_presto_lines_are_as_prestos_own(tmp_path, real_data):
    theirs = (real_data / "peer_outputs" / "sp_DM1098.30.singlepulse").read_text().splitlines()
    tsamp_s = 393.216e-6
    sweep = Measurement(6360 * tsamp_s, 1098.3 / 2.41e-4 / 4148.808, 14 * tsamp_s, 0, 64, 13, 1, 1)
    paths = record(tmp_path, replace(FALLING, tsamp_s=tsamp_s, nsamples=8192))
    out = store_of(tmp_path / "out", paths, candidates=[Candidate(sweep, Instance(1, sweep), "")])
    assert exported(out, "presto")[1].read_text().splitlines() == theirs[:2]


def test_barycentred_data_are_not_called_topocentric(tmp_path):
    out = store_of(tmp_path / "out", record(tmp_path, replace(FALLING, is_barycentric=True)))
    series = described(exported(out, "presto")[0])
    assert series.observation.start_seconds == pytest.approx(3723.5 - 4148.808 * DM / 1498**2, abs=1e-4)
    assert "TDB-FK5-BARY" in exported(out, "voevent")[0].read_text()


@bands
def test_your_is_told_only_of_files_that_it_will_join(tmp_path, observation):
    lag_s = SWEEP_S * observation.is_rising
    paths = record(tmp_path / "raw", observation, 3, AWKWARD, npol=1)
    out = store_of(tmp_path / "out", paths)
    (row,) = read_table(exported(out, "your")[0])
    assert (row["file"], row["num_files"], row["width"], row["dm"]) == (str(paths[0]), 3, 3, DM)
    assert row["stime"] == pytest.approx(TOA_S + lag_s, abs=1e-6)

    paths[0].with_name(f"{AWKWARD}_0009.fits").touch()
    result = pulsesift.export(out, "your")["your"]
    (row,), index = read_table(result.files[0]), 1 + observation.is_rising
    assert (row["file"], row["num_files"]) == (str(paths[index]), 1)
    assert row["stime"] == pytest.approx(TOA_S + lag_s - 1.024 * index, abs=1e-6)
    assert "spans two files" in result.warnings[0]


@bands
def test_fetch_gets_a_centred_burst_with_falling_channels(tmp_path, observation):
    channels = np.packbits(observation.freqs_mhz > 1480)
    masks = [TileMask(1, 0, 3072, channels, np.zeros((1, 1), np.uint8), np.zeros(1, np.uint8))]
    out = store_of(tmp_path / "out", record(tmp_path, observation, 3, AWKWARD), masks=masks)
    (path,) = exported(out, "fetch")
    assert path.name == f"cand_tstart_{observation.mjd():.12f}_tcand_1.9000000_dm_500.00000_snr_60.00000.h5"
    with h5py.File(path) as file:
        freq_time, dm_time = file["data_freq_time"][:], file["data_dm_time"][:]
        assert [file.attrs[name] for name in ("width", "fch1", "foff", "tcand")] == [8, 1498, -4, TOA_S]
        assert np.flatnonzero(file.attrs["kill_mask"]).tolist() == [0, 1, 2, 3, 4]
    assert freq_time[:, 20:128].sum(axis=1).argmax() == freq_time[:, 128:].sum(axis=1).argmax() == 128
    assert np.flatnonzero(np.ptp(freq_time, axis=0) == 0).tolist() == [*range(20)]
    assert np.unravel_index(dm_time.argmax(), (256, 256)) in [(127, 128), (128, 128)]
    mask_path = read_table(exported(out, "your")[1])[0]["chan_mask_path"]
    assert sorted(observation.freqs_mhz[np.loadtxt(mask_path, int)]) == [1482, 1486, 1490, 1494, 1498]


def test_fetch_files_are_laid_out_as_a_real_one(out, real_data):
    real = real_data / "cutouts" / "gbt_cand_dm234_fetch.h5"
    with h5py.File(real) as theirs, h5py.File(exported(out, "fetch")[0]) as ours:
        for name, image in theirs.items():
            assert (ours[name].shape, ours[name].dtype) == (image.shape, image.dtype)
            assert [axis.label for axis in ours[name].dims] == [axis.label for axis in image.dims]
            assert (np.median(ours[name]), np.std(ours[name])) == pytest.approx((0, 1), abs=1e-4)
        for name in ("cand_id", "tcand", "dm", "dm_opt", "snr", "label", "width", "tstart", "nchans", "foff"):
            assert type(ours.attrs[name]) is type(theirs.attrs[name])


def test_dm_time_equals_plain_sums_across_blocks_and_past_the_ends():
    observation = replace(FALLING, freqs_mhz=FALLING.freqs_mhz[::16], nsamples=1500)
    samples = np.random.default_rng(0).normal(size=(1500, 4)).astype(np.float32)
    images = fetch_images(
        ArraySource(observation, samples), np.zeros(4, np.float32), np.zeros(4, bool), 0.5, DM, 5
    )
    padded, sums = np.pad(samples, ((1000, 1000), (0, 0))), np.zeros((256, 256))
    for row, dm in enumerate(np.linspace(0, 2 * DM, 256)):
        for channel, freq in enumerate(observation.freqs_mhz):
            first = 1500 + round(4148808 * dm * (freq**-2 - 1498.0**-2)) - 128 * 5 - 2
            sums[row] += padded[first : first + 1280, channel].reshape(256, 5).sum(axis=1)
    np.testing.assert_allclose(images.dm_time, (sums - np.median(sums)) / sums.std(), atol=1e-4)


@pytest.mark.parametrize(
    ("nbits", "npol", "written"),
    [
        (1, 0, 8),
        (2, 0, 8),
        (4, 0, 8),
        (8, 0, 8),
        (16, 0, 16),
        (32, 0, 32),
        (2, 4, 8),
        (8, 4, 16),
        (16, 4, 32),
    ],
)
def test_cutouts_keep_values_and_times(tmp_path, nbits, npol, written):
    paths = record(tmp_path, replace(RISING, nbits=nbits), 3, npol=npol)
    out = store_of(tmp_path / "out", paths)
    cutout = open_file(exported(out, "filterbank", margin_s=1)[0])
    header = cutout.observation
    assert (header.nbits, cutout.encoding.npol, header.beam, cutout.warnings) == (written, 1, 7, ())
    np.testing.assert_allclose(header.freqs_mhz, FALLING.freqs_mhz)
    first = (header.start_seconds - 3723.5) / 1e-3
    assert first == pytest.approx(round(first), abs=2e-3) and round(first) in (899, 900)
    whole = Stream(map(open_file, paths)).read(0, 3072).intensity()
    np.testing.assert_array_equal(cutout.read(0, header.nsamples).intensity(), whole[round(first) :, ::-1])
    with h5py.File(exported(out, "fetch")[0]) as file:
        assert file["data_freq_time"][:].sum(axis=1).argmax() in (127, 128, 129)


def test_cutouts_hold_no_nan(tmp_path):
    samples = np.full((3072, 64), 5, np.float32)
    samples[1800:2000], samples[:, 3] = np.nan, np.nan
    write_filterbank(tmp_path / "a.fil", ArraySource(replace(FALLING, nbits=32), samples))
    out = store_of(tmp_path / "out", [tmp_path / "a.fil"], candidates=[found(), found(-0.1, dm=0.0)])
    for path in exported(out, "filterbank"):
        cutout = open_file(path)
        assert (cutout.read(0, cutout.observation.nsamples).samples == 5 * (np.arange(64) != 3)).all()
    assert len(exported(out, "fetch")) == 2


def test_voevents(tmp_path):
    paths = record(tmp_path / "raw", name=AWKWARD)
    out = store_of(tmp_path / "out", paths, candidates=[found(), found(2.5)])
    event, other = (ElementTree.parse(path).getroot() for path in exported(out, "voevent"))
    assert (event.tag, event.get("role")) == ("{http://www.ivoa.net/xml/VOEvent/v2.0}VOEvent", "test")
    assert "#FRB2302250102/" in event.get("ivorn") and event.get("ivorn") != other.get("ivorn")
    assert event.findtext(".//ISOTime")[:-3] in ("2023-02-25T01:02:05.400", "2023-02-25T01:02:05.399")
    values = {param.get("name"): float(param.get("value")) for param in event.iter("Param")}
    wanted = {"dm": DM, "width": 9, "sampling_time": 1, "bandwidth": 256, "gl": 184.557, "gb": -5.784}
    assert {name: values[name] for name in wanted} == pytest.approx(wanted, abs=1e-3)
    assert (float(event.findtext(".//C1")), event.findtext(".//Error2Radius")) == (83.633, "NaN")
    assert "1498.0" in event.findtext("WhereWhen/Description")
    assert 'a, "b" <c>&' in event.findtext("How/Description") and event.find(".//i") is None

    options = {"role": "observation", "ivorn": "ivo://site.org/frb", "contact_name": "A <b>\0"}
    event = ElementTree.parse(exported(out, "voevent", position_error_deg=0.1, **options)[0]).getroot()
    assert (event.get("role"), event.findtext(".//Error2Radius")) == ("observation", "0.1")
    assert event.get("ivorn").startswith("ivo://site.org/frb#")
    assert event.findtext(".//contactName") == "A <b>\N{REPLACEMENT CHARACTER}"


def test_a_drift_scans_event_has_the_position_of_its_own_file(tmp_path):
    paths = record(tmp_path / "a", parts=3)[:1] + record(tmp_path / "b", replace(FALLING, ra_deg=84), 3)[1:]
    (path,) = exported(store_of(tmp_path / "out", paths), "voevent")
    assert float(ElementTree.parse(path).findtext(".//C1")) == 84


def test_rows_are_chosen_by_label_and_snr(tmp_path):
    candidates = [found(snr / 10, snr, "weak" * (snr > 15)) for snr in range(10, 18)]
    out = store_of(tmp_path / "out", record(tmp_path), candidates=candidates)
    with open_store(out) as store:
        for id_, label in enumerate([None, "real", "known", "unsure", "interference", "noise", "real"], 1):
            set_label(store, "bursts", id_, label)

    def snrs(*options):
        assert run("export", out, "--format", "heimdall", *options).exit_code == 0
        return [row.snr for path in out.glob("export/heimdall/*.cand") for row in read_pulse_list(path)]

    assert snrs() == [10, 11, 12, 13, 16]
    assert snrs("--rejected") == [10, 11, 12, 13, 16, 17]
    assert snrs("--snr-min", 13) == [13, 16]
    assert snrs("--label", "Real, noise", "--label", "unlabelled") == [10, 11, 15, 16]
    assert snrs("--snr-min", 99) == []
    labels = [row["label"] for row in read_table(exported(out, "your")[0])]
    assert labels == [0, 1, 1, 0, 1]


def test_moved_files_are_found_and_earlier_cutouts_kept(tmp_path):
    streams = [record(tmp_path / "raw" / f"beam{beam}", replace(FALLING, beam=beam)) for beam in (1, 2)]
    out = store_of(tmp_path / "out", *streams)
    before = {path: path.read_bytes() for path in exported(out, "filterbank")}
    assert len(before) == 2
    (tmp_path / "raw").rename(tmp_path / "moved")
    result = run("export", out, "--format", "filterbank")
    assert result.exit_code == 1 and result.stderr.count("--data") == 2
    assert "never deleted" in pulsesift.export(out, "filterbank", snr_min=99)["filterbank"].warnings[0]
    assert {path: path.read_bytes() for path in before} == before
    assert {
        path: path.read_bytes() for path in exported(out, "filterbank", data=tmp_path / "moved")
    } == before

    shutil.rmtree(tmp_path / "moved" / "beam1")
    result = pulsesift.export(out, "your", data=tmp_path / "moved", keep_going=True)["your"]
    assert [row["file"] for row in read_table(result.files[0])] == [
        str(tmp_path / "moved/beam2/obs_0001.fil")
    ]
    assert "differs in its beam" in result.errors[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"start_seconds": 3724.0}, "its start"),
        ({"freqs_mhz": FALLING.freqs_mhz + 1}, "its channels"),
        ({"nbits": 4}, "its sampling"),
        ({"nsamples": 924}, "its start"),
        ({}, "written since"),
    ],
)
def test_changed_files_are_refused(tmp_path, change, message):
    out = store_of(tmp_path / "out", paths := record(tmp_path / "raw", parts=3))
    if "nsamples" in change:
        status = paths[1].stat()
        os.truncate(paths[1], status.st_size - 6400)
        os.utime(paths[1], (0, status.st_mtime))
    else:
        record(tmp_path / "raw", replace(FALLING, **change), 3)
        os.utime(paths[1], (0, paths[1].stat().st_mtime + 60))
    with pytest.raises(pulsesift.InputError, match=message):
        exported(out, "filterbank")
    if not change:
        assert len(exported(out, "filterbank", data=tmp_path / "raw")) == 1


def test_only_the_files_of_the_sweep_are_needed(tmp_path, out):
    (tmp_path / "raw" / "obs_0001.fil").unlink()
    result = pulsesift.export(out, "filterbank", margin_s=1)["filterbank"]
    assert open_file(result.files[0]).observation.nsamples == 2048 and "precedes" in result.warnings[0]
    (tmp_path / "raw" / "obs_0003.fil").unlink()
    with pytest.raises(pulsesift.InputError, match=r"obs_0003\.fil: is gone"):
        exported(out, "filterbank")


def test_a_cutout_is_not_replaced_by_one_with_less_data(tmp_path, out):
    (first,) = exported(out, "filterbank", margin_s=1)
    content = first.read_bytes()
    (tmp_path / "raw" / "obs_0001.fil").unlink()
    for _ in range(2):
        assert exported(out, "filterbank", margin_s=1) == (first.with_stem(f"{first.stem}_2"),)
    assert first.read_bytes() == content and len([*first.parent.glob("*.fil")]) == 2


@pytest.mark.parametrize("start_s", [0.5, 1.5], ids=["in an earlier file", "in the burst's file"])
def test_a_live_part_that_starts_and_ends_inside_growing_files(tmp_path, start_s):
    paths = record(tmp_path / "raw", parts=3)[int(start_s) :]
    stream = Stream(map(open_file, paths))
    part = replace(FALLING, start_seconds=3723.5 + start_s, nsamples=round(2900 - 1000 * start_s))
    pulse = Pulse.of(found(TOA_S - 1.024 * int(start_s)), stream)
    (out := tmp_path / "out").mkdir()
    with open_store(out) as store:
        ledger = Ledger(store, "bursts", "search", {}, Path(__file__))
        input_id = ledger.add(replace(ledger.entry(0, paths), signature="live:a"))
        searched = Searched(tuple(map(str, paths)), part, (), ())
        add_stream(store, input_id, searched, [replace(pulse, candidate=found(TOA_S - start_s))])
    os.utime(paths[-1], (0, paths[-1].stat().st_mtime + 60))

    (heimdall,), (inf, presto) = exported(out, "heimdall"), exported(out, "presto")
    assert heimdall.name == "obs_0002.cand"
    assert [read_pulse_list(path)[0].sample for path in (heimdall, presto)] == [876, 876]
    assert described(inf).observation.start_seconds == pytest.approx(3723.5 + 1.024, abs=1e-5)
    assert read_table(exported(out, "your")[0])[0]["stime"] == pytest.approx(0.876)
    with h5py.File(exported(out, "fetch")[0]) as file:
        assert file["data_freq_time"][:].sum(axis=1).argmax() == 128


def test_what_a_format_cannot_say_is_not_made_up(tmp_path):
    undated = record(tmp_path / "a", replace(FALLING, start_day=0))
    unplaced = record(tmp_path / "b", replace(FALLING, ra_deg=0, dec_deg=0))
    out = store_of(tmp_path / "out", undated, unplaced, candidates=[found(-0.1), found(9, np.nan, "outside")])
    results = pulsesift.export(out, "voevent,heimdall", rejected=True, keep_going=True)
    (event,) = map(ElementTree.parse, results["voevent"].files)
    assert "no date" in results["voevent"].errors[0]
    assert event.find(".//Position2D") is None and event.find(".//Param[@name='gl']") is None
    assert (
        results["heimdall"].candidates == 2 and "-0.100 s is listed at 0 s" in results["heimdall"].warnings[0]
    )


def test_users_files_are_left_alone(out):
    (path,) = exported(out, "heimdall")
    mine = shutil.copy(path, path.with_name("mine.cand"))
    path.write_text("edited")
    with pytest.raises(pulsesift.InputError, match="edited since"):
        exported(out, "heimdall")
    assert exported(out, "heimdall", snr_min=99) == ()
    assert path.read_text() == "edited" and mine.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--format", "csv"], "unknown format 'csv'"),
        (["--format", "candyjar"], "no results of periodic"),
        (["--format", "fetch"], 'hdf5 extra: pip install "h5py'),
        (["--label", "rfi"], "unknown label"),
        (["--role", "real"], "unknown role"),
        (["--ivorn", "me"], "ivo://institute"),
        (["--snr-min", "nan"], "must be a number"),
        (["--margin", "-1"], "0 s or more"),
        (["--margin", "1e308"], "up to a day"),
        (["--position-error", "0"], "over 0"),
        (["--data", "nowhere"], "not a folder"),
    ],
)
def test_bad_requests_get_one_line_and_write_nothing(out, options, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    result = run("export", out, "--format", "presto", *options)
    assert result.exit_code == 1 and message in result.stderr and result.stderr.count("\n") == 1
    assert not (out / "export").exists()


def test_a_real_search_goes_out_in_every_format(tmp_path):
    record(tmp_path / "raw", RISING, 3)
    pulsesift.search(tmp_path / "raw", tmp_path / "out", dm_max=600, plots=False, threads=1)
    names = "presto,heimdall,transientx,your,fetch,filterbank,voevent"
    result = run("export", tmp_path / "out", "--format", names, "--to", tmp_path / "to")
    assert result.exit_code == 0 and result.stdout.count("Wrote 1 candidate in") == 7
    (row,) = read_pulse_list(next((tmp_path / "to").glob("heimdall/*.cand")))
    assert row.time == pytest.approx(TOA_S, abs=5e-3)


def candyjar_rows(path):
    """As CandyJar reads them."""
    header, *lines = path.read_text(encoding="ascii").splitlines()
    assert not any("pointing_id" in line or "utc_start" in line for line in lines)
    return [dict(zip(header.split(","), line.split(","), strict=True)) for line in lines]


def test_candyjar_from_screened_folds(tmp_path):
    write_pfd(path := tmp_path / 'utc_start, "é".pfd', pulsar_cube())
    pulsesift.screen(path, tmp_path / "out", plots=False, threads=1)
    plot, table = exported(tmp_path / "out", "candyjar", rejected=True)
    (row,) = candyjar_rows(table)
    assert all(row.values()) and row["png_path"] == plot.name and plot.read_bytes()[1:4] == b"PNG"
    assert (float(row["f0_opt"]), float(row["dm_opt"])) == pytest.approx((4, 60), rel=1e-5)
    assert unquote(row["filterbank_path"]) == str(path)
    path.unlink()
    result = pulsesift.export(tmp_path / "out", "candyjar", rejected=True)["candyjar"]
    assert len(candyjar_rows(*result.files)) == 1 and "no plot" in result.warnings[0]


def test_candyjar_from_our_own_folds(tmp_path):
    result = pulsesift.fold_at(record(tmp_path), tmp_path / "out", period=0.25, dm=50, plots=False, threads=1)
    (ours,) = result.candidates
    (row,) = candyjar_rows(exported(tmp_path / "out", "candyjar", rejected=True)[-1])
    assert (row["utc_start"], row["ra"], row["beam_id"]) == ("2023-02-25T01:02:03", "05:34:31.9200", "7")
    assert unquote(row["source_name"]) == FALLING.source
    values = [float(row[name]) for name in ("dm_opt", "f1_opt", "pepoch", "tobs", "pics_palfa")]
    wanted = [ours.dm * 4148.808 * 2.41e-4, -ours.pdot / ours.period_s**2, ours.epoch_mjd, 3.072, ours.score]
    assert values == pytest.approx(wanted, rel=1e-12)
