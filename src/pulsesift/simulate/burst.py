"""What a burst is before any telescope sees it."""

from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from pulsesift.errors import InputError
from pulsesift.simulate.limits import BRIGHTEST_SNR, LONGEST_S, require_within
from pulsesift.simulate.profiles import PROFILES, Profile
from pulsesift.simulate.spectra import Band, BandShape
from pulsesift.simulate.template import Template


@dataclass(frozen=True)
class Component:
    """One peak of a burst. Its offset from `toa_s` and its FWHM are in units of the burst's `width_s`."""

    offset: float = 0.0
    width: float = 1.0
    height: float = 1.0
    band_mhz: Band | None = None
    """Half-power points of a Gaussian spectrum of its own."""


@dataclass(frozen=True)
class Burst:
    dm: float
    toa_s: float
    """Centre of the intrinsic pulse at the highest channel."""
    snr: float
    """Expected S/N of the best boxcar at the true DM, with equal weights over the burst's band."""
    width_s: float
    """Intrinsic FWHM."""
    _: KW_ONLY
    band_mhz: Band | None = None
    """None is the whole band, or that which the components cover if each has its own."""
    band_shape: BandShape = "flat"
    spectral_index: float = 0.0
    """Of the signal relative to the noise."""
    scattering_s: float = 0.0
    """1/e time of the tail at the centre of the burst's band."""
    scattering_index: float = -4.0
    scintle_mhz: float = 0.0
    """Scintillation bandwidth at the centre of the burst's band; zero for none."""
    scintillation_depth: float = 1.0
    """1 is fully modulated. Above 1 the bright patches stand out further."""
    drift_s_per_mhz: float = 0.0
    """Delay on top of dispersion for each MHz below the centre of the burst's band."""
    profile: Profile | Template = "gaussian"
    components: tuple[Component, ...] = (Component(),)
    """Each has the shape `profile`. A template is used once, as it is."""
    seed: int = 0
    """Picks the scintillation pattern."""

    def __post_init__(self) -> None:
        require_within(
            "a burst",
            self,
            dm=(0, 1e7),
            toa_s=(-1e12, 1e12),
            snr=(0, BRIGHTEST_SNR),
            width_s=(1e-12, LONGEST_S),
            scattering_s=(0, LONGEST_S),
            scintillation_depth=(0, 100),
        )
        if self.scintle_mhz:
            require_within("a burst", self, scintle_mhz=(1e-9, 1e9))
        if self.band_mhz is not None and not self.band_mhz[0] < self.band_mhz[1]:
            raise InputError(f"a burst's band must run from low to high, not {self.band_mhz} MHz")
        if not self.components or not all(part.width > 0 and part.height > 0 for part in self.components):
            raise InputError("a burst needs at least one component, and each a positive width and height")
        if not isinstance(self.profile, Template) and self.profile not in PROFILES:
            raise InputError(f"a burst's profile must be a Template or one of {', '.join(PROFILES)}")


def drifting_sub_bursts(count: int, band_mhz: Band, overlap: float = 0.5) -> tuple[Component, ...]:
    """A "sad trombone": `count` peaks that step down through the band within the burst's width.

    Neighbours share the part `overlap` of their bands.
    """
    low, high = band_mhz
    each = (high - low) / (1 + (count - 1) * (1 - overlap))
    tops = high - each * (1 - overlap) * np.arange(count)
    return tuple(
        Component((i + 0.5) / count - 0.5, 0.55 / count, band_mhz=(float(top - each), float(top)))
        for i, top in enumerate(tops)
    )


def pulse_train(burst: Burst, period_s: float, count: int, rng: np.random.Generator) -> list[Burst]:
    """Copies of `burst`, the first at its `toa_s`, with log-normal S/N whose median is its `snr`."""
    if not 0 < period_s <= LONGEST_S:
        raise InputError(f"a pulse train's period must be positive and a day at most, not {period_s:g} s")
    return [
        replace(burst, toa_s=burst.toa_s + i * period_s, snr=burst.snr * float(strength))
        for i, strength in enumerate(rng.lognormal(0.0, 0.5, count))
    ]
