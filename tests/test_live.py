"""Searches of data that are still arriving, through a pipe and in a folder."""

import io
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from searching import assert_found, read_table, run

import pulsesift
from pulsesift.bursts.live import LiveChain
from pulsesift.bursts.shift import shifted
from pulsesift.formats import open_file, write_filterbank, write_psrfits
from pulsesift.progress import silent
from pulsesift.results.store import open_store
from pulsesift.results.store.labels import set_label
from pulsesift.simulate import Burst, Simulation
from pulsesift.simulate.telescopes import Telescope
from pulsesift.survey.live import parts, piped, watch
from pulsesift.survey.live.reports import WITHDRAWN
from pulsesift.survey.live.search import LiveSearch
from pulsesift.training.reviewed import reviewed_examples

NCHAN, TSAMP_S, DM_MAX = 64, 1e-3, 600
TELESCOPE = Telescope.spanning("simulated", NCHAN, 1000, 1500, TSAMP_S)
COMMAND = [sys.executable, "-m", "pulsesift", "search", "--dm-max", str(DM_MAX), "--threads", "1"]
ASTRIDE = Burst(500, 3.5, 25, 0.02)
"""Its sweep runs from 3.5 to 4.65 s."""
PATIENCE_S = 120


@cache
def simulated(seconds, *bursts, seed=0, **header):
    return Simulation(replace(TELESCOPE.observation(seconds), **header), bursts, (), seed)


class Cut:
    def __init__(self, source, start_s, stop_s):
        self._source, self._start = source, round(start_s / TSAMP_S)
        count = round((stop_s - start_s) / TSAMP_S)
        self.observation = replace(source.observation, nsamples=count, start_seconds=start_s)

    def read(self, start, count):
        return self._source.read(self._start + start, count)


def as_bytes(folder, source, write=write_filterbank):
    write(folder / "whole", source)
    data = (folder / "whole").read_bytes()
    (folder / "whole").unlink()
    return data


def land(path, source, write=write_filterbank):
    path.parent.mkdir(exist_ok=True)
    write(path.with_suffix(".part"), source)
    path.with_suffix(".part").rename(path)


def live(source, out, **choices):
    return pulsesift.search_live(source, out, dm_max=DM_MAX, plots=False, threads=1, **choices)


def rows_of(out):
    return read_table(out / "bursts.csv")


def watched(monkeypatch, folder, *events):
    """Watch `folder`/data. Each event happens once the search is idle, and then it is stopped."""
    stop, waiting, news = threading.Event(), list(events), []
    (folder / "data").mkdir(exist_ok=True)
    poll, work = watch.Watcher.poll, watch.Watcher.work

    def work_or_go_on(watcher):
        if not work(watcher):
            waiting.pop(0)() if waiting else stop.set()
            # Folders' time stamps are too coarse for events this close.
            os.utime(folder / "data", ns=(time.time_ns(),) * 2)
            poll(watcher)
        return True

    with monkeypatch.context() as patch:
        patch.setattr(watch.Watcher, "work", work_or_go_on)
        listeners = dict.fromkeys(("on_burst", "on_error"), news.append)
        return live(folder / "data", folder / "out", stop=stop, keep_going=True, **listeners), news


@contextmanager
def command(*arguments):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, *map(str, arguments)], **pipes) as process:
        guard = threading.Timer(PATIENCE_S, process.kill)
        guard.start()
        try:
            yield process
        finally:
            guard.cancel()
            process.kill()


def test_a_piped_burst_is_in_the_output_the_table_and_the_store_before_the_stream_goes_on(tmp_path):
    source = simulated(9, ASTRIDE)
    data, out = as_bytes(tmp_path, source), tmp_path / "out"
    withheld = round((9 - 4.65 - 3) / TSAMP_S) * NCHAN
    with command("-", "-o", out, "--no-plots") as process:
        process.stdin.write(data[:-withheld])
        process.stdin.flush()
        assert process.stdout.readline().endswith(b"file=stdin-1\n")
        assert_found(rows_of(out), source.tracks, source.observation)
        with open_store(out, writes=False) as store:
            assert (
                store.db.execute("SELECT count(*) FROM current_bursts WHERE rejection = ''").fetchone()[0]
                == 1
            )
        rest, messages = process.communicate(data[-withheld:])
    assert (process.returncode, rest) == (0, b""), messages
    assert_found(rows_of(out), source.tracks, source.observation)


def test_a_watched_burst_across_two_files_is_reported_and_sigterm_ends_with_plots(tmp_path):
    source, out = simulated(9, ASTRIDE), tmp_path / "out"
    land(tmp_path / "data" / "a_1.fil", Cut(source, 0, 4))
    with command("--watch", tmp_path / "data", "-o", out) as process:
        # Nothing follows the sweep, so only patience running out can bring the report.
        land(tmp_path / "data" / "a_2.fil", Cut(source, 4, 4.8))
        assert process.stdout.readline().endswith(b"a_1.fil\n")
        process.send_signal(signal.SIGTERM)
        rest, messages = process.communicate()
    assert (process.returncode, rest) == (0, b""), messages
    assert_found(rows_of(out), source.tracks, source.observation)
    assert (out / rows_of(out)[0]["plot"]).is_file()


def test_bursts_of_any_width_are_reported_once_within_3_s_of_data_and_end_as_in_a_batch(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(parts, "PART_S", 1)
    widths_s = (0.002, 0.02, 0.25, 0.06, 0.005)
    # The fourth crosses from the first part into the second, which starts at 65.5 s.
    bursts = [Burst(400, toa_s, 14, s) for toa_s, s in zip((2, 20, 41, 65, 76), widths_s, strict=True)]
    source = simulated(80, *bursts)
    write_filterbank(tmp_path / "data.fil", source)
    stream, heard = io.BytesIO((tmp_path / "data.fil").read_bytes()), []
    result = live(stream, tmp_path / "out", on_burst=lambda pulse: heard.append((pulse, stream.tell())))

    assert len(heard) == len(bursts)
    for (pulse, fed), burst in zip(heard, bursts, strict=True):
        assert pulse.toa_s == pytest.approx(burst.toa_s, abs=0.1)
        assert fed / NCHAN * TSAMP_S - burst.toa_s - burst.dm * source.observation.unit_sweep_s < 3
    batch = pulsesift.search(tmp_path / "data.fil", dm_max=DM_MAX, threads=1)
    ours, theirs = (sorted((p.toa_s, p.snr) for p in each.bursts) for each in (result, batch))
    assert np.array(ours) == pytest.approx(np.array(theirs), rel=0.03)
    assert [each.observation.duration_s for each in result.streams] == pytest.approx([65.536, 14.464])

    def masks(streams):
        return sorted((m.factor, m.count, m.impulses.tobytes()) for each in streams for m in each.masks)

    assert masks(result.streams) == masks(batch.streams)


def test_a_report_that_more_data_do_not_confirm_is_withdrawn_aloud(tmp_path, monkeypatch):
    preview = LiveChain.preview
    monkeypatch.setattr(LiveChain, "preview", lambda *args: [shifted(each, -2) for each in preview(*args)])
    source = simulated(9, ASTRIDE)
    result = live(io.BytesIO(as_bytes(tmp_path, source)), tmp_path / "out")
    assert_found(rows_of(tmp_path / "out"), source.tracks, source.observation)
    assert [round(pulse.toa_s, 1) for pulse in result.rejected if pulse.rejection == WITHDRAWN] == [1.5]
    assert any("not confirmed" in warning for warning in result.warnings)


def test_the_results_of_an_earlier_stream_are_added_to_or_spared(tmp_path):
    data, out = as_bytes(tmp_path, simulated(5, ASTRIDE, nbits=2)), tmp_path / "out"
    live(io.BytesIO(data), out)
    result = live(io.BytesIO(data[:-3]), out)
    assert any("stdin-2: cut short" in warning for warning in result.warnings)
    (tmp_path / "data.fil").write_bytes(data)
    with pytest.raises(pulsesift.InputError, match="cannot be searched again"):
        live(io.BytesIO(data), out, snr_min=8)
    with pytest.raises(pulsesift.InputError, match="cannot be searched again"):
        pulsesift.search(tmp_path / "data.fil", out)
    assert sorted(row["file"] for row in rows_of(out)) == ["stdin-1", "stdin-2"]


def test_an_upgrade_keeps_live_results_whose_data_are_gone(tmp_path, monkeypatch):
    source, out = simulated(5, ASTRIDE, nbits=2), tmp_path / "out"
    with monkeypatch.context() as patch:
        patch.setattr("pulsesift.survey.ledger.__version__", "0.0.1")
        live(io.BytesIO(as_bytes(tmp_path, source)), out)
        for name in ("gone/a.fil", "kept/b.fil"):
            (tmp_path / "data").mkdir(exist_ok=True)
            land(tmp_path / "data" / name, source)
        watched(monkeypatch, tmp_path)
    before = sorted(row["file"] for row in rows_of(out))
    (tmp_path / "data/gone/a.fil").unlink()
    _, news = watched(monkeypatch, tmp_path)
    assert len(before) == 3 and sorted(row["file"] for row in rows_of(out)) == before and not news


@pytest.mark.parametrize(
    ("spoil", "cause", "found"),
    [
        (lambda data: b"", "is empty", 0),
        (lambda data: b"SIMPLE  = T" * 99, "not a SIGPROC filterbank", 0),
        (lambda data: data[:50], "header is cut short", 0),
        (lambda data: data[:800], "too few", 0),
        (lambda data: data + data, "second header", 1),
    ],
)
def test_a_bad_stream_gets_one_line(tmp_path, spoil, cause, found):
    with pytest.raises(pulsesift.InputError, match=cause):
        live(io.BytesIO(spoil(as_bytes(tmp_path, simulated(5, ASTRIDE)))), tmp_path / "out")
    assert not found or len(rows_of(tmp_path / "out")) == found


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--watch", "absent"], "not a folder"),
        (["--watch", "-"], "either"),
        (["-", "other.fil"], "either"),
        (["-", "--workers", 2], "cannot take --workers"),
    ],
)
def test_impossible_requests_are_refused(tmp_path, arguments, cause):
    result = run("search", *arguments, "-o", tmp_path / "out")
    assert result.exit_code == 1
    assert cause in result.stderr


def test_falling_behind_is_said(tmp_path, monkeypatch):
    clock, add = [0.0], LiveSearch.add

    def add_slowly(search, block, landed_at):
        clock[0] += 2 * len(block.samples) * TSAMP_S
        add(search, block, time.monotonic())

    monkeypatch.setattr(LiveSearch, "add", add_slowly)
    monkeypatch.setattr(piped, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    result = live(io.BytesIO(as_bytes(tmp_path, simulated(5, ASTRIDE))), tmp_path / "out")
    assert sum("behind the data" in warning for warning in result.warnings) == 1


@pytest.mark.parametrize(("name", "write"), [("a.fil", write_filterbank), ("a.fits", write_psrfits)])
def test_a_growing_file_is_neither_damaged_nor_finished(tmp_path, monkeypatch, name, write):
    source, path = simulated(9, ASTRIDE), tmp_path / "data" / name
    data = as_bytes(tmp_path, source, write)

    def grow_to(size):
        def grow():
            with path.open("ab") as file:
                file.write(data[file.tell() : size])

        return grow

    first, news = watched(monkeypatch, tmp_path, *map(grow_to, (0, 30, 100, 70_001, 150_001)))
    assert (news, first.errors) == ([], ())
    assert not any("cut short" in warning for warning in first.warnings)
    second, news = watched(monkeypatch, tmp_path, *map(grow_to, (270_001, len(data))))
    assert (len(news), second.warnings) == (1, ())
    assert [each.observation.duration_s for each in second.streams] == [
        open_file(path).observation.duration_s
    ]
    assert_found(rows_of(tmp_path / "out"), source.tracks, source.observation)


def test_beams_land_side_by_side_and_a_bad_file_fails_alone(tmp_path, monkeypatch):
    # Only their names tell these beams apart.
    beams = {"east": simulated(9, ASTRIDE), "west": simulated(9, replace(ASTRIDE, dm=300, toa_s=3.7), seed=1)}

    def landing(name, number):
        cut = Cut(beams[name], 4 * number, 4 * number + 4)
        return lambda: land(tmp_path / "data" / f"{name}_{number}.fil", cut)

    def spoil():
        (tmp_path / "data" / "bad.fil").write_bytes(b"not data" * 99)

    events = landing("east", 0), landing("west", 0), spoil, landing("west", 1), landing("east", 1)
    result, news = watched(monkeypatch, tmp_path, *events)
    assert ["bad.fil: is not a" in error for error in result.errors] == [True]
    assert len(news) == 3
    assert sorted([file.stem for file in each.files] for each in result.streams) == [
        ["east_0", "east_1"],
        ["west_0", "west_1"],
    ]
    tracks = [beam.tracks[0] for beam in beams.values()]
    assert_found(rows_of(tmp_path / "out"), tracks, beams["east"].observation)


@pytest.mark.parametrize(("before", "order"), [("watch", (0, 1)), ("watch", (1, 0)), ("batch", (0, 1))])
def test_a_restart_skips_what_is_finished_and_mends_the_seam(tmp_path, monkeypatch, order, before):
    source, out = simulated(9, Burst(200, 1, 20, 0.01), ASTRIDE, Burst(200, 7, 20, 0.01)), tmp_path / "out"
    first, second = ((tmp_path / "data" / f"a_{n}.fil", Cut(source, 4 * n, 4 * n + 4)) for n in order)
    land(*first)
    if before == "watch":
        earlier, _ = watched(monkeypatch, tmp_path)
    else:
        earlier = pulsesift.search(tmp_path / "data", out, dm_max=DM_MAX, plots=False, threads=1)
    land(*second)
    result, news = watched(monkeypatch, tmp_path)
    assert (result.skipped, len(earlier.bursts) + len(news)) == (1, 3)
    rows = [row | {"toa_s": row["toa_s"] + 4 * row["file"].endswith("1.fil")} for row in rows_of(out)]
    assert_found(rows, source.tracks, source.observation, snr_kept=0)
    assert (rows[0]["toa_s"], rows[0]["snr"]) == pytest.approx((ASTRIDE.toa_s, ASTRIDE.snr), rel=0.1)
    again, news = watched(monkeypatch, tmp_path)
    assert (again.skipped, news, again.bursts) == (2, [], result.bursts)


def test_a_search_that_dies_is_taken_up_without_a_second_report(tmp_path, monkeypatch):
    source = simulated(9, ASTRIDE)
    land(tmp_path / "data" / "a.fil", source)
    with pytest.raises(ZeroDivisionError):
        watched(monkeypatch, tmp_path, lambda: 1 / 0)
    assert len(rows_of(tmp_path / "out")) == 1
    result, news = watched(monkeypatch, tmp_path)
    assert (news, result.warnings, len(result.streams)) == ([], (), 1)
    assert_found(rows_of(tmp_path / "out"), source.tracks, source.observation)


def test_a_file_that_is_filled_in_afterwards_is_searched_again(tmp_path, monkeypatch):
    source, path = simulated(9, ASTRIDE), tmp_path / "data" / "a.fil"
    data = as_bytes(tmp_path, source)

    def fill():
        with path.open("r+b") as file:
            file.write(data)

    result, _ = watched(
        monkeypatch, tmp_path, lambda: path.write_bytes(data[:99_999].ljust(len(data), b"\0")), fill
    )
    assert (result.errors, result.warnings) == ((), ())
    assert_found(rows_of(tmp_path / "out"), source.tracks, source.observation)


def test_a_label_on_a_first_report_stays_with_the_final_verdict(tmp_path):
    ids = []

    def label(*_):
        with open_store(tmp_path / "out", writes=False, labels=True) as store:
            ids.extend(id_ for (id_,) in store.db.execute("SELECT id FROM bursts WHERE rejection = ''"))
            set_label(store, "bursts", ids[0], "real")

    live(io.BytesIO(as_bytes(tmp_path, simulated(9, ASTRIDE))), tmp_path / "out", on_burst=label)
    with open_store(tmp_path / "out") as store:
        rows = store.db.execute("SELECT id, label FROM current_bursts WHERE rejection = ''")
        assert list(map(tuple, rows)) == [(ids[0], "real")]


def test_renamed_folders_are_watched_and_neither_exports_nor_moved_files_are_searched(tmp_path, monkeypatch):
    data, source = tmp_path / "data", simulated(5, ASTRIDE)
    (data / "old" / "export").mkdir(parents=True)
    (data / "old" / "results.sqlite").touch()
    land(data / "old" / "export" / "cut-out.fil", source)
    (data / "tonight").mkdir()
    events = lambda: (data / "tonight").rename(data / "b"), lambda: land(data / "b" / "a.fil", source)
    result, _ = watched(monkeypatch, tmp_path, *events)
    assert [pulse.file for pulse in result.bursts] == [data / "b" / "a.fil"]
    (data / "b").rename(data / "c")
    result, news = watched(monkeypatch, tmp_path)
    assert (len(result.bursts), result.skipped, news) == (1, 1, [])


def test_a_label_in_a_later_part_of_a_stream_is_trained_on_at_its_own_time(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PART_S", 1)
    land(tmp_path / "data" / "a.fil", simulated(70, Burst(200, 67, 30, 0.005)))
    watched(monkeypatch, tmp_path)
    with open_store(tmp_path / "out") as store:
        ((id_,),) = store.db.execute("SELECT id FROM bursts WHERE rejection = ''").fetchall()
        set_label(store, "bursts", id_, "real")
    examples, warnings = reviewed_examples([tmp_path / "out"], 0, 1, silent)
    profile = examples[0, 0]["images"][0].astype(float).sum(axis=0)
    assert not warnings and profile[28:36].max() > np.median(profile) + 10 * profile[:16].std()
