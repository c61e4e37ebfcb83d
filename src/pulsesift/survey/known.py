"""Name the known source that a pulse or a fold comes from."""

import math
import re
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pulsesift.dispersion import DISPERSION_CONSTANT
from pulsesift.formats import sites
from pulsesift.formats.angles import direction, on_sky, separation_deg
from pulsesift.formats.catalogue import Catalogue
from pulsesift.observation import SECONDS_PER_DAY, Observation
from pulsesift.results.folded import Folded
from pulsesift.results.ranking import Screened
from pulsesift.results.records import Pulse

_REACH_BEAMS = 1.5
"""For a source of up to 1 mJy. Sidelobes fall as the cube of the angle, which gives the rest."""
_POINTING_DEG = 0.25
"""Headers may give the middle of a receiver or of a tiling for all its beams."""
_UNKNOWN_BEAM_DEG = 0.5
_DM_FLOOR, _DM_SHARE = 0.2, 0.005
_FOLD_DM_FLOOR, _FOLD_DM_SHARE, _FOLD_DM_PER_SECOND = 1.0, 0.02, 10.0
"""A slow pulsar's DM is ill measured: 10 a second of period turns it by 1% across 300 MHz at L band."""
_STRICTER = 0.4
"""What is left of the DM's tolerance where a position is missing."""
_MOST_BY_DM_ALONE = 10
_SIMILAR_DM = 0.25

_EARTH_V_OVER_C = 1.03e-4
_PERIOD_ERROR, _PERIOD_ERROR_PER_SECOND = 2e-5, 2e-5
_ANY_DATE_MJD = (47892.0, 66154.0)
"""1990 to 2040."""
_SPIN_DOWN_ERROR = 0.05
_MOST_COMPLEX = 400
"""The complexity of a ratio a/b is a times b."""
_COMPLEXITY_PER_MJY = 32
"""Only a bright source shows far harmonics."""
_CHANCE, _CHANCE_UNPLACED = 0.03, 0.001
_RATIOS_PER_COMPLEXITY = 3 / math.pi**2
"""Ratios up to a complexity of K lie this times K to a unit of their logarithm."""
_WIDEST_UNPLACED = 3e-3
_FRACTIONS = sorted(
    ((a, b) for a in range(1, 17) for b in range(1, _MOST_COMPLEX // a + 1) if math.gcd(a, b) == 1),
    key=lambda fraction: fraction[0] / fraction[1],
)
_RATIOS = np.array([a / b for a, b in _FRACTIONS])


def name_of_pulse(catalogue: Catalogue, pulse: Pulse) -> str:
    """By position and DM; empty if nothing matches."""
    span_s = DISPERSION_CONSTANT * (pulse.freq_lo_mhz**-2 - pulse.freq_hi_mhz**-2)
    doubt = pulse.width_ms / 2e3 / span_s + (3 * pulse.dm_err if math.isfinite(pulse.dm_err) else 0)
    fits = [
        (misfit**2 + offset**2, name)
        for name, dm, tolerance, offset in _in_view(catalogue, pulse.observation)
        if (misfit := abs(pulse.dm - dm) / (tolerance + doubt)) <= 1
    ]
    return min(fits)[1] if fits else ""


def name_of_fold(catalogue: Catalogue, row: Screened) -> str:
    """By position, DM and period, as in `B0329+54 (1/2)` for half its period; empty if nothing matches."""
    ra_deg, dec_deg = on_sky(row.ra_deg, row.dec_deg)
    sources, offsets, indices = _pulsars_near(
        catalogue, *(None if math.isnan(x) else x for x in (ra_deg, dec_deg, row.beam_deg))
    )
    if not len(sources) or math.isnan(row.period_s):
        return ""
    is_placed = ~np.isnan(offsets)
    dm_misfits = _dm_misfits(sources, is_placed, row)
    rivals = np.flatnonzero((dm_misfits <= 1) | (np.isnan(dm_misfits) & is_placed))
    if not len(rivals):
        return ""
    sources = sources[rivals]
    lows, highs = _ratio_ranges(sources, row)
    widths, fluxes_mjy = np.log(highs / lows), sources["flux_mjy"]
    starts, stops = np.searchsorted(_RATIOS, lows), np.searchsorted(_RATIOS, highs)
    fits = []
    for rival in np.flatnonzero(stops > starts).tolist():
        at, width, flux_mjy = rivals[rival], widths[rival], fluxes_mjy[rival]
        a, b = min(_FRACTIONS[starts[rival] : stops[rival]], key=math.prod)
        if is_placed[at]:
            chance = _CHANCE_UNPLACED if math.isnan(dm_misfits[at]) else _CHANCE
            most = min(_most_complex(chance, widths), _COMPLEXITY_PER_MJY * max(flux_mjy, 1))
            is_believed = a == b or a * b <= most
        elif a == b:
            is_believed = width <= _WIDEST_UNPLACED or len(rivals) == 1
        else:
            is_believed = a * b <= _most_complex(_CHANCE_UNPLACED, widths[fluxes_mjy >= flux_mjy])
        if is_believed:
            misfit = np.nan_to_num([dm_misfits[at], offsets[at]], nan=1.0)
            # The match that chance would give least often.
            looseness = a * b * width * (0.1 + misfit @ misfit)
            fits.append((looseness, catalogue.names[indices[at]] + ("" if a == b else f" ({a}/{b})")))
    return min(fits)[1] if fits else ""


def _offsets(catalogue: Catalogue, ra_deg: float, dec_deg: float, beam_deg: float) -> NDArray[np.float64]:
    """(source,): 0 on the beam's axis and 1 at the limit of a source's reach; NaN without both positions."""
    directions, spreads, errors_deg = _reaches(catalogue)
    return separation_deg(directions, direction(ra_deg, dec_deg)) / (spreads * beam_deg + errors_deg)


@lru_cache(maxsize=4)
def _reaches(catalogue: Catalogue) -> tuple[NDArray[np.float64], ...]:
    """Each source's direction, and its reach: a part in beams and a part in degrees."""
    sources = catalogue.sources
    return (
        sources["direction"].copy(),
        _REACH_BEAMS * np.cbrt(np.maximum(sources["flux_mjy"], 1)),
        _POINTING_DEG + 2 * sources["position_err_deg"],
    )


@lru_cache(maxsize=1024)
def _in_view(catalogue: Catalogue, observation: Observation) -> list[tuple[str, float, float, float]]:
    """The name, DM, tolerance of DM and offset of each source that this stream's pulses may come from."""
    beam_deg = sites.beam_deg(observation.telescope, observation.middle_mhz)
    offsets = _offsets(catalogue, *on_sky(observation.ra_deg, observation.dec_deg), beam_deg)
    if observation.source and (target := _by_name(catalogue).get(_plain(observation.source))) is not None:
        offsets[target] = 0
    sources, is_unplaced = catalogue.sources, np.isnan(offsets)
    # Among thousands of pulsars there is one at every DM.
    if is_unplaced.sum() <= _MOST_BY_DM_ALONE:
        offsets[is_unplaced] = 1
    seen = np.flatnonzero(offsets <= 1)
    dms = sources["dm"][seen]
    tolerances = (_DM_FLOOR + _DM_SHARE * dms) * np.where(is_unplaced[seen], _STRICTER, 1)
    tolerances += 2 * sources["dm_err"][seen]
    offsets = offsets[seen]
    found = []
    for index, dm, tolerance, offset in zip(
        seen, dms.tolist(), tolerances.tolist(), offsets.tolist(), strict=True
    ):
        # A wide beam holds so many pulsars that their DMs leave no gaps. Only the best placed then count.
        better = np.count_nonzero((offsets < offset) & (np.abs(dms - dm) < _SIMILAR_DM * dm))
        if better * tolerance <= _CHANCE * _SIMILAR_DM * dm:
            found.append((catalogue.names[index], dm, tolerance, offset))
    return found


@lru_cache(maxsize=4)
def _by_name(catalogue: Catalogue) -> dict[str, int]:
    lists = catalogue.names, catalogue.other_names
    return {plain: index for names in lists for index, name in enumerate(names) if (plain := _plain(name))}


def _plain(name: str) -> str:
    return re.sub(r"^(psr)?[jb]?(?=\d)", "", re.sub(r"[\s_]", "", name.lower()))


@lru_cache(maxsize=1024)
def _pulsars_near(
    catalogue: Catalogue, ra_deg: float | None, dec_deg: float | None, beam_deg: float | None
) -> tuple[NDArray[np.void], NDArray[np.float64], NDArray[np.intp]]:
    """Those with a period that no position rules out: their rows, offsets and indices.

    None stands for NaN, which a cache would never find again.
    """
    offsets = _offsets(catalogue, *on_sky(ra_deg, dec_deg), beam_deg or _UNKNOWN_BEAM_DEG)
    indices = np.flatnonzero(~(offsets > 1) & (catalogue.sources["period_s"] > 0))
    return catalogue.sources[indices], offsets[indices], indices


def _dm_misfits(
    sources: NDArray[np.void], is_placed: NDArray[np.bool_], row: Screened
) -> NDArray[np.float64]:
    """Up to 1 where the DMs agree; NaN where either is unknown."""
    tolerance = _FOLD_DM_FLOOR + _FOLD_DM_SHARE * abs(row.dm) + _FOLD_DM_PER_SECOND * row.period_s
    # Interference at DM 0 must not pass for a slow pulsar nearby.
    tolerance = min(tolerance, _FOLD_DM_FLOOR + abs(row.dm) / 2)
    if isinstance(row, Folded) and row.dm_err > 0:
        tolerance = max(tolerance, 3 * row.dm_err)
    tolerances = np.where(is_placed, tolerance, _STRICTER * tolerance) + 2 * sources["dm_err"]
    return np.abs(sources["dm"] - row.dm) / tolerances


def _ratio_ranges(
    sources: NDArray[np.void], row: Screened
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The least and the greatest that the fold's period may be, in units of each source's."""
    error = _PERIOD_ERROR + _PERIOD_ERROR_PER_SECOND * row.period_s
    first_mjd, last_mjd = _ANY_DATE_MJD
    if isinstance(row, Folded):
        error = max(error, 3 * row.period_err_s / row.period_s)
        if _ANY_DATE_MJD[0] < row.epoch_mjd:
            first_mjd = last_mjd = row.epoch_mjd
    periods_s, is_dated = sources["period_s"], ~np.isnan(sources["epoch_mjd"])
    days = np.where(is_dated, (first_mjd + last_mjd) / 2 - sources["epoch_mjd"], 0)
    doubt_days = np.where(is_dated, last_mjd - first_mjd, _ANY_DATE_MJD[1] - _ANY_DATE_MJD[0]) / 2
    rates = sources["pdot"] * SECONDS_PER_DAY / periods_s
    errors = error + _EARTH_V_OVER_C + sources["orbit_v_over_c"] + 2 * sources["period_err_s"] / periods_s
    errors += np.abs(rates) * (doubt_days + _SPIN_DOWN_ERROR * np.abs(days))
    ratios = row.period_s / periods_s / np.clip(1 + rates * days, 0.5, 2)
    factors = 1 + np.minimum(errors, 0.5)
    return ratios / factors, ratios * factors


def _most_complex(chance: float, widths: NDArray[np.float64]) -> float:
    """Ratios up to this complexity have this chance to fall in ranges of these logarithmic widths."""
    return chance / (_RATIOS_PER_COMPLEXITY * float(widths.sum()))
