"""The streams in which a reviewer has labelled single pulses, opened again."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from pulsesift.bursts.candidate import Candidate
from pulsesift.bursts.rescore import OUTSIDE_DATA
from pulsesift.bursts.settings import Settings
from pulsesift.bursts.shift import shifted
from pulsesift.errors import InputError
from pulsesift.formats import Stream, open_file
from pulsesift.observation import Observation
from pulsesift.pinned import Pinned
from pulsesift.results.store import Store
from pulsesift.results.store.bursts import pulse_with_id, searched_of
from pulsesift.results.store.contents import find_again, recorded_digest
from pulsesift.results.store.labels import verdicts

_CHANGED = "has changed since it was searched"


@dataclass(frozen=True)
class LabelledStream:
    """The labelled rows of one stream, and how it was searched."""

    files: list[Path]
    """Where they are now."""
    changed: list[Path]
    """Those that hold other data by now."""
    observation: Observation
    settings: Settings
    candidates: list[Candidate]
    are_bursts: list[bool]

    def reopened(self) -> tuple[Stream, list[Candidate]]:
        """Its whole files, and the candidates on their time axis. A live search stores a stream in parts."""
        if self.changed:
            raise InputError(f"{self.changed[0]}: {_CHANGED}")
        stream, then = Stream(map(open_file, self.files)), self.observation
        now = stream.observation
        starts_s = [header.seconds_until(then) for header in (now, stream.files[0].retimed().observation)]
        fitting_s = [s for s in starts_s if 0 <= round(s / now.tsamp_s) <= now.nsamples - then.nsamples]
        if not fitting_s or (now.nchan, now.tsamp_s) != (then.nchan, then.tsamp_s):
            raise InputError(_CHANGED)
        # A band of doubtful order may have been read the other way round.
        stream.observation = replace(now, freqs_mhz=then.freqs_mhz)
        return stream, [shifted(candidate, fitting_s[0]) for candidate in self.candidates]


def labelled_streams(store: Store) -> Iterator[LabelledStream]:
    query = "SELECT files, settings FROM inputs JOIN runs ON runs.id = run WHERE inputs.id = ?"
    rows = [(row, said) for row, said in verdicts(store, "bursts") if row["rejection"] != OUTSIDE_DATA]
    for input_id, alike in groupby(rows, lambda labelled: labelled[0]["input"]):
        files, chosen = map(json.loads, store.db.execute(query, [input_id]).fetchone())
        settings = Settings(
            chosen["dm_min"],
            chosen["dm_max"],
            chosen["snr_min"],
            tuple(map(tuple, chosen["zap_mhz"])),
            mask=Pinned(*chosen["mask"]) if chosen["mask"] else None,
        )
        searched, said = searched_of(store, input_id), {row["id"]: is_burst for row, is_burst in alike}
        names = zip(map(Path, files), map(Path, searched.files), strict=True)
        found = {path: _whereabouts(store, input_id, path, as_named) for path, as_named in names}
        yield LabelledStream(
            [now or then for then, now in found.items()],
            [then for then, now in found.items() if not now and os.path.lexists(then)],
            searched.observation,
            settings,
            [replace(pulse_with_id(store, id_).candidate, views=None) for id_ in said],
            list(said.values()),
        )


def _whereabouts(store: Store, input_id: int, path: Path, as_named: Path) -> Path | None:
    digest = recorded_digest(store, input_id, path)
    return find_again(store, digest, path, as_named) if digest else path
