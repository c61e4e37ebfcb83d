"""Run other single-pulse searches, where they are on the PATH, and read their candidates as sweeps."""

import shutil
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from pulsesift.bursts.candidate import Candidate, Instance, Sweep
from pulsesift.dispersion import DISPERSION_CONSTANT
from pulsesift.formats import open_file
from pulsesift.observation import SECONDS_PER_DAY
from pulsesift.simulate import TELESCOPES

_FAST = TELESCOPES["fast"].observation(61440 * 98.304e-6)
REFERENCE = replace(_FAST, freqs_mhz=_FAST.freqs_mhz[::-1].copy())
"""6.04 s of FAST-like data, 252 MB, with the highest channel first as PRESTO needs."""
DM_MAX = 1200
THREADS = 2

_DM_SCALE = 1 / 2.41e-4 / DISPERSION_CONSTANT
_TRANSIENTX_OPTIONS = (
    f"-t {THREADS} --td 4 --fd 4 --zapthre 3.0 --overlap 0.1 --thre 7 --maxw 0.1 --snrloss 0.1 -l 2.0 --drop"
    " -z kadaneF 8 4 zdot"
)
_TRANSIENTX_PLAN = "1 1 3.0 0.5 1164 0.1 0.1\n2 1 585.0 1.0 616 0.1 0.1\n"
_PRESTO_PLAN = [(3 + 0.5 * first, 0.5, 97, 4) for first in range(0, 1164, 97)]
_PRESTO_PLAN += [(585 + first, 1.0, 88, 8) for first in range(0, 616, 88)]
"""(lowest DM, step, trials, downsampling): the trials and resolution of TransientX's plan."""


def has_transientx():
    return shutil.which("transientx_fil") is not None


def has_presto():
    return all(map(shutil.which, ("rfifind", "prepsubband", "single_pulse_search.py")))


def _run(command, folder):
    subprocess.run(list(map(str, command)), cwd=folder, check=True, capture_output=True)


def _candidate(toa_s, dm, width_s, snr, nchan):
    sweep = Sweep(toa_s, dm * _DM_SCALE, width_s, 0, nchan, snr)
    return Candidate(sweep, Instance(1.0, sweep, np.empty(0), np.empty(0), 0.0, 0.0), "")


def transientx(path):
    """(candidates, seconds) with its fastest useful plan. It always draws a plot of each candidate."""
    header = open_file(path).observation
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "plan").write_text(_TRANSIENTX_PLAN)
        start = time.perf_counter()
        _run(
            ["transientx_fil", "-o", "x", "--ddplan", "plan", *_TRANSIENTX_OPTIONS.split(), "-f", path],
            folder,
        )
        seconds = time.perf_counter() - start
        rows = [
            line.split() for table in Path(folder).glob("*.cands") for line in table.read_text().splitlines()
        ]
    numbers = [map(float, row[2:6]) for row in rows]
    return [
        _candidate((mjd - header.mjd()) * SECONDS_PER_DAY, dm, width_ms / 1e3, snr, header.nchan)
        for mjd, dm, width_ms, snr in numbers
    ], seconds


def presto(path):
    """(candidates, seconds). PRESTO lists every trial DM, so events within 50 ms and 50 in DM are grouped."""
    header = open_file(path).observation
    events = []
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        _run(["rfifind", "-ncpus", THREADS, "-time", 0.5, "-o", "x", path], folder)
        for low, step, trials, factor in _PRESTO_PLAN:
            grid = ["-lodm", low, "-dmstep", step, "-numdms", trials, "-downsamp", factor]
            # It searches whole chunks of 8000 samples only, so the series are padded to that.
            padded = ["-numout", 8000 * -(-header.nsamples // (8000 * factor))]
            common = ["-ncpus", THREADS, "-nobary", "-zerodm", "-mask", "x_rfifind.mask", "-nsub", 256]
            _run(["prepsubband", *common, *grid, *padded, "-o", f"x{factor}", path], folder)
        _run(["single_pulse_search.py", "-t", 7, "-m", 0.1, "-b", "-p", *Path(folder).glob("*.dat")], folder)
        seconds = time.perf_counter() - start
        for table in Path(folder).glob("*.singlepulse"):
            rows = [line.split() for line in table.read_text().splitlines()[1:]]
            tsamp_s = int(table.name[1]) * header.tsamp_s
            events += [
                (float(snr), float(dm), float(toa), int(width) * tsamp_s) for dm, snr, toa, _, width in rows
            ]
    remaining = np.array(sorted(events, reverse=True)).reshape(-1, 4)
    candidates = []
    while len(remaining):
        snr, dm, toa_s, width_s = remaining[0]
        candidates.append(_candidate(toa_s, dm, width_s, snr, header.nchan))
        middles_s = remaining[:, 2] - toa_s + (remaining[:, 1] - dm) * header.unit_delays_s.mean()
        remaining = remaining[(np.abs(middles_s) > 0.05) | (np.abs(remaining[:, 1] - dm) > 50)]
    return candidates, seconds
