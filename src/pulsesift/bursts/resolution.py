"""Which time resolution to look at a sweep in."""

from collections.abc import Sequence

from pulsesift.bursts.candidate import Sweep
from pulsesift.signal.ring import Ring


def ring_for(rings: Sequence[Ring], sweep: Sweep, tsamp_s: float, columns: int) -> Ring:
    """The coarsest ring that holds the sweep in samples of at most `tsamp_s`, or else the finest one."""
    end_s = sweep.end_s(rings[0].observation)

    def holds(ring: Ring) -> bool:
        margin = columns / 2 * ring.level.tsamp_s
        return ring.holds(min(sweep.toa_s, end_s) - margin, max(sweep.toa_s, end_s) + margin)

    finer = [ring for ring in reversed(rings) if ring.level.tsamp_s <= tsamp_s]
    coarser = [ring for ring in rings if ring.level.tsamp_s > tsamp_s]
    # Samples far finer than asked for would make the pulse fill the picture.
    choices = [*finer[:2], *coarser]
    # Coarse rings are filled late, and one that has yet to reach the sweep shows nothing at all.
    is_empty = not choices[0].is_complete and choices[0].sample(min(sweep.toa_s, end_s)) >= choices[0].written
    return next(filter(holds, choices + finer[2:] * is_empty), choices[0])
