"""Observing set-ups: named ones modelled on real backends, and random ones for training."""

from dataclasses import dataclass, replace

import numpy as np

from pulsesift.errors import InputError
from pulsesift.observation import Observation
from pulsesift.simulate.limits import LONGEST_S
from pulsesift.simulate.randomness import log_uniform, pick, sometimes


@dataclass(frozen=True)
class Telescope:
    name: str
    nchan: int
    first_mhz: float
    """Centre of the first channel."""
    step_mhz: float
    """Negative where the band falls."""
    tsamp_s: float
    nbits: int = 8

    @classmethod
    def spanning(
        cls, name: str, nchan: int, from_mhz: float, to_mhz: float, tsamp_s: float, nbits: int = 8
    ) -> "Telescope":
        """The set-up whose channels fill the band between two edges, in the order given."""
        step = (to_mhz - from_mhz) / nchan
        return cls(name, nchan, from_mhz + step / 2, step, tsamp_s, nbits)

    def observation(self, duration_s: float) -> Observation:
        if not self.tsamp_s <= duration_s <= LONGEST_S:
            raise InputError(
                f"the duration must be from one sample ({self.tsamp_s:g} s) to a day, not {duration_s:g} s"
            )
        return Observation(
            freqs_mhz=self.first_mhz + self.step_mhz * np.arange(self.nchan, dtype=np.float64),
            channel_width_mhz=abs(self.step_mhz),
            tsamp_s=self.tsamp_s,
            nsamples=round(duration_s / self.tsamp_s),
            nbits=self.nbits,
            source="simulated",
            telescope=self.name,
        )


TELESCOPES: dict[str, Telescope] = {
    "fast": Telescope.spanning("FAST", 4096, 1000, 1500, 98.304e-6),
    "fast-49us": Telescope.spanning("FAST", 4096, 1000, 1500, 49.152e-6),
    "fast-2bit": Telescope.spanning("FAST", 4096, 1000, 1500, 98.304e-6, nbits=2),
    "askap": Telescope("ASKAP", 336, 1465.0, -1.0, 1.26646875e-3),
    "chime": Telescope.spanning("CHIME", 1024, 800, 400, 983.04e-6),
    "lofar": Telescope.spanning("LOFAR", 3200, 188.125, 110, 1.31072e-3),
    "gmrt": Telescope.spanning("GMRT", 2048, 500, 300, 327.68e-6, nbits=16),
    "parkes": Telescope.spanning("Parkes", 1024, 1582, 1182, 64e-6, nbits=2),
    "parkes-uwl": Telescope.spanning("Parkes", 3328, 4032, 704, 256e-6),
    "meerkat": Telescope.spanning("MeerKAT", 1024, 856, 1712, 306.24e-6),
    "meerkat-s": Telescope.spanning("MeerKAT", 1024, 2625, 3500, 149.8e-6),
    "gbt": Telescope.spanning("GBT", 2048, 920, 720, 81.92e-6),
    "apertif": Telescope.spanning("WSRT", 384, 1520, 1220, 2.048e-3, nbits=1),
    "small": Telescope.spanning("simulated", 1024, 1000, 1500, 256e-6),
}


def telescope_named(name: str) -> Telescope:
    if name.lower() not in TELESCOPES:
        raise InputError(f"unknown telescope {name!r}: the telescopes are {', '.join(TELESCOPES)}")
    return TELESCOPES[name.lower()]


def random_observation(rng: np.random.Generator, nchan: int, nsamples: int) -> Observation:
    """A plausible set-up between 100 MHz and about 4 GHz, half of the time near L band."""
    fraction = log_uniform(rng, 0.1, 0.7) if rng.random() < 0.9 else rng.uniform(0.7, 1.42)
    ratio = (2 + fraction) / (2 - fraction)
    low = rng.uniform(700, 1350) if rng.random() < 0.5 else log_uniform(rng, 100, 4200 / ratio)
    edges = (low, low * ratio) if rng.random() < 0.4 else (low * ratio, low)
    # Low bands are sampled more slowly, since smearing and scattering leave nothing fast in them.
    tsamp_s = log_uniform(rng, 40e-6, 2e-3) * max(1.0, 600 / low) * sometimes(rng, 0.05, 30.0, 1.0)
    nbits = pick(rng, (1, 2, 2, 4, 8, 8, 8, 8, 8, 8, 16, 32, 32))
    telescope = Telescope.spanning("simulated", nchan, *edges, tsamp_s, nbits)
    coherent_dm = sometimes(rng, 0.1, log_uniform(rng, 20, 1200))
    return replace(telescope.observation(nsamples * tsamp_s), coherent_dm=coherent_dm)
