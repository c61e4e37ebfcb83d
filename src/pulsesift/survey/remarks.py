"""What both searches have to say of a stream: its warnings, or that none of it could be used."""

from collections.abc import Iterable, Iterator

import numpy as np

from pulsesift.errors import InputError
from pulsesift.formats.rfifind import mask_remarks
from pulsesift.observation import Observation
from pulsesift.pinned import Pinned
from pulsesift.signal.mask_log import TileMask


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
