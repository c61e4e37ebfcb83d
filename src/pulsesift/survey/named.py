"""The folded candidates of a run as the store holds them, with their names from a catalogue."""

import sqlite3
from collections.abc import Iterator
from dataclasses import replace

from pulsesift.formats.catalogue import Catalogue
from pulsesift.results.ranking import Screened
from pulsesift.results.store.database import stored
from pulsesift.results.store.pulsars import candidate_of
from pulsesift.survey.known import name_of_fold
from pulsesift.survey.ledger import Ledger

_INPUTS_AT_ONCE = 1000
"""A query that stayed open throughout would keep a reviewer's labels waiting, or deadlock with one."""


def named_candidates(ledger: Ledger, catalogue: Catalogue | None) -> Iterator[tuple[int, Screened]]:
    """Ids and rows, in the order of their inputs. The names are written back to the store."""
    if not ledger.has_begun:
        return
    db = ledger.store.db
    for row in _current_rows(ledger):
        candidate = candidate_of(row, row["place"])
        name = name_of_fold(catalogue, candidate) if catalogue else ""
        if name != candidate.known:
            db.execute("UPDATE pulsars SET known = ? WHERE id = ?", [stored(name), row["id"]])
            candidate = replace(candidate, known=name)
        yield row["id"], candidate
    ledger.carry_labels()


def _current_rows(ledger: Ledger) -> Iterator[sqlite3.Row]:
    db = ledger.store.db
    (last,) = db.execute("SELECT max(place) FROM inputs WHERE kind = 'pulsars'").fetchone()
    query = (
        "SELECT p.*, place FROM inputs JOIN pulsars AS p ON input = inputs.id"
        " WHERE kind = 'pulsars' AND place >= ? AND place < ? ORDER BY place, p.id"
    )
    for first in range(0, (last or 0) + 1, _INPUTS_AT_ONCE):
        yield from db.execute(query, [first, first + _INPUTS_AT_ONCE]).fetchall()
        ledger.save()
