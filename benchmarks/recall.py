"""Recall, false candidates and errors on simulated FAST-like files with heavy interference.

The same files go through pulsesift, two cut-down versions of it, and the peers that are on the PATH.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import peers
from tables import header, row, share

from pulsesift.bursts.candidate import Instance
from pulsesift.bursts.chain import find_bursts, sweep_detector
from pulsesift.bursts.evaluation import Evaluation, score
from pulsesift.bursts.population import Population
from pulsesift.bursts.settings import Settings
from pulsesift.formats import write_filterbank
from pulsesift.results.evaluation_plot import plot_errors, plot_evaluation
from pulsesift.survey.evaluate import Campaign
from pulsesift.threads import thread_mapper

POPULATION = Population(snrs=(8, 10, 8, 12, 7, 15, 8, 20, 10, 6, 40, 8))


def variants(settings):
    """Detectors by name: the real one, and two with parts taken away."""
    network = sweep_detector(settings)

    def score_only(rings, proposals):
        return [Instance(seen.score, p) for p, seen in zip(proposals, network(rings, proposals), strict=True)]

    return {
        "pulsesift": network,
        "without masks and IMPIC": score_only,
        "S/N cut in place of the network": lambda rings, proposals: [Instance(1.0, p) for p in proposals],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=600, help="bursts to inject, six a file")
    parser.add_argument("--transientx-files", type=int, default=40, help="it gets this many of the files")
    parser.add_argument("--presto-files", type=int, default=8)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--plots", type=Path, help="folder for recall.png and errors.png")
    options = parser.parse_args()
    settings, observation = Settings(dm_max=peers.DM_MAX, max_plots=0), peers.REFERENCE
    others = {
        "TransientX": (peers.transientx, options.transientx_files * peers.has_transientx()),
        "PRESTO": (peers.presto, options.presto_files * peers.has_presto()),
    }
    results, seconds = defaultdict(Evaluation), defaultdict(list)

    simulations = Campaign(POPULATION, options.count, options.seed).simulations(observation, "heavy")
    with thread_mapper(peers.THREADS) as mapper, tempfile.TemporaryDirectory() as folder:
        for index, simulation in enumerate(simulations):
            source, path = simulation.in_memory(), Path(folder, "data.fil")
            for name, detector in variants(settings).items():
                start = time.perf_counter()
                found = find_bursts(source, settings, mapper, detector=detector).bursts
                seconds[name].append(time.perf_counter() - start)
                results[name] += score(simulation.tracks, found, observation)
            due = {name: search for name, (search, files) in others.items() if index < files}
            if due:
                write_filterbank(path, source)
            for name, search in due.items():
                found, took = search(path)
                seconds[name].append(took)
                results[name] += score(simulation.tracks, found, observation)

    header("", "Files", "Recall, S/N >= 10", "Recall, S/N 8", "False a file", "Median s a file")
    for name, result in results.items():
        recalls = share(*result.recall(10)), share(*result.recall(8, 8))
        row(
            name,
            result.searches,
            *recalls,
            f"{result.false_count / result.searches:.2f}",
            f"{np.median(seconds[name]):.2f}",
        )
    ours = list(variants(settings))[:2]
    header("", *ours)
    for measure in results["pulsesift"].errors():
        row(measure, *(f"{results[name].errors()[measure]:.3g}" for name in ours))
    if options.plots:
        plot_evaluation(options.plots / "recall.png", results)
        plot_errors(options.plots / "errors.png", results["pulsesift"])


if __name__ == "__main__":
    main()
