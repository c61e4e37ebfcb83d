"""Screening through the command and the API."""

import math
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from folded_files import centres_mhz, pulsar_cube, write_archive, write_pfd, write_phcx, write_plot
from searching import read_texts, run

import pulsesift
from pulsesift.fold import VIEWS
from pulsesift.formats.folded import write_fold
from pulsesift.simulate.folds import KINDS, random_candidate

WRITERS = {".pfd": write_pfd, ".phcx": write_phcx, ".ar": write_archive, ".png": write_plot}


def screen(folder, *arguments):
    result = run("screen", *arguments, "-o", folder / "out")
    return result, read_texts(folder / "out" / "pulsars.csv")


def fold_of(cube, dm=60.0):
    views = {"time_phase": cube.sum(axis=1), "freq_phase": cube.sum(axis=0), "profile": cube.sum(axis=(0, 1))}
    return pulsesift.Fold(**views, freqs_mhz=centres_mhz(cube.shape[1]), period_s=0.25, dm=dm)


def scored(fold, **options):
    return pulsesift.screen(fold, **options).candidates[0]


def narrow_band():
    """Noise, and a bright pulse in one sub-band."""
    cube = pulsar_cube(0, seed=5)
    cube[:, 6] += pulsar_cube(1e6)[:, 6] * 320 / 1e6
    return cube


@pytest.mark.parametrize("suffix", WRITERS)
def test_in_every_format_the_pulsar_alone_is_accepted(tmp_path, suffix):
    cubes = {
        "noise": pulsar_cube(0, 1),
        "line": narrow_band(),
        "psr": pulsar_cube(20),
    }
    files = [WRITERS[suffix](tmp_path / f"{name}{suffix}", cube) for name, cube in cubes.items()]
    files.append(WRITERS[suffix](tmp_path / f"undispersed{suffix}", pulsar_cube(20, 2), 0.25, 0.0))
    result, rows = screen(tmp_path, *files)
    assert result.exit_code == 0
    assert [row["is_pulsar"] for row in rows] == ["1", "0", "0", "0"]
    best, scores = rows[0], [float(row["score"]) for row in rows]
    assert (Path(best["file"]).stem, scores) == ("psr", sorted(scores, reverse=True))
    assert [float(best[name]) for name in ("period_s", "dm", "snr")] == pytest.approx(
        [0.25, 60, 19], rel=0.15
    )
    assert all(float(best[f"p_{view}"]) > 0.5 for view in (*VIEWS, "fusion"))
    assert [tmp_path / "out" / best["plot"]] == list((tmp_path / "out" / "plots").iterdir())


@pytest.mark.parametrize("kind", KINDS)
def test_simulated_candidates_are_told_apart(kind):
    rng = np.random.default_rng(11)
    ranking = pulsesift.screen(random_candidate(rng, kind, snr=15) for _ in range(60)).candidates
    # Some undispersed copies of pulsars are refined to a DM that a real one could have.
    fewest, most = {"pulsar": (57, 60), "zero_dm": (0, 9)}.get(kind, (0, 5))
    assert fewest <= ranking.accepted <= most


@pytest.mark.parametrize("decision", ["joint", "paper"])
@pytest.mark.parametrize(
    "kept", [("profile", "time_phase"), ("time_phase", "freq_phase"), ("profile",), ("freq_phase",)]
)
def test_views_may_be_missing(kept, decision):
    pulsar, noise = (
        scored(pulsesift.Fold(**{view: getattr(fold, view) for view in kept}), decision=decision)
        for fold in (fold_of(pulsar_cube(25)), fold_of(pulsar_cube(0)))
    )
    assert pulsar.is_pulsar and not noise.is_pulsar
    assert [view for view in VIEWS if not math.isnan(getattr(pulsar, f"p_{view}"))] == list(kept)
    if kept == ("time_phase", "freq_phase"):
        assert pulsar.score == pytest.approx(pulsar.p_fusion, rel=1e-5)


def test_the_dm_in_a_time_series_header_is_not_held_against_it(tmp_path):
    files = [
        write_pfd(tmp_path / f"{dm}.pfd", pulsar_cube(15, shape=(32, 1, 64)), 0.25, dm) for dm in (0, 90)
    ]
    first, second = pulsesift.screen(files).candidates
    assert first.score == pytest.approx(second.score) and first.is_pulsar and math.isnan(first.p_dm_curve)


def test_scale_offset_and_phase_do_not_matter():
    cube = pulsar_cube(7.5, seed=3)
    scores = [
        scored(fold_of(same)).score for same in (cube, 1e-20 * cube, 1e9 + 50 * cube, np.roll(cube, 41, 2))
    ]
    assert 0.001 < scores[0] < 0.9999
    assert scores == pytest.approx([scores[0]] * 4, abs=2e-3)


def test_a_damaged_file_is_named_and_stops_nothing_else(tmp_path):
    good = write_pfd(tmp_path / "good.pfd", pulsar_cube())
    (tmp_path / "short.pfd").write_bytes(good.read_bytes()[:5000])
    write_fold(tmp_path / "flat.npz", pulsesift.Fold(np.ones(64)))
    result, rows = screen(tmp_path, tmp_path, tmp_path / "absent.pfd")
    assert result.exit_code == 1
    assert [row["file"] for row in rows] == [str(good)]
    assert [name in result.stderr for name in ("short.pfd", "flat.npz", "absent.pfd")] == [True] * 3
    with pytest.raises(pulsesift.InputError, match=r"short\.pfd"):
        pulsesift.screen([good, tmp_path / "short.pfd"])
    assert screen(tmp_path, tmp_path / "absent.pfd")[1] == rows


def test_a_rerun_replaces_only_its_own_results(tmp_path):
    pulsar = write_pfd(tmp_path / "a.pfd", pulsar_cube())
    write_plot(tmp_path / "a.pfd.png", pulsar_cube())
    plots = tmp_path / "out" / "plots"
    assert len(screen(tmp_path, tmp_path, pulsar)[1]) == 1
    assert len(screen(tmp_path, tmp_path)[1]) == 1
    shutil.copy(next(plots.iterdir()), plots / "pulsar_kept.png")
    screen(tmp_path, write_pfd(tmp_path / "b.pfd", pulsar_cube(0)))
    assert [path.name for path in plots.iterdir()] == ["pulsar_kept.png"]
    (tmp_path / "out" / "pulsars.csv").write_text("my own list\n")
    assert "not written by pulsesift" in run("screen", pulsar, "-o", tmp_path / "out").stderr


def test_bursts_and_pulsars_share_a_folder(tmp_path):
    screen(tmp_path, write_pfd(tmp_path / "a.pfd", pulsar_cube()))
    run("demo", "-o", tmp_path / "out")
    both = set((tmp_path / "out" / "plots").iterdir())
    screen(tmp_path, tmp_path / "a.pfd")
    assert set((tmp_path / "out" / "plots").iterdir()) == both and len(both) == 4


def test_a_name_stays_text_in_the_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pfd(tmp_path / "=1+$x^$.pfd", pulsar_cube())
    assert screen(tmp_path, "=1+$x^$.pfd")[1][0]["file"] == "./=1+$x^$.pfd"


def test_arrays_are_ranked_and_plotted(tmp_path):
    folds = [fold_of(pulsar_cube(snr, seed)) for seed, snr in enumerate([0, 0, 30] + [0] * 20)]
    folds.append(replace(folds[2], freq_phase=None, freqs_mhz=None))
    result = pulsesift.screen(iter(folds), tmp_path, threads=2)
    assert {row.index for row in result.pulsars} == {2, 23} and len(result.candidates) == 24
    assert len(list((tmp_path / "plots").iterdir())) == 2
    assert repr(list(pulsesift.screen(folds, threads=1).candidates)) == repr(list(result.candidates))
    assert pickle.loads(pickle.dumps(result)).candidates[-1].index == result.candidates[23].index


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"candidates": []}, "no candidates"),
        ({"candidates": np.zeros((3, 64))}, "a path or a pulsesift.Fold"),
        ({"decision": "vote"}, "joint or paper"),
        ({"model": Path(pulsesift.__file__).parent / "bursts/weights/sweep.onnx"}, "not a screening model"),
    ],
)
def test_mistakes_are_named(arguments, cause):
    with pytest.raises(pulsesift.InputError, match=cause):
        pulsesift.screen(**{"candidates": fold_of(pulsar_cube()), **arguments})


def test_screening_needs_no_pytorch():
    program = (
        "import sys, numpy, pulsesift as p; p.screen(p.Fold(numpy.arange(9.))); exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_evaluate_reports_by_survey_and_names_bad_rows(tmp_path):
    lines = ["file,label,survey"]
    for seed, (snr, label, survey) in enumerate(
        [(30, 1, "A"), (30, 1, "A"), (0, 0, "A"), (0, 0, "A"), (0, 1, "=B"), (30, 0, "=B"), (30, 0, "=B")]
    ):
        lines.append(f"{write_pfd(tmp_path / f'{seed}.pfd', pulsar_cube(snr, seed)).name},{label},{survey}")
    (tmp_path / "labels.csv").write_text("\n".join([*lines, "0.pfd,perhaps,A"]))
    result = run("evaluate", "screen", tmp_path / "labels.csv", "-o", tmp_path)
    assert result.exit_code == 1 and "line 9" in result.stderr
    metrics = {row.pop("survey"): row for row in read_texts(tmp_path / "metrics.csv")}
    assert [metrics["all"][name] for name in ("precision", "recall", "f1")] == ["0.500", "0.667", "0.571"]
    assert [metrics["A"][name] for name in ("f1", "map", "cmc1")] == ["1.000"] * 3
    assert metrics["'=B"]["false"] == "2"
    assert (tmp_path / "precision_recall.png").read_bytes().startswith(b"\x89PNG")


def test_real_candidates(real_data, tmp_path):
    labels = {row["file"]: row["label"] != "non-pulsar" for row in read_texts(real_data / "folded.csv")}
    result = pulsesift.screen(real_data / "folded", keep_going=True)
    verdicts = {str(row.file.relative_to(real_data)): row.is_pulsar for row in result.candidates}
    assert np.mean([verdicts[file] == label for file, label in labels.items() if file]) >= 0.95
    assert np.mean([verdict for file, verdict in verdicts.items() if file.endswith(".png")]) >= 0.9
    assert len(result.errors) == 2 and "Timer" in "".join(result.errors)


def test_a_reused_buffer_and_masked_channels_lose_no_pulsar():
    buffer = np.empty((32, 64))

    def refilled():
        for snr in (30, 0):
            yield pulsesift.Fold(time_phase=pulsar_cube(snr).sum(axis=1, out=buffer))

    assert [row.index for row in pulsesift.screen(refilled()).pulsars] == [0]
    bands = pulsar_cube(15).sum(axis=0)
    bands[3] *= 1000
    masked = np.ma.masked_where(np.indices(bands.shape)[0] == 3, bands)
    assert all(scored(pulsesift.Fold(freq_phase=rows)).is_pulsar for rows in (masked, masked.filled(np.nan)))


def test_a_pulse_in_one_of_a_thousand_bins_is_accepted():
    cube = pulsar_cube(0, shape=(32, 16, 1024))
    cube[..., 333] += 15 / math.sqrt(32 * 16)
    row = scored(fold_of(cube))
    assert row.is_pulsar and row.snr == pytest.approx(15, abs=3)


def test_corrected_verdicts_are_not_overwritten(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pfd(tmp_path / "~a.pfd", pulsar_cube())
    assert screen(tmp_path, "~a.pfd")[0].exit_code == 0
    table = tmp_path / "out" / "pulsars.csv"
    table.write_text(table.read_text().replace(",1,", ",0,"))
    result, rows = screen(tmp_path, "~a.pfd")
    assert "edited" in result.stderr and rows[0]["is_pulsar"] == "0"
