"""Bring floats in extreme units, such as W/m^2/Hz, to a size whose squares single precision can hold."""

import math

import numpy as np

from pulsesift.observation import Block

_SMALLEST, _LARGEST = 1e-10, 1e13
_PROBES = 24
"""Times and channels that are looked at."""


def in_moderate_units(block: Block) -> Block:
    """The same intensities. Samples and scales trade a power of two, which rounds nothing."""
    if block.samples.dtype != np.float32:
        return block
    ntime, nchan = block.samples.shape
    probes = np.abs(block.samples[:: ntime // _PROBES | 1, :: nchan // _PROBES | 1])
    sizes = np.sort(probes[(probes > 0) & (probes < np.inf)])
    # Corrupt values may fill most of a tile, and must not set the units of the rest.
    strays = len(sizes) // 50
    if not len(sizes) or (sizes[strays] < _LARGEST and sizes[-1 - strays] > _SMALLEST):
        return block
    _, exponent = math.frexp(sizes[len(sizes) // 2])
    with np.errstate(over="ignore"):
        return Block(np.ldexp(block.samples, -exponent), np.ldexp(block.scale, exponent), block.offset)
