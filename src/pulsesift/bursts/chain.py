"""The single-pulse chain on one source, from its samples to merged candidates."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

from pulsesift.bursts import rescore
from pulsesift.bursts.candidate import Candidate, Sweep
from pulsesift.bursts.cutout import cut_out
from pulsesift.bursts.device import open_pyramid, proposals_by_segment
from pulsesift.bursts.examine import Detector, judge
from pulsesift.bursts.maskrcnn import search as maskrcnn
from pulsesift.bursts.maskrcnn.detect import load_model as load_maskrcnn
from pulsesift.bursts.merge import merge
from pulsesift.bursts.segment import load_model, segment
from pulsesift.bursts.settings import Settings
from pulsesift.bursts.tally import MOST_REJECTED, Tally
from pulsesift.bursts.twins import split_twins, unclaimed
from pulsesift.formats.rfifind import masked
from pulsesift.observation import Source
from pulsesift.signal.mask_log import MaskLog
from pulsesift.signal.plan import Plan, plan_search
from pulsesift.signal.pyramid import Pyramid
from pulsesift.signal.ring import Ring
from pulsesift.signal.scratch import Workspace
from pulsesift.threads import Mapper

_BATCH = 8


@dataclass(frozen=True)
class Findings:
    plan: Plan
    bursts: tuple[Candidate, ...]
    """Brightest first."""
    rejected: tuple[Candidate, ...]
    masks: MaskLog


def require_model(settings: Settings) -> None:
    """Refuse at once a network that the detector cannot use."""
    (load_maskrcnn if settings.detector == "maskrcnn" else load_model)(settings.model)


def sweep_detector(settings: Settings) -> Detector:
    return lambda rings, proposals: segment(
        settings.model, [cut_out(rings, p) for p in proposals], settings.device
    )


def find_bursts(
    source: Source,
    settings: Settings,
    mapper: Mapper = map,
    progress: Callable[[int], None] = lambda samples: None,
    detector: Detector | None = None,
    memory: Workspace | None = None,
    listed: Sequence[rescore.Listed] = (),
) -> Findings:
    """Search a source. `progress` is told how many samples have been read so far.

    `detector` takes the place of the sweep detector's network. Searches that follow one another save time by
    sharing one `memory`. If the settings have lists of candidates, `listed` are their rows for this source.
    """
    source, observation = masked(source, settings.mask), source.observation
    plan = plan_search(observation, settings.dm_min, settings.dm_max)
    pyramid = open_pyramid(source, plan, settings, memory)
    detector = detector or sweep_detector(settings)
    if settings.detector == "maskrcnn":
        segments = maskrcnn.candidates_by_segment(source, pyramid, settings, mapper)
    elif settings.candidates:
        segments = rescore.candidates_by_segment(pyramid, listed, detector, settings, mapper)
    else:
        segments = _candidates_by_segment(pyramid, detector, settings, mapper)
    tally = Tally(settings.max_plots, max(MOST_REJECTED, len(listed)))
    for candidates in segments:
        tally.add(candidates, pyramid.rings, mapper)
        progress(pyramid.samples_read)

    merged = merge(tally.accepted, observation)
    bursts = tuple(candidate for candidate in merged if not candidate.rejection)
    repeats = (candidate for candidate in merged if candidate.rejection)
    return Findings(plan, bursts, (*repeats, *tally.rejected()), pyramid.masks)


def _candidates_by_segment(
    pyramid: Pyramid, detector: Detector, settings: Settings, mapper: Mapper
) -> Iterator[list[Candidate]]:
    for proposals in proposals_by_segment(pyramid, settings, mapper):
        yield judge_all(pyramid.rings, proposals, detector, settings, mapper)


def judge_all(
    rings: Sequence[Ring], proposals: Sequence[Sweep], detector: Detector, settings: Settings, mapper: Mapper
) -> list[Candidate]:
    """The verdicts on proposals, brightest first, but for those that lie on a bright burst."""
    observation = rings[0].observation
    judge_batch = partial(judge, rings, detector, settings)

    def judged(proposals: Sequence[Sweep]) -> list[Candidate]:
        batches = [proposals[first : first + _BATCH] for first in range(0, len(proposals), _BATCH)]
        return list(chain.from_iterable(mapper(judge_batch, batches)))

    leaders, twins = split_twins(proposals, observation)
    candidates = judged(leaders)
    accepted = [candidate.sweep for candidate in candidates if not candidate.rejection]
    return candidates + judged(unclaimed(twins, accepted, observation))
