"""Examples for the sweep detector, cut from the raw files again at the rows that a reviewer labelled."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pulsesift.bursts.candidate import Measurement, Sweep
from pulsesift.bursts.cutout import COLUMNS, ROWS, Cutout, cut_out
from pulsesift.bursts.device import open_pyramid
from pulsesift.bursts.refine import has_moved, refine
from pulsesift.bursts.rescore import indices_by_segment
from pulsesift.errors import InputError
from pulsesift.formats.rfifind import masked
from pulsesift.observation import Observation
from pulsesift.progress import Progress
from pulsesift.results.store import open_store
from pulsesift.signal.plan import plan_search
from pulsesift.signal.ring import Ring
from pulsesift.survey.failures import naming_errors
from pulsesift.survey.labelled import results_folder, unlabelled_error
from pulsesift.survey.labelled_streams import LabelledStream, labelled_streams
from pulsesift.threads import Mapper, thread_mapper
from pulsesift.training.examples import EXAMPLE, as_example

LOOKS_A_ROW = 6
"""The network's first look at a row, its second, and some a little off, as another search's would be."""
_NO_MASK = np.zeros((ROWS, COLUMNS), np.bool_)


def reviewed_examples(
    folders: Iterable[Path], seed: int, threads: int, progress: Progress
) -> tuple[NDArray[np.void], list[str]]:
    """(row, LOOKS_A_ROW), and a warning for each stream that could not be read again."""
    streams: list[LabelledStream] = []
    for folder in {path.resolve(): path for path in (results_folder(f) or f for f in folders)}.values():
        with open_store(folder, writes=False) as store:
            if not (labelled := list(labelled_streams(store))):
                raise unlabelled_error(folder, "single pulse")
        streams += labelled
    rng, rows, warnings = np.random.default_rng(seed), [], []
    with thread_mapper(threads) as mapper:
        for done, stream in enumerate(streams, 1):
            try:
                with naming_errors(stream.files):
                    rows += list(_examples(stream, rng, mapper))
            except InputError as error:
                warnings.append(f"{error}; its labelled rows are left out ({len(stream.candidates)})")
            progress("Cutting out", done, len(streams))
    if not rows:
        raise InputError(warnings[0])
    return np.stack(rows), warnings


def _examples(
    labelled: LabelledStream, rng: np.random.Generator, mapper: Mapper
) -> Iterator[NDArray[np.void]]:
    (stream, candidates), settings = labelled.reopened(), labelled.settings
    plan = plan_search(stream.observation, settings.dm_min, settings.dm_max)
    pyramid = open_pyramid(masked(stream, settings.mask), plan, settings)
    proposals = [candidate.proposal or candidate.sweep for candidate in candidates]
    left = len(proposals)
    for indices in indices_by_segment(pyramid, proposals, mapper):
        for index in indices:
            cutouts = _looks(pyramid.rings, proposals[index], settings.snr_min, rng)
            yield np.array(
                [as_example(each, labelled.are_bursts[index], _NO_MASK) for each in cutouts], EXAMPLE
            )
        if not (left := left - len(indices)):
            break


def _looks(rings: Sequence[Ring], proposal: Sweep, snr_min: float, rng: np.random.Generator) -> list[Cutout]:
    observation = rings[0].observation
    measured = proposal if isinstance(proposal, Measurement) else refine(rings, proposal, snr_min)
    # A fit that climbed onto a neighbour must not get this row's label.
    sweeps = [proposal, proposal if has_moved(proposal, measured, observation) else measured]
    sweeps += [_jittered(sweeps[index % 2], observation, rng) for index in range(LOOKS_A_ROW - 2)]
    return [cut_out(rings, sweep) for sweep in sweeps]


def _jittered(sweep: Sweep, observation: Observation, rng: np.random.Generator) -> Sweep:
    """Moved and turned by up to a third of its width."""
    shift, turn, stretch = rng.uniform(-1 / 3, 1 / 3, 3).tolist()
    extra_dm = turn * sweep.width_s / observation.unit_sweep_s
    toa_s = sweep.toa_s + (shift - turn / 2) * sweep.width_s
    return replace(sweep, toa_s=toa_s, dm=sweep.dm + extra_dm, width_s=sweep.width_s * (1 + stretch))
