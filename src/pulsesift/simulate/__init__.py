"""Telescopes, noise, interference, bursts and pulsars, as arrays: for training, tests and users."""

from pulsesift.simulate.burst import Burst, Component, drifting_sub_bursts, pulse_train
from pulsesift.simulate.injection import Injected
from pulsesift.simulate.interference import (
    INTERFERENCE_KINDS,
    Chirp,
    Interference,
    interference_named,
    random_interference,
)
from pulsesift.simulate.population import random_burst
from pulsesift.simulate.pulsar import Pulsar
from pulsesift.simulate.simulation import ArraySource, Simulation
from pulsesift.simulate.spectra import Spectrum
from pulsesift.simulate.telescopes import TELESCOPES, Telescope, random_observation, telescope_named
from pulsesift.simulate.template import Template
from pulsesift.simulate.track import Track, render

__all__ = [
    "INTERFERENCE_KINDS",
    "TELESCOPES",
    "ArraySource",
    "Burst",
    "Chirp",
    "Component",
    "Injected",
    "Interference",
    "Pulsar",
    "Simulation",
    "Spectrum",
    "Telescope",
    "Template",
    "Track",
    "drifting_sub_bursts",
    "interference_named",
    "pulse_train",
    "random_burst",
    "random_interference",
    "random_observation",
    "render",
    "telescope_named",
]
