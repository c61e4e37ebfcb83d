"""Time and memory of the search on simulated files, beside TransientX where it is on the PATH.

Run it on a quiet machine. The files take up to 4 GB in the temporary folder and are read from the page cache.
"""

import os
import time
from dataclasses import replace
from functools import partial
from statistics import median

import numpy as np
import peers
from parts import parser_for, run_parts
from peers import DM_MAX, REFERENCE, THREADS
from tables import header, row
from timing import run_command

import pulsesift
from pulsesift.formats import write_filterbank, write_psrfits
from pulsesift.simulate import Burst, Simulation, pulse_train, random_interference

BURST = Burst(565, 2.0, 20, 3e-3)
REPEATS = 5


def simulated(observation=REFERENCE, level="light", bursts=(BURST,), seed=0):
    return Simulation(
        observation, bursts, random_interference(np.random.default_rng(seed), observation, level), seed
    )


def in_a_batch(path, dm_max=DM_MAX):
    """(median seconds a file, bursts a file) in one call over copies of `path`, leaving out the first."""
    copies = [path.with_stem(f"{path.stem}-M{beam:02}_0001") for beam in range(1, REPEATS + 2)]
    for copy in copies:
        copy.write_bytes(path.read_bytes())
    # Writing the copies out would take a core.
    os.sync()
    finished = []

    def note_the_end_of_a_file(task, done, total):
        if done % (total // len(copies)) == 0:
            finished.append(time.perf_counter())

    result = pulsesift.search(
        copies, join_beams=False, dm_max=dm_max, threads=THREADS, progress=note_the_end_of_a_file
    )
    for copy in copies:
        copy.unlink()
    return median(np.diff(finished)), len(result.bursts) // len(copies)


def as_a_process(path, *options, environment=None):
    """(seconds, peak resident MB) of the whole command."""
    out = path.parent / "out"
    return run_command("search", path, "-o", out, "--threads", THREADS, *options, environment=environment)


def headline(folder):
    path = folder / "reference.fil"
    write_filterbank(path, simulated())
    quick = ("--no-plots", "--dm-max", DM_MAX)
    as_a_process(path)
    cases = {
        "pulsesift, a file in a batch": lambda: in_a_batch(path)[0],
        "the same to the default DM 3000": lambda: in_a_batch(path, 3000)[0],
        "pulsesift, whole process": lambda: as_a_process(path, *quick)[0],
        "the same with plots": lambda: as_a_process(path, *quick[1:])[0],
    }
    if peers.has_transientx():
        cases["TransientX"] = lambda: peers.transientx(path)[1]
    # They take turns, so that a slow spell of the machine is shared out.
    rounds = [[case() for case in cases.values()] for _ in range(REPEATS)]
    times = dict(zip(cases, np.median(rounds, axis=0), strict=True))
    uncached = {**os.environ, "NUMBA_CACHE_DIR": str(folder)}
    times["the first run, compiling"] = as_a_process(path, *quick, environment=uncached)[0]
    peer_s = times.get("TransientX")
    header("Reference file", "Seconds", "Times real time", "Times TransientX")
    for name, took in times.items():
        row(
            name,
            f"{took:.2f}",
            f"{REFERENCE.duration_s / took:.1f}",
            f"{peer_s / took:.1f}" if peer_s else "",
        )


def layouts(folder):
    fine = replace(REFERENCE, tsamp_s=REFERENCE.tsamp_s / 2, nsamples=2 * REFERENCE.nsamples)
    cases = {
        "8-bit filterbank, light interference": (write_filterbank, simulated()),
        "heavy interference": (write_filterbank, simulated(level="heavy")),
        "a storm of interference": (write_filterbank, simulated(level="storm")),
        "8-bit PSRFITS": (write_psrfits, simulated()),
        "2-bit PSRFITS": (write_psrfits, simulated(replace(REFERENCE, nbits=2))),
        "four polarisations (1 GB)": (partial(write_psrfits, npol=4), simulated()),
        "49 us samples (503 MB)": (write_psrfits, simulated(fine)),
    }
    header("6.04 s of data, in a batch", "Seconds", "Times real time", "Bursts")
    for name, (write, source) in cases.items():
        write(folder / "layout.fil", source)
        took, bursts = in_a_batch(folder / "layout.fil")
        row(name, f"{took:.2f}", f"{REFERENCE.duration_s / took:.1f}", bursts)


def long_files(folder):
    path, observation = folder / "long.fil", replace(REFERENCE, nsamples=10 * REFERENCE.nsamples)
    pulsar = pulse_train(Burst(100, 0.1, 30, 1e-3), 0.03, 2000, np.random.default_rng(0))
    header("60.4 s of data, whole process", "Seconds", "Times real time", "Peak memory (MB)", "Bursts")
    for name, bursts, dm_maxes in (
        ("one burst", [BURST], (DM_MAX, 3000)),
        ("2,000 pulses", pulsar, (DM_MAX,)),
    ):
        write_filterbank(path, simulated(observation, bursts=bursts))
        for dm_max in dm_maxes:
            took, peak = min(as_a_process(path, "--no-plots", "--dm-max", dm_max) for _ in range(2))
            found = len((folder / "out" / "bursts.csv").read_text().splitlines()) - 1
            row(
                f"{name}, to DM {dm_max}",
                f"{took:.2f}",
                f"{observation.duration_s / took:.1f}",
                f"{peak:.0f}",
                found,
            )
    path.unlink()


def plots(folder):
    path, count = folder / "plots.fil", 40
    write_filterbank(path, simulated(bursts=[replace(BURST, toa_s=0.1 * i) for i in range(1, count + 1)]))
    took = [min(as_a_process(path, "--max-plots", most)[0] for _ in range(2)) for most in (1, count)]
    print(f"\nEach further plot: {(took[1] - took[0]) / (count - 1):.3f} s")


def main():
    parts = (headline, layouts, long_files, plots)
    run_parts(parts, parser_for(__doc__, parts).parse_args().only)


if __name__ == "__main__":
    main()
