"""PRESTO's .inf text, which describes a time series and is repeated at the end of an ACCEL list."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from pulsesift.errors import InputError
from pulsesift.formats import angles, sites
from pulsesift.formats.files import one_line
from pulsesift.formats.limits import check_date, check_physical
from pulsesift.formats.text import Lines, at_line, number, quoted, whole_number
from pulsesift.formats.timing import DM_PER_TIMING_DM
from pulsesift.observation import SECONDS_PER_DAY, Observation

UNKNOWN_CENTRE_MHZ = 1400.0
UNKNOWN_BANDWIDTH_MHZ = 1.0
# What a label has in brackets varies between versions, and may hold an equals sign.
_LINE = re.compile(r"([^=(]*)(?:\([^)]*\)[^=(]*)*=(.*)")
_COUNT = "Number of bins in the time series"
_WIDTH = "Width of each time series bin"
_EPOCH = "Epoch of observation"


@dataclass(frozen=True)
class Inf:
    observation: Observation
    """One channel that spans the band. It starts at MJD 0 if the text has no epoch."""
    dm: float
    """For our dispersion constant; NaN if there is none."""
    spans: tuple[tuple[int, int], ...]
    """(start, stop) of each stretch of samples that is not padding."""


def parse_inf(lines: Lines) -> Inf:
    """Read by label, since the order and number of lines vary. `InputError` gives the cause alone."""
    values: dict[str, str] = {}
    pairs = []
    for count, line in lines:
        if line.lower().startswith("any additional notes"):
            break
        if match := _LINE.match(line):
            label, value = " ".join(match[1].lower().split()), one_line(match[2].encode())
            if label.startswith("on/off bin pair"):
                with at_line(count):
                    pairs.append(_pair(value))
            elif value and value.lower() != "unknown" and values.setdefault(label, value) != value:
                raise InputError(f"line {count}: {quoted(match[1].strip())} is given twice")
    if missing := [label for label in (_COUNT, _WIDTH) if label.lower() not in values]:
        raise InputError(f"lacks the line {missing[0]!r} of a PRESTO .inf")

    observation = _describe(values)
    check_physical(observation)
    last = observation.nsamples - 1
    # A final pair of one bin only marks where the padding ends.
    spans = tuple((on, off + 1) for on, off in pairs if not last <= on == off)
    dm = _number(values, "Dispersion measure", math.nan) * DM_PER_TIMING_DM
    return Inf(observation, dm, spans or ((0, observation.nsamples),))


def _number(values: dict[str, str], label: str, default: float) -> float:
    return number(values[label.lower()], repr(label)) if label.lower() in values else default


def _pair(value: str) -> tuple[int, int]:
    bins = [whole_number(word, "an on/off bin") for word in value.replace(",", " ").split()]
    if len(bins) != 2 or bins[0] > bins[1]:
        raise InputError(f"{quoted(value)} is not a first and a last bin")
    return bins[0], bins[1]


def _describe(values: dict[str, str]) -> Observation:
    mjd = _number(values, _EPOCH, 0.0)
    check_date(mjd)
    # The text has more digits than a float.
    day, fraction = divmod(Decimal(values[_EPOCH.lower()].lower().replace("d", "e") if mjd else 0), 1)
    lowest_mhz = _number(values, "Central freq of low channel", 0.0)
    channel_mhz = abs(_number(values, "Channel bandwidth", 0.0))
    bandwidth_mhz = abs(_number(values, "Total bandwidth", 0.0))
    centre_mhz = lowest_mhz + max(bandwidth_mhz - channel_mhz, 0) / 2 if lowest_mhz else UNKNOWN_CENTRE_MHZ
    telescope = values.get("telescope used", "")
    return Observation(
        freqs_mhz=np.array([centre_mhz]),
        channel_width_mhz=bandwidth_mhz or UNKNOWN_BANDWIDTH_MHZ,
        tsamp_s=_number(values, _WIDTH, 0.0),
        nsamples=whole_number(values[_COUNT.lower()], repr(_COUNT)),
        nbits=32,
        start_day=int(day),
        start_seconds=float(fraction) * SECONDS_PER_DAY,
        source=values.get("object being observed", ""),
        telescope=telescope,
        ra_deg=angles.parse_ra(values.get("j2000 right ascension", "")),
        dec_deg=angles.parse_dec(values.get("j2000 declination", "")),
        is_barycentric=bool(_number(values, "Barycentered?", 0.0)),
        site_m=sites.named(telescope),
    )
