"""Inject bursts, search, and count what comes back."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pulsesift.bursts.candidate import Candidate
from pulsesift.bursts.chain import find_bursts
from pulsesift.bursts.evaluation import Evaluation, is_same_sweep, score
from pulsesift.bursts.population import Population
from pulsesift.bursts.settings import Settings
from pulsesift.errors import InputError
from pulsesift.formats import Stream
from pulsesift.observation import Observation
from pulsesift.progress import Progress
from pulsesift.simulate import Injected, Simulation, random_interference
from pulsesift.simulate.randomness import new_seed
from pulsesift.survey.failures import naming_errors
from pulsesift.survey.search import search_stream
from pulsesift.threads import Mapper

_BURSTS_PER_SECOND = 1.0
_MOST_DRAWS = 100
_TASK = "Injecting and searching"


@dataclass(frozen=True)
class Campaign:
    population: Population
    count: int
    seed: int

    def __post_init__(self) -> None:
        if self.count < 1 or self.seed < 0:
            raise InputError("the number of bursts must be 1 or more, and the seed 0 or more")

    def share(self, observation: Observation, done: int) -> int:
        """Bursts for the next search: sparse enough that they hardly affect one another or the cleaning."""
        spacing_s = max(1 / _BURSTS_PER_SECOND, 20 * self.population.width_range_s[1])
        return min(math.ceil(observation.duration_s / spacing_s - 0.1) or 1, self.count - done)

    def injected(self, rng: np.random.Generator, stream: Stream, done: int) -> Injected:
        """The stream with the next bursts, less those that fall on dead channels or in gaps."""
        observation = stream.observation
        for _ in range(_MOST_DRAWS):
            bursts = self.population.draw(rng, observation, self.share(observation, done), done)
            if (injected := Injected(stream, bursts, new_seed(rng), skip_dead=True)).tracks:
                return injected
        raise InputError("too little of it is usable to inject bursts into")

    def simulations(self, observation: Observation, interference: str) -> Iterator[Simulation]:
        """Observations with fresh noise and interference, until they hold `count` bursts."""
        rng, done = np.random.default_rng(self.seed), 0
        while done < self.count:
            bursts = self.population.draw(rng, observation, self.share(observation, done), done)
            yield Simulation(
                observation, bursts, random_interference(rng, observation, interference), new_seed(rng)
            )
            done += len(bursts)


def evaluate_simulated(
    observation: Observation,
    interference: str,
    campaign: Campaign,
    settings: Settings,
    mapper: Mapper,
    progress: Progress,
) -> Evaluation:
    total = Evaluation()
    for simulation in campaign.simulations(observation, interference):
        total += score(simulation.tracks, find_bursts(simulation, settings, mapper).bursts, observation)
        progress(_TASK, len(total.trials), campaign.count)
    return total


def own_bursts(
    streams: Sequence[Stream], settings: Settings, mapper: Mapper, population: Population
) -> tuple[dict[Stream, tuple[Candidate, ...]], list[InputError]]:
    """What each stream gives as it is, and why the others cannot be searched for `population`."""
    own, errors = {}, []
    for stream in streams:
        try:
            with naming_errors([file.path for file in stream.files]):
                population.deepest_dm(stream.observation)
            own[stream] = search_stream(stream, settings, mapper).bursts
        except InputError as error:
            errors.append(error)
    return own, errors


def evaluate_streams(
    own: Mapping[Stream, Sequence[Candidate]],
    campaign: Campaign,
    settings: Settings,
    mapper: Mapper,
    progress: Progress,
) -> Evaluation:
    """Inject into each stream in turn. Its `own` candidates do not count as false."""
    streams = list(own)
    rng, total = np.random.default_rng(campaign.seed), Evaluation()
    while (done := len(total.trials)) < campaign.count:
        stream = streams[total.searches % len(streams)]
        observation = stream.observation
        with naming_errors([file.path for file in stream.files]):
            injected = campaign.injected(rng, stream, done)
            found = find_bursts(injected, settings, mapper).bursts
        new = [
            c for c in found if not any(is_same_sweep(c.sweep, old.sweep, observation) for old in own[stream])
        ]
        total += score(injected.tracks, new, observation)
        progress(_TASK, len(total.trials), campaign.count)
    return total
