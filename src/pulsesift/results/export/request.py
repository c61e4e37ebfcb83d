"""What a user may ask of an export."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.observation import SECONDS_PER_DAY
from pulsesift.results.store.labels import LABELS

UNLABELLED = "unlabelled"
ASTROPHYSICAL = ("real", "known")
ROLES = ("test", "observation", "utility")
_IVORN = re.compile(r"ivo://[A-Za-z0-9][\w.~-]{2,}(/[\w.~-]+)+", re.ASCII)


@dataclass(frozen=True)
class Request:
    """`pulsesift.export` explains the fields."""

    labels: tuple[str, ...]
    snr_min: float | None
    rejected: bool
    data: Path | None
    margin_s: float
    role: str
    ivorn: str | None
    contact_name: str
    contact_email: str
    position_error_deg: float | None

    def __post_init__(self) -> None:
        for label in self.labels:
            require_one_of("label", label, (*LABELS, UNLABELLED))
        require_one_of("role", self.role, ROLES)
        if self.snr_min is not None and not math.isfinite(self.snr_min):
            raise InputError(f"the lowest S/N must be a number, not {self.snr_min}")
        if not 0 <= self.margin_s <= SECONDS_PER_DAY:
            raise InputError(f"the margin must be 0 s or more, and up to a day, not {self.margin_s}")
        if self.position_error_deg is not None and not 0 < self.position_error_deg <= 180:
            raise InputError(
                f"the position's error must be over 0 and up to 180 degrees, not {self.position_error_deg}"
            )
        if self.ivorn is not None and not _IVORN.fullmatch(self.ivorn):
            raise InputError(f"an IVORN has the form ivo://institute/instrument, not {self.ivorn!r}")
        if self.data and not self.data.is_dir():
            raise InputError(f"{self.data}: is not a folder; name the one that holds the raw files")


def require_one_of(what: str, name: str, names: tuple[str, ...]) -> None:
    if name not in names:
        raise InputError(f"unknown {what} {name!r}: choose from {', '.join(names)}")
