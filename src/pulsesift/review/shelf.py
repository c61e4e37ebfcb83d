"""Single candidates, as the page shows them: in words and as a plot."""

import functools
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pulsesift.errors import InputError
from pulsesift.results.burst_plot import BurstSheet
from pulsesift.results.pulsar_plot import PulsarSheet
from pulsesift.results.sheet import house_style
from pulsesift.results.store import Store
from pulsesift.results.store.bursts import pulse_with_id, searched_of
from pulsesift.results.store.labels import carry_labels
from pulsesift.results.store.pulsars import candidate_of, fold_with_id
from pulsesift.review.kinds import BURSTS, Kind


class Shelf:
    """Any thread may call it."""

    def __init__(self, store: Store, scratch: Path, read_only: str) -> None:
        """`read_only` says why labels cannot be saved, or is empty."""
        self.store, self.read_only = store, read_only
        self._versions: dict[str, int] = {}
        self._using, self._drawing = threading.Lock(), threading.Lock()
        self._is_closed = False
        self._png = scratch / "plot.png"
        self._sheet = functools.cache(lambda sheet: sheet())

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Hold it while using the store. Drawing does not, so that a label never waits for a plot."""
        with self._using:
            if self._is_closed:
                raise InputError("The review has ended.")
            yield

    def catch_up(self, kind: Kind) -> None:
        """Call it in a turn. A run that is under way, or was stopped, has not passed on the labels yet."""
        (version,) = self.store.db.execute("PRAGMA data_version").fetchone()
        if not self.read_only and version != self._versions.get(kind.name):
            carry_labels(self.store, kind.name)
            self._versions[kind.name] = version

    def card(self, kind: Kind, id_: int) -> dict[str, Any]:
        with self.turn():
            row = self._row(kind, id_)
            names = {title: row[column] for title, column in kind.names.items()}
            if kind is BURSTS:
                with suppress(InputError):
                    names = {"Target": searched_of(self.store, row["input"]).observation.source, **names}
        return {
            "id": id_,
            **{name: _text(row[name]) for name in ("file", "path", "known", "reason")},
            "names": [(title, _text(name)) for title, name in names.items() if name],
            "facts": [
                (title, form.format(row[f"_{title}"]))
                for title, (_, form) in kind.facts.items()
                if row[f"_{title}"] is not None
            ],
            "is_gone": _is_gone(row),
        }

    def plot(self, kind: Kind, id_: int) -> bytes:
        """The PNG that a run would have written. `InputError` says why there is none."""
        with self.turn():
            row = self._row(kind, id_)
            sheet, *subject = self._burst(row) if kind is BURSTS else self._pulsar(row)
        with self._drawing, house_style():
            self._sheet(sheet).draw(self._png, *subject)
            return self._png.read_bytes()

    def close(self) -> None:
        """Wait for the requests under way, and let no other reach the store."""
        with self._using, self._drawing:
            self._is_closed = True

    def _burst(self, row: sqlite3.Row) -> tuple[Any, ...]:
        pulse = pulse_with_id(self.store, row["id"])
        if not pulse.candidate.views:
            raise InputError("The search kept no views of this candidate.")
        return BurstSheet, pulse, pulse.candidate.views

    def _pulsar(self, row: sqlite3.Row) -> tuple[Any, ...]:
        return PulsarSheet, candidate_of(row), fold_with_id(self.store, row["id"])

    def _row(self, kind: Kind, id_: int) -> sqlite3.Row:
        facts = ", ".join(f"{sql} AS [_{title}]" for title, (sql, _) in kind.facts.items())
        columns = f"*, {facts}, {kind.reason} AS reason"
        row = self.store.db.execute(
            f"SELECT {columns} FROM {kind.name} WHERE id = :id", {"id": id_}
        ).fetchone()
        if not row:
            raise InputError("This candidate is no longer in the store. Reload the page.")
        return row


def _is_gone(row: sqlite3.Row) -> bool:
    return bool(row["path"]) and not os.path.exists(row["path"])  # noqa: PTH110 (Path.exists can raise)


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
