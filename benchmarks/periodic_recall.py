"""Simulated pulsars through `periodic`: how many are accepted, what else is, and if sigma is right."""

import math
from dataclasses import replace

import numpy as np
from parts import parser_for, run_parts
from tables import header, row, share

import pulsesift
from pulsesift.formats import write_filterbank
from pulsesift.simulate import TELESCOPES, Pulsar, Simulation, random_interference
from pulsesift.simulate.randomness import log_uniform, new_seed

OBSERVATION = replace(
    TELESCOPES["small"].observation(60), freqs_mhz=TELESCOPES["small"].observation(1).freqs_mhz[::-1].copy()
)
"""The band falls, since PRESTO misreads a filterbank whose band rises."""
DM_RANGE = {"dm_min": 3, "dm_max": 300}
SNRS = (12, 20)
FILES = {"light": 20, "heavy": 10, "none": 8}


def random_pulsar(rng, snr, observation=OBSERVATION):
    while True:
        period_s, duty = log_uniform(rng, 0.002, 8), log_uniform(rng, 0.005, 0.15)
        if duty * period_s >= 2 * observation.tsamp_s:
            return Pulsar(period_s, rng.uniform(10, 290), snr, duty, phase=rng.random())


def scene(seed, count, level, observation=OBSERVATION):
    """Every level but "none" has drift and mains."""
    rng = np.random.default_rng(seed)
    pulsars = [random_pulsar(rng, SNRS[number % len(SNRS)], observation) for number in range(count)]
    interference = random_interference(rng, observation, level)
    if level == "light":
        interference += random_interference(rng, observation, level, ["drift", "mains"])
    return Simulation(observation, (), interference, new_seed(rng), pulsars=pulsars), pulsars


def is_match(period_s, dm, pulsar, observation=OBSERVATION):
    """At the fundamental, and near enough that the pulse stays within two widths of itself."""
    width_turns = max(pulsar.duty, 4 * observation.tsamp_s / pulsar.period_s)
    drift = abs(1 / period_s - 1 / pulsar.period_s) * observation.duration_s
    return max(drift, abs(dm - pulsar.dm) * observation.unit_sweep_s / pulsar.period_s) < 4 * width_turns


def sweep_in_widths(pulsar):
    return pulsar.dm * OBSERVATION.unit_sweep_s / (pulsar.duty * pulsar.period_s)


def search(simulation, folder, threads, **options):
    write_filterbank(folder / "scene.fil", simulation)
    return pulsesift.periodic(folder / "scene.fil", **DM_RANGE, threads=threads, **options).candidates


def recall(folder, options):
    for level, files in FILES.items():
        trials, false = [], 0
        for number in range(files):
            simulation, pulsars = scene([options.seed, number], options.pulsars, level)
            rows = search(simulation, folder, options.threads)
            unclaimed = [candidate for candidate in rows if candidate.is_pulsar]
            for pulsar in pulsars:
                found = next((r for r in rows if is_match(r.period_s, r.dm, pulsar)), None)
                unclaimed = [candidate for candidate in unclaimed if candidate is not found]
                trials.append((pulsar, found))
            false += len(unclaimed)
        print(f"\n{level} interference: {false / files:.2f} false acceptances a file")
        groups = {
            "All": lambda p: True,
            "Under 0.1 s": lambda p: p.period_s < 0.1,
            "0.1-1 s": lambda p: 0.1 <= p.period_s < 1,
            "Over 1 s": lambda p: p.period_s >= 1,
            "Duty cycle under 1.5%": lambda p: p.duty < 0.015,
            "Sweep over three times the width": lambda p: sweep_in_widths(p) >= 3,
            "Sweep under that": lambda p: sweep_in_widths(p) < 3,
        }
        header("Pulsars", *(f"{what} at S/N {snr}" for snr in SNRS for what in ("Listed", "Accepted")))
        for name, belongs in groups.items():
            cells = []
            for snr in SNRS:
                rows = [found for pulsar, found in trials if pulsar.snr == snr and belongs(pulsar)]
                listed = [found for found in rows if found]
                cells += [share(len(listed), len(rows)), share(sum(r.is_pulsar for r in listed), len(rows))]
            row(name, *cells)


def calibration(folder, options):
    """In noise, the rows with `noise_peaks` under a value should number twice it: once for each search."""
    rows = []
    for number in range(options.noise_files):
        rows += search(scene([options.seed, number, 1], 0, "none")[0], folder, options.threads)
    header("noise_peaks under", "Rows expected", "Rows found")
    for limit in (0.1, 0.3, 1, 3):
        row(
            limit, math.floor(2 * limit * options.noise_files + 0.5), sum(r.noise_peaks < limit for r in rows)
        )
    print(f"\nAccepted: {sum(r.is_pulsar for r in rows)} in {options.noise_files} files")


def main():
    parts = (recall, calibration)
    parser = parser_for(__doc__, parts)
    parser.add_argument("--pulsars", type=int, default=10, help="in each file")
    parser.add_argument("--noise-files", type=int, default=6)
    parser.add_argument("--seed", type=int, default=6161)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    run_parts(parts, options.only, options)


if __name__ == "__main__":
    main()
