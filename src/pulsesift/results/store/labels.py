"""A reviewer's labels. Each outlives its run, and passes to the same candidate in the next."""

import sqlite3

from pulsesift.errors import InputError
from pulsesift.results.store.database import Store

KINDS = ("bursts", "pulsars")
LABELS = ("real", "known", "interference", "noise", "unsure")
"""The first two are astrophysical, and the next two are not."""
_FACTS = {"bursts": "toa_s, NULL", "pulsars": "NULL, period_s"}
_SAME_DM = "abs(c.dm - l.dm) <= 0.02 * l.dm + 3 * ifnull(l.dm_err, 1) + 3 * ifnull(c.dm_err, 0)"
_SAME = {
    "bursts": f"abs(c.toa_s - l.toa_s) <= 1e-3 * max(c.width_ms, l.width_ms) AND {_SAME_DM}",
    "pulsars": "ifnull(abs(c.period_s - l.period_s) <= 1e-4 * l.period_s + 3 * ifnull(c.period_err_s, 0), 1)"
    f" AND ifnull({_SAME_DM}, 1)",
}


def set_label(store: Store, kind: str, candidate_id: int, label: str | None) -> None:
    """On disk when this returns. None takes a label back."""
    if kind not in KINDS or label not in (*LABELS, None):
        raise InputError(f"a label is one of {', '.join(LABELS)}, for one of the {' or '.join(KINDS)}")
    with store.db as db:
        if not db.execute(f"UPDATE {kind} SET label = ? WHERE id = ?", [label, candidate_id]).rowcount:
            raise InputError(f"there is no candidate {candidate_id} among the {kind}")
        db.execute(
            "INSERT INTO labels (kind, candidate, label, path, toa_s, period_s, dm, dm_err, width_ms)"
            f" SELECT ?, id, label, path, {_FACTS[kind]}, dm, dm_err, width_ms FROM {kind} WHERE id = ?",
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
        " JOIN said AS c USING (path) WHERE c.rank > l.rank AND c.input != l.input AND path != ''"
        f" AND {_SAME[kind]}) ORDER BY input, id",
        [kind],
    )
    return [(row, row["verdict"] in LABELS[:2]) for row in rows]


def carry_labels(store: Store, kind: str) -> None:
    """Give each label, oldest first, to its own candidate or else to the nearest in the same file."""
    db, order = store.db, "abs(c.toa_s - l.toa_s)" if kind == "bursts" else "abs(c.period_s - l.period_s)"
    labels = db.execute("SELECT id, label FROM labels WHERE kind = ? ORDER BY id", [kind]).fetchall()
    if labels:
        db.execute(f"CREATE INDEX IF NOT EXISTS {kind}_by_path ON {kind} (path)")
    heir = (
        f"SELECT c.id FROM labels AS l JOIN current_{kind} AS c USING (path) WHERE l.id = ?"
        f" AND (c.id = l.candidate OR l.path != '' AND {_SAME[kind]})"
        f" ORDER BY c.id != l.candidate, {'c.rejection != char(), ' * (kind == 'bursts')}{order} LIMIT 1"
    )
    db.executemany(
        f"UPDATE {kind} SET label = ? WHERE id = ({heir})", ((label, id_) for id_, label in labels)
    )
