"""What both searches have to say of a stream: warnings, and errors that name its file."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from pulsesift.errors import InputError
from pulsesift.formats.rfifind import mask_remarks
from pulsesift.observation import Observation
from pulsesift.pinned import Pinned
from pulsesift.signal.mask_log import TileMask


@contextmanager
def naming_errors(files: Sequence[Path]) -> Iterator[None]:
    """Whatever goes wrong becomes an `InputError` that names the file."""
    try:
        yield
    except InputError as error:
        # A reader names the file that failed, which need not be the stream's first.
        is_named = str(error).startswith(tuple(f"{file}:" for file in files))
        raise InputError(error if is_named else f"{files[0]}: {error}") from error
    except Exception as error:
        raise InputError(f"{files[0]}: the search failed with {error!r}") from error


def as_named(message: object, files: Sequence[Path]) -> str:
    """A worker's message, starting with the file's name as the user gave it."""
    for file in files:
        for name in (file, file.absolute()):
            if str(message).startswith(f"{name}:"):
                return f"{file}{str(message).removeprefix(str(name))}"
    return f"{files[0]}: {message}"


def require_usable(masks: Iterable[TileMask], observation: Observation) -> None:
    def is_blind(mask: TileMask) -> bool:
        has_no_channel = np.unpackbits(mask.channels, count=observation.nchan).all()
        return bool(has_no_channel or np.unpackbits(mask.gaps, count=mask.count).all())

    if all(map(is_blind, masks)):
        raise InputError("no usable data: every channel is constant, missing or zapped")


def remarks(
    observation: Observation, zap_mhz: Iterable[tuple[float, float]], mask: Pinned | None = None
) -> Iterator[str]:
    yield from mask_remarks(mask, observation)
    if observation.ambiguous_order:
        yield "searched with the band both ways round, since its header disagrees with itself"
    for low, high in zap_mhz:
        if not observation.touched_by([(low, high)]).any():
            yield f"the zapped range {low:g}:{high:g} MHz holds no channel"
