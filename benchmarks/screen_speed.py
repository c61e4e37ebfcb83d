"""Time `pulsesift screen`, as a whole process and through the API, beside the paper's preset.

    python benchmarks/screen_speed.py LARGE.pfd SMALL.pfd PLOT.png

Copies of the three files are screened from the page cache. The paper's network is untrained, which does not
change its speed.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tables
from timing import run_command

import pulsesift

_EXPORT = """
import sys, pathlib
from pulsesift.training.screen import design, network, train
train.save(network.CFHAPNet(design.PRESETS["paper"][0]), [1] * 4, pathlib.Path(sys.argv[1]))
"""


def copies(file, count, folder):
    for index in range(count):
        (beam := folder / str(index // 1000)).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, beam / f"{index}{file.suffix}")
    os.sync()
    return folder


def main(large, small, plot, scratch):
    subprocess.run([sys.executable, "-c", _EXPORT, scratch / "paper.onnx"], check=True)
    run_command("screen", large, "-o", scratch / "out")
    tables.header("Files", "Run", "Seconds", "A second", "Peak MB")
    for file, count, name, options in (
        (large, 1, "no plots", ["--no-plots"]),
        (large, 3000, "no plots", ["--no-plots"]),
        (large, 3000, "no plots, one thread", ["--no-plots", "--threads", "1"]),
        (large, 16, "no plots, `paper` preset", ["--no-plots", "--model", scratch / "paper.onnx"]),
        (large, 100, "all plotted", []),
        (small, 3000, "no plots", ["--no-plots"]),
        (small, 30_000, "no plots", ["--no-plots"]),
        (plot, 100, "no plots", ["--no-plots"]),
    ):
        folder = copies(file, count, scratch / "in")
        seconds, memory = run_command("screen", folder, "-o", scratch / "out", *options)
        files = f"{count:,} {file.suffix} of {file.stat().st_size / 1e6:.2f} MB"
        tables.row(files, name, f"{seconds:.1f}", f"{count / seconds:.3g}", f"{memory:.0f}")
        shutil.rmtree(folder)
    fold = pulsesift.read_fold(large)
    pulsesift.screen(fold)
    for count in (1, 3000):
        start = time.perf_counter()
        pulsesift.screen([fold] * count)
        seconds = time.perf_counter() - start
        tables.row(f"{count:,} `Fold`", "API, warm", f"{seconds:.3g}", f"{count / seconds:.3g}", "")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(*map(Path, sys.argv[1:]), Path(temporary))
