"""Search or fold many observations: each is a task, so a bad file fails alone and a run can be resumed."""

import json
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.formats.catalogue import Catalogue
from pulsesift.progress import Progress
from pulsesift.pulsars.model import SHIPPED, Model
from pulsesift.pulsars.search.settings import PeriodicSettings
from pulsesift.results.fold_folder import FOLDS, FoldFolder, remove_other_folds
from pulsesift.results.folded import Folded, PeriodicResult
from pulsesift.results.folder import claim_folder
from pulsesift.results.pulsar_output import PULSARS, prepare_pulsar_folder, write_pulsars
from pulsesift.results.store import open_store
from pulsesift.results.store.pulsars import add_candidate, fold_with_id
from pulsesift.survey.failures import naming_errors
from pulsesift.survey.ledger import Entry, Ledger
from pulsesift.survey.named import named_candidates
from pulsesift.survey.recordings import Recording, Work, find_recordings
from pulsesift.survey.workers import Crew, Station, completed


@dataclass(frozen=True)
class Order:
    """What to do with each observation."""

    command: str
    task: Callable[[Recording, Work], list[Folded]]
    settings: PeriodicSettings
    model: Path | None
    out: Path | None
    listed: object = None
    """Whatever else the task's result depends on."""


def run_all(
    paths: Iterable[str | os.PathLike[str]],
    order: Order,
    plots: bool,
    catalogue: Catalogue | None,
    crew: Crew,
    progress: Progress,
) -> PeriodicResult:
    """A search keeps and plots the views of the accepted candidates, and a fold those of all."""
    Model.load(order.model)
    if out := order.out:
        prepare_pulsar_folder(out)
        claim_folder(out, {}, [FOLDS])
    with open_store(out) as store:
        chosen = {name: value for name, value in vars(order.settings).items() if name != "memory_gb"}
        ledger = Ledger(
            store, "pulsars", order.command, {**chosen, "listed": order.listed}, order.model or SHIPPED
        )
        _bring_up_to_date(paths, order, ledger, crew, progress)
        errors, inputs = ledger.close(), ledger.inputs()
        rows: list[Folded] = []
        for id_, row in named_candidates(ledger, catalogue):
            assert isinstance(row, Folded)
            is_shown = row.is_pulsar or order.command == "fold"
            rows.append(replace(row, index=len(rows), fold=fold_with_id(store, id_) if is_shown else None))
        rows.sort(key=lambda row: (-row.score, -row.snr))
        # A mistyped path must not cost the results of an earlier run.
        if out and (inputs or not (out / PULSARS).exists()):
            plotted = plots * sum(row.fold is not None for row in rows)
            write_pulsars(out, rows, plotted, lambda row: row.fold, progress, are_ours=True)
            remove_other_folds(out, {row.pfd for row in rows} | _folds_of_others(ledger, order.command))
    warnings = dict.fromkeys(line for row in inputs for line in json.loads(row["warnings"]))
    seconds = tuple(row["duration_s"] for row in inputs)
    return PeriodicResult(tuple(rows), seconds, tuple(warnings), errors, ledger.skipped, ledger.redone)


def _bring_up_to_date(
    paths: Iterable[str | os.PathLike[str]], order: Order, ledger: Ledger, crew: Crew, progress: Progress
) -> None:
    failures: list[InputError] = []
    recordings = find_recordings(paths, failures)
    for failure in failures:
        ledger.fail(failure)
    # A series' header lies in another file, so it is part of the signature itself.
    entries = (
        ledger.entry(place, recording.files, (recording.dm, _header(recording)))
        for place, recording in enumerate(recordings)
    )
    due = [entry for entry in entries if not (_has_its_folds(ledger, entry) and ledger.claim(entry))]
    tasks = ((entry, recordings[entry.place].anywhere()) for entry in due)
    anywhere = replace(
        order, model=order.model and order.model.absolute(), out=order.out and order.out.absolute()
    )

    def add(task: tuple[Entry, Recording], outcome: tuple[list[Folded], list[str]] | InputError) -> None:
        entry = task[0]
        if isinstance(outcome, InputError):
            return ledger.fail(outcome, entry)
        recording, file, (rows, notes) = recordings[entry.place], entry.files[0], outcome
        warnings = [*recording.warnings, *(f"{file}: {note}" for note in notes)]
        input_id = ledger.add(entry, warnings, recording.motion.observation.duration_s)
        for row in rows:
            is_kept = order.out or row.is_pulsar or order.command == "fold"
            add_candidate(ledger.store, input_id, replace(row, file=file), row.fold if is_kept else None)

    for done, _ in enumerate(
        ledger.record(completed(partial(_run, anywhere), tasks, crew, progress), add), 1
    ):
        progress("Observations", done, len(due))


def _folds_of_others(ledger: Ledger, command: str) -> set[str]:
    """A quick `fold` must not cost the folds of a long search, whose table a rerun then brings back."""
    query = (
        "SELECT pfd FROM pulsars JOIN inputs ON inputs.id = input JOIN runs ON runs.id = run"
        " WHERE command != ? AND pfd IS NOT NULL"
    )
    return {pfd for (pfd,) in ledger.store.db.execute(query, [command])}


def _header(recording: Recording) -> object:
    header = recording.motion.observation
    return header.is_rising, [getattr(header, f.name) for f in fields(header) if f.name != "freqs_mhz"]


def _has_its_folds(ledger: Ledger, entry: Entry) -> bool:
    """They go when another run replaces them, or when the user tidies up."""
    out = ledger.store.folder
    rows = ledger.store.db.execute("SELECT pfd FROM pulsars WHERE input = ?", [ledger.finished_id(entry)])
    return out is not None and all((out / row["pfd"]).is_file() for row in rows.fetchall())


def _run(order: Order, task: tuple[Entry, Recording], station: Station) -> tuple[list[Folded], list[str]]:
    (entry, recording), notes = task, list[str]()
    folder = FoldFolder(order.out, entry.signature[:8]) if order.out else None
    work = Work(
        order.settings, station.threads, Model.load(order.model), folder, station.progress, notes.append
    )
    with naming_errors(recording.files):
        return order.task(recording, work), notes
