"""A reviewer's labels. Each outlives its run, and passes to the same candidate in the next."""

import sqlite3

from pulsesift.errors import InputError
from pulsesift.results.store.database import Store

KINDS = ("bursts", "pulsars")
LABELS = ("real", "known", "interference", "noise", "unsure")
"""The first two are astrophysical, and the next two are not."""
_FACTS = {"bursts": "toa_s, NULL, rejection", "pulsars": "NULL, period_s, NULL"}
_SAME_DM = "abs(c.dm - l.dm) <= 0.02 * l.dm + 3 * ifnull(l.dm_err, 1) + 3 * ifnull(c.dm_err, 0)"
_SAME = {
    "bursts": f"abs(c.toa_s - l.toa_s) <= 1e-3 * max(c.width_ms, l.width_ms) AND {_SAME_DM}",
    # Without a period, only the S/N shows that a file now holds another candidate.
    "pulsars": "coalesce(abs(c.period_s - l.period_s) <= 1e-4 * l.period_s + 3 * ifnull(c.period_err_s, 0),"
    f" abs(c.snr - l.snr) <= 0.01 * abs(l.snr), 1) AND ifnull({_SAME_DM}, 1)",
}
_DISTANCE = {
    "bursts": "(c.rejection = '') != (l.rejection = ''), abs(c.toa_s - l.toa_s), abs(c.dm - l.dm)",
    "pulsars": "abs(c.period_s - l.period_s), abs(c.dm - l.dm)",
}


def set_label(store: Store, kind: str, candidate_id: int, label: str | None) -> None:
    """On disk when this returns. None takes a label back."""
    if kind not in KINDS or label not in (*LABELS, None):
        raise InputError(f"a label is one of {', '.join(LABELS)}, for one of the {' or '.join(KINDS)}")
    with store.db as db:
        if not db.execute(f"UPDATE {kind} SET label = ? WHERE id = ?", [label, candidate_id]).rowcount:
            raise InputError(f"there is no candidate {candidate_id} among the {kind}")
        db.execute(
            "INSERT INTO labels (kind, candidate, label, real_path, toa_s, period_s, rejection, dm, dm_err,"
            f" snr, width_ms) SELECT ?, id, label, real_path, {_FACTS[kind]}, dm, dm_err, snr, width_ms"
            f" FROM {kind} WHERE id = ?",
            [kind, candidate_id],
        )


def verdicts(store: Store, kind: str) -> list[tuple[sqlite3.Row, bool]]:
    """Labelled rows of any run, and whether each is astrophysical. Those that are unsure are left out.

    A candidate that several runs found counts once, as the row that was labelled last.
    """
    rows = store.db.execute(
        f"WITH said AS (SELECT * FROM {kind} JOIN (SELECT max(id) AS rank, label AS verdict,"
        " candidate FROM labels WHERE kind = ? GROUP BY candidate) ON id = candidate)"
        " SELECT * FROM said WHERE verdict != 'unsure' AND id NOT IN (SELECT l.id FROM said AS l"
        " JOIN said AS c USING (real_path) WHERE c.rank > l.rank AND c.input != l.input AND real_path != ''"
        f" AND {_SAME[kind]}) ORDER BY input, id",
        [kind],
    )
    return [(row, row["verdict"] in LABELS[:2]) for row in rows]


def carry_labels(store: Store, kind: str) -> None:
    """Give each label, oldest first, to its own candidate or else to the same one in the latest run."""
    query = (
        f"SELECT l.id, l.label, candidate, input, place FROM labels AS l LEFT JOIN {kind} AS c"
        " ON c.id = candidate LEFT JOIN inputs ON inputs.id = input WHERE l.kind = ? ORDER BY l.id"
    )
    for said in store.db.execute(query, [kind]).fetchall():
        heir = said["candidate"] if said["place"] is not None else _heir(store, kind, said)
        store.db.execute(f"UPDATE {kind} SET label = ? WHERE id = ?", [said["label"], heir])


def _heir(store: Store, kind: str, said: sqlite3.Row) -> int | None:
    """The nearest in the same file, unless that is more like a neighbour of the labelled candidate."""

    def nearest(table: str, id_: int | None, among: str, *values: int) -> int | None:
        row = store.db.execute(
            f"SELECT c.id FROM {table} AS l CROSS JOIN {kind} AS c USING (real_path) CROSS JOIN inputs"
            f" WHERE l.id = ? AND real_path != '' AND inputs.id = c.input AND {among} AND {_SAME[kind]}"
            f" ORDER BY {_DISTANCE[kind]}, c.id != ? LIMIT 1",
            [id_, *values, said["candidate"]],
        ).fetchone()
        return row[0] if row else None

    heir = nearest("labels", said["id"], "place IS NOT NULL")
    return heir if nearest(kind, heir, "c.input = ?", said["input"]) in (None, said["candidate"]) else None
