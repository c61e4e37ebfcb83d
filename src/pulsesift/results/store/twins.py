"""Recognise a candidate among those that another search of the same data found."""

import functools
import sqlite3
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pulsesift.observation import SECONDS_PER_DAY
from pulsesift.results.store.contents import recorded_digest
from pulsesift.results.store.database import Store

FACTS = np.dtype(
    [(name, float) for name in ("id", "at_s", "slack_s", "dm", "dm_err", "snr", "mjd", "is_accepted")]
)
"""`at_s` is a burst's time or a fold's period, and `slack_s` the burst's width or the period's error."""
_COLUMNS = {
    "bursts": "id, toa_s, 1e-3 * width_ms, dm, dm_err, snr, mjd, rejection = ''",
    "pulsars": "id, period_s, ifnull(period_err_s, 0), dm, dm_err, snr, epoch_mjd, 1",
}
_SNR_SHARE_READ, _SNR_SHARE_SEARCHED = 0.01, 0.25
"""How far S/N may differ when a folded file is read again, and when raw data are searched again."""


class _Yield(NamedTuple):
    """Stands for the candidates of one file in one input."""

    input: int
    path: str | bytes
    real_path: str | bytes
    digest: str | None


def are_alike(kind: str, one: Any, others: NDArray[np.void], has_changed: bool) -> NDArray[np.bool_]:
    """Which of `others` could be `one`. All are `FACTS`, and what is unknown rules nothing out.

    Where the file `has_changed`, it may hold another observation of the same source or interference.
    """

    def agree(name: str, tolerance: Any) -> NDArray[np.bool_]:
        return ~(np.abs(others[name] - one[name]) > tolerance)

    if kind == "bursts":
        slack_s = np.maximum(others["slack_s"], one["slack_s"])
    else:
        slack_s = 1e-4 * one["at_s"] + 3 * others["slack_s"]
    dm_tolerance = 0.02 * abs(one["dm"]) + 3 * (
        np.nan_to_num(one["dm_err"], nan=1) + np.nan_to_num(others["dm_err"])
    )
    alike = agree("at_s", slack_s) & agree("dm", dm_tolerance)
    if has_changed or np.isnan(one["at_s"]):
        # Only what was found in raw data has a date.
        share = _SNR_SHARE_READ if np.isnan(one["mjd"]) else _SNR_SHARE_SEARCHED
        alike &= agree("snr", share * abs(one["snr"]))
        alike &= agree("mjd", np.maximum(slack_s, 1) / SECONDS_PER_DAY)
    return alike


class Twins:
    """Quickest when asked about one file's candidates in a row."""

    def __init__(self, store: Store, kind: str) -> None:
        self._store, self._kind = store, kind
        self._facts = functools.lru_cache(64)(self._read_facts)
        self._others = functools.lru_cache(1)(self._find_others)

    def current(self, row: sqlite3.Row) -> list[int]:
        """Ids of the same candidate in the latest run: in its own file, or else in each copy of that."""
        best: dict[object, tuple[tuple[float, ...], int]] = {}
        for other, distance, twin in self._twins(row, only_current=True):
            best[other.real_path] = min((distance, twin), best.get(other.real_path, (distance, twin)))
        if row["real_path"] in best:
            return [best[row["real_path"]][1]]
        return [twin for _, twin in best.values()]

    def all(self, row: sqlite3.Row) -> list[int]:
        """Ids of the same candidate in all other inputs."""
        return [twin for *_, twin in self._twins(row, only_current=False)]

    def _twins(self, row: sqlite3.Row, only_current: bool) -> list[tuple[_Yield, tuple[float, ...], int]]:
        """The nearest of each yield, unless that is more like a neighbour of this candidate."""
        own, others = self._others(row["input"], row["path"], row["real_path"], only_current)
        found = []
        for other in others:
            neighbours, has_changed = self._facts(own), len({own.digest, other.digest} - {None}) > 1
            one = neighbours[np.searchsorted(neighbours["id"], row["id"])]
            if nearest := self._nearest(one, self._facts(other), has_changed, row["id"]):
                distance, twin = nearest
                back = self._nearest(twin, neighbours, has_changed, row["id"])
                if not back or back[1]["id"] == row["id"]:
                    found.append((other, distance, int(twin["id"])))
        return found

    def _nearest(
        self, one: Any, others: NDArray[np.void], has_changed: bool, favourite: int
    ) -> tuple[tuple[float, ...], Any] | None:
        def distance(other: Any) -> tuple[float, ...]:
            gaps = (np.fmax(abs(other[name] - one[name]), 0) for name in ("is_accepted", "at_s", "dm"))
            return *gaps, other["id"] != favourite

        alike = others[are_alike(self._kind, one, others, has_changed)]
        return min(((distance(other), other) for other in alike), key=lambda each: each[0], default=None)

    def _find_others(
        self, input_id: int, path: str | bytes, real_path: str | bytes, only_current: bool
    ) -> tuple[_Yield, list[_Yield]]:
        """This yield, and those of other inputs whose file has the same real path or the same content."""
        own = _Yield(input_id, path, real_path, recorded_digest(self._store, input_id, path))
        rows = self._store.db.execute(
            f"SELECT y.*, digest FROM (SELECT input, path, real_path FROM {self._kind}"
            " WHERE real_path = :real_path AND real_path != '' UNION SELECT input, path, real_path"
            f" FROM contents CROSS JOIN {self._kind} INDEXED BY {self._kind}_by_input USING (input, path)"
            " WHERE digest = :digest) AS y CROSS JOIN inputs ON id = y.input"
            " LEFT JOIN contents AS c ON (c.input, c.path) = (y.input, y.path)"
            " WHERE y.input != :input AND (place IS NOT NULL OR NOT :only_current)",
            {**own._asdict(), "only_current": only_current},
        )
        return own, [_Yield(*row) for row in rows]

    def _read_facts(self, which: _Yield) -> NDArray[np.void]:
        query = (
            f"SELECT {_COLUMNS[self._kind]} FROM {self._kind} INDEXED BY {self._kind}_by_input"
            " WHERE input = ? AND path = ? ORDER BY id"
        )
        return np.array([*map(tuple, self._store.db.execute(query, which[:2]))], FACTS)
