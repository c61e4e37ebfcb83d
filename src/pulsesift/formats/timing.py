"""The conventions of pulsar timing, which PRESTO, PulsarX, PSRCHIVE and tempo share."""

from pulsesift.dispersion import DISPERSION_CONSTANT

LIGHT_M_S = 299_792_458.0
TIMING_CONSTANT = 1 / 2.41e-4
"""Their dispersion constant, to which the DMs in their files belong."""
DM_PER_TIMING_DM = TIMING_CONSTANT / DISPERSION_CONSTANT
"""A DM of theirs, times this, is our DM with the same delays."""

Terms = tuple[float, float, float]
"""A frequency in Hz or a period in seconds, and its first two derivatives in time."""


def reciprocal(terms: Terms) -> Terms:
    """(P, P', P'') from (f, f', f''), or the reverse."""
    value, first, second = terms
    inverse = 1 / value
    slope = -first * inverse * inverse
    return inverse, slope, -2 * first * slope * inverse - second * inverse * inverse
