"""Bytes to arrays and back. A new raw format is one new module in `raw`."""

from pulsesift.formats.filterbank_writer import write_filterbank
from pulsesift.formats.opening import open_file
from pulsesift.formats.psrfits_writer import write_psrfits
from pulsesift.formats.raw_file import RawFile
from pulsesift.formats.rewrite import write_like
from pulsesift.formats.stream import Stream

__all__ = ["RawFile", "Stream", "open_file", "write_filterbank", "write_like", "write_psrfits"]
