"""PulsarX's input, whose columns are told by their number, and its output, which names them."""

import re
from itertools import dropwhile
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.formats.ephemerides.listed import Listed, checked
from pulsesift.formats.table import cells_of, is_title, rows_of
from pulsesift.formats.text import Lines, at_line, number, whole_number
from pulsesift.formats.timing import DM_PER_TIMING_DM, LIGHT_M_S

_INPUT_COLUMNS = {6: "id dm acc f0 f1 s/n", 7: "id dm acc f0 f1 f2 s/n"}
_KEPLERIAN_COLUMNS = 12
_SPIN = ("dm", "acc", "f0", "f1")


def read_pulsarx(path: Path, lines: Lines) -> list[Listed]:
    """Files that were joined may have a header and an epoch each."""
    candidates: list[Listed] = []
    names: list[str] = []
    epoch_mjd = None
    rows = dict(dropwhile(lambda row: is_title(row[1]), rows_of(lines)))
    for count, line in lines:
        with at_line(count):
            words = [word for word in cells_of(line.lower().lstrip('#"\t ')) if not word.startswith("(")]
            if _is_header(words):
                names = [re.sub(r"^acc[a-z]*$", "acc", word.removesuffix("_new")) for word in words]
            elif len(words) == 2 and words[0] == "pepoch":
                epoch_mjd = None if words[1] == "--" else number(words[1], "Pepoch")
            elif count in rows:
                row = {"id": str(len(candidates) + 1)} | _named(rows[count], names)
                dm, acc, f0, f1, f2 = (number(row.get(name, "0"), name) for name in (*_SPIN, "f2"))
                # A positive acceleration is away from us here, and towards us in PRESTO.
                spin = f0, f1 or 0.0 - acc * f0 / LIGHT_M_S, f2
                name = f"{path.name}:{whole_number(row['id'], 'the id')}"
                candidates.append(checked(spin, dm * DM_PER_TIMING_DM, epoch_mjd, False, name))
    return candidates


def _is_header(words: list[str]) -> bool:
    return words[:1] == ["id"] or {"dm", "f0"} <= set(words)


def _named(cells: list[str], names: list[str]) -> dict[str, str]:
    """In the output, `dm_new` and the like have lost their ends, and `dm_old` has not."""
    if len(cells) == _KEPLERIAN_COLUMNS and "f0_old" not in names:
        raise InputError("has the 12 columns of a binary orbit, which cannot be folded; give F0 and F1 alone")
    if set(_SPIN) <= set(names) and len(cells) == len(names):
        return dict(zip(names, cells, strict=True))
    if "f0_old" in names:
        raise InputError(f"has {len(cells)} columns under a heading of {len(names)}")
    if len(cells) not in _INPUT_COLUMNS:
        raise InputError(f"does not have PulsarX's columns '{_INPUT_COLUMNS[6]}'")
    columns = _INPUT_COLUMNS[len(cells)].split()
    if not all(map(str.startswith, names[:5], columns)):
        raise InputError(f"is under a heading other than PulsarX's '{' '.join(columns)}'")
    return dict(zip(columns, cells, strict=True))
