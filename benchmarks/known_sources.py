"""How often a source that is not in the catalogue gets a name, and how fast names and beams are settled.

    python benchmarks/known_sources.py psrcat.db

Pulsars are taken out of the catalogue one at a time, and then observed at their own positions as new ones
would be. The random folds and the bursts are simulated, and lie where pulsars do.
"""

import math
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from tables import header, row

from pulsesift.formats.catalogue import Catalogue, read_catalogue
from pulsesift.formats.sites import beam_deg
from pulsesift.results.ranking import Screened
from pulsesift.results.records import Pulse, StreamReport
from pulsesift.simulate import TELESCOPES
from pulsesift.survey.beams import coincide
from pulsesift.survey.known import name_of_fold, name_of_pulse

TRIALS = 1000
PULSES = 60_000


def fold(period_s, dm, observation):
    position = {name: getattr(observation, name) or math.nan for name in ("ra_deg", "dec_deg")}
    width_deg = beam_deg(observation.telescope, observation.middle_mhz)
    return Screened(None, 0, period_s, dm, *[1.0] * 7, **position, beam_deg=width_deg)


def pulse(dm, observation, toa_s=1.0, snr=10.0):
    band = observation.bottom_mhz, observation.top_mhz
    numbers = toa_s, observation.mjd(toa_s), dm, 0.3, snr, 3.0, *band, 1.0, 0.3, dm
    return Pulse(Path("a.fil"), *numbers, "", None, observation)


def chances(catalogue, telescope, is_placed):
    """Shares named: new pulsars' folds, random folds, new pulsars' pulses, and bursts from DM 100 to 2000."""
    rng, sources, named = np.random.default_rng(0), catalogue.sources, []
    for index in rng.choice(np.flatnonzero(sources["dm"] * sources["period_s"] > 0), TRIALS, replace=False):
        (x, y, z), dm, period_s = (sources[name][index] for name in ("direction", "dm", "period_s"))
        observation = TELESCOPES[telescope].observation(8)
        if is_placed:
            ra_deg, dec_deg = np.degrees([math.atan2(y, x), math.asin(z)])
            observation = replace(observation, ra_deg=ra_deg % 360, dec_deg=dec_deg)
        others = sources.copy()
        others["dm"][index] = others["period_s"][index] = math.nan
        without = Catalogue(catalogue.names, catalogue.other_names, others)
        names = (
            name_of_fold(without, fold(period_s, dm, observation)),
            name_of_fold(without, fold(10 ** rng.uniform(-3, 1), 10 ** rng.uniform(0.5, 3), observation)),
            name_of_pulse(without, pulse(dm, observation)),
            name_of_pulse(without, pulse(rng.uniform(100, 2000), observation)),
        )
        named.append([bool(name) for name in names])
    return np.mean(named, axis=0)


def speeds(catalogue):
    rng, fast = np.random.default_rng(0), TELESCOPES["fast"].observation(3600)
    beams = [replace(fast, beam=beam, ra_deg=285.0, dec_deg=5.0) for beam in range(1, 20)]
    streams = [StreamReport((Path("a.fil"),), beam, (), ()) for beam in beams]
    events = zip(rng.uniform(0, 3600, PULSES // 3), rng.uniform(3, 1000, PULSES // 3), strict=True)
    pulses = [
        pulse(dm, beams[(count + beam) % 19], toa_s, rng.uniform(7, 30))
        for count, (toa_s, dm) in enumerate(events)
        for beam in range(3)
    ]
    placed = [fold(10 ** rng.uniform(-3, 1), each.dm, beams[0]) for each in pulses[:3000]]
    unplaced = [replace(each, ra_deg=math.nan) for each in placed]
    header("Step", "Microseconds a row")
    for name, count, work in (
        ("Comparing 19 beams", len(pulses), lambda: coincide(pulses, streams)),
        ("Naming pulses", len(pulses), lambda: [name_of_pulse(catalogue, each) for each in pulses]),
        ("Naming folds", len(placed), lambda: [name_of_fold(catalogue, each) for each in placed]),
        ("The same, no position", len(placed), lambda: [name_of_fold(catalogue, each) for each in unplaced]),
    ):
        start = time.process_time()
        work()
        row(name, f"{1e6 * (time.process_time() - start) / count:.0f}")


def main(path):
    catalogue = read_catalogue(path)
    header("Beam", "New pulsar, folded", "Random fold", "New pulsar's pulse", "Burst")
    for telescope, is_placed in ("fast", True), ("parkes", True), ("lofar", True), ("parkes", False):
        shares = chances(catalogue, telescope, is_placed)
        row(telescope if is_placed else "no position", *(f"{share:.1%}" for share in shares))
    speeds(catalogue)


if __name__ == "__main__":
    main(sys.argv[1])
