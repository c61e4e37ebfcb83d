"""The heavy stages, on the device that the user chose."""

from collections.abc import Iterator

from pulsesift.bursts.candidate import Sweep
from pulsesift.bursts.propose import Proposer
from pulsesift.bursts.settings import Settings
from pulsesift.errors import InputError
from pulsesift.observation import Source
from pulsesift.signal.plan import Plan
from pulsesift.signal.pyramid import Mapper, Pyramid
from pulsesift.signal.scratch import Workspace


def require_device(device: str) -> None:
    """Refuse at once a device that cannot be used."""
    if device != "cpu":
        raise InputError(f"the device must be cpu, not {device!r}")


def open_pyramid(source: Source, plan: Plan, settings: Settings, memory: Workspace | None = None) -> Pyramid:
    return Pyramid(source, plan, settings.zapped(source.observation), memory)


def proposals_by_segment(pyramid: Pyramid, settings: Settings, mapper: Mapper = map) -> Iterator[list[Sweep]]:
    """Read on a segment at a time. Until the next, the pyramid holds the data around these proposals."""
    proposer = Proposer(pyramid.rings, settings.snr_min)
    unit_sweep_s = pyramid.plan.observation.unit_sweep_s
    while not pyramid.is_complete:
        pyramid.advance(mapper)
        # Trials below the DM range only serve to explain undispersed interference away.
        yield [
            proposal
            for proposal in proposer.advance(mapper)
            if (settings.dm_min - proposal.dm) * unit_sweep_s < proposal.width_s
        ]
