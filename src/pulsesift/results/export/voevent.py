"""A VOEvent 2.0 file for each burst, after the FRB template of Petroff et al. (2017). Nothing is sent."""

from datetime import UTC, datetime, timedelta
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from pulsesift.dispersion import DISPERSION_CONSTANT
from pulsesift.errors import InputError
from pulsesift.observation import MJD_ZERO, Observation, date_of
from pulsesift.results.export.choosing import Burst, Scan, scans_of
from pulsesift.results.export.job import Job
from pulsesift.results.export.raw_data import RawData
from pulsesift.results.export.request import Request
from pulsesift.results.export.sky import galactic_deg, position_deg
from pulsesift.results.tables import as_number

_NAMESPACE = "http://www.ivoa.net/xml/VOEvent/v2.0"
_NOBODY = "ivo://unregistered/pulsesift"
_FIRST_MJD = 30_000
"""In 1941. A header without a date starts at 0."""
_TICK = timedelta(days=1e-10)
_PARAMETERS = {
    "sampling_time": ("ms", "time.resolution"),
    "bandwidth": ("MHz", "instr.bandwidth"),
    "nchan": (None, "meta.number;em.freq;em.bin"),
    "centre_frequency": ("MHz", "em.freq;instr"),
    "dm": ("pc/cm^3", "phys.dispMeasure"),
    "dm_error": ("pc/cm^3", "stat.error;phys.dispMeasure"),
    "width": ("ms", "time.duration;src.var.pulse"),
    "snr": (None, "stat.snr"),
    "gl": ("Degrees", "pos.galactic.lon"),
    "gb": ("Degrees", "pos.galactic.lat"),
}
"""Unit and UCD."""


def write_voevents(job: Job) -> None:
    raw, made = RawData(job), MJD_ZERO
    if job.request.role != "test" and not job.request.ivorn:
        job.warnings.append(f"the events name no author, only {_NOBODY}; give yours with --ivorn")
    for scan in scans_of(job.store, job.ids):
        for burst in scan.bursts:
            with job.attempt():
                # The moment of writing is all that tells apart the IVORNs of two bursts of one minute.
                made = max(datetime.now(UTC).replace(tzinfo=None), made + 2 * _TICK)
                event = _event(burst, _header(job, raw, scan, burst), job.request, made)
                indent(event)
                ElementTree(event).write(job.destination.new(burst.stem, ".xml"), "UTF-8", True)


def _header(job: Job, raw: RawData, scan: Scan, burst: Burst) -> Observation:
    """The store has only the first file's position, and a drift scan moves on."""
    if burst.path != scan.paths[0]:
        try:
            near = raw.around(scan, burst)
            return near.stream.locate(near.toa_s)[0].observation
        except InputError as error:
            job.warnings.append(f"took the position from the header of {scan.paths[0].name}: {error}")
    return scan.observation


def _event(burst: Burst, header: Observation, request: Request, made: datetime) -> Element:
    pulse, stream = burst.pulse, request.ivorn or _NOBODY
    if pulse.mjd < _FIRST_MJD:
        raise InputError(f"{burst.path}: MJD {pulse.mjd:.5f} is no date to announce in a VOEvent")
    arrival = date_of(pulse.mjd)
    ivorn = f"{stream}#FRB{arrival:%y%m%d%H%M}/{(made - MJD_ZERO) / timedelta(days=1):.10f}"
    event = Element("voe:VOEvent", {"xmlns:voe": _NAMESPACE}, version="2.0", role=request.role, ivorn=ivorn)
    who = _add(event, "Who")
    _add(who, "AuthorIVORN", f"ivo://{stream.split('/')[2]}/contact")
    _add(who, "Date", made.isoformat(timespec="seconds"))
    contact = {"contactEmail": request.contact_email, "contactName": request.contact_name}
    if any(contact.values()):
        author = _add(who, "Author")
        for tag in filter(contact.get, contact):
            _add(author, tag, contact[tag])
    _add_what(event, burst, header)
    _add_where_when(event, arrival, header, request)
    how = f"Found by pulsesift in {burst.path.name}. Target: {header.source or 'unknown'}."
    _add(_add(event, "How"), "Description", how)
    why = _add(event, "Why", importance=as_number(pulse.score, ".4f") or "0")
    _add(why, "Name", pulse.known or f"FRB{arrival:%y%m%d}")
    _add(
        why, "Description", f"Importance is the detector's score. Reviewer's label: {burst.label or 'none'}."
    )
    return event


def _add_what(event: Element, burst: Burst, header: Observation) -> None:
    pulse, what = burst.pulse, _add(event, "What")
    observatory = _add_group(
        what,
        "observatory parameters",
        sampling_time=1e3 * header.tsamp_s,
        bandwidth=header.top_mhz - header.bottom_mhz + header.channel_width_mhz,
        nchan=header.nchan,
        centre_frequency=(header.top_mhz + header.bottom_mhz) / 2,
    )
    _add(observatory, "Param", name="bits_per_sample", dataType="int", value=str(header.nbits))
    if header.beam is not None:
        _add(observatory, "Param", name="beam", value=str(header.beam))
    values = {"dm": pulse.dm, "dm_error": pulse.dm_err, "width": pulse.width_ms, "snr": pulse.snr}
    if pointing := position_deg(header.ra_deg, header.dec_deg):
        values["gl"], values["gb"] = galactic_deg(*pointing)
    group = _add_group(what, "event parameters", **values)
    _add(group, "Description", f"The dispersion constant is {DISPERSION_CONSTANT} s MHz^2 cm^3/pc.")


def _add_group(what: Element, title: str, **values: float) -> Element:
    group = _add(what, "Group", name=title)
    for name, value in values.items():
        unit, ucd = _PARAMETERS[name]
        if text := as_number(value, ".8g"):
            _add(group, "Param", name=name, dataType="float", value=text, ucd=ucd, unit=unit)
    return group


def _add_where_when(event: Element, arrival: datetime, header: Observation, request: Request) -> None:
    system, place = ("TDB-FK5-BARY", "barycentre") if header.is_barycentric else ("UTC-FK5-GEO", "telescope")
    where_when = _add(event, "WhereWhen")
    locations = _add(where_when, "ObsDataLocation")
    _add(locations, "ObservatoryLocation", id=header.telescope or "GEOSURFACE")
    location = _add(locations, "ObservationLocation")
    _add(location, "AstroCoordSystem", id=system)
    coordinates = _add(location, "AstroCoords", coord_system_id=system)
    instant = _add(_add(coordinates, "Time", unit="s"), "TimeInstant")
    _add(instant, "ISOTime", arrival.isoformat(timespec="microseconds"))
    note = f"The time is when the pulse's centre reached the {place} at {header.top_mhz:.6f} MHz."
    if pointing := position_deg(header.ra_deg, header.dec_deg):
        position = _add(coordinates, "Position2D", unit="deg")
        _add(position, "Name1", "RA")
        _add(position, "Name2", "Dec")
        value = _add(position, "Value2")
        _add(value, "C1", f"{pointing[0]:.6f}")
        _add(value, "C2", f"{pointing[1]:.6f}")
        # The schema demands a radius, and zero would claim a perfect position.
        _add(position, "Error2Radius", str(request.position_error_deg or "NaN"))
        note += " The position is the pointing in the data's header."
    _add(where_when, "Description", note)


def _add(parent: Element, tag: str, text: str | None = None, **attributes: str | None) -> Element:
    element = SubElement(parent, tag, {name: _legal(value) for name, value in attributes.items() if value})
    element.text = text and _legal(text)
    return element


def _legal(text: str) -> str:
    """XML cannot hold control characters, even escaped."""
    return "".join(letter if letter.isprintable() else "\N{REPLACEMENT CHARACTER}" for letter in text)
