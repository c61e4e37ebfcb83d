"""Examples for the sweep detector, cut from the raw files again at the rows that a reviewer labelled."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pulsesift.bursts.candidate import Candidate, Measurement, Sweep
from pulsesift.bursts.cutout import COLUMNS, ROWS, Cutout, cut_out
from pulsesift.bursts.device import open_pyramid
from pulsesift.bursts.refine import has_moved, refine
from pulsesift.bursts.rescore import OUTSIDE_DATA, indices_by_segment
from pulsesift.bursts.settings import Settings
from pulsesift.bursts.shift import shifted
from pulsesift.errors import InputError
from pulsesift.formats import Stream, open_file
from pulsesift.formats.rfifind import masked
from pulsesift.observation import SECONDS_PER_DAY, Observation
from pulsesift.pinned import Pinned
from pulsesift.progress import Progress
from pulsesift.results.store import Store, open_store
from pulsesift.results.store.bursts import pulses_of, searched_of
from pulsesift.results.store.contents import find_again, recorded_digest
from pulsesift.results.store.labels import verdicts
from pulsesift.signal.plan import plan_search
from pulsesift.signal.ring import Ring
from pulsesift.survey.labelled import results_folder, unlabelled_error
from pulsesift.survey.remarks import naming_errors
from pulsesift.threads import Mapper, thread_mapper
from pulsesift.training.examples import EXAMPLE, as_example

LOOKS_A_ROW = 6
"""The network's first look at a row, its second, and some a little off, as another search's would be."""
_NO_MASK = np.zeros((ROWS, COLUMNS), np.bool_)


@dataclass(frozen=True)
class _Labelled:
    """The labelled rows of one stream, and how it was searched."""

    files: list[Path]
    """Where they are now."""
    changed: list[Path]
    """Those that hold other data by now."""
    observation: Observation
    settings: Settings
    candidates: list[Candidate]
    are_bursts: list[bool]


def reviewed_examples(
    folders: Iterable[Path], seed: int, threads: int, progress: Progress
) -> tuple[NDArray[np.void], list[str]]:
    """(row, LOOKS_A_ROW), and a warning for each stream that could not be read again."""
    streams: list[_Labelled] = []
    for folder in {path.resolve(): path for path in (results_folder(f) or f for f in folders)}.values():
        with open_store(folder, writes=False) as store:
            if not (labelled := list(_labelled(store))):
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


def _labelled(store: Store) -> Iterator[_Labelled]:
    query = "SELECT files, settings FROM inputs JOIN runs ON runs.id = run WHERE inputs.id = ?"
    rows = [(row, said) for row, said in verdicts(store, "bursts") if row["rejection"] != OUTSIDE_DATA]
    for input_id, alike in groupby(rows, lambda labelled: labelled[0]["input"]):
        files, chosen = map(json.loads, store.db.execute(query, [input_id]).fetchone())
        settings = Settings(
            chosen["dm_min"],
            chosen["dm_max"],
            chosen["snr_min"],
            tuple(map(tuple, chosen["zap_mhz"])),
            mask=Pinned(*chosen["mask"]) if chosen["mask"] else None,
        )
        searched, said = searched_of(store, input_id), {row["id"]: is_burst for row, is_burst in alike}
        pulses = {
            id_: pulse for id_, pulse in pulses_of(store, input_id, searched.observation) if id_ in said
        }
        found = {
            Path(file): _whereabouts(store, input_id, *map(Path, (file, name)))
            for file, name in zip(files, searched.files, strict=True)
        }
        yield _Labelled(
            [now or then for then, now in found.items()],
            [then for then, now in found.items() if not now and os.path.lexists(then)],
            searched.observation,
            settings,
            [pulses[id_].candidate for id_ in said],
            list(said.values()),
        )


def _whereabouts(store: Store, input_id: int, path: Path, as_named: Path) -> Path | None:
    digest = recorded_digest(store, input_id, path)
    return find_again(store, digest, path, as_named) if digest else path


def _reopened(labelled: _Labelled) -> tuple[Stream, float]:
    """Its files, and the seconds into them at which it began: a live search stores a stream in parts."""
    if labelled.changed:
        raise InputError(f"{labelled.changed[0]}: has changed since it was searched")
    stream, then = Stream(map(open_file, labelled.files)), labelled.observation
    now = stream.observation
    starts = [
        (then.start_day - header.start_day) * SECONDS_PER_DAY + then.start_seconds - header.start_seconds
        for header in (now, stream.files[0].retimed().observation)
    ]
    fitting = [s for s in starts if 0 <= round(s / now.tsamp_s) <= now.nsamples - then.nsamples]
    if not fitting or (now.nchan, now.tsamp_s) != (then.nchan, then.tsamp_s):
        raise InputError("has changed since it was searched")
    # A band of doubtful order may have been read the other way round.
    stream.observation = replace(now, freqs_mhz=then.freqs_mhz)
    return stream, fitting[0]


def _examples(labelled: _Labelled, rng: np.random.Generator, mapper: Mapper) -> Iterator[NDArray[np.void]]:
    (stream, start_s), settings = _reopened(labelled), labelled.settings
    plan = plan_search(stream.observation, settings.dm_min, settings.dm_max)
    pyramid = open_pyramid(masked(stream, settings.mask), plan, settings)
    candidates = [shifted(candidate, start_s) for candidate in labelled.candidates]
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
