"""Tell from their headers which streams are simultaneous beams of one receiver, and which only copies."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from pathlib import Path

import numpy as np

from pulsesift.formats import sites
from pulsesift.formats.angles import direction, on_sky, separation_deg
from pulsesift.observation import SECONDS_PER_DAY, Observation
from pulsesift.results.folder import portable_stem
from pulsesift.results.records import StreamReport

_SAME_POSITION_DEG = 0.5 / 3600
"""Above what a change of format rounds away, and below the spacing of tied-array beams."""
_UNKNOWN_CORE_M = 100.0


class BeamSet:
    """Streams of one telescope and band that overlap in time. A beam is the index of one of its streams."""

    def __init__(self, streams: Sequence[StreamReport]) -> None:
        self.observations = [stream.observation for stream in streams]
        first = self.observations[0]
        self.day, self.middle_mhz = first.start_day, first.middle_mhz
        self.aperture = sites.aperture(_telescope(streams[0]))
        self.width_deg = sites.width_deg(
            self.aperture.core_m if self.aperture else _UNKNOWN_CORE_M, self.middle_mhz
        )
        self._directions = direction(*np.array([on_sky(o.ra_deg, o.dec_deg) for o in self.observations]).T)
        self.beam_of = self._beams()
        self.names = _names({beam: streams[beam] for beam in self.beam_of})
        self._edges_mjd, self._recording = self._census()

    def recording_at(self, mjd: float) -> int:
        """How many beams have data at this moment."""
        return self._recording[bisect_right(self._edges_mjd, mjd)]

    def _census(self) -> tuple[list[float], list[int]]:
        """The moments at which a stream starts or ends, and the beams recording before and after each."""
        edges = sorted(
            (mjd, step, beam)
            for observation, beam in zip(self.observations, self.beam_of, strict=True)
            for mjd, step in zip(_span_mjd(observation), (1, -1), strict=True)
        )
        streams_on, counts = Counter[int](), [0]
        for _, step, beam in edges:
            was_on = streams_on[beam] > 0
            streams_on[beam] += step
            counts.append(counts[-1] + (streams_on[beam] > 0) - was_on)
        return [mjd for mjd, *_ in edges], counts

    def span_deg(self, beams: list[int]) -> float:
        """About the distance between the two furthest apart; 0 if the headers do not place them apart."""
        directions = self._directions[beams]
        if np.isnan(directions).any():
            return 0.0
        outermost = directions[separation_deg(directions, directions[0]).argmax()]
        span_deg = float(separation_deg(directions, outermost).max())
        return span_deg if span_deg > _SAME_POSITION_DEG else 0.0

    def _beams(self) -> list[int]:
        """Two streams are one beam unless their numbers or their positions differ."""
        numbers = np.array([observation.beam for observation in self.observations], float)
        beam_of = np.full(len(numbers), -1)
        # A header that says nothing agrees with every other, so those that say most go first.
        silence = np.isnan(numbers) * 1 + np.isnan(self._directions[:, 0])
        for stream in np.argsort(silence, kind="stable"):
            if beam_of[stream] < 0:
                is_apart = separation_deg(self._directions, self._directions[stream]) > _SAME_POSITION_DEG
                beam_of[(beam_of < 0) & ~is_apart & ~(np.abs(numbers - numbers[stream]) > 0)] = stream
        return beam_of.tolist()


def beam_sets(streams: Sequence[StreamReport]) -> Iterator[BeamSet]:
    """Those of two or more beams."""
    receivers = defaultdict(list)
    for stream in sorted(streams, key=lambda stream: stream.observation.mjd()):
        receivers[_receiver(stream)].append(stream)
    for alike in receivers.values():
        for together in _overlapping(alike):
            if len(together) > 1 and len((beams := BeamSet(together)).names) > 1:
                yield beams


def _receiver(stream: StreamReport) -> Hashable:
    header, telescope = stream.observation, _telescope(stream)
    edges_mhz = (
        header.bottom_mhz - header.channel_width_mhz / 2,
        header.top_mhz + header.channel_width_mhz / 2,
    )
    # Rounded twice, since an edge often lies at a half and single precision moves it either way.
    band = tuple(round(round(edge_mhz, 2)) for edge_mhz in edges_mhz)
    return sites.usual_name(telescope), band, header.is_barycentric


def _telescope(stream: StreamReport) -> str:
    """A filterbank made from FAST's data often keeps the name of the file but not of the telescope."""
    header = stream.observation
    is_fast = header.beam is not None and f"-M{header.beam:02}_" in stream.files[0].name
    return header.telescope or ("FAST" if is_fast else "")


def _overlapping(streams: list[StreamReport]) -> list[list[StreamReport]]:
    """Cut streams, which are in time order, wherever none is recording."""
    parts: list[list[StreamReport]] = []
    end_mjd = -np.inf
    for stream in streams:
        start_mjd, stop_mjd = _span_mjd(stream.observation)
        if start_mjd + stream.observation.tsamp_s / SECONDS_PER_DAY >= end_mjd:
            parts.append([])
        parts[-1].append(stream)
        end_mjd = max(end_mjd, stop_mjd)
    return parts


def _span_mjd(observation: Observation) -> tuple[float, float]:
    return observation.mjd(), observation.mjd(observation.duration_s)


def _names(beams: dict[int, StreamReport]) -> dict[int, str]:
    """Their numbers, or else the first part of their paths that tells them all apart."""
    namers: list[Callable[[StreamReport], str]] = [
        lambda stream: "" if stream.observation.beam is None else str(stream.observation.beam),
        lambda stream: _word(stream.files[0]),
        lambda stream: f"{_word(stream.files[0].absolute().parent)}/{_word(stream.files[0])}",
    ]
    for namer in namers:
        names = {beam: namer(stream) for beam, stream in beams.items()}
        if len(set(names.values()) - {""}) == len(beams):
            break
    return names


def _word(path: Path) -> str:
    """Without spaces, and not a formula to a spreadsheet."""
    return portable_stem(path).lstrip("+-")
