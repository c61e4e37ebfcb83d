"""What a live search writes while it runs: rows in the store and in `bursts.csv`, and word to the caller."""

import itertools
import json
import os
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.formats import Stream, open_file
from pulsesift.formats.catalogue import Catalogue
from pulsesift.results.burst_tables import append_bursts, write_bursts
from pulsesift.results.folder import writing_into
from pulsesift.results.output import BURSTS
from pulsesift.results.records import Pulse
from pulsesift.results.store import Store
from pulsesift.results.store.bursts import Searched, add_details, add_pulse, pulse_with_id, searched_of
from pulsesift.results.store.contents import digest_of, record_contents
from pulsesift.results.store.database import stored
from pulsesift.survey.beams import ACCEPTED_ALONE
from pulsesift.survey.gather import gather
from pulsesift.survey.known import name_of_pulse
from pulsesift.survey.ledger import Entry, Ledger
from pulsesift.survey.search import stream_entry

PIPE = "pipe"
"""Stands for the signature of a stream that cannot be read again."""
_OURS = "EXISTS (SELECT 1 FROM inputs WHERE id = input AND signature GLOB :ours)"
_IN_FILE = "(path = :path OR real_path = :real_path)"
_ACCEPTED_ALONE = f"rejection IN ({', '.join(map(repr, ACCEPTED_ALONE))})"
_KEPT = (
    f"({_ACCEPTED_ALONE} OR label IS NOT NULL OR id IN (SELECT candidate FROM labels WHERE kind = 'bursts'))"
)


@dataclass(frozen=True)
class Listener:
    burst: Callable[[Pulse], None]
    warning: Callable[[str], None]
    error: Callable[[str], None]


def spare_streams(store: Store, unless: str = "") -> None:
    """Refuse to drop from the tables what came through a pipe, `unless` its signature is like this."""
    query = (
        "SELECT 1 FROM live_files AS f JOIN inputs AS i ON i.id = input"
        " WHERE f.signature = ? AND place IS NOT NULL AND NOT i.signature GLOB ?"
    )
    if store.db.execute(query, [PIPE, unless]).fetchone():
        raise InputError(
            f"{store.folder}: holds the results of a stream, which cannot be searched again; choose another "
            "folder, or add to them by a live search with the same settings"
        )


class Journal:
    """Live searches under the same settings add to one another's results."""

    def __init__(
        self, ledger: Ledger, out: Path, catalogue: Catalogue | None, joins_beams: bool, listener: Listener
    ) -> None:
        self.remarks: list[str] = []
        """Warnings that belong to no input."""
        self.skipped = 0
        self._ledger, self._store, self._db = ledger, ledger.store, ledger.store.db
        self._out, self._catalogue, self._listener = out, catalogue, listener
        self._prefix = f"live:{ledger.entry(0, ()).signature}:"
        self._ours = {"ours": f"{self._prefix}*"}
        self._places, self._joins_beams = itertools.count(), joins_beams
        self._errors: dict[Path, str] = {}
        self._said: set[str] = set()
        self._inherit()
        spare_streams(self._store, self._ours["ours"])

    def _inherit(self) -> None:
        """Take over the live results of other versions, whose raw data may be long gone."""
        self._db.executemany(
            "UPDATE inputs SET signature = ?1 || substr(signature, length(?1) + 1)"
            " WHERE run = ?2 AND signature GLOB 'live:*'",
            [(self._prefix, run) for run in self._ledger.runs_of_other_versions()],
        )

    def resume(self) -> None:
        """Take up earlier live results, and those of the latest batch search for files that are unchanged."""
        query = (
            "SELECT id, signature FROM inputs WHERE kind = 'bursts' AND place IS NOT NULL AND error IS NULL"
        )
        for input_id, signature in self._db.execute(query).fetchall():
            if not signature.startswith("live:"):
                self._adopt(input_id, signature)
        query = "SELECT signature FROM inputs WHERE signature GLOB :ours ORDER BY id"
        for (signature,) in self._db.execute(query, self._ours).fetchall():
            self._ledger.claim(Entry(next(self._places), (), signature))
        if self._ledger.has_begun or not (self._out / BURSTS).exists():
            # A search that was killed may have stored a burst without listing it.
            self._list(gather(self._ledger, self._catalogue, self._joins_beams, 0).bursts)
        self._save()

    def _list(self, bursts: Sequence[Pulse]) -> None:
        with writing_into(self._out):
            write_bursts(self._out / BURSTS, bursts)

    def _adopt(self, input_id: int, signature: str) -> None:
        files = [Path(name) for name in searched_of(self._store, input_id).files]
        try:
            stream = Stream(map(open_file, files))
        except InputError:
            return
        is_known = any(self._has("live_files", file) or self._has("bursts", file) for file in files)
        is_same = stream_entry(self._ledger, 0, stream).signature == signature
        if is_same and not is_known and not stream.observation.ambiguous_order:
            # Its rows may now change, so a later batch search must not take it for finished.
            self._db.execute(
                "UPDATE inputs SET signature = ? WHERE id = ?", [self._prefix + signature, input_id]
            )
            self.list_files(input_id, [(file, self.signature(file)) for file in files])

    def _has(self, table: str, path: Path, condition: str = "1", **values: str) -> bool:
        query = f"SELECT 1 FROM {table} WHERE path = :path AND {condition} AND {_OURS}"
        return bool(self._db.execute(query, {**self._about(path), **values}).fetchone())

    def _about(self, path: Path) -> dict[str, object]:
        return {**self._ours, "path": stored(path.absolute()), "real_path": stored(os.path.realpath(path))}

    def signature(self, path: Path) -> str:
        """Take it before the file is read."""
        return self._ledger.signature_as(path, path.absolute())

    def is_finished(self, path: Path, signature: str) -> bool:
        """Perhaps under another name, as when its folder has been moved."""
        if self._has("live_files", path, "signature = :signature", signature=signature):
            return True
        query = (
            "SELECT path, signature FROM contents CROSS JOIN live_files USING (input, path)"
            f" WHERE digest = :digest AND {_OURS}"
        )
        alike = self._db.execute(query, {**self._ours, "digest": digest_of(path)}).fetchall()
        return any(self._ledger.signature_as(path, Path(os.fsdecode(name))) == then for name, then in alike)

    def stream_name(self) -> Path:
        query = "SELECT count(DISTINCT path) FROM live_files WHERE signature = ?"
        return Path(f"stdin-{self._db.execute(query, [PIPE]).fetchone()[0] + 1}")

    def bursts_in(self, path: Path) -> dict[int, Pulse]:
        """Those reported so far, by their ids."""
        query = f"SELECT id FROM bursts WHERE {_IN_FILE} AND {_ACCEPTED_ALONE} AND {_OURS}"
        return {row: pulse_with_id(self._store, row) for (row,) in self._db.execute(query, self._about(path))}

    def begin_anew(self, path: Path) -> None:
        """Forget all of this file but its bursts and what has been labelled."""
        self._db.execute(
            f"DELETE FROM bursts WHERE {_IN_FILE} AND NOT {_KEPT} AND {_OURS}", self._about(path)
        )
        self._db.execute(f"DELETE FROM live_files WHERE path = :path AND {_OURS}", self._about(path))
        self._save()

    def new_input(self, files: Sequence[Path]) -> int:
        is_first = not self._ledger.has_begun
        input_id = self._ledger.add(Entry(next(self._places), tuple(files), self._prefix + uuid.uuid4().hex))
        if is_first:
            self._list(())
        return input_id

    def describe(self, input_id: int, searched: Searched, warnings: Sequence[str]) -> None:
        files = json.dumps([str(Path(name).absolute()) for name in searched.files])
        self._db.execute(
            "UPDATE inputs SET files = ?, duration_s = ?, warnings = ? WHERE id = ?",
            [files, searched.observation.duration_s, json.dumps(warnings), input_id],
        )
        self._db.execute("DELETE FROM input_details WHERE id = ?", [input_id])
        add_details(self._store, input_id, searched)
        record_contents(self._store, input_id, map(Path, searched.files))

    def list_files(self, input_id: int, files: Iterable[tuple[Path, str | None]]) -> None:
        """Each with its signature, if it is finished."""
        for path, signature in files:
            self._store.insert(
                "live_files", {"input": input_id, "path": path.absolute(), "signature": signature}
            )

    def add(self, input_id: int, pulse: Pulse, instead_of: int | None = None) -> int:
        return add_pulse(self._store, input_id, pulse, instead_of)

    def _save(self) -> None:
        """Call it before a wait or a long step: what is not committed locks a reviewer out."""
        self._ledger.save(now=True)

    def report(self, pulses: Sequence[Pulse]) -> None:
        """Commit what has been added. Whoever hears of a burst can already look it up."""
        self._save()
        if self._catalogue:
            pulses = [replace(pulse, known=name_of_pulse(self._catalogue, pulse)) for pulse in pulses]
        if pulses:
            with writing_into(self._out):
                append_bursts(self._out / BURSTS, pulses)
        for pulse in pulses:
            self._listener.burst(pulse)

    def warn(self, text: str) -> None:
        self.remarks.append(text)
        self._listener.warning(text)

    def pass_on(self, warning: str) -> None:
        """One that is stored with its input. It is said once."""
        if warning not in self._said:
            self._said.add(warning)
            self._listener.warning(warning)

    def fail(self, path: Path, error: InputError) -> None:
        if self._errors.get(path) != str(error):
            self._errors[path] = str(error)
            self._listener.error(str(error))

    def forgive(self, path: Path) -> None:
        self._errors.pop(path, None)

    def close(self) -> None:
        """Drop the inputs whose files have all been searched again, and hand the errors to the ledger."""
        self._db.execute(
            "DELETE FROM inputs WHERE signature GLOB :ours AND id NOT IN (SELECT input FROM live_files)"
            f" AND id NOT IN (SELECT input FROM bursts WHERE {_KEPT})",
            self._ours,
        )
        for error in self._errors.values():
            self._ledger.fail(error)
        self._ledger.skipped = self.skipped
