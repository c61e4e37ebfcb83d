"""The candidates that pass the page's filters, in order.

The page takes the whole list at once. So turning a page costs no search, the overview has every point, and
labelling a candidate does not shift the others.
"""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.results.store import Store
from pulsesift.results.store.labels import LABELS
from pulsesift.review.kinds import Kind

MOST_LISTED = 250_000
COLUMNS = ("id", "across", "dm", "snr", "label", "start")
_MOST_REASONS = 50
_LABEL_NUMBER = "CASE label {} ELSE 0 END".format(
    " ".join(f"WHEN '{label}' THEN {number}" for number, label in enumerate(LABELS, 1))
)


def select(store: Store, kind: Kind, filters: Mapping[str, str]) -> tuple[NDArray[np.float64], int]:
    """(candidate, `COLUMNS`) for the first `MOST_LISTED`, and how many there are. Labels count from 1."""
    filters = {name: value.strip() for name, value in filters.items() if value.strip()}
    order = _chosen("order", filters.pop("order", next(iter(kind.orders))), kind.orders)
    tests = [_test(kind, name, value) for name, value in ({"show": "accepted"} | filters).items()]
    source = f"FROM current_{kind.name} WHERE {' AND '.join(sql for sql, _ in tests)}"
    values = [value for _, values in tests for value in values]
    cursor = store.db.cursor()
    cursor.row_factory = None
    columns = f"id, {kind.across}, dm, snr, {_LABEL_NUMBER}, {kind.file_start}"
    rows = cursor.execute(f"SELECT {columns} {source} ORDER BY {order}, id LIMIT {MOST_LISTED}", values)
    table = np.fromiter(itertools.chain.from_iterable(rows), np.float64).reshape(-1, len(COLUMNS))
    if len(table) < MOST_LISTED:
        return table, len(table)
    return table, cursor.execute(f"SELECT count(*) {source}", values).fetchone()[0]


def census(store: Store, kind: Kind) -> dict[str, Any]:
    """How many were accepted and rejected, and the commonest reasons with their counts."""
    query = f"SELECT {kind.reason}, count(*) FROM current_{kind.name} GROUP BY 1 ORDER BY 2 DESC, 1"
    counts = dict(map(tuple, store.db.execute(query)))
    accepted = counts.pop("", 0)
    return {
        "accepted": accepted,
        "rejected": sum(counts.values()),
        "reasons": list(counts.items())[:_MOST_REASONS],
    }


def _test(kind: Kind, name: str, value: str) -> tuple[str, list[Any]]:
    """One filter as SQL, and the values that it binds."""
    column, _, end = name.rpartition("_")
    ranges = {"across": kind.across, "dm": "dm", "snr": "snr", "score": "score"}
    if column in ranges and end in ("min", "max"):
        return f"{ranges[column]} {'>=' if end == 'min' else '<='} ?", [_number(name, value)]
    if name == "text":
        return "instr(lower(file || char(10) || known), lower(?))", [value]
    if name == "show" and value.startswith("reason:"):
        return f"{kind.reason} = ?", [value.removeprefix("reason:")]
    choices = {
        "show": {"accepted": f"{kind.reason} = ''", "rejected": f"{kind.reason} != ''", "all": "1"},
        "label": {"none": "label IS NULL", "some": "label IS NOT NULL"}
        | {label: f"label = '{label}'" for label in LABELS},
        "known": {"yes": "known != ''", "no": "known = ''"},
    }
    return _chosen(name, value, _chosen("a filter", name, choices)), []


def _chosen(name: str, value: str, choices: Mapping[str, Any]) -> Any:
    if value not in choices:
        raise InputError(f"{name} cannot be {value!r}")
    return choices[value]


def _number(name: str, text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise InputError(f"{name} must be a number, not {text!r}")
