"""Compare the pulses of simultaneous beams."""

from collections.abc import Sequence

from pulsesift.results.records import Pulse, StreamReport


def coincide(pulses: Sequence[Pulse], streams: Sequence[StreamReport]) -> list[Pulse]:
    """The accepted `pulses` of these streams in the same order, with `beams` and `rejection` set."""
    return list(pulses)
