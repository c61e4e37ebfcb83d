"""Folded candidates in the store."""

import os
import sqlite3
from dataclasses import fields
from pathlib import Path
from typing import Any

from pulsesift.fold import Fold
from pulsesift.formats.folded import read_fold
from pulsesift.pulsars.inputs import prepare
from pulsesift.results.folded import Folded
from pulsesift.results.ranking import Screened
from pulsesift.results.store.database import Store, number, path_columns
from pulsesift.results.store.packing import pack, unpack

_COLUMNS = {
    record: [(f.name, f.type is float) for f in fields(record) if f.name not in ("file", "index", "fold")]
    for record in (Screened, Folded)
}


def add_candidate(store: Store, input_id: int, candidate: Screened, fold: Fold | None = None) -> None:
    """`fold` is for a candidate that has no file to be read from again."""
    values = {name: getattr(candidate, name) for name, _ in _COLUMNS[type(candidate)]}
    row = store.insert("pulsars", {"input": input_id, **path_columns(candidate.file), **values})
    if fold:
        store.insert("pulsar_views", {"id": row, "packed": pack(fold)})


def candidate_of(row: sqlite3.Row, index: int = 0) -> Screened:
    """From a row of `pulsars`. A fold of ours is a `Folded`, without its views."""
    record: Any = Screened if row["pfd"] is None else Folded
    values = {
        name: number(row[name]) if is_number else os.fsdecode(row[name])
        for name, is_number in _COLUMNS[record]
    }
    return record(Path(os.fsdecode(row["file"])) if row["file"] else None, index, **values)


def candidate_at(store: Store, place: int) -> int:
    """The id of the first candidate of the latest run's input at this place."""
    query = (
        "SELECT p.id FROM inputs JOIN pulsars AS p ON input = inputs.id WHERE kind = 'pulsars' AND place = ?"
    )
    return store.db.execute(query, [place]).fetchone()[0]


def fold_with_id(store: Store, candidate_id: int) -> Fold:
    """From the store, or else from the candidate's own file."""
    query = "SELECT path, packed FROM pulsars LEFT JOIN pulsar_views USING (id) WHERE id = ?"
    path, packed = store.db.execute(query, [candidate_id]).fetchone()
    return unpack(packed) if packed else prepare(read_fold(Path(os.fsdecode(path)))).fold
