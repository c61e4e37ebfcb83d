"""What other programs mean by the time, DM and width of a single pulse."""

import math
from dataclasses import dataclass
from typing import Literal

from pulsesift.dispersion import DISPERSION_CONSTANT, delay_s
from pulsesift.formats.timing import TIMING_CONSTANT
from pulsesift.observation import Observation


@dataclass(frozen=True)
class Convention:
    """How one program states a pulse. All of them time its centre."""

    program: str
    constant: float
    """Of dispersion, in s MHz^2 per unit DM."""
    reference: Literal["highest", "first"]
    """The channel to which times refer. The first is the lowest in a rising band."""
    width_unit: Literal["samples", "log2 samples", "ms"]

    def our_dm(self, dm: float) -> float:
        """The DM that gives the same delays."""
        return dm * self.constant / DISPERSION_CONSTANT

    def their_dm(self, dm: float) -> float:
        return dm * DISPERSION_CONSTANT / self.constant

    def reference_mhz(self, observation: Observation) -> float:
        return observation.top_mhz if self.reference == "highest" else float(observation.freqs_mhz[0])

    def lag_s(self, our_dm: float, observation: Observation) -> float:
        """Their time less ours, which is at the highest channel."""
        return float(delay_s(our_dm, self.reference_mhz(observation), observation.top_mhz))

    def our_width_s(self, width: float, tsamp_s: float) -> float:
        if self.width_unit == "ms":
            return width / 1e3
        return tsamp_s * (width if self.width_unit == "samples" else 2.0**width)

    def their_width(self, width_s: float, tsamp_s: float) -> float:
        """The nearest that they can state: an `int`, unless it is in ms."""
        if self.width_unit == "ms":
            return 1e3 * width_s
        samples = max(width_s / tsamp_s, 1)
        return round(samples if self.width_unit == "samples" else math.log2(samples))


PRESTO = Convention("PRESTO", TIMING_CONSTANT, "highest", "samples")
# Heimdall takes the first channel for the highest, so a rising band is turned over before it is searched.
HEIMDALL = Convention("Heimdall", 4150.0, "highest", "log2 samples")
TRANSIENTX = Convention("TransientX", TIMING_CONSTANT, "highest", "ms")
TRANSIENTX_REPLOT = Convention("TransientX", 4148.741601, "highest", "ms")
YOUR = Convention("your", 4148.808, "first", "log2 samples")
