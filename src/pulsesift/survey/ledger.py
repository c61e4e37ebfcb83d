"""Which inputs a run wants, and which of them the store has finished already."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pulsesift.errors import InputError
from pulsesift.pinned import Pinned
from pulsesift.results.json_text import as_json
from pulsesift.results.store import Store
from pulsesift.results.store.contents import has_contents, record_contents
from pulsesift.results.store.database import stored
from pulsesift.results.store.labels import carry_labels
from pulsesift.survey.failures import as_named
from pulsesift.version import __version__

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")
_COMMIT_EVERY_S = 0.5
"""A commit waits for the disk, so quick inputs share one."""


@dataclass(frozen=True)
class Entry:
    place: int
    files: tuple[Path, ...]
    signature: str


class Ledger:
    """An earlier run's inputs stay current until one of this run's succeeds, so a wrong path costs nothing.

    Their rows stay in the store after that too, for their labels, and for a return to their settings.
    """

    def __init__(
        self, store: Store, kind: str, command: str, settings: Mapping[str, object], model: Path
    ) -> None:
        self.store, self.kind = store, kind
        self.skipped = self.redone = 0
        """How many inputs were finished already, and how many had been under other settings or content."""
        self.has_begun = False
        self._model, self._model_state = model, _state(model)
        self._run = {
            "command": command,
            "settings": as_json(settings, sort_keys=True),
            "model_name": model.name,
            "model_sha256": Pinned.of(model).sha256,
            "version": __version__,
        }
        # 200 and 200.0 are the same setting.
        decisive = {
            **self._run,
            "settings": json.loads(self._run["settings"], parse_int=float),
            "model_name": "",
        }
        self._digest = hashlib.sha256(ascii(decisive).encode())
        self._run_id, self._committed_s = 0, time.monotonic()
        self._failures: list[tuple[Entry, str]] = []

    def entry(self, place: int, files: Sequence[Path], variant: object = "") -> Entry:
        """Take it before the files are read. `variant` tells apart several readings of the same files."""
        return Entry(place, tuple(files), self._signature(variant, *map(_state, files)))

    def signature_as(self, file: Path, name: Path) -> str:
        """That of a lone file's entry, if the file were still called by this name."""
        return self._signature("", _state(file, name))

    def _signature(self, *facts: object) -> str:
        digest = self._digest.copy()
        digest.update(ascii(list(facts)).encode())
        return digest.hexdigest()[:32]

    def runs_of_other_versions(self) -> list[int]:
        """Those that had the same settings."""
        query = "SELECT id, settings FROM runs WHERE command = :command AND model_name = :model_name"
        runs = self.store.db.execute(f"{query} AND version != :version", self._run)
        return [id_ for id_, settings in runs if json.loads(settings) == json.loads(self._run["settings"])]

    def finished_id(self, entry: Entry) -> int | None:
        query = "SELECT id FROM inputs WHERE signature = ? AND error IS NULL"
        row = self.store.db.execute(query, [entry.signature]).fetchone()
        return row[0] if row else None

    def claim(self, entry: Entry) -> bool:
        """Whether it is finished. If so, its rows are part of this run."""
        if (input_id := self.finished_id(entry)) is None:
            return False
        self._begin()
        self.store.db.execute("UPDATE inputs SET place = ? WHERE id = ?", [entry.place, input_id])
        self._fill_in_contents(input_id, entry.files)
        self.skipped += 1
        self.save()
        return True

    def record(
        self,
        outcomes: Iterable[tuple[Task, Outcome]],
        add: Callable[[Task, Outcome], None],
        are_quick: bool = False,
    ) -> Iterator[Task]:
        """Have each task's outcome added and saved, then yield the task. Quick tasks share their commits."""
        self.save(now=True)
        for task, outcome in outcomes:
            self._require_same_model()
            add(task, outcome)
            self.save(now=not are_quick)
            yield task
        self.save(now=True)

    def _require_same_model(self) -> None:
        """Each task reads the model afresh."""
        if (state := _state(self._model)) != self._model_state:
            if not self._model.is_file() or Pinned.of(self._model).sha256 != self._run["model_sha256"]:
                raise InputError(f"{self._model}: has changed since the run began; run it again")
            self._model_state = state

    def add(self, entry: Entry, warnings: Iterable[str] = (), duration_s: float | None = None) -> int:
        """The id under which to add its rows. Call `save` once they are all there."""
        self._begin()
        if entry.files:
            # Of one run, two readings of a file are no change.
            query = (
                "SELECT id, added FROM inputs INDEXED BY inputs_by_path"
                " WHERE path = ? AND kind = ? AND place IS NULL"
            )
            earlier = self.store.db.execute(query, [stored(entry.files[0].absolute()), self.kind]).fetchall()
            self.redone += bool(earlier)
            for earlier_id, added in earlier:
                self._fill_in_contents(earlier_id, _written_before(entry.files, added))
        input_id = self._insert(entry, warnings=json.dumps(list(warnings)), duration_s=duration_s)
        record_contents(self.store, input_id, entry.files)
        return input_id

    def fail(self, error: object, entry: Entry | None = None) -> None:
        """A later run tries it again."""
        message = as_named(error, entry.files) if entry and entry.files else str(error)
        self._failures.append((entry or self.entry(-1, (), message), message))

    def save(self, now: bool = False) -> None:
        """Say `now` before a long wait: what is not committed can be lost, and locks a reviewer out."""
        if self.has_begun:
            for entry, error in self._failures:
                self._insert(entry, warnings="[]", error=error)
            self._failures.clear()
        if now:
            self.store.db.commit()
        elif time.monotonic() - self._committed_s > _COMMIT_EVERY_S:
            self.store.give_way()
        else:
            return
        self._committed_s = time.monotonic()

    def close(self) -> tuple[str, ...]:
        """Commit all, and return the errors."""
        if not self.has_begun:
            self._failures.sort(key=lambda failure: failure[0].place)
            return tuple(dict.fromkeys(error for _, error in self._failures))
        self.save(now=True)
        return tuple(dict.fromkeys(os.fsdecode(row["error"]) for row in self.inputs("error IS NOT NULL")))

    def inputs(self, condition: str = "error IS NULL") -> list:
        """This run's rows of `inputs`, in order."""
        query = (
            f"SELECT * FROM inputs WHERE kind = ? AND place IS NOT NULL AND {condition} ORDER BY place, id"
        )
        return self.store.db.execute(query, [self.kind]).fetchall() if self.has_begun else []

    def carry_labels(self) -> None:
        self.save(now=True)
        carry_labels(self.store, self.kind)

    def _fill_in_contents(self, input_id: int, files: Iterable[Path]) -> None:
        """An older store's inputs have none, and their labels can follow moved files only by content."""
        if not has_contents(self.store, input_id):
            record_contents(self.store, input_id, files)

    def _begin(self) -> None:
        if not self.has_begun:
            self.has_begun, self._run_id = True, self.store.insert("runs", self._run)
            self.store.db.execute("DELETE FROM inputs WHERE kind = ? AND error IS NOT NULL", [self.kind])
            self.store.db.execute("UPDATE inputs SET place = NULL WHERE kind = ?", [self.kind])

    def _insert(self, entry: Entry, **values: object) -> int:
        files = [str(file.absolute()) for file in entry.files]
        # The rows that these replace may have labels.
        self.store.db.execute(
            "UPDATE inputs SET signature = 'replaced:' || id, place = NULL WHERE signature = ?",
            [entry.signature],
        )
        known = {"kind": self.kind, "signature": entry.signature, "run": self._run_id, "place": entry.place}
        return self.store.insert(
            "inputs", {**known, "path": "".join(files[:1]), "files": json.dumps(files), **values}
        )


def _written_before(files: Sequence[Path], unix_s: float) -> Iterator[Path]:
    return (file for file in files if file.is_file() and file.stat().st_mtime < unix_s)


def _state(file: Path, name: Path | None = None) -> object:
    name = name or file
    try:
        status = file.stat()
    except (OSError, ValueError):
        return str(name)
    return str(name), str(name.absolute()), status.st_size, status.st_mtime_ns
