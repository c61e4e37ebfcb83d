"""PulsarHunter's XML candidates, as the HTRU survey kept them, plain or gzipped."""

import math
import zlib
from io import FileIO
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.fold import Fold
from pulsesift.formats.angles import on_sky
from pulsesift.formats.files import GZIP, check_size, unpacked
from pulsesift.formats.sites import beam_deg

SUFFIXES = (".phcx", ".phcx.gz")
MAX_XML_BYTES = 1 << 23
MAX_TAGS = 100_000


class _TreeWithoutEntities(ElementTree.TreeBuilder):
    def doctype(self, *_: object) -> None:
        raise InputError("has a DOCTYPE, which no .phcx file has")


def recognises(opening: bytes) -> bool:
    if opening.startswith(GZIP):
        try:
            opening = zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(opening, 256)
        except zlib.error:
            return True  # Reading will say how it is damaged.
    # A .pfd may start with the same byte, but zeros follow it.
    return opening.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<") and b"\0" not in opening[:4]


def read(file: FileIO, size: int) -> Fold:
    root = _document(file, size)
    # Each stage of a pipeline appends a section, so the last is the optimised one.
    sections = [section for section in root.findall("Section") if section.find("Profile") is not None]
    if not sections:
        raise InputError("is XML, but has no .phcx section with a profile")
    section = sections[-1]
    freq_phase = _image(section, "SubBands")
    ra_deg, dec_deg, width_deg = _beam_deg(root)
    return Fold(
        profile=_levels(section.findall("Profile")[0])[0],
        time_phase=_image(section, "SubIntegrations"),
        freq_phase=freq_phase,
        freqs_mhz=None if freq_phase is None else _centres_mhz(root, len(freq_phase)),
        period_s=_period_s(section),
        dm=_number(section, "BestValues/Dm"),
        ra_deg=ra_deg,
        dec_deg=dec_deg,
        beam_deg=width_deg,
    )


def _document(file: FileIO, size: int) -> Element:
    check_size(size, MAX_XML_BYTES, "a .phcx file")
    text = unpacked(file, MAX_XML_BYTES, "a .phcx file")
    if text.count(b"<") > MAX_TAGS:
        raise InputError(f"has more than the {MAX_TAGS:,} tags allowed for a .phcx file")
    try:
        return ElementTree.fromstring(text.lstrip(), ElementTree.XMLParser(target=_TreeWithoutEntities()))
    except InputError:
        raise
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"is not the XML of a .phcx file ({error})") from None


def _number(parent: Element, name: str) -> float:
    """NaN if absent."""
    text = parent.findtext(name, "").strip()
    try:
        return float(text or "nan")
    except ValueError:
        raise InputError(f"{name} is {text[:20]!r}, not a number") from None


def _beam_deg(root: Element) -> tuple[float, float, float]:
    """RA, Dec and width. A candidate can be screened without them, so unreadable ones count as missing."""
    try:
        position = on_sky(_number(root, "head/Coordinate/RA"), _number(root, "head/Coordinate/Dec"))
        return *position, beam_deg(root.findtext("head/Telescope", ""), _number(root, "head/CentreFreq"))
    except InputError:
        return math.nan, math.nan, math.nan


def _period_s(section: Element) -> float:
    """A period that was not worked out is stored as -1. Optimising does not always update the topocentric."""
    periods = (_number(section, f"BestValues/{name}") for name in ("BaryPeriod", "TopoPeriod"))
    return next((period for period in periods if period > 0), math.nan)


def _centres_mhz(root: Element, nbands: int) -> NDArray[np.float64] | None:
    """Rows are in the order of the data, which the bandwidth's sign gives."""
    centre_mhz, bandwidth_mhz = _number(root, "head/CentreFreq"), _number(root, "head/BandWidth")
    if not centre_mhz > abs(bandwidth_mhz) / 2 > 0:
        return None
    return centre_mhz + bandwidth_mhz * ((np.arange(nbands) + 0.5) / nbands - 0.5)


def _image(section: Element, name: str) -> NDArray[np.float64] | None:
    element = section.find(name)
    if element is None:
        return None
    rows = _levels(element)
    return rows if len(rows) > 1 else None


def _levels(element: Element) -> NDArray[np.float64]:
    """(row, bin), from two hexadecimal digits a value."""
    try:
        shape = int(element.get("nSub", "1")), int(element.get("nBins", ""))
        levels = np.frombuffer(bytes.fromhex("".join((element.text or "").split())), np.uint8)
    except ValueError:
        raise InputError(f"{element.tag} lacks its size or is not hexadecimal") from None
    if min(shape) < 1 or len(levels) != math.prod(shape):
        raise InputError(f"{element.tag} holds {len(levels)} values, not {shape[0]} x {shape[1]}")
    return levels.reshape(shape).astype(np.float64)
