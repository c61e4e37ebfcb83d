"""Time `periodic` beside PRESTO's chain, where that is on the PATH, and on small and long inputs.

Run it on a quiet machine. The files take up to 5 GB in the temporary folder.
"""

import csv
import shutil
import subprocess
import time
from dataclasses import replace
from statistics import median

import numpy as np
from parts import parser_for, run_parts
from peers import THREADS, timed
from periodic_recall import DM_RANGE, OBSERVATION, is_match, scene
from tables import header, row
from timing import run_command

import pulsesift
from pulsesift.formats import write_filterbank
from pulsesift.formats.ephemerides import read_candidates
from pulsesift.simulate import Pulsar, Simulation

SEED, PULSARS = 7070, 8
_RANGE = ("--dm-min", DM_RANGE["dm_min"], "--dm-max", DM_RANGE["dm_max"], "--threads", THREADS)
_PROGRAMS = ("rfifind", "prepsubband", "realfft", "rednoise", "accelsearch", "ACCEL_sift.py", "prepfold")
_DM_STEP, _DMS_A_CALL, _CALLS, _SUBBANDS = 0.2, 54, 28, 64
"""DDplan.py's plan for these data."""


def ours(path, *options):
    """(seconds, peak MB, rows)"""
    took, peak = run_command("periodic", path, "-o", path.parent / "out", *options)
    with (path.parent / "out" / "pulsars.csv").open() as table:
        return took, peak, list(csv.DictReader(table))


def presto(path, folds, folder):
    """Seconds for each step, and the sifted candidates. prepfold skips its slow search of the derivative."""

    def in_shares(command, files):
        return [[*command, *files[first::THREADS]] for first in range(THREADS)]

    def names(pattern):
        return sorted(file.name for file in folder.glob(pattern))

    masked = ["-mask", "x_rfifind.mask"]
    steps = {"rfifind": timed([["rfifind", "-ncpus", THREADS, "-time", 2, "-o", "x", path]], folder)}
    grid = ["-nobary", *masked, "-dmstep", _DM_STEP, "-numdms", _DMS_A_CALL, "-nsub", _SUBBANDS, "-o", "x"]
    lowest = DM_RANGE["dm_min"] + _DM_STEP * _DMS_A_CALL * np.arange(_CALLS)
    steps["prepsubband"] = timed(
        [["prepsubband", *grid, "-lodm", f"{dm:.2f}", path] for dm in lowest], folder
    )
    steps["realfft"] = timed(in_shares(["realfft"], names("*.dat")), folder)
    spectra = names("*.fft")
    steps["rednoise"] = timed([["rednoise", name] for name in spectra], folder)
    for name in spectra:
        (folder / name.replace(".fft", "_red.fft")).replace(folder / name)
        (folder / name.replace(".fft", "_red.inf")).unlink()
    steps["accelsearch"] = timed(
        [["accelsearch", "-zmax", 0, "-numharm", 16, name] for name in spectra], folder
    )
    with (folder / "sifted.txt").open("w") as sifted:
        subprocess.run(["ACCEL_sift.py"], cwd=folder, stdout=sifted, check=True)
    listed = read_candidates(folder / "sifted.txt")
    fold = ["prepfold", "-noxwin", "-topo", "-nopdsearch", *masked, "-nsub", 32]
    chosen = [listed[number % len(listed)] for number in range(folds)]
    commands = [[*fold, "-f", c.freq_hz, "-dm", c.dm, "-o", f"f{n}", path] for n, c in enumerate(chosen)]
    steps[f"prepfold, {folds} times"] = timed(commands, folder)
    return steps, listed


def beside_presto(folder):
    path, (simulation, pulsars) = folder / "reference.fil", scene(SEED, PULSARS, "light")
    write_filterbank(path, simulation)
    runs = [ours(path, *_RANGE) for _ in range(3)]
    took, rows = median(run[0] for run in runs), runs[0][2]
    header("60 s, DM 3-300", "Seconds")
    row(f"pulsesift, whole process: {len(rows)} rows, {runs[0][1]:.0f} MB", f"{took:.1f}")
    row("the same to the default DM 3000", f"{ours(path, '--threads', THREADS)[0]:.1f}")
    row("the same to 700 m/s^2", f"{ours(path, *_RANGE, '--accel-max', 700)[0]:.1f}")
    if not all(map(shutil.which, _PROGRAMS)):
        return
    (work := folder / "presto").mkdir()
    steps, listed = presto(path, len(rows), work)
    shutil.rmtree(work)
    for step, seconds in steps.items():
        row(step, f"{seconds:.1f}")
    row("PRESTO, without its sifting", f"{sum(steps.values()):.1f} ({sum(steps.values()) / took:.1f} times)")
    header("Period (ms)", "Duty cycle", "DM", "S/N", "pulsesift's score", "PRESTO's rank")
    for pulsar in pulsars:
        score = next((r["score"] for r in rows if is_match(float(r["period_s"]), float(r["dm"]), pulsar)), "")
        ranks = (
            f"{rank} (harmonic {ratio})" if ratio > 1 else rank
            for rank, entry in enumerate(listed, 1)
            if 1 <= (ratio := round(entry.freq_hz * pulsar.period_s)) <= 16
            and is_match(ratio / entry.freq_hz, entry.dm, pulsar)
        )
        facts = f"{1e3 * pulsar.period_s:.1f}", f"{pulsar.duty:.1%}", f"{pulsar.dm:.0f}", pulsar.snr
        row(*facts, score and f"{float(score):.3f}", next(ranks, "missed"))


def lengths(folder):
    path, pulsars = folder / "long.fil", [Pulsar(0.0057, 90, 15, 0.1), Pulsar(0.71, 200, 15, 0.01)]
    header("Seconds of data", "Seconds", "Peak MB", "Pulsars accepted", "Others accepted")
    for share in (0.1, 1, 10):
        observation = replace(OBSERVATION, nsamples=round(share * OBSERVATION.nsamples))
        interference = scene(SEED + 1, 0, "light", observation)[0].interference
        write_filterbank(path, Simulation(observation, (), interference, SEED, pulsars=pulsars))
        took, peak, rows = ours(path, *_RANGE)
        accepted = [(float(r["period_s"]), float(r["dm"])) for r in rows if r["is_pulsar"] == "1"]
        found = sum(any(is_match(*each, pulsar, observation) for each in accepted) for pulsar in pulsars)
        row(
            f"{observation.duration_s:.0f}",
            f"{took:.1f}",
            f"{peak:.0f}",
            f"{found} of 2",
            len(accepted) - found,
        )
    path.unlink()


def folds(folder):
    path, rng = folder / "reference.fil", np.random.default_rng(SEED)
    write_filterbank(path, scene(SEED, PULSARS, "light")[0])
    header("Folds of 60 s, at 2 ms to 2 s", "Whole process (s)", "API, warm (s)")
    for count in (1, 100):
        lines = (f"{n} {rng.uniform(3, 300)} 0 {0.5 * 1000 ** rng.random()} 0 10\n" for n in range(count))
        (listed := folder / "listed.txt").write_text("".join(lines))
        took, _ = run_command("fold", path, "--candidates", listed, "-o", folder / "out", "--no-plots")
        for _ in range(2):
            start = time.perf_counter()
            pulsesift.fold_at(path, candidates=listed, threads=THREADS)
        row(count, f"{took:.1f}", f"{time.perf_counter() - start:.2f}")


def main():
    parts = (beside_presto, lengths, folds)
    run_parts(parts, parser_for(__doc__, parts).parse_args().only)


if __name__ == "__main__":
    main()
