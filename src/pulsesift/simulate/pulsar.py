"""A pulsar in raw data: one turn is tabulated, and each sample looks up its own phase."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pulsesift.errors import InputError
from pulsesift.formats.timing import LIGHT_M_S
from pulsesift.kernel import kernel
from pulsesift.observation import Observation
from pulsesift.simulate.burst import Burst
from pulsesift.simulate.footprint import Footprint
from pulsesift.simulate.limits import BRIGHTEST_SNR, LONGEST_S, require_within
from pulsesift.simulate.profiles import running_total
from pulsesift.simulate.randomness import uniform_at
from pulsesift.simulate.track import render

_KNOT_S = 0.25
"""The phase is exact this often, and linear between: good to 30 ns at 1,000 m/s^2."""
_RUN_SAMPLES = 256
"""Each channel's phase is looked up at multiples of this, and counted on in whole numbers from there."""
_TURN = 2.0**32
_BINS_A_WIDTH, _FEWEST_BINS, _MOST_BINS = 48, 256, 1 << 16
_LEAST_DUTY = 1e-7
_MOST_TURNS = 2000
"""A pulse that is spread over more has long since left a flat fold."""
_LEAST_PULSED = 0.01
"""A fold that varies by less than this share of its peak has no pulse to scale."""


@dataclass(frozen=True)
class Pulsar:
    period_s: float
    """Apparent period at the middle of the observation, before `delays_s`."""
    dm: float
    snr: float
    """Expected S/N of the best boxcar in the whole fold, above its lowest level, with equal weights."""
    duty: float
    """Intrinsic FWHM of the Gaussian pulse, over the period."""
    _: KW_ONLY
    phase: float = 0.0
    """A pulse reaches the highest channel this many periods after the middle of the observation."""
    accel_m_s2: float = 0.0
    """Along the line of sight. A positive one lengthens the period."""
    interpulse: float = 0.0
    """Height of a second pulse of the same shape, relative to the first."""
    interpulse_phase: float = 0.5
    """How many periods it follows the first."""
    spectral_index: float = 0.0
    """Of the signal relative to the noise."""
    scattering_s: float = 0.0
    """1/e time of the tail at the centre of the band."""
    modulation: float = 0.0
    """Spread of the pulses' log-normal strengths, over their mean."""
    delays_s: Callable[[NDArray[np.float64]], ArrayLike] | None = None
    """Maps an array of seconds since the start, at the highest channel, to how late pulses then arrive."""
    seed: int = 0
    """Picks the pulses' strengths."""

    def __post_init__(self) -> None:
        require_within(
            "a pulsar",
            self,
            period_s=(1e-5, LONGEST_S),
            dm=(0, 1e5),
            snr=(0, BRIGHTEST_SNR),
            phase=(-1e6, 1e6),
            accel_m_s2=(-1e12, 1e12),
            interpulse=(0, 1e6),
            interpulse_phase=(-1e6, 1e6),
            spectral_index=(-100, 100),
            scattering_s=(0, LONGEST_S),
            modulation=(0, 1e3),
        )
        if not _LEAST_DUTY <= self.duty < 1:
            raise InputError(
                f"a pulsar's duty cycle must be between 0 and 1, and {_LEAST_DUTY:g} or more, not {self.duty}"
            )

    def turns(self, times_s: ArrayLike, observation: Observation) -> NDArray[np.float64]:
        """Rotations at `times_s` from the start. Pulses reach the highest channel at whole numbers."""
        times_s = np.asarray(times_s, np.float64)
        own_s = times_s - observation.duration_s / 2
        if self.delays_s is not None:
            own_s = own_s - np.asarray(self.delays_s(times_s), np.float64)
        return own_s * (1 - self.accel_m_s2 * own_s / (2 * LIGHT_M_S)) / self.period_s - self.phase

    def strengths(self, turns: NDArray[np.float64]) -> NDArray[np.float64]:
        """Of the pulses at whole numbers of `turns`, with a mean of 1."""
        variance = math.log1p(self.modulation**2)
        radii, angles = (uniform_at(self.seed, stream, turns) for stream in (0, 1))
        return np.exp(np.sqrt(-2 * variance * np.log(radii)) * np.cos(2 * np.pi * angles) - variance / 2)


class PulsarTrack:
    """A pulsar as one observation records it, scaled to the S/N that was asked for."""

    boxcar_width_s: float
    """Width of the best boxcar on the fold."""

    def __init__(self, pulsar: Pulsar, observation: Observation) -> None:
        self.pulsar = pulsar
        pulse = Burst(
            pulsar.dm,
            0.0,
            1.0,
            pulsar.duty * pulsar.period_s,
            spectral_index=pulsar.spectral_index,
            scattering_s=pulsar.scattering_s,
        )
        self._footprint = footprint = render(pulse, observation).footprint
        self._knots_s = np.arange(
            -footprint.delays_s.max() - _KNOT_S,
            observation.duration_s + _RUN_SAMPLES * observation.tsamp_s + _KNOT_S,
            _KNOT_S,
        )
        table, first, self._window = _tabulate(pulsar, footprint)
        self._turns = pulsar.turns(self._knots_s, observation) - first
        if not (np.diff(self._turns) > 0).all():
            raise InputError("a pulsar's acceleration and delays must leave its period positive")
        snr, self.boxcar_width_s = self._best_boxcar(table, observation.duration_s)
        # Phases beyond the window look up the last, empty bin.
        self._table = np.pad(table * pulsar.snr / snr, ((0, 0), (0, 1))).astype(np.float32)

    def add_to(self, block: NDArray[np.float32], start: int) -> None:
        """Add the pulsar to `block`, (time, channel), whose first row is sample `start`."""
        footprint, skipped = self._footprint, start % _RUN_SAMPLES
        samples = np.arange(start - skipped, start + len(block) + _RUN_SAMPLES, _RUN_SAMPLES)
        times_s = samples[:, None] * footprint.tsamp_s - footprint.delays_s
        phases = (np.interp(times_s, self._knots_s, self._turns) * _TURN).astype(np.int64)
        first, last = int(phases.min()) >> 32, int(phases.max()) >> 32
        strengths = None
        if self.pulsar.modulation:
            strengths = self.pulsar.strengths(np.arange(first, last + 1.0)).astype(np.float32)
        _add(
            block,
            skipped,
            (phases - (first << 32)).view(np.uint64),
            self._table,
            np.uint32(round((self._table.shape[1] - 1) / self._window)),
            footprint.curve_of,
            strengths,
        )

    def _best_boxcar(self, table: NDArray[np.float64], duration_s: float) -> tuple[float, float]:
        """Its S/N at unit gain, and its width in seconds."""
        footprint, bins = self._footprint, table.shape[1]
        channels = np.bincount(footprint.curve_of)
        delays_s = _by_curve(footprint, footprint.delays_s)
        # With few turns it matters how often each phase falls inside the observation.
        phases = (np.arange(bins) + 0.5) / bins * self._window
        before, after = (
            np.floor(np.interp(time_s - delays_s, self._knots_s, self._turns)[:, None] - phases)
            for time_s in (0.0, duration_s)
        )
        bin_s = self.pulsar.period_s * self._window / bins
        pixels = (after - before) * channels[:, None] * bin_s / footprint.tsamp_s
        profile = np.average(table, axis=0, weights=channels)
        if np.ptp(profile) < _LEAST_PULSED * profile.max():
            raise _smeared_out(self.pulsar)
        signal = (pixels * (table - table[:, profile.argmin(), None])).sum(axis=0)
        turns = 2 if self._window == 1 else 1
        sums, counts = (running_total(np.tile(values, turns)) for values in (signal, pixels.sum(axis=0)))
        snr, width = max(
            (float(np.max((sums[w:] - sums[:-w]) / np.sqrt(np.maximum(counts[w:] - counts[:-w], 1)))), w)
            for w in set(np.geomspace(1, bins, 128).astype(int).tolist())
        )
        if not snr > 0:
            raise InputError(f"no pulse of the pulsar of {self.pulsar.period_s:g} s is in the observation")
        return snr, float(width * bin_s)


def _smeared_out(pulsar: Pulsar) -> InputError:
    return InputError(f"the pulsar of {pulsar.period_s:g} s is smeared out over its whole period")


def _tabulate(pulsar: Pulsar, footprint: Footprint) -> tuple[NDArray[np.float64], float, float]:
    """What a sample gets at each phase, (curve, bin), and where those bins begin and how far they reach.

    Both are in turns. The bins leave out the empty part of a turn, so that narrow pulses need no more.
    """
    period_s, tsamp_s, curves = pulsar.period_s, footprint.tsamp_s, footprint.curves
    pulses = [(0.0, 1.0)] + [(pulsar.interpulse_phase % 1, pulsar.interpulse)] * (pulsar.interpulse > 0)
    rise, fall = (curves.first_s.min() - tsamp_s) / period_s, (curves.last_s.max() + tsamp_s) / period_s
    if fall - rise > _MOST_TURNS:
        raise _smeared_out(pulsar)
    window = min(fall + pulses[-1][0] - rise, 1.0)
    first = max(rise, (pulses[-1][0] - 1) / 2) if window == 1 else rise
    bins = math.ceil(_BINS_A_WIDTH * window / max(pulsar.duty, tsamp_s / period_s))
    bins = min(max(bins, _FEWEST_BINS), _MOST_BINS)
    rows = np.arange(len(curves.totals))
    phases = np.tile(first + (np.arange(bins) + 0.5) / bins * window, (len(rows), 1))
    # Bins wider than a sample hold its mean, or a pulse could fall between them.
    span_s = max(tsamp_s, period_s * window / bins)
    averaged = replace(footprint, tsamp_s=span_s)
    table = np.zeros(phases.shape)
    for centre, height in pulses:
        for turn in range(math.ceil(first - centre - fall), math.floor(first + window - centre - rise) + 1):
            table += height * averaged.sampled(rows, (phases - centre - turn) * period_s)
    return table * _by_curve(footprint, footprint.fluence)[:, None] * tsamp_s / span_s, first, window


def _by_curve(footprint: Footprint, values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The mean of `values`, (channel,), over the channels that share each curve."""
    return np.bincount(footprint.curve_of, values) / np.bincount(footprint.curve_of)


@kernel
def _add(
    block: NDArray[np.float32],
    skipped: int,
    phases: NDArray[np.uint64],
    table: NDArray[np.float32],
    bins_a_turn: np.uint32,
    curve_of: NDArray[np.intp],
    strengths: NDArray[np.float32] | None,
) -> None:
    """`phases`, (run edge, channel), have 32 bits of fraction. The block begins `skipped` rows into a run."""
    nchan, flat = block.shape[1], table.ravel()
    rows, empty = (curve_of * table.shape[1]).astype(np.uint32), np.uint32(table.shape[1] - 1)
    steps, now, places = np.empty(nchan, np.uint64), np.empty(nchan, np.uint64), np.empty(nchan, np.uint32)
    for row in range(len(block)):
        run, offset = divmod(skipped + row, _RUN_SAMPLES)
        if row == 0 or offset == 0:
            for c in range(nchan):
                steps[c] = (phases[run + 1, c] - phases[run, c]) // np.uint64(_RUN_SAMPLES)
                now[c] = phases[run, c] + np.uint64(offset) * steps[c] - steps[c]
        # The look-ups have loops of their own, so that this one runs in vector registers.
        for c in range(nchan):
            now[c] += steps[c]
            place = np.uint32(np.uint64(np.uint32(now[c])) * np.uint64(bins_a_turn) >> np.uint64(32))
            places[c] = rows[c] + min(place, empty)
        spectrum = block[row]
        if strengths is None:
            for c in range(nchan):
                spectrum[c] += flat[places[c]]
        else:
            for c in range(nchan):
                spectrum[c] += flat[places[c]] * strengths[now[c] >> np.uint64(32)]
