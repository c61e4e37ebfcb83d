"""Report each burst once and at once, and later put the batch search's verdict in its place."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from pulsesift.bursts.candidate import Candidate
from pulsesift.bursts.merge import merge
from pulsesift.observation import Observation
from pulsesift.survey.live.journal import Journal
from pulsesift.survey.live.parts import Parts

WITHDRAWN = "reported at once, but not confirmed with more data"


@dataclass(eq=False)
class _Told:
    candidate: Candidate
    row: int
    is_final: bool = False
    is_earlier: bool = False
    """An earlier search reported it."""
    may_go: bool = True
    """Whether this search covers it, and so can withdraw it."""


class Reports:
    def __init__(self, observation: Observation, reach_s: float, parts: Parts, journal: Journal) -> None:
        """Candidates whose arrival times differ by over `reach_s` have nothing to do with each other."""
        self._observation, self._reach_s, self._parts, self._journal = observation, reach_s, parts, journal
        self._told: list[_Told] = []
        self._untold: list[Candidate] = []
        self._settled: list[Candidate] = []
        self._final_s = -math.inf

    def recall(self, row: int, candidate: Candidate, may_go: bool) -> None:
        self._told.append(_Told(candidate, row, is_earlier=True, may_go=may_go))

    def add(self, bursts: Iterable[Candidate], are_settled: bool) -> None:
        for burst in bursts:
            self._untold.append(burst)
            self._settled += [burst] * are_settled

    def tell(self, until_s: float) -> None:
        """Report the new bursts whose sweeps end by then."""
        untold = self._untold
        self._untold = [each for each in untold if each.sweep.end_s(self._observation) > until_s]
        due = {id(each) for each in untold} - {id(each) for each in self._untold}
        if not due:
            return
        first_s = min(each.sweep.toa_s for each in untold) - self._reach_s
        near = [told for told in self._told if first_s < told.candidate.sweep.toa_s < until_s + self._reach_s]
        pulses = []
        for burst in merge([*(told.candidate for told in near), *untold], self._observation):
            if id(burst) in due and not self._match(burst, near):
                row, pulse = self._parts.add(burst, is_final=False)
                self._told.append(_Told(burst, row))
                pulses.append(pulse)
        self._journal.report(pulses)

    def conclude(self, before_s: float, is_whole: bool = True) -> None:
        """All candidates that arrived at the highest channel before this time are in, with their rivals.

        Unless the data are whole, what an earlier search reported is not withdrawn.
        """
        if before_s <= self._final_s:
            return
        pulses, unclaimed = [], [told for told in self._told if not told.is_final]
        for candidate in merge(self._settled, self._observation):
            if not self._final_s <= candidate.sweep.toa_s < before_s:
                continue
            if candidate.rejection:
                self._parts.reject(candidate)
                continue
            if told := self._match(candidate, unclaimed):
                self._parts.add(candidate, is_final=True, instead_of=told.row)
                unclaimed.remove(told)
                told.candidate, told.is_final = candidate, True
            else:
                row, pulse = self._parts.add(candidate, is_final=True)
                self._told.append(_Told(candidate, row, is_final=True))
                pulses.append(pulse)
        forgotten_s = before_s - self._reach_s
        for told in unclaimed:
            if told.candidate.sweep.toa_s < forgotten_s and told.may_go and (is_whole or not told.is_earlier):
                self._withdraw(told)
        self._final_s = before_s
        self._told = [told for told in self._told if told.candidate.sweep.toa_s >= forgotten_s]
        self._settled = [each for each in self._settled if each.sweep.toa_s >= forgotten_s]
        self._untold = [each for each in self._untold if each.sweep.toa_s >= before_s]
        self._journal.report(pulses)

    def _withdraw(self, told: _Told) -> None:
        withdrawn = replace(told.candidate, rejection=WITHDRAWN, views=None)
        _, pulse = self._parts.add(withdrawn, is_final=True, instead_of=told.row)
        self._journal.warn(
            f"{pulse.file}: the burst at {pulse.toa_s:.4f} s and DM {pulse.dm:.2f} was not confirmed, "
            "and moves to rejected.csv"
        )

    def _match(self, burst: Candidate, others: Iterable[_Told]) -> _Told | None:
        """The nearest that a merge would take for the same pulse."""
        sweep, unit_sweep_s = burst.sweep, self._observation.unit_sweep_s

        def apart_s(told: _Told) -> float:
            return abs(told.candidate.sweep.toa_s - sweep.toa_s)

        def is_same(other: Candidate) -> bool:
            reach_s = (
                2 * (sum(burst.extent_s) + sum(other.extent_s))
                + abs(other.sweep.dm - sweep.dm) * unit_sweep_s
            )
            is_near = abs(other.sweep.toa_s - sweep.toa_s) <= reach_s
            return is_near and any(each.rejection for each in merge([burst, other], self._observation))

        return next((told for told in sorted(others, key=apart_s) if is_same(told.candidate)), None)
