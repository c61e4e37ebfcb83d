"""A label stays with its candidate, whatever runs and files do meanwhile."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from folded_files import pulsar_cube, write_pfd
from test_review import ask, listed, put
from test_survey import OPTIONS, label_all, query, write

import pulsesift
from pulsesift.progress import silent
from pulsesift.results.store import STORE, open_store
from pulsesift.results.store.labels import set_label, verdicts
from pulsesift.review.server import serving
from pulsesift.survey import named
from pulsesift.survey.labelled import find_labelled
from pulsesift.training.reviewed import reviewed_examples

ACCEPTED = "rejection = ''"
BURST_LABELS = f"SELECT label FROM current_bursts WHERE {ACCEPTED} ORDER BY place"


def trainable(out):
    errors, left_out = [], []
    labelled = find_labelled([out], errors, reviewed=True, left_out=left_out)
    return [(each.file, each.is_pulsar) for each in labelled], list(map(str, errors + left_out))


def test_a_search_runs_beside_a_review_and_takes_its_labels(tmp_path, monkeypatch):
    monkeypatch.setattr("pulsesift.survey.ledger._COMMIT_EVERY_S", 0)
    write(path := tmp_path / "a.fil", 0)
    pulsesift.search(path, tmp_path, **OPTIONS)
    with serving(tmp_path) as review:
        page, (old,) = review.address, map(int, listed(review.address))

        def label_meanwhile(task, done, total):
            if done == total:
                assert put(page, old, "known")[0] == 200

        pulsesift.search(path, tmp_path, snr_min=7, progress=label_meanwhile, **OPTIONS)
        assert query(tmp_path, BURST_LABELS) == [("known",)]
        # The page still lists the earlier run's rows.
        put(page, old, "real")
        assert query(tmp_path, BURST_LABELS) == [("real",)] and listed(page) != [old]

        def interrupt(task, done, total):
            if done == total:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            pulsesift.search(path, tmp_path, snr_min=8, progress=interrupt, **OPTIONS)
        assert len(listed(page, label="real")) == 1


def test_a_label_waits_for_a_commit_and_finds_no_query_of_a_run_open(tmp_path, monkeypatch):
    files = [write_pfd(tmp_path / f"{seed}.pfd", pulsar_cube(20, seed)) for seed in range(3)]
    pulsesift.screen(files, tmp_path, plots=False)
    with open_store(tmp_path, writes=False, labels=True) as reviewer:
        with open_store(tmp_path) as run, ThreadPoolExecutor() as pool:
            run.db.execute("UPDATE inputs SET place = place")
            label = pool.submit(set_label, reviewer, "pulsars", 1, "real")
            with pytest.raises(TimeoutError):
                label.result(0.05)
            run.give_way()
            assert label.result() is None

        def name_of_fold(*_):
            reviewer.db.execute("PRAGMA busy_timeout = 0")
            reviewer.db.executescript("BEGIN EXCLUSIVE; COMMIT")
            return ""

        monkeypatch.setattr(named, "name_of_fold", name_of_fold)
        (tmp_path / "known.csv").write_text("name,dm\nA,10\n")
        assert pulsesift.screen(files, tmp_path, plots=False, catalogue=tmp_path / "known.csv").skipped == 3


def test_labels_follow_moved_data_and_keep_off_other_data_with_a_like_burst(tmp_path):
    (old := tmp_path / "old").mkdir()
    out = tmp_path / "out"
    write(old / "a.fil", 0)
    pulsesift.search(old, out, **OPTIONS)
    label_all(out, "bursts", "real", ACCEPTED)
    (old / "a.fil").rename(moved := tmp_path / "b.fil")
    # Another day's burst, at the same time in its file and the same DM.
    write(old / "a.fil", 1)
    with pytest.raises(pulsesift.InputError, match="has changed since it was searched"):
        reviewed_examples([out], 0, 1, silent)

    pulsesift.search([moved, old], out, snr_min=7, **OPTIONS)
    assert query(out, BURST_LABELS) == [("real",), (None,)]
    examples, warnings = reviewed_examples([out], 0, 1, silent)
    assert (len(examples), warnings) == (1, [])
    label_all(out, "bursts", "noise", "label IS NOT NULL")
    with open_store(out) as store:
        assert [is_real for _, is_real in verdicts(store, "bursts")] == [False]


def test_a_folded_file_is_shown_and_trained_on_only_while_it_holds_the_labelled_candidate(tmp_path):
    out, files = tmp_path / "out", [tmp_path / name for name in ("a.pfd", "b.pfd")]
    for seed, file in enumerate(files):
        write_pfd(file, pulsar_cube(20, seed))
    pulsesift.screen(files, out, plots=False)
    label_all(out, "pulsars", "real")
    files[0].rename(moved := tmp_path / "c.pfd")
    write_pfd(files[0], pulsar_cube(0, 5))
    labelled, (message,) = trainable(out)
    assert labelled == [(files[1], True)] and "a.pfd: has changed since it was screened" in message
    with serving(out) as review:
        assert b"has changed" in ask(review.address, "pulsars/1/plot")[1]

    pulsesift.screen([*files, moved], out, plots=False)
    assert query(out, "SELECT label FROM current_pulsars ORDER BY place") == [(None,), ("real",), ("real",)]
    assert trainable(out) == ([(moved, True), (files[1], True)], [])


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_a_store_without_contents_is_read_as_it_is_and_gains_them(tmp_path, monkeypatch, is_upgraded):
    shutil.copy(Path(__file__).with_name("stores") / "format-1.sqlite", tmp_path / STORE)
    before = (tmp_path / STORE).read_bytes()
    with open_store(tmp_path, writes=False) as store:
        assert len(verdicts(store, "bursts")) == 1
    assert (tmp_path / STORE).read_bytes() == before

    file = write_pfd(tmp_path / "a.pfd", pulsar_cube(20))
    pulsesift.screen(file, tmp_path, plots=False)
    label_all(tmp_path, "pulsars", "real")
    with closing(sqlite3.connect(tmp_path / STORE)) as db:
        db.execute("DROP TABLE contents")
    assert (file, True) in trainable(tmp_path)[0]
    if is_upgraded:
        monkeypatch.setattr("pulsesift.survey.ledger.__version__", "9.0")
    assert pulsesift.screen(file, tmp_path, plots=False).redone == is_upgraded
    pulsesift.screen(file.rename(tmp_path / "b.pfd"), tmp_path, plots=False)
    assert query(tmp_path, "SELECT label FROM current_pulsars") == [("real",)]


def test_a_label_for_a_store_that_was_deleted_meanwhile_is_not_called_saved(tmp_path):
    pulsesift.screen(write_pfd(tmp_path / "a.pfd", pulsar_cube(20)), tmp_path / "out", plots=False)
    with serving(tmp_path / "out") as review:
        shutil.rmtree(tmp_path / "out")
        pulsesift.screen(tmp_path / "a.pfd", tmp_path / "out", plots=False)
        assert ask(review.address, "pulsars/1/label", "PUT", '"real"')[0] == 500
