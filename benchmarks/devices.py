"""Check that the CUDA path gives the processor's results, and time both, on simulated files of full size.

Needs an NVIDIA GPU and the `cuda` extra. The files take up to 4 GB in the temporary folder and are read from
the page cache. The exit status is 1 if the two paths differ anywhere.
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from unittest import mock

import numpy as np
from peers import DM_MAX, REFERENCE
from speed import BURST, simulated
from tables import header, row
from timing import run_command

import pulsesift
from pulsesift.bursts.chain import find_bursts
from pulsesift.bursts.device import open_pyramid, proposals_by_segment, require_device
from pulsesift.bursts.propose import Proposer
from pulsesift.bursts.settings import Settings
from pulsesift.errors import InputError
from pulsesift.formats import Stream, open_file, write_filterbank, write_psrfits
from pulsesift.signal.plan import plan_search
from pulsesift.signal.pyramid import Pyramid
from pulsesift.signal.scratch import Workspace
from pulsesift.simulate import TELESCOPES, ArraySource
from pulsesift.threads import thread_mapper

DEVICES = ("cpu", "cuda")
REPEATS = 11
SHARED_PROCESSES, SHARED_THREADS, SHARED_S = 4, 4, 3


def damaged(observation):
    """Floats with a dropout, a frozen stretch, missing data, silent channels and a corrupt value."""
    samples = simulated(observation, "heavy").read(0, observation.nsamples).intensity()
    samples[3000:3300], samples[9000:9050], samples[12000:12500] = 0, samples[8999], np.nan
    samples[15000:15400, 100:400], samples[20000, 7] = 0, 1e20
    return ArraySource(observation, samples)


def telescope(name, seconds, level="heavy", dm=BURST.dm):
    return simulated(TELESCOPES[name].observation(seconds), level, [replace(BURST, dm=dm)])


CASES = {
    "The reference file": (write_filterbank, simulated, DM_MAX),
    "The same in a storm of interference": (write_filterbank, partial(simulated, level="storm"), 3000),
    "The same as 2-bit PSRFITS": (write_psrfits, partial(simulated, replace(REFERENCE, nbits=2)), 3000),
    "Parkes, 2-bit, 30 s": (write_filterbank, partial(telescope, "parkes", 30), 3000),
    "GMRT, 16-bit PSRFITS, 20 s": (write_psrfits, partial(telescope, "gmrt", 20), 3000),
    "MeerKAT, four polarisations, 30 s": (
        partial(write_psrfits, npol=4),
        partial(telescope, "meerkat", 30),
        3000,
    ),
    "LOFAR, 60 s": (write_filterbank, partial(telescope, "lofar", 60, dm=50), 300),
    "Apertif, 1-bit, 600 s": (write_filterbank, partial(telescope, "apertif", 600, "light"), 3000),
    "1,024 channels of damaged floats, 10 s": (
        write_filterbank,
        partial(damaged, replace(TELESCOPES["small"].observation(10), nbits=32)),
        3000,
    ),
}


def outcome(stream, settings, mapper, memory):
    """What must be the same to the last bit: the cleaning masks, the proposals and the measurements."""
    pyramid = open_pyramid(
        stream, plan_search(stream.observation, settings.dm_min, settings.dm_max), settings, memory
    )
    proposals = [each for found in proposals_by_segment(pyramid, settings, mapper) for each in found]
    masks = [
        (mask.channels.tobytes(), mask.impulses.tobytes(), mask.gaps.tobytes()) for mask in pyramid.masks
    ]
    start = time.perf_counter()
    findings = find_bursts(stream, settings, mapper, memory=memory)
    took = time.perf_counter() - start
    # As text, since the errors of a rejected candidate are NaN.
    verdicts = [repr((each.sweep, each.rejection)) for each in (*findings.bursts, *findings.rejected)]
    return (masks, proposals, verdicts), len(findings.bursts), took


def agreement(folder, threads):
    header("Simulated data", "Proposed", "Bursts", "Masks", "Proposals", "Verdicts", "CPU (s)", "CUDA (s)")
    agrees, memory = True, Workspace()
    with thread_mapper(threads) as mapper:
        for name, (write, make, dm_max) in CASES.items():
            write(folder / "case.fil", make())
            stream = Stream([open_file(folder / "case.fil")])
            (expected, bursts, cpu_s), (found, _, cuda_s) = (
                outcome(stream, Settings(dm_max=dm_max, max_plots=0, device=device), mapper, memory)
                for device in DEVICES
            )
            are_same = [one == other for one, other in zip(expected, found, strict=True)]
            agrees &= all(are_same)
            words = ("same" if is_same else "DIFFERENT" for is_same in are_same)
            row(name, len(expected[1]), bursts, *words, f"{cpu_s:.2f}", f"{cuda_s:.2f}")
    return agrees


def in_a_batch(paths, **options):
    """The median seconds from the end of one file to the end of the next, in one call."""
    ends = []

    def note_the_end_of_a_file(task, done, total):
        if done % (total // len(paths)) == 0:
            ends.append(time.perf_counter())

    result = pulsesift.search(
        paths, progress=note_the_end_of_a_file, join_beams=False, **{"dm_max": DM_MAX, **options}
    )
    assert sum(abs(pulse.dm - BURST.dm) < 5 for pulse in result.bursts) == len(paths)
    return median(np.diff(ends))


def as_a_process(path, device, threads):
    options = [
        "--no-plots",
        "--dm-max",
        DM_MAX,
        "--device",
        device,
        *(["--threads", threads] * bool(threads)),
    ]
    return run_command("search", path, "-o", path.parent / "out", *options)[0]


def files_per_second(path, barrier):
    """Of one process that searches the file over and over, while the others at the barrier do the same."""
    settings, memory = Settings(dm_max=DM_MAX, max_plots=0, device="cuda"), Workspace()
    with thread_mapper(SHARED_THREADS) as mapper:

        def search():
            assert len(find_bursts(Stream([open_file(path)]), settings, mapper, memory=memory).bursts) == 1

        search()
        barrier.wait(timeout=300)
        start, count = time.perf_counter(), 0
        while (took := time.perf_counter() - start) < SHARED_S:
            search()
            count += 1
    return count / took


def side_by_side(path, processes):
    """Seconds a file when several processes share the GPU."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, context.Pool(processes) as pool:
        return 1 / sum(pool.starmap(files_per_second, [(path, manager.Barrier(processes))] * processes, 1))


def by_stage(path, device, threads):
    """Median seconds in each stage, with the stages made to take turns."""
    from pulsesift.signal.cuda.pyramid import CudaPyramid

    spent = Counter()

    def timed(name, function):
        def run(*arguments):
            start = time.perf_counter()
            result = function(*arguments)
            spent[name] += time.perf_counter() - start
            return result

        return run

    runs, memory = [], Workspace()
    with ExitStack() as stack:
        stack.enter_context(mock.patch.object(CudaPyramid, "advance_through", Pyramid.advance_through))
        for name, owner, method in (
            ("upload", CudaPyramid, "_upload"),
            ("clean", Pyramid, "advance"),
            ("propose", Proposer, "advance"),
        ):
            stack.enter_context(mock.patch.object(owner, method, timed(name, getattr(owner, method))))
        mapper = stack.enter_context(thread_mapper(threads))
        search = timed("all", partial(find_bursts, memory=memory))
        for _ in range(REPEATS):
            spent.clear()
            search(Stream([open_file(path)]), Settings(dm_max=DM_MAX, max_plots=0, device=device), mapper)
            rest = spent["all"] - spent["clean"] - spent["propose"]
            runs.append((spent["clean"], spent["upload"], spent["propose"], rest, spent["all"]))
    return np.median(runs, axis=0)


def timings(folder, threads):
    paths = [folder / f"reference-M{beam:02}_0001.fil" for beam in range(1, REPEATS + 2)]
    write_filterbank(paths[0], simulated())
    for path in paths[1:]:
        path.write_bytes(paths[0].read_bytes())
    measures = {
        "A file in a batch": lambda device: in_a_batch(paths, device=device, threads=threads),
        "The same to DM 3000": lambda device: in_a_batch(paths, device=device, threads=threads, dm_max=3000),
        "Whole process": lambda device: min(as_a_process(paths[0], device, threads) for _ in range(2)),
    }
    header("Reference file", "CPU (s)", "Times real time", "CUDA (s)", "Times real time")
    for name, measure in measures.items():
        row(
            name,
            *(
                cell
                for took in map(measure, DEVICES)
                for cell in (f"{took:.3f}", f"{REFERENCE.duration_s / took:.1f}")
            ),
        )

    took = side_by_side(paths[0], SHARED_PROCESSES)
    row(
        f"{SHARED_PROCESSES} processes side by side",
        "",
        "",
        f"{took:.3f}",
        f"{REFERENCE.duration_s / took:.1f}",
    )

    header("Stages in turn", "CPU (ms)", "CUDA (ms)")
    names = ("Read and clean", "of which reading and sending", "Propose", "Examine, and the rest", "Sum")
    for name, *times in zip(names, *(by_stage(paths[0], device, threads) for device in DEVICES), strict=True):
        row(name, *(f"{1e3 * took:.0f}" if took else "" for took in times))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("agreement", "timings"))
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    try:
        require_device("cuda")
    except InputError as error:
        sys.exit(f"error: {error}")
    with tempfile.TemporaryDirectory() as folder:
        agrees = options.only == "timings" or agreement(Path(folder), options.threads)
        if options.only != "agreement":
            timings(Path(folder), options.threads)
    sys.exit(0 if agrees else "error: the two paths differ")


if __name__ == "__main__":
    main()
