"""A reviewer's labels. Each outlives its run, and passes to the same candidate in the next."""

import sqlite3

from pulsesift.errors import InputError
from pulsesift.results.store.database import Store
from pulsesift.results.store.twins import Twins

KINDS = ("bursts", "pulsars")
LABELS = ("real", "known", "interference", "noise", "unsure")
"""The first two are astrophysical, and the next two are not."""
_FACTS = {"bursts": "toa_s, NULL, rejection", "pulsars": "NULL, period_s, NULL"}


def set_label(store: Store, kind: str, candidate_id: int, label: str | None) -> str | None:
    """Returns the label that it replaced, once it is on disk. None takes a label back."""
    if kind not in KINDS or label not in (*LABELS, None):
        raise InputError(f"a label is one of {', '.join(LABELS)}, for one of the {' or '.join(KINDS)}")
    with store.transaction() as db:
        query = f"SELECT c.*, place FROM {kind} AS c JOIN inputs ON inputs.id = input WHERE c.id = ?"
        if not (row := db.execute(query, [candidate_id]).fetchone()):
            raise InputError(f"there is no candidate {candidate_id} among the {kind}")
        # A run may have replaced the row since the reviewer's page listed it.
        _write(store, kind, dict.fromkeys(_bearers(row, Twins(store, kind)), label))
        db.execute(
            "INSERT INTO labels (kind, candidate, label, real_path, toa_s, period_s, rejection, dm, dm_err,"
            f" snr, width_ms) SELECT ?, id, label, real_path, {_FACTS[kind]}, dm, dm_err, snr, width_ms"
            f" FROM {kind} WHERE id = ?",
            [kind, candidate_id],
        )
    return row["label"]


def verdicts(store: Store, kind: str) -> list[tuple[sqlite3.Row, bool]]:
    """Labelled rows of any run, and whether each is astrophysical. Those that are unsure are left out.

    A candidate that several runs found counts once, as the row that was labelled last.
    """
    rows, twins = _labelled(store, kind), Twins(store, kind)
    ranks = {row["id"]: row["rank"] for row in rows}
    return [
        (row, row["verdict"] in LABELS[:2])
        for row in rows
        if row["verdict"] not in (None, "unsure")
        and all(ranks.get(twin, 0) < row["rank"] for twin in twins.all(row))
    ]


def carry_labels(store: Store, kind: str) -> None:
    """Give each label to the same candidate in the latest run, unless that has a newer one."""
    # Mostly nothing is due, and then no other writer is held up.
    if _due(store, kind):
        with store.transaction():
            _write(store, kind, _due(store, kind))


def _due(store: Store, kind: str) -> dict[int, str | None]:
    """The label of each candidate that has another now."""
    twins = Twins(store, kind)
    given = [(row["rank"], _bearers(row, twins), row["verdict"]) for row in _labelled(store, kind)]
    latest = {id_: label for _, ids, label in sorted(given) for id_ in ids}
    query = f"SELECT 1 FROM {kind} WHERE id = ? AND label IS NOT ?"
    return {id_: label for id_, label in latest.items() if store.db.execute(query, [id_, label]).fetchone()}


def _bearers(row: sqlite3.Row, twins: Twins) -> list[int]:
    return [row["id"], *(twins.current(row) if row["place"] is None else ())]


def _labelled(store: Store, kind: str) -> list[sqlite3.Row]:
    """By file. Each row has its last label as `verdict`, and how late that came as `rank`."""
    return store.db.execute(
        "SELECT c.*, place, rank, verdict FROM (SELECT max(id) AS rank, label AS verdict, candidate"
        f" FROM labels WHERE kind = ? GROUP BY candidate) CROSS JOIN {kind} AS c ON c.id = candidate"
        " CROSS JOIN inputs ON inputs.id = input ORDER BY input, c.path, c.id",
        [kind],
    ).fetchall()


def _write(store: Store, kind: str, labels: dict[int, str | None]) -> None:
    store.db.executemany(
        f"UPDATE {kind} SET label = ? WHERE id = ?", zip(labels.values(), labels, strict=True)
    )
