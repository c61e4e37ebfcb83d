"""A filterbank that arrives through a pipe, whose length is known only at its end."""

import threading
from collections.abc import Callable
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import IO

from pulsesift.errors import InputError
from pulsesift.formats.raw.filterbank import FilterbankFile, stated_encoding
from pulsesift.formats.sigproc_header import (
    LENGTH_BYTES,
    MAX_HEADER_BYTES,
    START_MARK,
    HeaderCutShort,
    parse_header,
)
from pulsesift.observation import Block

_AHEAD_S = 0.5
"""So much is read while the search is busy. Beyond that the writer has to wait."""
_READ_BYTES, _MOST_AHEAD_BYTES, _MOST_OPENING_BYTES = 2**20, 2**27, 2**23
_SAMPLE_SPECTRA = 64
"""From these the reader judges what the header leaves open."""
_WAIT_S = 0.1
_START_BYTES = LENGTH_BYTES + len(START_MARK)


class Intake:
    """Bytes that a thread reads ahead, up to `room` of them."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.room, self.has_ended, self.problem = 2**16, False, ""
        self._bytes, self._changed, self._wanted = bytearray(), threading.Condition(), 0
        # A buffered stream's `read` would wait for the full count.
        read = getattr(stream, "read1", stream.read)
        threading.Thread(target=self._fill, args=[read], daemon=True).start()

    def __len__(self) -> int:
        return len(self._bytes)

    def wait_for(self, size: int) -> None:
        """Gives up after a moment."""
        with self._changed:
            self._wanted, self.room = size, max(self.room, size)
            self._changed.notify_all()
            self._changed.wait_for(lambda: len(self) >= size or self.has_ended, _WAIT_S)

    def peek(self, size: int) -> bytes:
        with self._changed:
            return bytes(memoryview(self._bytes)[:size])

    def drop(self, size: int) -> None:
        with self._changed:
            del self._bytes[:size]
            self._changed.notify_all()

    def end(self, problem: str = "", keeps: int | None = None) -> None:
        """Take nothing more in, and keep only the first `keeps` bytes of those that wait."""
        with self._changed:
            self.has_ended, self.problem = True, self.problem or problem
            del self._bytes[len(self) if keeps is None else keeps :]
            self._changed.notify_all()

    def _fill(self, read: Callable[[int], bytes | None]) -> None:
        try:
            while data := read(min(max(self.room - len(self), 1), _READ_BYTES)):
                with self._changed:
                    if self.has_ended:
                        return
                    self._bytes += data
                    if len(self) >= self._wanted:
                        self._changed.notify_all()
                    self._changed.wait_for(lambda: len(self) < self.room or self.has_ended)
            self.end("cannot be read (it is set not to block)" if data is None else "")
        except (OSError, ValueError) as error:
            self.end(f"cannot be read ({error})")


class FilterbankPipe(FilterbankFile):
    """Its observation is as long as what has been taken. `read` does not work."""

    def __init__(self, name: Path, intake: Intake, stop: threading.Event) -> None:
        """Waits for the header and the first few spectra."""
        super().__init__(name, BytesIO(_opening(intake, stop)))
        self.warnings = tuple(note for note in self.warnings if not note.startswith("cut short"))
        self.observation = replace(self.observation, nsamples=0)
        self._intake = intake
        intake.drop(self._data_position)
        self._data_position = 0
        self._ahead = 8 * max(int(_AHEAD_S / self.observation.tsamp_s / 8), 1)
        self._ahead = min(self._ahead, 8 * (_MOST_AHEAD_BYTES // self.encoding.spectrum_bits))
        intake.room = self._ahead * self.encoding.spectrum_bits // 8

    @property
    def has_more(self) -> bool:
        """Whether a spectrum is waiting, or eight while more may come."""
        return 8 * len(self._intake) >= self.encoding.spectrum_bits * (1 if self._intake.has_ended else 8)

    def take(self, most: int) -> Block | None:
        """About `most` spectra, or those that come within a moment."""
        intake, bits = self._intake, self.encoding.spectrum_bits
        # Eight spectra end on a whole byte at any depth.
        size = -(-min(most, self._ahead) // 8) * bits
        intake.wait_for(size)
        is_last = intake.has_ended
        data = intake.peek(size + _START_BYTES)
        if (place := data.find(START_MARK)) >= 0:
            is_last, data = True, data[: max(place - LENGTH_BYTES, 0)]
            intake.end("holds a second header, at which the search ended", len(data))
        size = min(size, len(data))
        count = 8 * size // bits if is_last else size // bits * 8
        if not count:
            return None
        intake.drop(-(-count * bits // 8))
        self.observation = replace(self.observation, nsamples=self.observation.nsamples + count)
        return self._decode(BytesIO(data), 0, count)


def _opening(intake: Intake, stop: threading.Event) -> bytes:
    size = _START_BYTES
    while True:
        intake.wait_for(size)
        is_last = intake.has_ended or stop.is_set()
        opening = intake.peek(_MOST_OPENING_BYTES)
        if len(opening) < size and not is_last:
            continue
        if not opening:
            raise InputError(intake.problem or "is empty")
        if not FilterbankFile.recognises(opening):
            raise InputError("is not a SIGPROC filterbank")
        try:
            header = parse_header(opening)
            size = header.size + _SAMPLE_SPECTRA * stated_encoding(header).spectrum_bits // 8
        except HeaderCutShort:
            # With room for only the next byte, a long frequency table would be parsed once for each.
            size, intake.room = len(opening) + 1, MAX_HEADER_BYTES
        size = min(size, _MOST_OPENING_BYTES)
        if is_last or len(opening) >= size:
            return opening
