"""Compare the pulses of simultaneous beams: one row a source, and none for what all beams saw alike."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from pulsesift.dispersion import DISPERSION_CONSTANT
from pulsesift.observation import SECONDS_PER_DAY
from pulsesift.results.records import Pulse, StreamReport
from pulsesift.survey.beam_sets import BeamSet, beam_sets

INTERFERENCE = "interference: about as bright in many beams"
SEEN_BETTER = "seen better in another beam"
ACCEPTED_ALONE = ("", INTERFERENCE, SEEN_BETTER)
"""The rejections that a pulse can have if the search of its own stream accepted it."""

_ALIKE_WIDTHS = 6.0
"""A narrow burst is not part of a long flash that it happens to cross."""
_TILT_WIDTHS = 3.0
_WINDOW_WIDTHS = 12.0
_ALIKE_SNR = 0.5
_FEWEST_BEAMS = 4
_SMALLEST_SHARE = 0.25
_SMALLEST_SHARE_UNPLACED = 2 / 3
_SOURCE_SPAN_BEAMS = 2.5
"""A main lobe stays above half power across one beam's width. The rest allows for its stretching."""
_TIGHTEST_FEEDS_BEAMS = 0.25


class _Sighting(NamedTuple):
    time_s: float
    """When the sweep passes the middle of the receiver's band."""
    place: int
    """Among all pulses."""
    stream: int
    snr: float
    dm: float
    dm_err: float
    width_s: float
    pivot_s: float
    """Delay at DM 1 from that middle to the middle of the pulse's own band, where its time is best known."""
    span_s: float
    """Delay at DM 1 across its own band."""


def coincide(pulses: Sequence[Pulse], streams: Sequence[StreamReport]) -> list[Pulse]:
    """The accepted `pulses` of these streams in the same order, with `beams` and `rejection` set."""
    places = defaultdict(list)
    for place, pulse in enumerate(pulses):
        places[pulse.observation].append(place)
    settled = list(pulses)
    for beams in beam_sets(streams):
        sightings = [
            _sighting(pulses[place], place, stream, beams)
            for stream, observation in enumerate(beams.observations)
            for place in places[observation]
        ]
        for event in _events(sightings):
            for place, names, rejection in _verdicts(event, pulses[event[0].place], beams):
                settled[place] = replace(pulses[place], beams=names, rejection=rejection)
    return settled


def _sighting(pulse: Pulse, place: int, stream: int, beams: BeamSet) -> _Sighting:
    observation = pulse.observation
    top_s = DISPERSION_CONSTANT / observation.top_mhz**2
    first_s, last_s = (DISPERSION_CONSTANT / mhz**2 for mhz in (pulse.freq_hi_mhz, pulse.freq_lo_mhz))
    middle_s = DISPERSION_CONSTANT / beams.middle_mhz**2
    return _Sighting(
        (pulse.mjd - beams.day) * SECONDS_PER_DAY + pulse.dm * (middle_s - top_s),
        place,
        stream,
        pulse.snr,
        pulse.dm,
        pulse.dm_err if math.isfinite(pulse.dm_err) else 0.0,
        pulse.width_ms / 1e3 + observation.tsamp_s,
        (first_s + last_s) / 2 - middle_s,
        last_s - first_s,
    )


def _events(sightings: list[_Sighting]) -> Iterator[list[_Sighting]]:
    """Each brightest first. The brightest claims one pulse at most of each other stream, so none chain."""
    sightings.sort()
    times_s = [sighting.time_s for sighting in sightings]
    claimed: set[int] = set()
    for leader in sorted(sightings, key=lambda sighting: -sighting.snr):
        if leader.place in claimed:
            continue
        window_s = _WINDOW_WIDTHS * leader.width_s
        start, stop = (
            bisect_left(times_s, leader.time_s - window_s),
            bisect_right(times_s, leader.time_s + window_s),
        )
        fits = sorted(
            (misfit, other)
            for other in sightings[start:stop]
            if other.stream != leader.stream
            and other.place not in claimed
            and (misfit := _misfit(leader, other)) < 1
        )
        nearest = {other.stream: other for _, other in reversed(fits)}
        event = [leader, *sorted(nearest.values(), key=lambda sighting: (-sighting.snr, sighting.place))]
        claimed.update(sighting.place for sighting in event)
        yield event


def _misfit(bright: _Sighting, faint: _Sighting) -> float:
    """Under 1 if the sweeps run together. A sidelobe may pass only a part of the band."""
    reach_s = max(bright.width_s, faint.width_s)
    if reach_s > _ALIKE_WIDTHS * min(bright.width_s, faint.width_s):
        return math.inf
    extra_dm = faint.dm - bright.dm
    gap_s = faint.time_s - bright.time_s + extra_dm * faint.pivot_s
    doubt_s = 3 * bright.dm_err * abs(faint.pivot_s - bright.pivot_s)
    tilt_s = extra_dm * min(bright.span_s, faint.span_s)
    return max(abs(gap_s) / (reach_s + doubt_s), abs(tilt_s) / (_TILT_WIDTHS * reach_s))


def _verdicts(event: list[_Sighting], brightest: Pulse, beams: BeamSet) -> Iterator[tuple[int, str, str]]:
    """(place, beams, rejection) of each pulse. Copies of the brightest beam keep their rows."""
    snrs: dict[int, float] = {}
    for sighting in event:
        snrs.setdefault(beams.beam_of[sighting.stream], sighting.snr)
    recording = max(beams.recording_at(brightest.mjd), len(snrs))
    if recording == 1:
        return
    names = " ".join(beams.names[beam] for beam in snrs)
    alike = [beam for beam, snr in snrs.items() if snr >= _ALIKE_SNR * brightest.snr]
    is_interference = _is_too_wide(alike, recording, beams)
    for sighting in event:
        is_best = beams.beam_of[sighting.stream] == beams.beam_of[event[0].stream]
        yield sighting.place, names, INTERFERENCE if is_interference else "" if is_best else SEEN_BETTER


def _is_too_wide(alike: list[int], recording: int, beams: BeamSet) -> bool:
    """Whether no point on the sky could be about equally bright in these, of all the beams recording."""
    share = len(alike) / recording
    if len(alike) < _FEWEST_BEAMS or share < _SMALLEST_SHARE:
        return False
    span_beams = beams.span_deg(alike) / beams.width_deg
    if span_beams > _SOURCE_SPAN_BEAMS:
        return True
    if beams.aperture is None:
        return not span_beams and share >= _SMALLEST_SHARE_UNPLACED
    # An array's beams may all but coincide. A dish's cannot, so there the headers give only its axis.
    return not beams.aperture.is_array and span_beams < _TIGHTEST_FEEDS_BEAMS
