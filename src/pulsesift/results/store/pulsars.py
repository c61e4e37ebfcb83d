"""Folded candidates in the store."""

import os
import sqlite3
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from pulsesift.errors import InputError
from pulsesift.fold import Fold
from pulsesift.formats.folded import read_fold
from pulsesift.pulsars.inputs import prepare
from pulsesift.results.folded import Folded
from pulsesift.results.ranking import Screened
from pulsesift.results.store.contents import find_again, recorded_digest
from pulsesift.results.store.database import Store, number, path_columns
from pulsesift.results.store.packing import pack, unpack
from pulsesift.results.store.twins import FACTS, are_alike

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
    return stored_fold(store, candidate_id) or prepare(read_fold(file_with_id(store, candidate_id))).fold


def stored_fold(store: Store, candidate_id: int) -> Fold | None:
    row = store.db.execute("SELECT packed FROM pulsar_views WHERE id = ?", [candidate_id]).fetchone()
    return unpack(row[0]) if row else None


def file_with_id(store: Store, candidate_id: int) -> Path:
    """A file that still holds this screened candidate. `InputError` says why there is none."""
    row = store.db.execute("SELECT * FROM pulsars WHERE id = ?", [candidate_id]).fetchone()
    # The file of a fold of ours holds the raw data.
    if row["pfd"] is not None or not row["path"]:
        raise InputError("the run kept no views of this candidate")
    path, named = (Path(os.fsdecode(row[column])) for column in ("path", "file"))
    if (digest := recorded_digest(store, row["input"], path)) and (
        file := find_again(store, digest, path, named)
    ):
        return file
    if not os.path.lexists(path):
        raise InputError(f"{path}: has gone; if it was moved, screen it again into the same folder")
    # An edited header makes no other candidate of it.
    now = prepare(read_fold(path))
    facts = np.array(
        [_facts(row["period_s"], row["dm"], row["snr"]), _facts(now.fold.period_s, now.fold.dm, now.snr)],
        FACTS,
    )
    if not are_alike("pulsars", facts[0], facts[1:], has_changed=True).all():
        raise InputError(f"{path}: has changed since it was screened")
    return path


def _facts(period_s: float | None, dm: float | None, snr: float | None) -> tuple[float | None, ...]:
    return 0, period_s, 0, dm, None, snr, None, 1
