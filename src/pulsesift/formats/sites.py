"""Where telescopes stand, as geocentric x, y and z in metres (ITRF)."""

import math
import re

Site = tuple[float, float, float]

# The positions that pulsar timing uses, as PINT's and PRESTO's lists of observatories give them.
_SITES: dict[str, Site] = {
    "arecibo ao": (2390487.1, -5564731.4, 1994720.6),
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
_BY_NAME = {name: site for names, site in _SITES.items() for name in names.split()}
_RADIUS_LIMITS_M = (6.35e6, 6.39e6)


def named(telescope: str) -> Site | None:
    return _BY_NAME.get(re.sub(r"[\W_]", "", telescope.lower()))


def on_earth(x: float, y: float, z: float) -> Site | None:
    """None for the zeros, kilometres or degrees that some headers hold instead."""
    return (x, y, z) if _RADIUS_LIMITS_M[0] <= math.hypot(x, y, z) <= _RADIUS_LIMITS_M[1] else None
