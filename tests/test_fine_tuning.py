"""Training from a reviewer's labels, at a size that shows only that it works."""

import shutil

import numpy as np
import pytest
from searching import FALLING, read_table, run, search

from pulsesift.bursts.segment import load_model
from pulsesift.bursts.settings import SHIPPED_MODEL
from pulsesift.formats import write_filterbank
from pulsesift.results.store import open_store
from pulsesift.results.store.labels import set_label, verdicts
from pulsesift.simulate import Burst, Simulation
from pulsesift.survey.labelled import check_files, find_labelled
from pulsesift.training.examples import examples_of

torch = pytest.importorskip("torch")


@pytest.fixture
def raw(tmp_path):
    """A burst, and a pulse with hardly any sweep, which the shipped network turns down."""
    write_filterbank(
        tmp_path / "a.fil", Simulation(FALLING, (Burst(200, 0.5, 12, 4e-3), Burst(5, 1.5, 20, 16e-3)))
    )
    return tmp_path / "a.fil"


def label(out, time_s, word):
    with open_store(out) as store:
        query = "SELECT id FROM current_bursts WHERE abs(toa_s - ?) < 0.03 ORDER BY snr DESC"
        set_label(store, "bursts", store.db.execute(query, [time_s]).fetchone()[0], word)


def scores(out):
    rows = read_table(out / "bursts.csv") + read_table(out / "rejected.csv")
    return [max(row["score"] for row in rows if abs(row["toa_s"] - time_s) < 0.03) for time_s in (0.5, 1.5)]


def test_a_candidate_counts_once_with_its_latest_label_whichever_run_is_current(tmp_path, raw):
    def said():
        with open_store(out, writes=False) as store:
            return sorted((round(row["toa_s"], 1), is_real) for row, is_real in verdicts(store, "bursts"))

    out = search(tmp_path, raw).out
    for time_s, word in ((0.5, "noise"), (0.5, "known"), (1.5, "interference")):
        label(out, time_s, word)
    search(tmp_path, raw, "--dm-max", 900)
    assert said() == [(0.5, True), (1.5, False)]
    label(out, 0.5, "noise")
    assert said() == [(0.5, False), (1.5, False)]
    label(out, 0.5, "unsure")
    assert said() == [(1.5, False)]
    label(out, 0.5, None)
    assert said() == [(1.5, False)]


def test_the_shipped_network_is_read_back_as_it_runs():
    from pulsesift.training.fine_tune import load

    rng = np.random.default_rng(0)
    inputs = {
        "images": rng.standard_normal((3, 6, 32, 64), "f4"),
        "facts": rng.standard_normal((3, 15), "f4"),
    }
    outputs = load(SHIPPED_MODEL)(*map(torch.from_numpy, inputs.values()))
    for ours, theirs in zip(outputs, load_model(SHIPPED_MODEL).run(None, inputs), strict=True):
        np.testing.assert_allclose(ours.detach(), theirs, rtol=1e-4, atol=1e-3)


def test_fine_tuning_moves_the_scores_of_a_new_search_towards_the_labels(tmp_path, raw):
    write_filterbank(gone := tmp_path / "gone.fil", Simulation(FALLING, (Burst(200, 0.5, 12, 4e-3),), seed=1))
    out, model = search(tmp_path, gone).out, tmp_path / "model"
    command = ("train", out, "-o", model, "--set-ups", 2, "--epochs", 18, "--threads", 1)
    assert "run `pulsesift review`" in run(*command).stderr
    label(out, 0.5, "real")
    gone.unlink()
    assert "gone.fil: cannot be read" in run(*command).stderr
    before = scores(search(tmp_path, raw).out)
    label(out, 0.5, "interference")
    label(out, 1.5, "real")
    # With these at hand, no process is started to simulate them.
    (model / "examples-0").mkdir(parents=True)
    examples = examples_of(0, 1)[:60]
    for set_up in range(2):
        examples["set_up"] = set_up
        np.save(model / "examples-0" / f"{set_up}.npy", examples)

    result = run(*command)
    assert result.exit_code == 0
    assert "its labelled rows are left out (1)" in result.stderr
    after = scores(search(tmp_path, raw, "--model", model / "sweep.onnx").out)
    assert after[0] < before[0] - 0.1 and after[1] > before[1] + 0.1
    assert "would be replaced" in run(*command).stderr


def test_the_screen_learns_from_own_folds_and_from_screened_files(tmp_path):
    from pulsesift.training.screen.examples import _shard

    write_filterbank(
        tmp_path / "a.fil", Simulation(FALLING, [Burst(30, 0.03 + n / 10, 9, 4e-3) for n in range(19)])
    )
    out = tmp_path / "out"
    assert (
        run("fold", tmp_path / "a.fil", "--period", 0.1, "--dm", 30, "-o", out, "--no-plots").exit_code == 0
    )
    assert "no folded candidate is labelled" in run("train", "screen", out).stderr
    pfd = shutil.copy(next(out.rglob("*.pfd")), tmp_path / "other.pfd")
    for command, word in (((), "known"), (("screen", pfd, "-o", out, "--no-plots"), "noise")):
        assert not command or run(*command).exit_code == 0
        with open_store(out) as store:
            set_label(
                store, "pulsars", store.db.execute("SELECT id FROM current_pulsars").fetchone()[0], word
            )

    errors = []
    own, screened = labelled = find_labelled([out, out / "results.sqlite"], errors, reviewed=True)
    check_files(labelled, 1, errors, lambda *shown: None)
    assert (errors, own.is_pulsar, screened.is_pulsar, screened.file) == ([], True, False, pfd)
    examples = _shard([0], 0, [(own.fold, True), (screened.file, True), *[(own.fold, False)] * 6])
    assert examples["snr"][0] == pytest.approx(examples["snr"][1], rel=0.2)
