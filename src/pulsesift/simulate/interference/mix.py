"""The kinds of interference by name, and how much of each an observation gets."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.observation import Observation
from pulsesift.simulate.interference import chirps, impulses, instrument, transmitters
from pulsesift.simulate.interference.base import Interference
from pulsesift.simulate.randomness import pick
from pulsesift.simulate.spectra import channels_in

SCENE_S, SCENE_SAMPLES = 6.0, 4096
"""Events are counted per scene, which lasts the longer of these, so that coarse data are not swamped."""
SPOILED_WEIGHT = 0.03


class _Kind(NamedTuple):
    record: type[Interference]
    heavy_count: float
    """Expected at the heavy level, where a kind with 1 or more is always present."""
    is_event: bool = False
    """Events are counted per scene, and the rest per observation."""


_KINDS = {
    "carrier": _Kind(transmitters.Carrier, 16),
    "satellite": _Kind(transmitters.Satellite, 1),
    "mobile": _Kind(transmitters.MobileDownlink, 1),
    "comb": _Kind(transmitters.Comb, 0.2),
    "hopper": _Kind(transmitters.Hopper, 1),
    "radar": _Kind(impulses.Radar, 1),
    "mains": _Kind(impulses.Mains, 1),
    "noise-diode": _Kind(impulses.NoiseDiode, 0.05),
    "impulse": _Kind(impulses.Impulse, 4, is_event=True),
    "band-impulse": _Kind(impulses.BandImpulse, 4, is_event=True),
    "impulse-storm": _Kind(impulses.ImpulseStorm, 0.2, is_event=True),
    "compression": _Kind(impulses.Compression, 0.3, is_event=True),
    "chirp": _Kind(chirps.Chirp, 1.5, is_event=True),
    "false-sweep": _Kind(chirps.FalseSweep, 0.3, is_event=True),
    "solar-burst": _Kind(chirps.SolarBurst, 0.03, is_event=True),
    "drift": _Kind(instrument.Drift, 1),
    "ripple": _Kind(instrument.Ripple, 0.4),
    "gain-step": _Kind(instrument.GainStep, 1, is_event=True),
    "relevelling": _Kind(instrument.Relevelling, 0.15),
    "dropout": _Kind(instrument.Dropout, 1, is_event=True),
    "dead-band": _Kind(instrument.DeadBand, 0.2),
}
INTERFERENCE_KINDS: dict[str, type[Interference]] = {name: kind.record for name, kind in _KINDS.items()}


class _Level(NamedTuple):
    event_rate: float
    """Relative to the heavy level."""
    lasting_count: float
    spoiled: tuple[float, float]
    """The range for the share of the channels that transmitters take."""


_LEVELS = {
    "none": _Level(0.0, 0.0, (0.0, 0.0)),
    "light": _Level(0.2, 0.3, (0.01, 0.04)),
    "heavy": _Level(1.0, 1.0, (0.10, 0.14)),
    "storm": _Level(8.0, 2.0, (0.20, 0.35)),
}


def interference_named(name: str) -> type[Interference]:
    if name not in _KINDS:
        raise InputError(f"unknown interference kind {name!r}: the kinds are {', '.join(_KINDS)}")
    return _KINDS[name].record


def random_interference(
    rng: np.random.Generator, observation: Observation, level: str, kinds: Iterable[str] | None = None
) -> tuple[Interference, ...]:
    """`level` is none, light, heavy or storm. With `kinds`, only those, and each at least once."""
    names = list(_KINDS if kinds is None else kinds)
    if level not in _LEVELS:
        raise InputError(f"unknown interference level {level!r}: the levels are {', '.join(_LEVELS)}")
    for name in names:
        interference_named(name)
    if level == "none":
        return ()
    rates = _LEVELS[level]
    scenes = observation.duration_s / max(SCENE_S, SCENE_SAMPLES * observation.tsamp_s)
    allocation = _Allocation(rng, observation, most=rates.spoiled[1])
    for name in names:
        kind = _KINDS[name]
        expected = kind.heavy_count * (rates.event_rate * scenes if kind.is_event else rates.lasting_count)
        if name == "carrier":
            expected *= min(observation.nchan / 1024, 2.0)
        certain = kinds is not None or (kind.heavy_count >= 1 and rates.event_rate >= 1)
        for i in range(max(int(expected + rng.random()), certain)):
            allocation.add(kind.record, insist=certain and i == 0)
    if fillers := [_KINDS[name].record for name in ("satellite", "satellite", "mobile") if name in names]:
        allocation.fill(fillers, least=rates.spoiled[0])
    return tuple(allocation.sources)


def louder(source: Interference, factor: float) -> Interference:
    """With its level multiplied. Kinds that are set by an S/N or a gain stay as they are."""
    return replace(source, level=factor * source.level) if hasattr(source, "level") else source  # type: ignore[call-arg]


def spoiled_channels(source: Interference, observation: Observation) -> NDArray[np.bool_]:
    """(channel,): those in which `source` sits for the whole observation."""
    if isinstance(source, transmitters.Transmitter | impulses.Radar):
        return source.spectrum.weights(observation) > SPOILED_WEIGHT
    if isinstance(source, instrument.DeadBand) and source.band_mhz:
        return channels_in(observation, source.band_mhz)
    return np.zeros(observation.nchan, bool)


class _Allocation:
    """Draws sources one by one, and turns away those that would spoil more than a share of the channels."""

    ATTEMPTS = 8

    def __init__(self, rng: np.random.Generator, observation: Observation, most: float) -> None:
        self._rng, self._observation, self._most = rng, observation, most
        self._spoiled = np.zeros(observation.nchan, bool)
        self.sources: list[Interference] = []

    def add(self, record: type[Interference], insist: bool = False) -> None:
        for attempts_left in reversed(range(self.ATTEMPTS)):
            source = record.random(self._rng, self._observation)
            spoiled = self._spoiled | spoiled_channels(source, self._observation)
            if spoiled.mean() <= max(self._most, self._spoiled.mean()) or (insist and not attempts_left):
                self._spoiled = spoiled
                self.sources.append(source)
                return

    def fill(self, records: list[type[Interference]], least: float) -> None:
        # Bounded, since with very few channels no source may fit between the two shares.
        for _ in range(5 * self.ATTEMPTS):
            if self._spoiled.mean() < least:
                self.add(pick(self._rng, records))
