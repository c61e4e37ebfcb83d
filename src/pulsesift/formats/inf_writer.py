"""The .inf text that PRESTO expects beside each of its files."""

import math

from pulsesift.dispersion import delay_s
from pulsesift.formats import angles
from pulsesift.formats.timing import DM_PER_TIMING_DM
from pulsesift.observation import Observation

_LABEL_WIDTH = 39


def format_inf(name: str, observation: Observation, timing_dm: float) -> str:
    """Describes the series that dedispersing all of `observation` at PRESTO's `timing_dm` would give."""
    top_mhz, width_mhz = observation.top_mhz, observation.channel_width_mhz
    # A barycentric epoch is at infinite frequency, and a topocentric one at the highest channel.
    lead_s = float(delay_s(timing_dm * DM_PER_TIMING_DM, top_mhz, math.inf)) * observation.is_barycentric
    values = {
        "Data file name without suffix": _text(name, 199),
        "Telescope used": _text(observation.telescope, 39),
        "Instrument used": "Unknown",
        "Object being observed": _text(observation.source, 99),
        "J2000 Right Ascension (hh:mm:ss.ssss)": angles.format_ra(observation.ra_deg or 0),
        "J2000 Declination     (dd:mm:ss.ssss)": angles.format_dec(observation.dec_deg or 0),
        "Data observed by": "Unknown",
        "Epoch of observation (MJD)": f"{observation.exact_mjd(-lead_s):.15f}",
        "Barycentered?           (1 yes, 0 no)": int(observation.is_barycentric),
        "Number of bins in the time series": observation.nsamples,
        "Width of each time series bin (sec)": f"{observation.tsamp_s:.15g}",
        "Any breaks in the data? (1 yes, 0 no)": 0,
        "Type of observation (EM band)": "Radio",
        "Beam diameter (arcsec)": 0,
        "Dispersion measure (cm-3 pc)": f"{timing_dm:.12g}",
        "Central freq of low channel (MHz)": f"{observation.bottom_mhz:.12g}",
        "Total bandwidth (MHz)": f"{top_mhz - observation.bottom_mhz + width_mhz:.12g}",
        "Number of channels": observation.nchan,
        "Channel bandwidth (MHz)": f"{width_mhz:.12g}",
        "Data analyzed by": "pulsesift",
    }
    lines = [f" {label:{_LABEL_WIDTH}}=  {value}\n" for label, value in values.items()]
    return "".join([*lines, " Any additional notes:\n\n"])


def _text(text: str, most_bytes: int) -> str:
    """PRESTO stops at a value that is longer than its buffer, and a line break would shift all later ones."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return printable.encode()[:most_bytes].decode(errors="ignore").strip() or "Unknown"
