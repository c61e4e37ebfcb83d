"""Which proposals are bursts, judged from a simulation's truth. Doubtful ones get no label at all."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pulsesift.bursts.candidate import Sweep
from pulsesift.bursts.overlap import SNR, as_table
from pulsesift.dispersion import delay_s
from pulsesift.observation import Observation
from pulsesift.simulate import Chirp, Track
from pulsesift.simulate.spectra import bandwidth_mhz, whole_band

_NARROWEST_BURST = 0.085
"""Share of the band. Anything narrower is far more often interference."""


@dataclass(frozen=True)
class Labels:
    bursts: dict[int, Track]
    """By index of the proposal."""
    others: list[int]
    """Noise, interference, and sweeps that only cross a burst which has a good proposal of its own."""


def label(proposals: Sequence[Sweep], tracks: Sequence[Track], observation: Observation, most: int) -> Labels:
    """A burst claims its `most` best proposals."""
    bursts: dict[int, Track] = {}
    is_doubtful = np.zeros(len(proposals), np.bool_)
    if not proposals:
        return Labels(bursts, [])
    toa_s, dm, width_s, first, stop, snr = as_table(proposals)[:, : SNR + 1].T
    delays_s = observation.ranked_delays_s
    band_s = delays_s[np.stack([first, stop - 1], axis=1).astype(np.intp)]
    for track in tracks:
        edges_mhz = np.clip(track.band_mhz[::-1], observation.bottom_mhz, observation.top_mhz)
        own_s = delay_s(1, edges_mhz, observation.top_mhz)
        shared_s = band_s.clip(*own_s)
        is_shared = np.diff(shared_s)[:, 0] > 0.25 * np.minimum(np.diff(band_s)[:, 0], np.diff(own_s))

        scale_s = np.maximum(width_s, track.boxcar_width_s)[:, None]
        offsets_s, turns = (toa_s - track.centre_s)[:, None], (dm - track.burst.dm)[:, None]
        gaps, far_gaps = ((offsets_s + turns * ends_s) / scale_s for ends_s in (shared_s, own_s))
        ratio, parting = width_s / track.boxcar_width_s, np.abs(far_gaps).max(axis=1)
        # Interference that happens to lie along a burst shows in an S/N that the burst cannot give.
        is_own_light = snr < 2 * track.burst.snr + 2
        is_alike = is_shared & is_own_light & (ratio > 1 / 4) & (ratio < 3)
        is_good = (
            is_alike & (np.abs(gaps.mean(axis=1)) < 0.6) & (np.abs(gaps).max(axis=1) < 1.2) & (parting < 2.5)
        )
        # With no visible sweep, nothing tells a burst from interference.
        if track.burst.dm * np.diff(own_s)[0] > 0.7 * track.boxcar_width_s:
            best = sorted(np.flatnonzero(is_good).tolist(), key=lambda index: -snr[index])
            bursts |= dict.fromkeys(best[:most], track)

        touches = (snr < 4 * track.burst.snr + 2) & (gaps.min(axis=1) < 1.5) & (gaps.max(axis=1) > -1.5)
        is_doubtful |= touches & (((parting < 5) & (ratio > 1 / 8) & (ratio < 6)) | ~is_good.any())
    return Labels(bursts, [index for index in np.flatnonzero(~is_doubtful).tolist() if index not in bursts])


def follows(proposal: Sweep, chirp: Chirp, observation: Observation) -> bool:
    """Whether the proposal runs along the chirp for some of its band."""
    reach_s = abs(chirp.sweep_s) + 3 * (chirp.width_s + proposal.width_s)
    if not any(
        proposal.toa_s - reach_s < time_s < proposal.end_s(observation) + reach_s for time_s in chirp.times_s
    ):
        return False
    channels = observation.channels_at(np.linspace(proposal.first, proposal.stop - 1, 24).astype(np.intp))
    times_s = proposal.toa_s + proposal.dm * observation.unit_delays_s[channels, None]
    return bool(
        chirp.mask_at(channels, times_s + proposal.width_s * np.array([-0.4, 0, 0.4])).any(axis=1).sum() >= 4
    )


def passes_for_a_sweep(chirp: Chirp, observation: Observation) -> bool:
    """Whether a chirp lies so close to the dispersion law that to reject it would be to reject bursts."""
    low, high = chirp.spectrum.band_mhz or whole_band(observation)
    if high - low < _NARROWEST_BURST * bandwidth_mhz(observation):
        return False
    freqs: NDArray[np.float64] = np.linspace(low, high, 16)
    times_s = chirp.sweep_s * ((freqs / high) ** chirp.index - 1) / ((low / high) ** chirp.index - 1)
    delays_s = delay_s(1, freqs, high)
    departure_s = np.ptp(times_s - np.polyval(np.polyfit(delays_s, times_s, 1), delays_s))
    width_s = max(chirp.width_s, observation.tsamp_s)
    return bool(chirp.sweep_s > width_s and departure_s < width_s * max(0.35, 9 / chirp.snr))
