"""The text of ATNF's psrcat.db or of a user's table, as one record a source."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, repeat

from pulsesift.errors import InputError
from pulsesift.formats.table import Table, find_table
from pulsesift.formats.text import NUMBER, Lines, quoted

FLUX_KEY = re.compile(r"S[1-9]\d{1,4}")
_PSRCAT_NAME = re.compile(r"\s*PSRJ\s+J\d", re.IGNORECASE)
_PSRCAT_KEYS = re.compile(
    rf"PSR[JB]|RAJ|DECJ|ELONG|ELAT|DM|[PF][01]|PEPOCH|BINARY|BINCOMP|PB|FB0|A1|ECC|{FLUX_KEY.pattern}"
)
_COLUMNS = {
    "PSRJ": r"(source|pulsar|psr|j)?name|source|pulsar|psrj?",
    "PSRB": r"psrb|bname",
    "RAJ": r"(ra|rightascension)(j|j?2000)?(hms|hhmmss)?",
    "DECJ": r"(de|dec|decl|declination)(j|j?2000)?(dms|ddmmss)?",
    "RAJD": r"(ra|rightascension)(j|j?2000)?(d|d?deg|degrees)",
    "DECJD": r"(de|dec|decl|declination)(j|j?2000)?(d|d?deg|degrees)",
    "DM": r"(dm|dispersionmeasure)(pccm3|cm3pc|pccc)?",
    "DM_ERR": r"dmerr(or)?(pccm3|cm3pc|pccc)?",
    "P0": r"(p0?|period)(s|sec|seconds)?",
    "P0_MS": r"(p0?|period)ms",
    "F0": r"f0(hz)?",
    "P1": r"(p1|pdot)(ss)?",
    "S1400": r"s1400(mjy)?",
    "F1": r"f1(hzs|s2)?",
    "PEPOCH": r"pepoch(mjd)?",
    "PB": r"pb(d|days)?",
    "A1": r"a1(lts|ltsec)?",
    "ECC": r"ecc",
}
_BLANK = re.compile(r"[-*?]*|nan|n/?a|none|null", re.IGNORECASE)
_OTHER_PERIOD = re.compile(r"(p0?|period)[ _]([unµμ]s|min|minutes|h|hours)", re.IGNORECASE)
_HOURS = 24


@dataclass(frozen=True)
class Value:
    line: int
    text: str
    error: str = ""
    """In units of the last digit of `text`."""


Record = dict[str, Value]
"""By psrcat's names of the parameters."""


def records_of(lines: Lines) -> Iterator[Record]:
    return _psrcat(lines) if any(_PSRCAT_NAME.match(line) for _, line in lines) else _table(lines)


def _psrcat(lines: Lines) -> Iterator[Record]:
    """Lines of `KEY value [error] [reference]`. Where a key is repeated, the first is the one in use."""
    record: Record = {}
    for count, line in lines:
        key, text, error, *_ = *line.split(), "", ""
        key = key.upper()
        if key.startswith("@") and record:
            if "PSRJ" not in record:
                raise InputError(f"line {count}: ends a record that has no PSRJ")
            yield record
            record = {}
        elif key == "PSRJ" and key in record:
            raise InputError(f"line {count}: a line that starts with @ must end the record before")
        elif _PSRCAT_KEYS.fullmatch(key):
            record.setdefault(key, Value(count, text, error if NUMBER.fullmatch(error) else ""))
    if record:
        raise InputError("is cut short: no line that starts with @ ends its last record")


def _table(lines: Lines) -> Iterator[Record]:
    table = find_table(lines, _key, lambda keys: "PSRJ" in keys and {"DM", "P0", "P0_MS", "F0"} & keys)
    if not table:
        raise InputError("is neither psrcat.db nor a table with the columns name and dm or period_s")
    table = _with_units(table)
    has_degrees = "RAJ" in table.keys and any(_plain_ra(row) > _HOURS for _, row in table.records())
    for count, row in table.records():
        if 0 < _plain_ra(row) <= _HOURS and not has_degrees:
            raise InputError(
                f"line {count}: an RA of {row['RAJ']} may be hours or degrees;"
                " give hh:mm:ss, or name the column ra_deg"
            )
        yield _record(count, row)


def _with_units(table: Table) -> Table:
    """A row of units under the header counts as part of the headings."""
    headings = table.headings
    if (first := next(table.rows(), None)) and _is_units(first[1], table):
        count, units = first
        # Spaces leave no trace of the columns that have no unit.
        if table.separator == " " and any(re.fullmatch(r"\W*[munµμ]s\W*", unit) for unit in units):
            raise InputError(f"line {count}: put the period's unit in its heading, as in period_ms")
        if table.separator != " ":
            headings = [_with_unit(*pair) for pair in zip(headings, chain(units, repeat("")), strict=False)]
        table = replace(table, headings=headings, body=[line for line in table.body if line[0] > count])
    for heading in headings:
        key = _key(re.split(r"[(\[]", heading)[0]) or ("P0" if _OTHER_PERIOD.fullmatch(heading) else "")
        if key and not _key(heading):
            raise InputError(f"the column {quoted(heading)} has a unit that is not known for {key}")
    return table


def _is_units(cells: list[str], table: Table) -> bool:
    is_nameless = "PSRJ" not in table.record(cells) and not any(map(NUMBER.match, cells))
    return is_nameless or next(filter(None, cells), "").startswith(("(", "["))


def _with_unit(heading: str, unit: str) -> str:
    unit = unit.strip("()[]-")
    return heading if heading.lower().endswith(f"_{unit.lower()}") or not unit else f"{heading} ({unit})"


def _key(heading: str) -> str:
    plain = re.sub(r"[^a-z\d]", "", heading.lower().replace("³", "3"))
    return next((key for key, pattern in _COLUMNS.items() if re.fullmatch(pattern, plain)), "")


def _plain_ra(row: dict[str, str]) -> float:
    """0 unless it is a bare number."""
    return float(ra.lower().replace("d", "e")) if NUMBER.fullmatch(ra := row.get("RAJ", "")) else 0.0


def _record(count: int, row: dict[str, str]) -> Record:
    record = {
        key: Value(count, cell if key.startswith("PSR") else cell.replace("\N{MINUS SIGN}", "-"))
        for key, cell in row.items()
        if not _BLANK.fullmatch(cell)
    }
    if "PSRJ" not in record:
        raise InputError(f"line {count}: has no name")
    for key in ("RAJ", "DECJ"):
        if key in record and NUMBER.fullmatch(record[key].text):
            record.setdefault(f"{key}D", record.pop(key))
    return record
