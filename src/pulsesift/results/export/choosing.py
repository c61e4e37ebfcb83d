"""Which of the store's candidates go out."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pulsesift.observation import Observation
from pulsesift.pulsars.decide import THRESHOLD
from pulsesift.results.export.request import ASTROPHYSICAL, UNLABELLED, Request
from pulsesift.results.folder import portable_stem
from pulsesift.results.records import Pulse
from pulsesift.results.store import Store
from pulsesift.results.store.bursts import pulses_of, searched_of
from pulsesift.signal.mask_log import TileMask

_DEFAULT_LABELS = (*ASTROPHYSICAL, "unsure", UNLABELLED)
_ACCEPTED = {"bursts": "rejection = ''", "pulsars": f"score >= {THRESHOLD}"}
_MEASURED = {"bursts": "snr IS NOT NULL", "pulsars": "1"}
"""A row of another program's list that lay outside the data or the DMs searched is no candidate."""
_INPUT = "SELECT files, added, signature GLOB 'live:*' FROM inputs WHERE id = ?"


@dataclass(frozen=True)
class Burst:
    pulse: Pulse
    path: Path
    """Where its file was during the search; absolute."""
    label: str | None

    @property
    def is_confirmed(self) -> bool:
        return self.label in ASTROPHYSICAL

    @property
    def stream_s(self) -> float:
        """Its centre at the highest channel, from the start of the stream."""
        return self.pulse.candidate.sweep.toa_s

    @property
    def sweep_s(self) -> float:
        return self.pulse.dm * self.pulse.observation.unit_sweep_s

    @property
    def stem(self) -> str:
        return f"{portable_stem(self.path)}_{self.pulse.toa_s:.3f}s_dm{self.pulse.dm:.1f}"


@dataclass(frozen=True)
class Scan:
    """A stream as it was searched, with its chosen bursts in order of time."""

    paths: tuple[Path, ...]
    observation: Observation
    searched_unix_s: float
    masks: Iterable[TileMask]
    bursts: tuple[Burst, ...]
    is_live: bool
    """It is then a stretch of time, which may start and end inside files that were still growing."""

    @property
    def origin(self) -> Path:
        """The file from whose start other tools are to count."""
        return self.bursts[0].path if self.is_live else self.paths[0]

    @property
    def stem(self) -> str:
        return portable_stem(self.origin)

    @property
    def lead_s(self) -> float:
        """From the start of `origin` to that of `observation`."""
        return self.bursts[0].pulse.toa_s - self.bursts[0].stream_s if self.is_live else 0.0

    @cached_property
    def from_origin(self) -> Observation:
        """`observation`, made to start with `origin`."""
        whole = self.observation
        nsamples = whole.nsamples + round(self.lead_s / whole.tsamp_s)
        return replace(whole, nsamples=nsamples, start_seconds=whole.start_seconds - self.lead_s)

    @cached_property
    def _finest_tiles(self) -> list[TileMask]:
        tiles = list(self.masks)
        finest = min((tile.factor for tile in tiles), default=1)
        return [tile for tile in tiles if tile.factor == finest]

    def left_out(self, burst: Burst) -> NDArray[np.bool_]:
        """(channel,), in the data's own order: those that cleaning left out as the burst crossed them."""
        observation = self.observation
        samples = (burst.stream_s + burst.pulse.dm * observation.unit_delays_s) / observation.tsamp_s
        earliest, latest = samples.min(), samples.max()
        mask = np.zeros(observation.nchan, np.bool_)
        for tile in self._finest_tiles:
            start, stop = tile.factor * tile.start, tile.factor * (tile.start + tile.count)
            if start <= latest and earliest < stop:
                is_inside = (start <= samples) & (samples < stop)
                mask |= is_inside & np.unpackbits(tile.channels, count=observation.nchan).view(np.bool_)
        return mask


def chosen_ids(store: Store, kind: str, request: Request) -> dict[int, list[int]]:
    """Ids by input. A reviewer's label overrules our verdict, whichever way."""
    labels = request.labels or _DEFAULT_LABELS
    query = (
        f"SELECT input, id FROM current_{kind} WHERE ifnull(label, ?) IN ({', '.join('?' * len(labels))})"
        f" AND (? OR label IS NOT NULL OR {_ACCEPTED[kind]}) AND (? OR snr >= ?)"
        f" AND {_MEASURED[kind]} ORDER BY place, score DESC, snr DESC"
    )
    values = [UNLABELLED, *labels, bool(request.rejected), request.snr_min is None, request.snr_min]
    ids: dict[int, list[int]] = {}
    for input_id, candidate_id in store.db.execute(query, values):
        ids.setdefault(input_id, []).append(candidate_id)
    return ids


def scans_of(store: Store, ids: dict[int, list[int]]) -> Iterator[Scan]:
    """No query stays open between them, since that would hold up a search or a review."""
    for input_id, chosen in ids.items():
        searched = searched_of(store, input_id)
        files, when, is_live = store.db.execute(_INPUT, [input_id]).fetchone()
        rows = store.db.execute("SELECT id, path, label FROM bursts WHERE input = ?", [input_id])
        facts = {id_: (Path(os.fsdecode(path)), label) for id_, path, label in rows}
        pulses = dict(pulses_of(store, input_id, searched.observation))
        bursts = sorted((Burst(pulses[id_], *facts[id_]) for id_ in chosen), key=lambda burst: burst.stream_s)
        paths = tuple(map(Path, json.loads(files)))
        yield Scan(paths, searched.observation, when, searched.masks, tuple(bursts), bool(is_live))
