"""The heavy stages, on the device that the user chose."""

from collections.abc import Iterable, Iterator

from pulsesift.bursts.candidate import Sweep
from pulsesift.bursts.propose import Proposer
from pulsesift.bursts.settings import Settings
from pulsesift.choices import require_known_device
from pulsesift.observation import Source
from pulsesift.signal.cuda import require_gpu
from pulsesift.signal.plan import Plan
from pulsesift.signal.pyramid import Pyramid
from pulsesift.signal.scratch import Workspace
from pulsesift.threads import Mapper


def require_device(device: str) -> None:
    """Refuse at once a device that cannot be used."""
    require_known_device(device)
    if device == "cuda":
        require_gpu()


def open_pyramid(source: Source, plan: Plan, settings: Settings, memory: Workspace | None = None) -> Pyramid:
    zapped = settings.zapped(source.observation)
    if settings.device == "cpu":
        return Pyramid(source, plan, zapped, memory)
    require_device(settings.device)
    from pulsesift.signal.cuda.pyramid import CudaPyramid

    return CudaPyramid(source, plan, zapped, memory)


def proposals_by_segment(pyramid: Pyramid, settings: Settings, mapper: Mapper = map) -> Iterator[list[Sweep]]:
    """Read on a segment at a time. Until the next, the pyramid holds the data around these proposals."""
    for proposals in pyramid.advance_through(Proposer(pyramid, settings.snr_min, mapper).advance, mapper):
        yield in_dm_range(proposals, pyramid.plan)


def in_dm_range(proposals: Iterable[Sweep], plan: Plan) -> list[Sweep]:
    """Trials below the DM range only serve to explain undispersed interference away."""
    unit_sweep_s = plan.observation.unit_sweep_s
    return [each for each in proposals if (plan.dm_min - each.dm) * unit_sweep_s < each.width_s]
