"""The SIGPROC header: keys, each followed by a raw value whose size only the key tells."""

import re
import struct
from dataclasses import dataclass, field
from typing import Any

from pulsesift.errors import InputError
from pulsesift.formats.encoding import MAX_CHANNELS
from pulsesift.formats.files import OpenFile, one_line, read_bytes

# An entry of the frequency table takes 20 bytes.
MAX_HEADER_BYTES = 32 * MAX_CHANNELS
MAX_TEXT_BYTES = 4096
MAX_UNKNOWN_KEYS = 100
START_MARK = b"HEADER_START"
LENGTH_BYTES = 4
"""Before each key and each text."""
_USUAL_HEADER_BYTES = 4096
_TEXT = "text"
_KEYS_BY_CODE = {
    "i": "telescope_id machine_id data_type nchans nbits nifs nbeams ibeam barycentric pulsarcentric "
    "nsamples nbins",
    "d": "tstart tsamp fch1 foff fchannel refdm period src_raj src_dej az_start za_start",
    "b": "signed",
    "q": "npuls",
    "": "HEADER_START HEADER_END FREQUENCY_START FREQUENCY_END",
    _TEXT: "source_name rawdatafile",
}
_CODES = {key: code for code, keys in _KEYS_BY_CODE.items() for key in keys.split()}
_KEY = re.compile(rb"[A-Za-z][\w.-]{1,79}")


class HeaderCutShort(InputError):
    """The bytes ran out before HEADER_END."""


@dataclass
class SigprocHeader:
    values: dict[str, Any] = field(default_factory=dict)
    channel_table_mhz: list[float] = field(default_factory=list)
    unknown_keys: list[str] = field(default_factory=list)
    size: int = 0
    big_endian: bool = False


def starts_header(opening: bytes) -> bool:
    return opening.startswith(START_MARK, LENGTH_BYTES)


def read_header(file: OpenFile, size: int) -> SigprocHeader:
    try:
        return parse_header(read_bytes(file, 0, min(size, _USUAL_HEADER_BYTES)).tobytes())
    except HeaderCutShort:
        return parse_header(read_bytes(file, 0, min(size, MAX_HEADER_BYTES)).tobytes())


def parse_header(data: bytes) -> SigprocHeader:
    """Parse the header at the start of `data`, which may run on past it."""
    data = data[:MAX_HEADER_BYTES]
    header = SigprocHeader(big_endian=data[0] == 0)
    order = ">" if header.big_endian else "<"
    position = 0
    try:
        while (key := _key_at(data, position, order)) != "HEADER_END":
            if key is None:
                raise InputError(f"header is damaged at byte {position}")
            position += LENGTH_BYTES + len(key)
            code = _CODES.get(key)
            if code is None:
                header.unknown_keys.append(key)
                if len(header.unknown_keys) > MAX_UNKNOWN_KEYS:
                    raise InputError(f"header has over {MAX_UNKNOWN_KEYS} unknown keys")
                position = _skip_unknown_value(data, position, order, key)
            elif code == _TEXT:
                text = _text_at(data, position, order)
                if text is None:
                    raise InputError(f"{key} is damaged, or longer than the limit of {MAX_TEXT_BYTES} bytes")
                header.values[key] = one_line(text)
                position += LENGTH_BYTES + len(text)
            elif code:
                (header.values[key],) = struct.unpack_from(order + code, data, position)
                position += struct.calcsize(order + code)
                if key == "fchannel":
                    header.channel_table_mhz.append(header.values[key])
    except struct.error:
        if len(data) == MAX_HEADER_BYTES:
            raise InputError(f"header is longer than the limit of {MAX_HEADER_BYTES >> 20} MiB") from None
        raise HeaderCutShort("header is cut short") from None
    header.size = position + LENGTH_BYTES + len(key)
    return header


def format_header(items: list[tuple[str, Any]]) -> bytes:
    """A little-endian header holding these keys and values in order."""
    parts = []
    for key, value in [("HEADER_START", None), *items, ("HEADER_END", None)]:
        parts.append(_pack_text(key))
        if code := _CODES[key]:
            parts.append(_pack_text(str(value)) if code == _TEXT else struct.pack("<" + code, value))
    return b"".join(parts)


def _pack_text(text: str) -> bytes:
    # SIGPROC's own programs read strings into 80-byte buffers.
    stored = text.encode("ascii", "replace")[:79]
    return struct.pack("<i", len(stored)) + stored


def _text_at(data: bytes, position: int, order: str, limit: int = MAX_TEXT_BYTES) -> bytes | None:
    (length,) = struct.unpack_from(order + "i", data, position)
    return (
        struct.unpack_from(f"{length}s", data, position + LENGTH_BYTES)[0] if 0 <= length <= limit else None
    )


def _key_at(data: bytes, position: int, order: str) -> str | None:
    text = _text_at(data, position, order, limit=80)
    return text.decode() if text and _KEY.fullmatch(text) else None


def _skip_unknown_value(data: bytes, position: int, order: str, key: str) -> int:
    """Where the next key starts: after whichever size of value lands on something like one."""
    sizes = [4, 8, 1, 2]
    (length,) = struct.unpack_from(order + "i", data, position)
    if 0 < length <= MAX_TEXT_BYTES:
        sizes.append(LENGTH_BYTES + length)
    # A key without a value looks like one followed by a word of text, unless the next key is known.
    sizes.insert(0 if _key_at(data, position, order) in _CODES else len(sizes), 0)
    for size in sizes:
        if _key_at(data, position + size, order):
            return position + size
    raise InputError(f"header cannot be followed past the unknown key {key}")
