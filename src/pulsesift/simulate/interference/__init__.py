"""Everything in the data that is neither noise nor a burst."""

from pulsesift.simulate.interference.base import Interference
from pulsesift.simulate.interference.chirps import Chirp, FalseSweep, SolarBurst
from pulsesift.simulate.interference.impulses import (
    BandImpulse,
    Compression,
    Impulse,
    ImpulseStorm,
    Mains,
    NoiseDiode,
    Radar,
)
from pulsesift.simulate.interference.instrument import DeadBand, Drift, Dropout, GainStep, Relevelling, Ripple
from pulsesift.simulate.interference.mix import INTERFERENCE_KINDS, interference_named, random_interference
from pulsesift.simulate.interference.transmitters import Carrier, Comb, Hopper, MobileDownlink, Satellite

__all__ = [
    "INTERFERENCE_KINDS",
    "BandImpulse",
    "Carrier",
    "Chirp",
    "Comb",
    "Compression",
    "DeadBand",
    "Drift",
    "Dropout",
    "FalseSweep",
    "GainStep",
    "Hopper",
    "Impulse",
    "ImpulseStorm",
    "Interference",
    "Mains",
    "MobileDownlink",
    "NoiseDiode",
    "Radar",
    "Relevelling",
    "Ripple",
    "Satellite",
    "SolarBurst",
    "interference_named",
    "random_interference",
]
