"""How soon a live search reports simulated bursts by the clock, and what it finds beside a batch search.

Run it on a quiet Linux machine. FAST-like data are fed in real time, through a pipe and as files.
"""

import argparse
import io
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from peers import REFERENCE
from tables import header, row

import pulsesift
from pulsesift.formats import open_file, write_filterbank
from pulsesift.simulate import Burst, Simulation, random_interference
from pulsesift.simulate.telescopes import Telescope
from pulsesift.survey.live.reports import WITHDRAWN

BURSTS = (Burst(565, 0.4, 15, 3e-3), Burst(300, 2.2, 15, 0.03), Burst(700, 3.8, 15, 0.2))
FILES, CHUNK, START_UP_S = 2, 512, 2.5


def simulated_files(folder):
    """The same data over and over, as one sequence."""
    interference = random_interference(np.random.default_rng(0), REFERENCE, "light")
    paths = [folder / f"beam_{number}.fil" for number in range(FILES)]
    write_filterbank(paths[0], Simulation(REFERENCE, BURSTS, interference))
    for number, path in enumerate(paths[1:], 1):
        later = replace(REFERENCE, start_seconds=number * REFERENCE.duration_s)
        write_filterbank(path, SimpleNamespace(observation=later, read=open_file(paths[0]).read))
    return paths


def chunks(path, has_header):
    with path.open("rb") as file:
        opening = file.read(path.stat().st_size - REFERENCE.nsamples * REFERENCE.nchan)
        yield 0, opening * has_header
        while data := file.read(CHUNK * REFERENCE.nchan):
            yield len(data) // REFERENCE.nchan * REFERENCE.tsamp_s, data


def feed(paths, target, process):
    """Through a pipe if there is no `target` folder. Returns the clock's time at the first sample."""
    due = began = time.monotonic()
    for number, path in enumerate(paths):
        sink = (target / path.name).open("wb") if target else process.stdin
        for seconds, data in chunks(path, bool(target) or not number):
            due += seconds
            time.sleep(max(due - time.monotonic(), 0))
            sink.write(data)
            sink.flush()
    return began


def latencies(paths, folder, watches):
    """Seconds from each sweep's end to its line, cores in use, and peak resident MB."""
    target = Path(tempfile.mkdtemp(dir=folder)) if watches else None
    source = ["--watch", target] if watches else ["-"]
    command = [sys.executable, "-m", "pulsesift", "search", *source, "--no-plots", "--threads", "2", "-o"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*command, tempfile.mkdtemp(dir=folder)], **pipes) as process:
        lines = []
        reader = threading.Thread(target=lambda: lines.extend((time.monotonic(), x) for x in process.stdout))
        reader.start()
        time.sleep(START_UP_S)
        idle_s = cpu_s(process)
        began = feed(paths, target, process)
        cores = (cpu_s(process) - idle_s) / (time.monotonic() - began)
        # The last burst must be reported without the help of an end.
        time.sleep(3)
        peak_kb = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]
        process.send_signal(signal.SIGTERM)
        reader.join()
    delays = []
    for heard, line in lines:
        values = {name: float(value) for name, value in re.findall(rb"(mjd|dm)=(\S+)", line)}
        end_s = (values[b"mjd"] - REFERENCE.mjd()) * 86400 + values[b"dm"] * REFERENCE.unit_sweep_s
        delays.append(heard - began - end_s)
    return delays, cores, int(peak_kb) * 1024 / 1e6


def cpu_s(process):
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def promptness(folder):
    paths = simulated_files(folder)
    # Compile the kernels beforehand.
    pulsesift.search_live(io.BytesIO(paths[0].read_bytes()[:40_000_000]), folder / "warm", plots=False)
    header("Input", "Bursts", "Reports", "Median delay (s)", "Longest (s)", "Cores in use", "Peak MB")
    for name, watches in (("pipe", False), ("growing files", True)):
        delays, cores, peak_mb = latencies(paths, folder, watches)
        times = (f"{value:.2f}" for value in (np.median(delays), max(delays), cores))
        row(name, FILES * len(BURSTS), len(delays), *times, round(peak_mb))


def recall(folder, seconds=120, spacing_s=2.4):
    """Faint bursts of 1 to 250 ms."""
    observation = Telescope.spanning("simulated", 128, 1000, 1500, 512e-6).observation(seconds)
    header("Interference", "Bursts", "Found in batch", "Live", "Other rows in batch", "Live", "Withdrawn")
    for seed, level in enumerate(("light", "heavy")):
        rng, toas_s = np.random.default_rng(seed), np.arange(1, seconds - 3, spacing_s)
        bursts = [
            Burst(rng.uniform(50, 900), toa_s, rng.uniform(6.5, 10), 1e-3 * 250 ** rng.random())
            for toa_s in toas_s
        ]
        path = folder / f"{level}.fil"
        write_filterbank(path, Simulation(observation, bursts, random_interference(rng, observation, level)))
        with path.open("rb") as stream:
            live = pulsesift.search_live(stream, folder / level, dm_max=1000, plots=False)
        results = pulsesift.search(path, dm_max=1000), live
        found = [sum(any(is_on(p, burst) for p in each.bursts) for burst in bursts) for each in results]
        others = (len(each.bursts) - count for each, count in zip(results, found, strict=True))
        row(level, len(bursts), *found, *others, sum(p.rejection == WITHDRAWN for p in live.rejected))


def is_on(pulse, burst):
    reach_s = 2 * burst.width_s + 0.02
    return (
        abs(pulse.toa_s - burst.toa_s) < reach_s
        and abs(pulse.dm - burst.dm) * REFERENCE.unit_sweep_s < reach_s
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recall", action="store_true", help="Compare with a batch search instead.")
    with tempfile.TemporaryDirectory() as scratch:
        (recall if parser.parse_args().recall else promptness)(Path(scratch))
