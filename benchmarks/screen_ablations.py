"""CFHAPNet's ablations at compact size. Every variant learns from the same simulated examples.

    python benchmarks/screen_ablations.py train OUT [--device cuda]
    python benchmarks/screen_ablations.py table OUT HALF

HALF is a folder that `real_candidates.py` wrote.
"""

import argparse
import multiprocessing
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import tables

from pulsesift.fold import VIEWS
from pulsesift.progress import silent
from pulsesift.pulsars.decide import HEADS, THRESHOLD, decide, discriminate
from pulsesift.pulsars.metrics import Tally, average_precision, retrieval
from pulsesift.pulsars.model import Model
from pulsesift.simulate.folds import random_labelled
from pulsesift.training.screen.design import PLAIN_SOFTMAX, PRESETS, Design

_, SCHEDULE = PRESETS["compact"]
VARIANTS = {
    "base": {},
    "mosaic": {"is_mosaic": True},
    "patch-4": {"patch": 4},
    "stb": {"optional_layer": "stb"},
    "no-optional-layer": {"optional_layer": "none"},
    "softmax-loss": PLAIN_SOFTMAX,
    "margin-loss": {"centre_weight": 0.0, "cosine_weight": 0.0},
    "margin-multiple-2": {"margin_multiple": 2},
    "second-seed": {},
}
SIMULATED = 6000


def train_variant(name, out, schedule, device, examples, held_out):
    import torch

    from pulsesift.training.screen.fit import Recipe, fit, head_probabilities
    from pulsesift.training.screen.network import CFHAPNet
    from pulsesift.training.screen.train import save, view_accuracies

    recipe = Recipe(int(name == "second-seed"), Design(**VARIANTS[name]), schedule)
    torch.set_num_threads(1)
    torch.manual_seed(recipe.seed)
    model = CFHAPNet(recipe.design).to(device)
    fit(model, examples, recipe, out / f"{name}.pt", silent)
    heads = head_probabilities(model, held_out, schedule.batch)
    save(model.cpu(), view_accuracies(heads, held_out["is_pulsar"] > 0), out / f"{name}.onnx")


def train(out, schedule, device):
    """All variants side by side, each on one thread."""
    from pulsesift.training.screen.examples import make_examples

    out.mkdir(parents=True, exist_ok=True)
    sets = [
        make_examples([0, n], count, os.cpu_count(), silent)
        for n, count in enumerate((schedule.examples, 2000))
    ]
    fork = multiprocessing.get_context("fork")
    runs = [
        fork.Process(target=train_variant, args=(name, out, schedule, device, *sets)) for name in VARIANTS
    ]
    for run in runs:
        run.start()
    for run in runs:
        run.join()
    raise SystemExit(any(run.exitcode for run in runs))


def candidate_sets(half):
    """For the simulated, real and GHRSS sets: the prepared candidates, and their labels."""
    from pulsesift.survey.judging import prepared
    from pulsesift.survey.labelled import find_labelled

    rng = np.random.default_rng(2027)
    sets = [[random_labelled(rng) for _ in range(SIMULATED)]]
    sets += [
        [(e.file, e.is_pulsar) for e in find_labelled([half / name], [])]
        for name in ("folded.csv", "ghrss.csv")
    ]
    return [
        ([prepared(source) for source, _ in pairs], np.array([label for _, label in pairs])) for pairs in sets
    ]


def row(name, sets, scores, features=None, threshold=THRESHOLD):
    """A candidate without the view in question is left out."""
    known = [
        (values[~np.isnan(values)], labels[~np.isnan(values)])
        for values, (_, labels) in zip(scores, sets, strict=True)
    ]
    simulated, real, ghrss = (Tally.of(*pair, threshold) for pair in known)
    retrieved = (
        [f"{value:.3f}" for value in retrieval(features, sets[0][1])] if features is not None else ["", ""]
    )
    figures = f"{simulated.f1:.3f}", f"{average_precision(*known[0]):.4f}", *retrieved
    return [name, *figures, f"{real.f1:.3f}", f"{ghrss.false / ghrss.others:.1%}"]


def decisions(heads, accuracies):
    """What can be changed without training again."""
    without_fusion = np.where(np.arange(len(HEADS)) == HEADS.index("fusion"), np.nan, heads)
    return {
        "paper's rule": decide(heads, accuracies, "paper"),
        "paper's rule, without CFF": discriminate(without_fusion, accuracies),
        "paper's rule, views reversed": discriminate(heads, accuracies, order=(3, 2)),
        "paper's rule, p = 1": discriminate(heads, accuracies, minkowski_p=1),
        "paper's rule, p = infinity": discriminate(heads, accuracies, minkowski_p=np.inf),
        **{f"{head} alone": heads[:, index] for index, head in enumerate((*VIEWS, "fusion"))},
    }


def table(out, half):
    sets, rows = candidate_sets(half), []
    for name in VARIANTS:
        model = Model.load(out / f"{name}.onnx")
        verdicts = [
            [
                verdict
                for start in range(0, len(inputs), 8)
                for verdict in model.judge([c.inputs for c in inputs[start : start + 8]])
            ]
            for inputs, _ in sets
        ]
        scores = [np.array([verdict.score for verdict in each]) for each in verdicts]
        rows.append(row(name, sets, scores, np.array([verdict.features for verdict in verdicts[0]])))
        if name == "base":
            decided = [
                decisions(np.array([v.heads for v in each]), model.about["accuracies"]) for each in verdicts
            ]
            others = [row(how, sets, [each[how] for each in decided]) for how in decided[0]]
    snrs = [np.array([candidate.snr for candidate in inputs]) for inputs, _ in sets]
    limit = max(np.arange(4, 15, 0.1), key=lambda limit: Tally.of(snrs[0], sets[0][1], limit).f1)
    baseline = row(f"S/N of {limit:.1f} or more", sets, snrs, threshold=limit)
    tables.header("Variant", "F1", "AP", "mAP", "CMC@1", "Real F1", "GHRSS accepted")
    for cells in (*rows, *others, baseline):
        tables.row(*cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("step", choices=["train", "table"])
    parser.add_argument("out", type=Path)
    parser.add_argument("half", type=Path, nargs="?")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--examples", type=int, default=80_000)
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--batch", type=int, default=64)
    given = parser.parse_args()
    if given.step == "train":
        sizes = {"examples": given.examples, "epochs": given.epochs, "batch": given.batch}
        train(given.out, replace(SCHEDULE, **sizes, bfloat16=True), given.device)
    else:
        table(given.out, given.half)
