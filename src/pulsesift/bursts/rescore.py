"""Examine sweeps that are known beforehand, in place of the transform's proposals."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pulsesift.bursts.candidate import Candidate, Instance, Sweep
from pulsesift.bursts.examine import FAINT, OUTSIDE_DM_RANGE, Detector, judge
from pulsesift.bursts.merge import merge
from pulsesift.bursts.propose import horizon_s
from pulsesift.bursts.refine import refine
from pulsesift.bursts.settings import Settings
from pulsesift.signal.plan import BOXCAR_SAMPLES, Plan
from pulsesift.signal.pyramid import Pyramid
from pulsesift.signal.ring import Ring
from pulsesift.threads import Mapper

OUTSIDE_DATA = "the time is outside the data"


@dataclass(frozen=True, slots=True)
class Listed:
    """A row of another program's list, in our conventions."""

    sweep: Sweep
    name: str
    """`list:line`."""


def indices_by_segment(pyramid: Pyramid, sweeps: Sequence[Sweep], mapper: Mapper) -> Iterator[list[int]]:
    """Read on a segment at a time. Until the next, the pyramid holds the data around these of the sweeps."""
    plan = pyramid.plan
    levels = np.array([_level_of(sweep, plan) for sweep in sweeps], np.intp)
    ends_s = np.array([sweep.end_s(plan.observation) for sweep in sweeps])
    is_waiting = np.ones(len(sweeps), np.bool_)

    def due(rings: Sequence[Ring]) -> list[int]:
        horizons_s = [horizon_s(ring) for ring in rings]
        ready = np.flatnonzero(is_waiting & (ends_s < np.array(horizons_s)[levels]))
        is_waiting[ready] = False
        return ready.tolist()

    return pyramid.advance_through(due, mapper)


def _level_of(sweep: Sweep, plan: Plan) -> int:
    """The one on which a search would have found it."""
    searched = [
        (index, level, level.dm_range[1]) for index, level in enumerate(plan.levels) if level.dm_range
    ]
    fitting = (
        index
        for index, level, dm_max in searched
        if sweep.dm <= dm_max and sweep.width_s <= max(BOXCAR_SAMPLES) * level.tsamp_s
    )
    return next(fitting, searched[-1][0])


def candidates_by_segment(
    pyramid: Pyramid, listed: Sequence[Listed], detector: Detector, settings: Settings, mapper: Mapper
) -> Iterator[list[Candidate]]:
    """One candidate for each of `listed`."""
    plan, usable, unusable = pyramid.plan, [], []
    for row in listed:
        if reason := _unusable(row.sweep, plan):
            unmeasured = replace(row.sweep, snr=math.nan)
            unusable.append(Candidate(unmeasured, Instance(0.0, unmeasured), reason, listed=row.name))
        else:
            usable.append(row)
    yield unusable
    guesses = [_measurable(row.sweep, plan) for row in usable]
    for indices in indices_by_segment(pyramid, guesses, mapper):
        judged = mapper(partial(_judge, pyramid.rings, detector, settings), [guesses[i] for i in indices])
        named = [replace(each, listed=usable[i].name) for i, each in zip(indices, judged, strict=True)]
        # A bright pulse is listed at hundreds of DMs, which must not take the pictures of fainter ones.
        accepted = merge([candidate for candidate in named if not candidate.rejection], plan.observation)
        yield accepted + [candidate for candidate in named if candidate.rejection]


def _unusable(sweep: Sweep, plan: Plan) -> str:
    observation = plan.observation
    if sweep.end_s(observation) < -sweep.width_s or sweep.toa_s > observation.duration_s + sweep.width_s:
        return OUTSIDE_DATA
    return OUTSIDE_DM_RANGE if sweep.dm > plan.dm_max else ""


def _measurable(sweep: Sweep, plan: Plan) -> Sweep:
    finest_s = next((level.tsamp_s for level in plan.levels if level.history_dm >= sweep.dm), 0.0)
    return replace(sweep, width_s=min(max(sweep.width_s, finest_s), plan.widest_s))


def _judge(rings: Sequence[Ring], detector: Detector, settings: Settings, guess: Sweep) -> Candidate:
    """Other programs' grids are coarser than the network is used to, so it looks at what refinement finds."""
    measured = refine(rings, guess, settings.snr_min)
    if measured.snr >= settings.snr_min:
        return judge(rings, detector, settings, [measured])[0]
    # Where there is only noise, the fit wanders off; the row stays where it was listed.
    faint = replace(guess, snr=measured.snr)
    return Candidate(faint, detector(rings, [faint])[0], FAINT, proposal=faint)
