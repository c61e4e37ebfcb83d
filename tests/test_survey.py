"""A run can be stopped, resumed and spread over workers, and always ends with the same results."""

import multiprocessing
import os
import pickle
import shutil
import signal
import sqlite3
import subprocess
import sys
import weakref
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import distributed
import numpy as np
import pytest
from searching import read_table, run

import pulsesift
from pulsesift.bursts.settings import SHIPPED_MODEL
from pulsesift.disk import whole_or_not_at_all
from pulsesift.errors import InputError
from pulsesift.formats import write_filterbank
from pulsesift.results.store import STORE, open_store
from pulsesift.results.store.bursts import add_pulse, pulse_with_id, searched_of
from pulsesift.results.store.labels import carry_labels, set_label, verdicts
from pulsesift.results.store.pulsars import candidate_of, fold_with_id
from pulsesift.simulate import Burst, Pulsar, Simulation, Telescope
from pulsesift.survey import search as searching
from pulsesift.survey.workers import Crew, completed

SHORT = Telescope.spanning("Parkes", 64, 1500, 1200, 1e-3).observation(3)
FILES = 6
OPTIONS = {"dm_max": 200, "plots": False, "keep_going": True}
STOPPED = """
import os, resource, sys
import pulsesift
from pulsesift.survey import ledger

how, data, out = sys.argv[1:]
ledger._COMMIT_EVERY_S, ended = 0, []

def progress(task, done, total):
    ended.append(done)
    if len(ended) == 3 and how == "kill":
        os.kill(os.getpid(), 9)
    if len(ended) == 3:
        resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize(out + "/results.sqlite"),) * 2)

pulsesift.search(data, out, dm_max=200, plots=False, progress=progress)
"""


def write(path, number, dm=100):
    observation = replace(SHORT, start_day=60000 + number)
    pulsars = [Pulsar(0.05 + 0.01 * number, 50, 15, 0.05)]
    write_filterbank(
        path, Simulation(observation, [Burst(dm, 1, 15 + number, 3e-3)], (), number, pulsars=pulsars)
    )


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survey")
    for number in range(FILES):
        write(folder / f"{number}.fil", number)
    (folder / "bad.fil").write_bytes(b"no header")
    return folder


@pytest.fixture(scope="module")
def unbroken(data, tmp_path_factory):
    result = pulsesift.search(data, out := tmp_path_factory.mktemp("unbroken"), **OPTIONS)
    assert len(result.bursts) == FILES and len(result.errors) == 1
    return contents(out)


def contents(out):
    """The store's own bytes hold the times of the runs."""
    files = (path for path in out.rglob("*") if path.is_file() and path.name != STORE)
    return {path.relative_to(out): path.suffix == ".npz" or path.read_bytes() for path in files}


def query(out, sql):
    with closing(sqlite3.connect(out / STORE)) as db:
        return db.execute(sql).fetchall()


def test_the_store_says_what_was_searched_how_and_with_what_result(data, tmp_path):
    result = pulsesift.search(data, tmp_path, **OPTIONS)
    assert query(tmp_path, "PRAGMA user_version") == [(1,)]
    assert query(tmp_path, "SELECT command, settings ->> 'dm_max', length(model_sha256) FROM runs") == [
        ("search", 200, 64)
    ]
    assert query(tmp_path, "SELECT error FROM inputs WHERE error NOT NULL") == [result.errors]
    stored = query(tmp_path, "SELECT snr FROM current_bursts WHERE rejection = '' ORDER BY snr DESC")
    assert [round(snr, 2) for (snr,) in stored] == [row["snr"] for row in read_table(tmp_path / "bursts.csv")]
    reasons = query(tmp_path, "SELECT rejection FROM current_bursts WHERE rejection != ''")
    assert sorted(reasons) == sorted((pulse.rejection,) for pulse in result.rejected) != []


@pytest.mark.parametrize("how", ["kill", "full disk"])
def test_a_stopped_run_carries_on_to_the_same_result(data, unbroken, tmp_path, how):
    stopped = subprocess.run(
        [sys.executable, "-c", STOPPED, how, data, tmp_path], capture_output=True, text=True
    )
    assert stopped.returncode == -signal.SIGKILL if how == "kill" else f"{STORE}: disk" in stopped.stderr
    assert 3 <= pulsesift.search(data, tmp_path, **OPTIONS).skipped < FILES
    assert contents(tmp_path) == unbroken


def test_a_finished_run_searches_nothing_and_can_add_its_plots(data, tmp_path, monkeypatch):
    pulsesift.search(data / "0.fil", tmp_path, **OPTIONS)
    monkeypatch.setattr(searching, "find_bursts", None)
    result = run("search", data / "0.fil", "-o", tmp_path, "--dm-max", 200)
    assert result.exit_code == 0 and "Skipped 1 input" in result.stderr
    assert (tmp_path / read_table(tmp_path / "bursts.csv")[0]["plot"]).stat().st_size > 10_000


def test_changes_are_searched_afresh_and_labels_follow_their_candidates(tmp_path):
    out, labelled = tmp_path / "out", "SELECT round(dm, -1), label FROM current_bursts WHERE rejection = ''"
    write(path := tmp_path / "a.fil", 0)
    pulsesift.search(path, out, **OPTIONS)
    with open_store(out) as store:
        set_label(
            store,
            "bursts",
            store.db.execute("SELECT id FROM bursts WHERE rejection = ''").fetchone()[0],
            "real",
        )

    assert pulsesift.search(path, out, dm_max=150, plots=False).redone == 1
    assert query(out, labelled) == [(100, "real")]
    assert pulsesift.search(path, out, **OPTIONS).skipped == 1
    write(path, 0, dm=170)
    assert [round(pulse.dm, -1) for pulse in pulsesift.search(path, out, **OPTIONS).bursts] == [170]
    assert query(out, labelled) == [(170, None)]
    assert query(out, "SELECT label FROM labels") == [("real",)]


def label_all(out, kind, word, condition="1"):
    with open_store(out) as store:
        for (id_,) in store.db.execute(f"SELECT id FROM current_{kind} WHERE {condition}").fetchall():
            set_label(store, kind, id_, word)


def test_a_label_follows_a_file_under_another_name_and_keeps_off_a_neighbour(data, tmp_path):
    (burst,) = pulsesift.search(data / "0.fil", tmp_path, **OPTIONS).bursts
    label_all(tmp_path, "bursts", "real", "rejection = ''")
    with open_store(tmp_path) as store:
        set_label(store, "bursts", add_pulse(store, 1, replace(burst, rejection="a ghost")), "noise")
    (link := tmp_path / os.fsdecode(b"\xff.fil")).symlink_to(data / "0.fil")
    pulsesift.search(link, tmp_path, **OPTIONS)
    assert query(tmp_path, "SELECT label FROM current_bursts WHERE rejection = ''") == [("real",)]


def test_a_label_outlives_its_fold_and_no_file_of_the_user_s_goes(data, tmp_path):
    def fold():
        return pulsesift.fold_at(data / "0.fil", tmp_path, period=0.05, dm=50, plots=False).candidates[0]

    (tmp_path / fold().pfd).rename(kept := tmp_path / "folds" / ".mine.partial")
    label_all(tmp_path, "pulsars", "real")
    fold()
    assert query(tmp_path, "SELECT label FROM current_pulsars") == [("real",)] and kept.exists()
    with open_store(tmp_path) as store:
        assert [is_real for _, is_real in verdicts(store, "pulsars")] == [True]


def test_a_label_does_not_pass_to_another_fold_without_a_period_in_the_same_file(tmp_path):
    for height in (3, 0):
        image = np.random.default_rng(height).normal(size=(16, 32)) + height * np.eye(32)[3]
        np.savez(tmp_path / "a.npz", time_phase=image)
        pulsesift.screen(tmp_path / "a.npz", tmp_path, plots=False)
        assert query(tmp_path, "SELECT label FROM current_pulsars") == [(None,)]
        label_all(tmp_path, "pulsars", "real")


def test_a_file_that_grew_after_its_header_was_read_is_not_finished(data, tmp_path, monkeypatch):
    whole, find_streams = (data / "0.fil").read_bytes(), searching.find_streams
    (path := tmp_path / "a.fil").write_bytes(whole[: -64 * 1500])
    with monkeypatch.context() as patch:
        patch.setattr(
            searching, "find_streams", lambda paths: (find_streams(paths), path.write_bytes(whole))[0]
        )
        assert len(pulsesift.search(path, tmp_path, **OPTIONS).streams) == 1
    assert pulsesift.search(path, tmp_path, **OPTIONS).skipped == 0


def test_a_run_stops_if_its_model_is_replaced(data, tmp_path):
    model = Path(shutil.copy(SHIPPED_MODEL, tmp_path))
    with pytest.raises(InputError, match="has changed since the run began"):
        pulsesift.search(data, model=model, progress=lambda *_: model.write_bytes(b"another"), **OPTIONS)


def test_a_long_stream_is_committed_at_once(data, tmp_path, monkeypatch):
    def progress(task, done, total):
        assert query(tmp_path, "SELECT count(*) FROM inputs") == [(done // total,)]

    monkeypatch.setattr(searching, "_LIGHT_SAMPLES", 0)
    monkeypatch.setattr("pulsesift.survey.ledger._COMMIT_EVERY_S", 1000)
    pulsesift.search(data / "0.fil", tmp_path, progress=progress, **OPTIONS)


def test_a_failed_write_leaves_nothing(tmp_path):
    with pytest.raises(OSError, match="full"), whole_or_not_at_all(tmp_path / "a.png") as unfinished:
        unfinished.write_bytes(b"half")
        raise OSError("full")
    assert not any(tmp_path.iterdir())


def test_every_row_of_a_store_of_format_1_opens(tmp_path):
    """Never make this store again: it stands for those that users hold."""
    shutil.copy(Path(__file__).with_name("stores") / "format-1.sqlite", tmp_path / STORE)
    with open_store(tmp_path) as store:

        def rows(table):
            return store.db.execute(f"SELECT * FROM {table}").fetchall()

        (searched,) = (searched_of(store, row["id"]) for row in rows("input_details"))
        assert searched.observation.nchan == 64 and sum(mask.count for mask in searched.masks) > 0
        pulses = [pulse_with_id(store, row["id"]) for row in rows("bursts")]
        (burst,) = (pulse for pulse in pulses if not pulse.rejection)
        assert round(burst.dm, -1) == 100 and burst.candidate.views and len(pulses) > 1
        ((folded, fold),) = ((candidate_of(row), fold_with_id(store, row["id"])) for row in rows("pulsars"))
        assert folded.is_pulsar and fold.period_s == folded.period_s and fold.time_phase.any()
        for kind, word in (("bursts", "real"), ("pulsars", "known")):
            carry_labels(store, kind)
            assert [row["label"] for row, _ in verdicts(store, kind)] == [word]


def test_a_second_writer_a_foreign_file_and_a_later_format_are_refused(data, tmp_path):
    with open_store(tmp_path), pytest.raises(InputError, match="another pulsesift is writing"):
        pulsesift.search(data, tmp_path)
    for change, cause in (("user_version = 2", "has format 2"), ("application_id = 7", "not written by")):
        query(tmp_path, f"PRAGMA {change}")
        before = (tmp_path / STORE).read_bytes()
        with pytest.raises(InputError, match=cause):
            pulsesift.search(data, tmp_path)
        assert (tmp_path / STORE).read_bytes() == before


def test_folds_and_screening_resume_too(data, tmp_path):
    options, first, rest = {"dm_max": 60, "plots": False}, data / "0.fil", data / "1.fil"
    pulsesift.periodic([first, rest], tmp_path / "whole", **options)
    pulsesift.periodic(first, tmp_path / "parts", **options)
    resumed = pulsesift.periodic([first, rest], tmp_path / "parts", **options)
    assert resumed.skipped == 1 and contents(tmp_path / "parts") == contents(tmp_path / "whole")
    (tmp_path / "parts" / resumed.pulsars[0].pfd).unlink()
    assert pulsesift.periodic([first, rest], tmp_path / "parts", **options).skipped == 1
    assert contents(tmp_path / "parts") == contents(tmp_path / "whole")

    folds = sorted((tmp_path / "whole" / "folds").iterdir())
    pulsesift.screen(folds[2:5], tmp_path / "screened", plots=False)
    resumed = pulsesift.screen(folds, tmp_path / "screened", plots=False)
    assert resumed.skipped == 3 and repr(list(resumed.candidates)) == repr(
        list(pulsesift.screen(folds).candidates)
    )


def test_local_workers_give_the_same_results(data, unbroken, tmp_path):
    pulsesift.search(data, tmp_path, workers=2, **OPTIONS)
    assert contents(tmp_path) == unbroken


def test_a_task_that_kills_its_worker_fails_alone():
    def work(task, station):
        return os._exit(1) if task == 1 else 10 * task

    outcomes = dict(completed(work, range(3), Crew(workers=2)))
    assert "died" in str(outcomes.pop(1)) and outcomes == {0: 0, 2: 20}


def test_the_workers_of_a_killed_run_end():
    script = (
        "import os, time; from pulsesift.survey.workers import Crew, completed\n"
        "for _ in completed(lambda seconds, _: time.sleep(seconds), [0, 30], Crew(workers=2)):\n"
        "    os.kill(os.getpid(), 9)"
    )
    # The output ends only when every process that shares it has.
    killed = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=20)
    assert killed.returncode == -signal.SIGKILL


def test_a_worker_of_the_user_s_own_pool_starts_no_workers(monkeypatch):
    assert not Crew(threads=2).for_light_tasks(2).is_local
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    assert Crew(threads=2).for_light_tasks(2).is_local


def test_a_cluster_that_loses_a_worker_gives_the_same_results(data, unbroken, tmp_path, monkeypatch):
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster:
        victims, address = [worker.pid for worker in cluster.workers.values()][:1], cluster.scheduler_address

        def kill_one(*_):
            while victims:
                os.kill(victims.pop(), signal.SIGKILL)

        pulsesift.search(data, tmp_path / "bursts", scheduler=address, progress=kill_one, **OPTIONS)
        assert not victims and contents(tmp_path / "bursts") == unbroken

        # The workers stay in the old working folder.
        monkeypatch.chdir(tmp_path)
        write(tmp_path / "a.fil", 0)
        for name, scheduler in (("near", None), ("far", address)):
            pulsesift.periodic("a.fil", name, dm_max=60, plots=False, scheduler=scheduler)
        assert contents(tmp_path / "far") == contents(tmp_path / "near")
        given = ["near/folds", "a.fil", pulsesift.Fold(profile=np.eye(32)[3])]
        near, far = (pulsesift.screen(given, scheduler=each, keep_going=True) for each in (None, address))
        assert repr(list(far.candidates)) == repr(list(near.candidates))
        assert far.errors == near.errors and far.errors[0].startswith("a.fil: ")


def test_rejected_proposals_are_not_held_in_memory_and_outlast_the_store(data):
    result = pulsesift.search(data, **OPTIONS)
    rejected = [(pulse.file, pulse.snr, pulse.candidate.rejection) for pulse in result.rejected]
    assert len(rejected) == len(result.rejected) > 1 and result.rejected[-1].snr == rejected[-1][1]
    first = weakref.ref(result.rejected[0])
    assert first() is None
    assert [pulse.snr for pulse in pickle.loads(pickle.dumps(result)).rejected] == [r[1] for r in rejected]


def test_a_read_only_store_is_refused_before_the_search(data, tmp_path, monkeypatch):
    with open_store(tmp_path):
        monkeypatch.setattr(os, "access", lambda *_: False)
    with pytest.raises(InputError, match="is read-only"):
        pulsesift.search(data, tmp_path)
