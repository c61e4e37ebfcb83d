"""Know a searched file by its content, under whatever name it turns up."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from pulsesift.disk import opened
from pulsesift.errors import InputError
from pulsesift.results.store.database import Store, stored

_SAMPLES, _SAMPLE_BYTES = 4, 4096


def digest_of(file: Path, size: int | None = None) -> str | None:
    """Of a few stretches spread over the first `size` bytes, by default all. None if it cannot be read.

    They keep away from the header, which recorders and editors rewrite.
    """
    digest = hashlib.sha256()
    try:
        with opened(file) as data:
            size = data.seek(0, os.SEEK_END) if size is None else size
            for sample in range(1, _SAMPLES + 1):
                stop = size * sample // _SAMPLES
                digest.update(data.read(stop - data.seek(max(stop - _SAMPLE_BYTES, 0))))
    except (InputError, ValueError):
        return None
    return f"{size}:{digest.hexdigest()[:24]}"


def record_contents(store: Store, input_id: int, files: Iterable[Path]) -> None:
    for file in files:
        if digest := digest_of(file):
            values = [input_id, stored(file.absolute()), digest]
            store.db.execute("INSERT OR REPLACE INTO contents VALUES (?, ?, ?)", values)


def has_contents(store: Store, input_id: int) -> bool:
    return bool(store.db.execute("SELECT 1 FROM contents WHERE input = ?", [input_id]).fetchone())


def recorded_digest(store: Store, input_id: int, path: Path | str | bytes) -> str | None:
    """`path` is absolute."""
    query = "SELECT digest FROM contents WHERE input = ? AND path = ?"
    row = store.db.execute(query, [input_id, stored(path)]).fetchone()
    return row[0] if row else None


def find_again(store: Store, digest: str, *likely: Path) -> Path | None:
    """A file that has this content now, or has only grown since: one of these, or one that a run has met."""
    met = store.db.execute("SELECT path FROM contents WHERE digest = ? ORDER BY input DESC", [digest])
    files = dict.fromkeys([*likely, *(Path(os.fsdecode(path)) for (path,) in met)])
    size = int(digest.partition(":")[0])
    return next((file for file in files if digest_of(file, size) == digest), None)
