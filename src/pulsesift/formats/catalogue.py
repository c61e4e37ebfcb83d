"""Known sources, from ATNF's psrcat.db or a user's CSV table."""

import os
from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Catalogue:
    names: tuple[str, ...]


def read_catalogue(path: str | os.PathLike[str]) -> Catalogue:
    return Catalogue(())
