"""Bursts that other searches lose, and other telescopes, all with default settings.

The noise is simulated throughout. With --cutouts, real bursts are put back on their sweeps in it.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from peers import DM_MAX, REFERENCE, THREADS
from recall import variants
from tables import header, row, share

from pulsesift.bursts.chain import find_bursts
from pulsesift.bursts.evaluation import Evaluation, score
from pulsesift.bursts.population import Population
from pulsesift.bursts.settings import Settings
from pulsesift.simulate import TELESCOPES, Burst, Simulation, Telescope, Template, random_interference
from pulsesift.survey.evaluate import Campaign
from pulsesift.threads import thread_mapper

SETTINGS = Settings(max_plots=0)
NARROW = Population((11,), band_share=(0.12, 0.25), narrow_share=1)
ASKAP_BURSTS = (
    *((523.2, 8.3), (991.7, 8.2), (235.2, 10.5), (312.8, 13.8), (390.3, 18.6), (463.2, 14.3), (304.0, 11.4)),
    *((460.8, 24.3), (114.1, 24.4), (618.5, 11.9), (158.6, 27.1), (203.1, 8.6), (715.7, 34.7), (402.7, 17.3)),
    *((441.4, 13.0), (495.9, 10.8), (343.5, 10.8), (657.7, 14.8), (167.5, 18.3)),
)
"""(DM, S/N) of the FRTSearch paper's Table 7, which has them from Shannon et al. (2018)."""


def searched(simulations, mapper, settings=SETTINGS, detectors=(None,)):
    totals = [Evaluation()] * len(detectors)
    for simulation in simulations:
        source = simulation.in_memory()
        for index, detector in enumerate(detectors):
            found = find_bursts(source, settings, mapper, detector=detector).bursts
            totals[index] += score(simulation.tracks, found, simulation.observation)
    return totals


def report(name, result):
    ratio = result.errors().get("Median S/N found over injected", np.nan)
    row(name, share(*result.recall()), f"{result.false_count} in {result.duration_s:.0f} s", f"{ratio:.2f}")


def populations(mapper, seed):
    def on(telescope, seconds):
        return TELESCOPES[telescope].observation(seconds)

    coarse = Telescope.spanning("coarse", 48, 185, 215.7, 0.5, 32).observation(3000)
    low_band = Population((11,), (50, 1500), (1e-3, 0.025))
    cases = (
        ("FAST, 0.1 ms (one sample)", REFERENCE, Population((11,), (25, 1150), (1e-4, 1e-4)), "heavy", 60),
        ("FAST, 25-200 ms", on("fast", 12.88), Population((11,), (200, 1150), (0.025, 0.2)), "light", 36),
        ("FAST, 12-25% of the band", REFERENCE, NARROW, "light", 150),
        ("FAST, 2-bit", on("fast-2bit", 6.04), Population((11,)), "heavy", 60),
        ("400-800 MHz", on("chime", 60), low_band, "light", 240),
        ("400-800 MHz", on("chime", 60), low_band, "heavy", 240),
        ("110-188 MHz", on("lofar", 60), Population((11,), (5, 150), (2e-3, 0.05)), "light", 120),
        ("0.5 s samples, 1-10 s", coarse, Population((11,), (300, 1000), (1, 10)), "none", 60),
    )
    header("Population at S/N 11", "Recall", "False", "S/N found / injected")
    for name, observation, population, interference, count in cases:
        simulations = Campaign(population, count, seed).simulations(observation, interference)
        report(f"{name}, interference {interference}", *searched(simulations, mapper))


def askap(mapper, seed, draws=30):
    rng, observation = np.random.default_rng(seed), TELESCOPES["askap"].observation(4 * len(ASKAP_BURSTS))

    def draw():
        bursts = [
            Burst(
                dm,
                4 * i + rng.uniform(0.5, 2),
                snr,
                rng.uniform(1e-3, 4e-3),
                scintle_mhz=rng.uniform(1, 15),
                seed=int(rng.integers(2**31)),
            )
            for i, (dm, snr) in enumerate(ASKAP_BURSTS)
        ]
        return Simulation(observation, bursts, seed=int(rng.integers(2**31)))

    header("Population", "Recall", "False", "S/N found / injected")
    report(f"The 19 ASKAP bursts, {draws} draws", *searched((draw() for _ in range(draws)), mapper))


def masks(mapper, seed):
    """What the masks add: the limits of narrow bands, close pulses, and chirps."""
    settings, rng, small = (
        replace(SETTINGS, dm_max=DM_MAX),
        np.random.default_rng(seed),
        TELESCOPES["small"].observation(8),
    )

    def pairs():
        for index in range(25):
            bursts = []
            for second in (1, 2.5, 4, 5.5):
                first = Burst(
                    rng.uniform(50, 300), second, rng.choice([15, 50, 300]), rng.uniform(2e-3, 5e-3)
                )
                gap_s = rng.choice([-1, 1]) * first.width_s * rng.uniform(3, 6)
                bursts += [first, replace(first, toa_s=second + gap_s, snr=12)]
            yield Simulation(small, bursts, seed=seed + index)

    def chirps():
        for index in range(25):
            yield Simulation(
                small, (), random_interference(rng, small, "storm", kinds=["chirp"]), seed + index
            )

    detectors = variants(settings)
    cases = {
        "FAST, 12-25% of the band at S/N 11, heavy interference": Campaign(NARROW, 150, seed).simulations(
            REFERENCE, "heavy"
        ),
        "Pairs 3-6 widths apart, one of S/N 12 and one brighter": pairs(),
        "16 linear chirps a file": chirps(),
    }
    header("Case", "Detector", "Recall", "False", "Median error of bandwidth")
    for case, simulations in cases.items():
        for name, result in zip(
            detectors, searched(simulations, mapper, settings, list(detectors.values())), strict=True
        ):
            errors = [
                abs(t.found_band_share / t.band_share - 1)
                for t in result.trials
                if t.is_found and t.band_share < 1
            ]
            false = f"{result.false_count} in {result.searches} files"
            row(case, name, share(*result.recall()), false, f"{np.median(errors):.0%}" if errors else "")


def real_shapes(mapper, seed, folder):
    import h5py

    def from_hdf5(name, key):
        with h5py.File(folder / name) as file:
            return file[key][()]

    # Images with the lowest frequency first.
    askap = from_hdf5("askap_frb171004_dedisp.h5", "waterfall")[::-1]
    arecibo = np.load(folder / "arecibo_frb121102_b006_dedisp.npz")["wfall"]
    chime = np.load(folder / "chime_b0355_pulse_dedisp.npy")
    gbt = from_hdf5("gbt_cand_dm234_fetch.h5", "data_freq_time").T[::-1]
    mwa = np.loadtxt(folder / "mwa_gpmj1839_1340639536.csv").T
    # (name, image, its sample time, DM, the set-up to put it in, seconds)
    cases = (
        ("FRB 20171004, ASKAP", askap, 1.26646875e-3, 304, TELESCOPES["askap"], 8),
        (
            "FRB 20121102A, Arecibo",
            arecibo,
            81.92e-6,
            562,
            Telescope.spanning("", 512, 975, 1775, 81.92e-6),
            3,
        ),
        ("PSR B0355+54, CHIME", chime, 983.04e-6, 57.1, TELESCOPES["chime"], 8),
        ("A pulse at DM 234, GBT", gbt, 2.048e-3, 234, Telescope.spanning("", 1024, 1920, 960, 256e-6), 4),
        ("GPM J1839-10, MWA", mwa, 0.5, 273.5, Telescope("", 48, 185.275, 0.64, 0.5, 32), 600),
    )
    rng = np.random.default_rng(seed)
    header("Real shape, in simulated noise at S/N 12, 20 and 50", "Recall", "False", "S/N found / injected")
    for name, image, tsamp_s, dm, telescope, seconds in cases:
        template = Template.from_cutout(image)
        bursts = [
            Burst(dm, seconds * rng.uniform(0.2, 0.4), snr, template.fwhm_samples * tsamp_s, profile=template)
            for snr in (12, 20, 50) * 7
        ]
        observation = telescope.observation(seconds)
        report(
            name,
            *searched((Simulation(observation, [b], seed=seed + i) for i, b in enumerate(bursts)), mapper),
        )


def main():
    parts = {part.__name__: part for part in (populations, askap, masks)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=[*parts, "real_shapes"], action="append")
    parser.add_argument("--cutouts", type=Path, help="folder of the real cut-outs; needs h5py")
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    if options.cutouts:
        parts["real_shapes"] = lambda mapper, seed: real_shapes(mapper, seed, options.cutouts)
    with thread_mapper(THREADS) as mapper:
        for name in options.only or parts:
            parts[name](mapper, options.seed)


if __name__ == "__main__":
    main()
