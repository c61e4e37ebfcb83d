"""A long list of records in a temporary file, so that millions take no memory."""

import sqlite3
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar, overload

Record = TypeVar("Record")


class Spilled(Sequence[Record]):
    def __init__(
        self,
        columns: Sequence[str],
        rows: Iterable[Sequence[object]],
        record_of: Callable[[sqlite3.Row], Record],
        order: str = "",
    ) -> None:
        """`rows` hold what SQLite can, and NaN comes back as None. `order` is SQL that sorts them."""
        self._record_of, self._db = record_of, sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._db.close)
        self._db.row_factory = sqlite3.Row
        table = "unsorted" if order else "records"
        self._db.execute(f"CREATE TABLE {table} ({', '.join(f'[{name}]' for name in columns)})")
        insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})"
        self._count = self._db.executemany(insert, rows).rowcount
        if order:
            self._db.execute(f"CREATE TABLE records AS SELECT * FROM unsorted ORDER BY {order}")

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Record]:
        for row in self._db.execute("SELECT * FROM records ORDER BY rowid"):
            yield self._record_of(row)

    @overload
    def __getitem__(self, place: int) -> Record: ...
    @overload
    def __getitem__(self, place: slice) -> tuple[Record, ...]: ...
    def __getitem__(self, place: int | slice) -> Record | tuple[Record, ...]:
        ranks = range(len(self))[place]
        if isinstance(ranks, range):
            return tuple(self[rank] for rank in ranks)
        return self._record_of(
            self._db.execute("SELECT * FROM records WHERE rowid = ?", [ranks + 1]).fetchone()
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (list(self),)
