"""A burst as one observation records it, scaled to the S/N that was asked for."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pulsesift.dispersion import smearing_s
from pulsesift.errors import InputError
from pulsesift.observation import Observation
from pulsesift.simulate.burst import Burst
from pulsesift.simulate.footprint import BINS, Curves, Footprint
from pulsesift.simulate.profiles import Profile, arrived, extent, running_total
from pulsesift.simulate.spectra import Band, band_weights, channels_in, scintillation, whole_band
from pulsesift.simulate.template import Template

FEWEST_CURVES, MOST_CURVES = 48, 256
"""How many runs of channels get a profile of their own; more where the shape changes with frequency."""


@dataclass(frozen=True, eq=False)
class Track:
    burst: Burst
    boxcar_width_s: float
    """Width of the best boxcar on the dedispersed profile: a whole number of samples."""
    centre_s: float
    """Centre of that boxcar at the highest channel. Scattering puts it after the burst's `toa_s`."""
    band_mhz: Band
    """The band over which the S/N counts."""
    span_s: tuple[float, float]
    """No sample stamped outside these times is changed."""
    footprint: Footprint
    gain: float

    def overlaps(self, start: int, count: int) -> bool:
        tsamp_s = self.footprint.tsamp_s
        return start * tsamp_s <= self.span_s[1] and (start + count) * tsamp_s >= self.span_s[0]

    def add_to(self, block: NDArray[np.float32], start: int, sigma: ArrayLike = 1.0) -> None:
        """Add the burst to `block`, (time, channel), whose first row is sample `start`.

        `sigma` is the spread of the noise: one number, or one for each channel.
        """
        if self.overlaps(start, len(block)):
            self.footprint.add_to(block, start, self.burst.toa_s, self.gain * np.asarray(sigma, np.float64))

    def mask_at(self, channels: ArrayLike, times_s: ArrayLike) -> NDArray[np.bool_]:
        """Whether samples stamped `times_s`, (len(channels), n), belong to the burst.

        They do above a quarter of their channel's peak, in channels above a quarter of the highest fluence.
        """
        return self.footprint.mask_at(channels, times_s, self.burst.toa_s)


def render(burst: Burst, observation: Observation, live: NDArray[np.bool_] | None = None) -> Track:
    """Where `live`, (channel,), is given, the other channels get nothing and do not count in the S/N."""
    band = _own_band(burst, observation)
    summed = channels_in(observation, band) & (True if live is None else live)
    if band[0] >= band[1] or not summed.any():
        raise InputError(f"the burst at {burst.toa_s:g} s has no usable channel in its band")
    footprint = _footprint(replace(burst, toa_s=0.0, snr=1.0), observation)
    if live is not None:
        footprint = replace(footprint, fluence=footprint.fluence * live)
    boxcar = footprint.best_boxcar(burst.toa_s, burst.dm * observation.unit_delays_s, summed)
    if not boxcar.snr > 0:
        raise InputError(f"the burst at {burst.toa_s:g} s has no power in any usable channel")
    first_s, last_s = footprint.span_s
    span_s = (burst.toa_s + first_s, burst.toa_s + last_s)
    return Track(burst, boxcar.width_s, boxcar.centre_s, band, span_s, footprint, burst.snr / boxcar.snr)


def _own_band(burst: Burst, observation: Observation) -> Band:
    bottom, top = whole_band(observation)
    bands = [burst.band_mhz or component.band_mhz or (bottom, top) for component in burst.components]
    return max(min(low for low, _ in bands), bottom), min(max(high for _, high in bands), top)


@lru_cache(maxsize=8)
def _footprint(burst: Burst, observation: Observation) -> Footprint:
    freqs = observation.freqs_mhz
    centre_mhz = sum(_own_band(burst, observation)) / 2
    if isinstance(burst.profile, Template):
        weights, parts = _template_parts(burst, burst.profile, observation)
    else:
        weights, parts = _component_parts(burst, burst.profile, observation)
    weights *= _spectrum(burst, observation, centre_mhz)[:, None]
    fluence = np.einsum("cp,p->c", weights, parts.totals[:, -1])

    curve_of, firsts = _runs_of_channels(freqs, fluence > 0, FEWEST_CURVES + 8 * len(parts.totals))
    run_freqs = np.add.reduceat(freqs, firsts) / np.bincount(curve_of)
    mixed = np.einsum("rp,pt->rt", np.add.reduceat(weights, firsts), parts.totals)
    curves = Curves.between(mixed, parts.first_s[0], parts.last_s[0]).blurred(
        smearing_s(burst.dm - observation.coherent_dm, run_freqs, observation.channel_width_mhz),
        burst.scattering_s * (run_freqs / centre_mhz) ** burst.scattering_index,
    )
    delays_s = burst.dm * observation.unit_delays_s + burst.drift_s_per_mhz * (centre_mhz - freqs)
    return Footprint(curves, curve_of, fluence, delays_s, observation.tsamp_s)


def _runs_of_channels(
    freqs_mhz: NDArray[np.float64], lit: NDArray[np.bool_], count: int
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Cut the lit band evenly in log frequency. Returns each channel's run and each run's first channel."""
    lit_freqs = freqs_mhz[lit] if lit.any() else freqs_mhz
    edges = np.geomspace(
        lit_freqs.min() * (1 - 1e-12), lit_freqs.max() * (1 + 1e-12), min(count, MOST_CURVES)
    )
    begins = np.diff(np.searchsorted(edges, freqs_mhz), prepend=-1) != 0
    return np.cumsum(begins) - 1, np.flatnonzero(begins)


def _spectrum(burst: Burst, observation: Observation, centre_mhz: float) -> NDArray[np.float64]:
    spectrum = band_weights(observation, burst.band_mhz, burst.band_shape)
    spectrum *= (observation.freqs_mhz / centre_mhz) ** burst.spectral_index
    if burst.scintle_mhz > 0:
        gains = scintillation(observation, burst.scintle_mhz, centre_mhz, burst.seed)
        spectrum *= gains**burst.scintillation_depth
    return spectrum


def _component_parts(
    burst: Burst, profile: Profile, observation: Observation
) -> tuple[NDArray[np.float64], Curves]:
    """Each channel's share of each component, (channel, component), and the components' profiles."""
    parts = burst.components
    before, after = extent(profile)
    first = min(part.offset + before * part.width for part in parts)
    last = max(part.offset + after * part.width for part in parts)
    edges = np.linspace(first, last, BINS + 1)
    totals = [
        part.height * part.width * arrived(profile, (edges - part.offset) / part.width) for part in parts
    ]
    weights = np.stack([band_weights(observation, part.band_mhz, "gaussian") for part in parts], axis=1)
    return weights, Curves.between(np.array(totals), first * burst.width_s, last * burst.width_s)


def _template_parts(
    burst: Burst, template: Template, observation: Observation
) -> tuple[NDArray[np.float64], Curves]:
    """As for components, with the template's rows in their place."""
    count = min(len(template.intensity), observation.nchan, 2 * MOST_CURVES)
    rows = np.array([part.mean(axis=0) for part in np.array_split(template.intensity, count)])
    low, high = burst.band_mhz or whole_band(observation)
    row_of = np.clip((observation.freqs_mhz - low) / (high - low) * count, 0, count - 1).astype(int)
    lit = np.flatnonzero(rows.any(axis=0))
    first, stop = lit[0], lit[-1] + 1
    centre, step_s = sum(template.half_power_samples) / 2, burst.width_s / template.fwhm_samples
    totals = running_total(rows[:, first:stop])
    return np.eye(count)[row_of], Curves.between(totals, (first - centre) * step_s, (stop - centre) * step_s)
