"""The ranges within which a simulation's numbers make sense."""

from pulsesift.errors import InputError

LONGEST_S = 86400.0
"""Of an observation, and of any width, tail or period in it."""
BRIGHTEST_SNR = 1e9


def require_within(owner: str, record: object, **ranges: tuple[float, float]) -> None:
    """Refuse a record if one of these fields is NaN or outside its range."""
    for name, (low, high) in ranges.items():
        if not low <= (value := getattr(record, name)) <= high:
            raise InputError(f"{owner}'s {name} must be between {low:g} and {high:g}, not {value:g}")
