"""The folded candidates of a run as the store holds them, with their names from a catalogue."""

from collections.abc import Iterator
from dataclasses import replace

from pulsesift.formats.catalogue import Catalogue
from pulsesift.results.ranking import Screened
from pulsesift.results.store.database import stored
from pulsesift.results.store.pulsars import candidate_of
from pulsesift.survey.known import name_of_fold
from pulsesift.survey.ledger import Ledger


def named_candidates(ledger: Ledger, catalogue: Catalogue | None) -> Iterator[tuple[int, Screened]]:
    """Ids and rows, in the order of their inputs. The names are written back to the store."""
    if not ledger.has_begun:
        return
    db = ledger.store.db
    for row in db.execute("SELECT * FROM current_pulsars ORDER BY place, id"):
        candidate = candidate_of(row, row["place"])
        name = name_of_fold(catalogue, candidate) if catalogue else ""
        if name != candidate.known:
            db.execute("UPDATE pulsars SET known = ? WHERE id = ?", [stored(name), row["id"]])
            candidate = replace(candidate, known=name)
        yield row["id"], candidate
    ledger.carry_labels()
