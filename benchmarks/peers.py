"""Run other single-pulse searches, where they are on the PATH, and read their candidates as sweeps."""

import re
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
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
_PRESTO_CHUNK, _PRESTO_BLOCK = 8000, 1000
"""Samples that single_pulse_search.py searches, and detrends, at a time."""
_STDERR_LINES = 10


def has_transientx():
    return shutil.which("transientx_fil") is not None


def has_presto():
    return all(map(shutil.which, ("rfifind", "prepsubband", "single_pulse_search.py")))


def _run(command, folder):
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, check=False)
    if done.returncode:
        tail = done.stderr.decode(errors="replace").splitlines()[-_STDERR_LINES:]
        raise RuntimeError("\n".join([f"{command[0]} failed", *tail]))


def timed(commands, folder):
    """Seconds to run the commands, `THREADS` at a time."""
    start = time.perf_counter()
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(lambda command: _run(command, folder), commands))
    return time.perf_counter() - start


def _candidate(toa_s, dm, width_s, snr, nchan):
    sweep = Sweep(toa_s, dm * _DM_SCALE, width_s, 0, nchan, snr)
    return Candidate(sweep, Instance(1.0, sweep), "")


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


def _extend_filterbank(path, extended, header):
    """Copy the file and append its mirror image, in which no burst follows the dispersion law.

    prepsubband works in blocks as long as the sweep, and drops the last one or two of its input.
    """
    shutil.copyfile(path, extended)
    size = header.nsamples * header.nchan * header.nbits // 8
    spectra = np.memmap(path, np.uint8, "r")[-size:].reshape(header.nsamples, -1)
    with extended.open("ab") as file:
        file.writelines(spectra[::-1])


def _extend_series(path):
    """Mirror a time series up to whole chunks, and return the number of samples it had.

    single_pulse_search.py skips a partial chunk and prepsubband's own padding, and fails on a lone chunk.
    """
    series = np.fromfile(path, np.float32)
    size = max(_PRESTO_CHUNK * -(-len(series) // _PRESTO_CHUNK), _PRESTO_CHUNK + _PRESTO_BLOCK)
    np.pad(series, (0, size - len(series)), "symmetric").tofile(path)
    info = path.with_suffix(".inf")
    info.write_text(re.sub(r"(Number of bins in the time series *= *)\d+", rf"\g<1>{size}", info.read_text()))
    return len(series)


def _prepsubband(path, header, low, step, trials, factor):
    """The command for one row of the plan. It stops at the last sweep that lies wholly in the data."""
    samples = int((header.duration_s - low * header.unit_sweep_s) / (factor * header.tsamp_s))
    grid = ["-lodm", low, "-dmstep", step, "-numdms", trials, "-downsamp", factor, "-numout", samples]
    # No -zerodm: it acts before the mask, so it spreads masked interference over the clean channels.
    common = ["-nobary", "-mask", "x_rfifind.mask", "-nsub", 256]
    return ["prepsubband", *common, *grid, "-o", f"x{factor}", path]


def presto(path):
    """(candidates, seconds). PRESTO lists every trial DM, so events within 50 ms and 50 in DM are grouped.

    The padding that lets it search a short file to the end is not timed.
    """
    header = open_file(path).observation
    events = []
    with tempfile.TemporaryDirectory() as folder:
        extended = Path(folder, "extended.fil")
        _extend_filterbank(path, extended, header)
        seconds = timed([["rfifind", "-ncpus", THREADS, "-time", 0.5, "-o", "x", path]], folder)
        seconds += timed([_prepsubband(extended, header, *row) for row in _PRESTO_PLAN], folder)
        lengths = {series: _extend_series(series) for series in sorted(Path(folder).glob("*.dat"))}
        search = ["single_pulse_search.py", "-t", 7, "-m", 0.1, "-b", "-p"]
        seconds += timed([search + list(lengths)[first::THREADS] for first in range(THREADS)], folder)
        for series, length in lengths.items():
            rows = [line.split() for line in series.with_suffix(".singlepulse").read_text().splitlines()[1:]]
            tsamp_s = int(series.name[1]) * header.tsamp_s
            events += [
                (float(snr), float(dm), float(toa), int(width) * tsamp_s)
                for dm, snr, toa, sample, width in rows
                if int(sample) < length
            ]
    remaining = np.array(sorted(events, reverse=True)).reshape(-1, 4)
    candidates = []
    while len(remaining):
        snr, dm, toa_s, width_s = remaining[0]
        candidates.append(_candidate(toa_s, dm, width_s, snr, header.nchan))
        middles_s = remaining[:, 2] - toa_s + (remaining[:, 1] - dm) * header.unit_delays_s.mean()
        remaining = remaining[(np.abs(middles_s) > 0.05) | (np.abs(remaining[:, 1] - dm) > 50)]
    return candidates, seconds
