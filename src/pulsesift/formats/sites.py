"""Where telescopes stand, as geocentric x, y and z in metres (ITRF), and how wide their beams are."""

import math
import re
from typing import NamedTuple

from pulsesift.formats.timing import LIGHT_M_S

Site = tuple[float, float, float]

# The positions that pulsar timing uses, as PINT's and PRESTO's lists of observatories give them.
_SITES: dict[str, Site] = {
    "arecibo ao arecibo305m": (2390487.1, -5564731.4, 1994720.6),
    "ata": (-2524263.2, -4123529.8, 4147966.4),
    "chime": (-2059166.3, -3621303.0, 4814304.1),
    "effelsberg eff": (4033947.1, 486990.9, 4900431.1),
    "fast": (-1668557.0, 5506838.0, 2744934.0),
    "gb140ft gb140 gb43m": (882872.6, -4924552.7, 3944154.9),
    "gbt gb greenbank": (882589.3, -4924872.4, 3943729.4),
    "gmrt ugmrt": (1656342.3, 5797947.8, 2073243.2),
    "hobart": (-3950078.0, 2522377.3, -4311667.5),
    "jodrell jodrellbank lovell": (3822625.8, -154105.3, 5086486.3),
    "kat7 k7": (5109943.1, 2003650.7, -3239908.3),
    "lofar": (3826577.5, 461022.6, 5064892.5),
    "lwa1 lwa": (-1602196.6, -5042313.5, 3553971.5),
    "meerkat": (5109360.1, 2006852.6, -3238948.1),
    "molonglo most utmost": (-4483311.6, 2648815.9, -3671909.3),
    "mwa": (-2559454.1, 5095372.1, -2849057.2),
    "nancay ncy nrt": (4324165.8, 165927.1, 4670132.8),
    "ooty ort": (1442713.0, 6087044.7, 1251052.4),
    "parkes pks murriyang": (-4554231.5, 2816759.1, -3454036.3),
    "srt sardinia": (4865182.8, 791922.7, 4035137.2),
    "vla jvla evla": (-1601192.0, -5041981.4, 3554871.4),
    "wsrt westerbork apertif": (3828445.7, 445223.6, 5064921.6),
}
_BY_NAME = {names.split()[0]: site for names, site in _SITES.items()}
_RADIUS_LIMITS_M = (6.35e6, 6.39e6)


class Aperture(NamedTuple):
    """Rough diameters. That of a cylinder or an oblong is its short side, which gives the beam's long one."""

    element_m: float
    """Of one dish or station, as illuminated."""
    core_m: float
    """Of the smallest group of elements that is usually phased up, whose beams are the widest."""
    is_array: bool


_DISHES_M = {
    "arecibo": 225, "effelsberg": 100, "fast": 300, "gb140ft": 43, "gbt": 100, "hobart": 26, "jodrell": 76,
    "nancay": 35, "parkes": 64, "srt": 64,
}  # fmt: skip
_ARRAYS_M = {
    "askap": (12, 12), "ata": (6, 150), "chime": (20, 80), "gmrt": (45, 500), "kat7": (12, 100),
    "lofar": (31, 300), "lwa1": (100, 100), "meerkat": (13.5, 500), "molonglo": (12, 12), "mwa": (4, 100),
    "ooty": (30, 30), "vla": (25, 500), "wsrt": (25, 25),
}  # fmt: skip
_APERTURES = {
    **{name: Aperture(size_m, size_m, False) for name, size_m in _DISHES_M.items()},
    **{name: Aperture(*sizes_m, True) for name, sizes_m in _ARRAYS_M.items()},
}
_USUAL_NAMES = {name: names.split()[0] for names in _SITES for name in names.split()}
_UNKNOWN_DISH_M = 25.0


def usual_name(telescope: str) -> str:
    """The same for all of a telescope's names and spellings."""
    plain = re.sub(r"[\W_]", "", telescope.lower())
    return _USUAL_NAMES.get(plain, plain)


def named(telescope: str) -> Site | None:
    return _BY_NAME.get(usual_name(telescope))


def aperture(telescope: str) -> Aperture | None:
    return _APERTURES.get(usual_name(telescope))


def width_deg(diameter_m: float, freq_mhz: float) -> float:
    """Of an aperture's beam at half power; NaN unless the frequency is positive."""
    return math.degrees(1.2 * LIGHT_M_S / (1e6 * freq_mhz) / diameter_m) if freq_mhz > 0 else math.nan


def beam_deg(telescope: str, freq_mhz: float) -> float:
    """The width of one element's beam, which holds all those of an array. An unknown dish is a small one."""
    known = aperture(telescope)
    return width_deg(known.element_m if known else _UNKNOWN_DISH_M, freq_mhz)


def on_earth(x: float, y: float, z: float) -> Site | None:
    """None for the zeros, kilometres or degrees that some headers hold instead."""
    return (x, y, z) if _RADIUS_LIMITS_M[0] <= math.hypot(x, y, z) <= _RADIUS_LIMITS_M[1] else None
