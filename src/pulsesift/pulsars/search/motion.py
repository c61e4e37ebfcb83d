"""Phase as a polynomial in the seconds since the start, and what the Earth's motion and an orbit do to it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import NDArray

from pulsesift.barycentre import barycentric_delays_s
from pulsesift.formats.timing import LIGHT_M_S, Terms
from pulsesift.kernel import kernel
from pulsesift.observation import Observation

DEGREE = 3
"""What a .pfd can hold. It follows the Earth to 10 us over four hours."""
_KNOTS = np.polynomial.chebyshev.chebpts1(9)


@dataclass(frozen=True)
class Motion:
    """Of the telescope, during one observation."""

    observation: Observation

    @property
    def middle_s(self) -> float:
        return self.observation.duration_s / 2

    @cached_property
    def barycentric_s(self) -> Polynomial | None:
        """TDB at the barycentre, counted from the start's date, where the header gives site and position."""
        seconds = self.middle_s * (1 + _KNOTS)
        delays_s = barycentric_delays_s(self.observation, seconds)
        if delays_s is None:
            return None
        return Polynomial.fit(seconds, delays_s, DEGREE).convert() + Polynomial([0, 1])

    def source_time(self, accel_m_s2: float) -> Polynomial:
        """The time by which a pulsar is regular. In the middle it keeps pace with the telescope's."""
        clock = Polynomial([0, 1]) if self.barycentric_s is None else self.barycentric_s
        clock = (clock - clock(self.middle_s)) / clock.deriv()(self.middle_s) + self.middle_s
        return clock - accel_m_s2 / (2 * LIGHT_M_S) * Polynomial([-self.middle_s, 1]) ** 2

    def phase_of(self, spin: Terms, epoch_mjd: float | None, is_barycentric: bool) -> Polynomial:
        """Without an epoch, the spin is that of the middle. `is_barycentric` needs `barycentric_s`."""
        clock = self.barycentric_s if is_barycentric and self.barycentric_s else Polynomial([0, 1])
        middle_s = float(clock(self.middle_s))
        epoch_s = middle_s if epoch_mjd is None else self.observation.seconds_at(epoch_mjd)
        now = spin_at(_phase(spin), middle_s - epoch_s)
        return _phase(now)(clock - middle_s).cutdeg(DEGREE)

    def barycentric_spin(self, phase: Polynomial, seconds: float) -> Terms | None:
        if self.barycentric_s is None:
            return None
        (f, fdot, fddot), (pace, bend, jerk) = (
            spin_at(each, seconds) for each in (phase, self.barycentric_s)
        )
        f /= pace
        fdot = (fdot - f * bend) / pace**2
        return f, fdot, (fddot - f * jerk - 3 * fdot * pace * bend) / pace**3

    def barycentric_mjd(self, seconds: float) -> float:
        return (
            np.nan if self.barycentric_s is None else self.observation.mjd(float(self.barycentric_s(seconds)))
        )


def _phase(spin: Terms) -> Polynomial:
    return Polynomial([0, spin[0], spin[1] / 2, spin[2] / 6])


def terms_of(polynomial: Polynomial) -> NDArray[np.float64]:
    """(DEGREE + 1,), from the constant up."""
    return np.append(polynomial.coef, np.zeros(DEGREE))[: DEGREE + 1].astype(np.float64)


def spin_at(phase: Polynomial, seconds: float) -> Terms:
    _, first, second, third = terms_of(phase).tolist()
    return first + seconds * (2 * second + 3 * seconds * third), 2 * second + 6 * seconds * third, 6 * third


@kernel
def resample(series: NDArray, leads: NDArray, out: NDArray) -> None:
    """Move each sample to the source's time, which is ahead by the polynomial `leads`, all in samples."""
    constant, first, second, third = leads[0], leads[1], leads[2], leads[3]
    for i in range(len(out)):
        lead = constant + i * (first + i * (second + i * third))
        at = int(i - lead * (1 - first - i * (2 * second + 3 * i * third)) + 0.5)
        out[i] = series[at] if 0 <= at < len(series) else 0
