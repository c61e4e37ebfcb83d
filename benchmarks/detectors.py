"""The two detectors side by side, on simulated FAST-like files with heavy interference.

Time them on a quiet machine.
"""

from collections import defaultdict
from pathlib import Path
from statistics import median

import peers
import speed
from parts import parser_for, run_parts
from tables import header, row, share

from pulsesift.bursts.chain import find_bursts
from pulsesift.bursts.evaluation import Evaluation, score
from pulsesift.bursts.maskrcnn.picture import Grid
from pulsesift.bursts.population import Population
from pulsesift.bursts.settings import DETECTORS, MASKRCNN_MIN_SCORE, Settings
from pulsesift.formats import write_filterbank
from pulsesift.progress import silent
from pulsesift.results.evaluation_plot import plot_evaluation
from pulsesift.survey.evaluate import Campaign
from pulsesift.threads import thread_mapper
from pulsesift.training.maskrcnn.coco import read_coco, write_coco
from pulsesift.training.maskrcnn.metrics import evaluate
from pulsesift.training.maskrcnn.scenes import snr_kept, write_picture

BRIGHT, FAINT = (25, 35, 50, 70, 100), (8, 10, 12, 15, 20)
SETTINGS = {name: Settings(dm_max=peers.DM_MAX, max_plots=0, detector=name) for name in DETECTORS}


def search_all(snrs, files, seed, mapper, folder=None):
    """Each detector's evaluation. With a folder, the files' pictures and masks are written there too."""
    results, entries = defaultdict(Evaluation), []
    for simulation in Campaign(Population(snrs), 6 * files, seed).simulations(peers.REFERENCE, "heavy"):
        source = simulation.in_memory()
        for name, settings in SETTINGS.items():
            results[name] += score(
                simulation.tracks, find_bursts(source, settings, mapper).bursts, peers.REFERENCE
            )
        if folder:
            entries.append(write_picture(folder / f"{len(entries)}.npy", source, simulation.tracks))
    if folder:
        write_coco(folder / "masks.json", entries)
    return results


def recall(folder, options):
    with thread_mapper(options.threads) as mapper:
        bright = search_all(BRIGHT, options.bright_files, options.seed, mapper, folder)
        faint = search_all(FAINT, options.faint_files, options.seed + 1, mapper)
        pictures = read_coco(folder / "masks.json").pictures
        metrics = evaluate(SETTINGS["maskrcnn"].model, pictures, MASKRCNN_MIN_SCORE, mapper, silent)
    both = {name: bright[name] + faint[name] for name in DETECTORS}
    header("", *DETECTORS)
    for snr in FAINT + BRIGHT:
        row(f"Recall at S/N {snr}", *(share(*each.recall(snr, snr)) for each in both.values()))
    row("Recall at S/N 25 and above", *(share(*each.recall()) for each in bright.values()))
    row("False rows a file", *(f"{each.false_count / each.searches:.2f}" for each in both.values()))
    for measure in bright["sweep"].errors():
        row(measure, *(f"{each.errors()[measure]:.3g}" for each in bright.values()))

    header("S/N left in the picture", "Recall of maskrcnn")
    grid = Grid(peers.REFERENCE)
    left = [(t.snr * snr_kept(t.dm, t.width_s, grid), t.is_found) for t in both["maskrcnn"].trials]
    for low, high in ((0, 8), (8, 10), (10, 12), (12, 15), (15, 20), (20, 100)):
        found = [is_found for snr, is_found in left if low < snr <= high]
        row(f"{low}-{high}", share(sum(found), len(found)))
    print(f"\nThe network alone, on the bright files: {metrics}")
    if options.plots:
        plot_evaluation(options.plots / "detectors.png", both)


def times(folder, options):
    path = folder / "reference.fil"
    write_filterbank(path, speed.simulated(level="heavy"))
    cases = {
        "Seconds a file, whole process": ("--no-plots", "--dm-max", peers.DM_MAX),
        "The same with plots, to the default DM 3000": (),
    }
    header("", *DETECTORS)
    for case, flags in cases.items():
        runs = [
            [speed.as_a_process(path, "--detector", name, *flags) for _ in range(3)] for name in DETECTORS
        ]
        row(case, *(f"{median(took for took, _ in each):.1f}" for each in runs))
    row("Peak memory of that (MB)", *(f"{max(peak for _, peak in each):.0f}" for each in runs))


def main():
    parts = (recall, times)
    parser = parser_for(__doc__, parts)
    parser.add_argument("--bright-files", type=int, default=40, help="each has six bursts")
    parser.add_argument("--faint-files", type=int, default=10)
    parser.add_argument("--seed", type=int, default=5150)
    parser.add_argument("--threads", type=int, default=peers.THREADS)
    parser.add_argument("--plots", type=Path, help="folder for detectors.png")
    options = parser.parse_args()
    run_parts(parts, options.only, options)


if __name__ == "__main__":
    main()
