"""How the page's terms map to the store, for each kind of candidate."""

from collections.abc import Mapping
from dataclasses import dataclass

from pulsesift.pulsars.decide import THRESHOLD


@dataclass(frozen=True)
class Kind:
    name: str
    """Its table."""
    reason: str
    """SQL for why a candidate was rejected; empty if it was not."""
    across: str
    """The column along the overview's horizontal axis."""
    file_start: str
    """SQL for the MJD from which the overview counts seconds."""
    orders: Mapping[str, str]
    """SQL by name. The first is the default, and the order of the kind's CSV table."""
    caption: str
    """The number that joins DM and S/N under a thumbnail, as a key of `facts`."""
    facts: Mapping[str, tuple[str, str]]
    """SQL for a number, and its format, by title."""
    names: Mapping[str, str]
    """Columns that are shown as they are beside the file's name, by title."""
    crops: tuple[tuple[int, int, int, int], ...]
    """Left, top, width and height in pixels of the two panels of its plot that make a thumbnail."""


_ORDERS = {"S/N": "snr DESC", "Score": "score DESC, snr DESC", "DM": "dm NULLS LAST", "File": "place, path"}
_FACTS = {"DM": ("dm", "{:.1f}"), "S/N": ("snr", "{:.1f}"), "Score": ("score", "{:.3f}")}

BURSTS = Kind(
    name="bursts",
    reason="rejection",
    across="mjd",
    file_start="mjd - toa_s / 86400",
    orders={**_ORDERS, "File": "place, mjd", "Time": "mjd", "Width": "width_ms"},
    caption="Width",
    facts={
        **_FACTS,
        "Width": ("width_ms", "{:.3g} ms"),
        "Time": ("toa_s", "{:.4f} s"),
        "MJD": ("mjd", "{:.9f}"),
    },
    names={"Beams": "beams", "Source": "source"},
    crops=((84, 84, 480, 140), (84, 230, 480, 430)),
)
PULSARS = Kind(
    name="pulsars",
    reason=f"CASE WHEN score >= {THRESHOLD} THEN '' ELSE 'the score is below {THRESHOLD}' END",
    across="period_s",
    file_start="NULL",
    orders={"Score": _ORDERS["Score"], **_ORDERS, "Period": "period_s NULLS LAST"},
    caption="Period",
    facts={
        **_FACTS,
        "Period": ("1e3 * period_s", "{:.7g} ms"),
        "Acceleration": ("accel_m_s2", "{:.3g} m/s²"),
        "Sigma": ("sigma", "{:.1f}"),
    },
    names={"Listed as": "listed"},
    crops=((84, 130, 440, 130), (84, 340, 440, 320)),
)
KINDS = {kind.name: kind for kind in (BURSTS, PULSARS)}
