"""Single pulses in the store."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from pulsesift.bursts.candidate import Views
from pulsesift.formats.raw_file import shared_frequencies
from pulsesift.observation import Observation
from pulsesift.results.records import Pulse
from pulsesift.results.spilled import Spilled
from pulsesift.results.store.database import Store, number, path_columns, stored
from pulsesift.results.store.packing import pack, unpack
from pulsesift.signal.mask_log import TileMask

_NUMBERS = [entry.name for entry in fields(Pulse) if entry.type is float]
_VERDICTS = ("rejection", "source", "beams", "known")
"""These depend on the other streams too, and are settled again whenever the tables are written."""
_ROWS = "SELECT bursts.*, packed FROM bursts JOIN burst_details USING (id)"


@dataclass(frozen=True)
class Searched:
    """One stream's details."""

    files: tuple[str, ...]
    """As they were named."""
    observation: Observation
    unsearched: tuple[str, ...]
    masks: Iterable[TileMask]


def add_stream(store: Store, input_id: int, searched: Searched, pulses: Iterable[Pulse]) -> None:
    add_details(store, input_id, searched)
    for pulse in pulses:
        add_pulse(store, input_id, pulse)


def add_details(store: Store, input_id: int, searched: Searched) -> None:
    details, masks = (
        pack((searched.files, searched.observation, searched.unsearched)),
        pack(list(searched.masks)),
    )
    store.insert("input_details", {"id": input_id, "packed": details, "masks": masks})


def add_pulse(store: Store, input_id: int, pulse: Pulse, instead_of: int | None = None) -> int:
    """Returns its id. It takes the id and label of any row it replaces, which a review may be showing."""
    values = {name: float(getattr(pulse, name)) for name in _NUMBERS}
    values |= {name: getattr(pulse, name) for name in _VERDICTS}
    inherited = {"id": instead_of, "label": None}
    if instead_of is not None:
        # A write comes first, so that no label can arrive between the reading and the deletion.
        store.db.execute("DELETE FROM burst_details WHERE id = ?", [instead_of])
        old = store.db.execute("SELECT id, label FROM bursts WHERE id = ?", [instead_of]).fetchone()
        inherited |= dict(old or {})
        store.db.execute("DELETE FROM bursts WHERE id = ?", [instead_of])
    row = store.insert("bursts", {"input": input_id, **path_columns(pulse.file), **values, **inherited})
    store.insert("burst_details", {"id": row, "packed": pack(replace(pulse.candidate, views=None))})
    if pulse.candidate.views:
        store.insert("burst_views", {"id": row, "packed": pack(pulse.candidate.views)})
    return row


@dataclass(frozen=True)
class _PackedMasks:
    """A survey's masks fit in memory only while they are deflated."""

    packed: bytes

    def __iter__(self) -> Iterator[TileMask]:
        return iter(unpack(self.packed))


def searched_of(store: Store, input_id: int) -> Searched:
    packed, masks = store.db.execute(
        "SELECT packed, masks FROM input_details WHERE id = ?", [input_id]
    ).fetchone()
    files, observation, unsearched = unpack(packed)
    observation = replace(observation, freqs_mhz=shared_frequencies(observation.freqs_mhz.tobytes()))
    return Searched(files, observation, unsearched, _PackedMasks(masks))


def pulses_of(
    store: Store, input_id: int, observation: Observation, rejections: Sequence[str] = ()
) -> Iterator[tuple[int, Pulse]]:
    """Ids and pulses, by id and without their views. Any `rejections` that are given choose among them."""
    only = f"AND rejection IN ({', '.join('?' * len(rejections))})" if rejections else ""
    for row in store.db.execute(f"{_ROWS} WHERE input = ? {only} ORDER BY id", [input_id, *rejections]):
        yield row["id"], _pulse(row, observation)


def rejected_of(store: Store, observations: Mapping[int, Observation]) -> Sequence[Pulse]:
    """Those of these inputs, by id. The list outlasts the store, and takes no memory."""
    columns = ["input", "file", *_NUMBERS, *_VERDICTS, "packed"]
    query = (
        f"SELECT {', '.join(columns)} FROM bursts JOIN burst_details USING (id)"
        " WHERE input = ? AND rejection != '' ORDER BY id"
    )
    rows = (row for input_id in observations for row in store.db.execute(query, [input_id]))
    return Spilled(columns, rows, lambda row: _pulse(row, observations[row["input"]]))


def pulse_with_id(store: Store, pulse_id: int) -> Pulse:
    """With its views, if it has any."""
    row = store.db.execute(f"{_ROWS} WHERE id = ?", [pulse_id]).fetchone()
    return with_views(store, pulse_id, _pulse(row, searched_of(store, row["input"]).observation))


def with_views(store: Store, pulse_id: int, pulse: Pulse) -> Pulse:
    row = store.db.execute("SELECT packed FROM burst_views WHERE id = ?", [pulse_id]).fetchone()
    views: Views | None = unpack(row[0]) if row else None
    return replace(pulse, candidate=replace(pulse.candidate, views=views))


def settle(store: Store, pulses: Mapping[int, Pulse]) -> None:
    """Write the verdicts of these pulses, by id."""
    store.db.executemany(
        f"UPDATE bursts SET {', '.join(f'{name} = ?' for name in _VERDICTS)} WHERE id = ?",
        ([*(stored(getattr(pulse, name)) for name in _VERDICTS), id_] for id_, pulse in pulses.items()),
    )


def _pulse(row: sqlite3.Row, observation: Observation) -> Pulse:
    values: dict[str, Any] = {name: number(row[name]) for name in _NUMBERS}
    values |= {name: row[name] if name == "source" else os.fsdecode(row[name]) for name in _VERDICTS}
    file = Path(os.fsdecode(row["file"]))
    return Pulse(file, candidate=unpack(row["packed"]), observation=observation, **values)
