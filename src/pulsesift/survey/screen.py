"""Screen many folded candidates: a few hundred are a task, and each is an input of its own in the store."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.fold import Fold
from pulsesift.formats.catalogue import Catalogue
from pulsesift.progress import Progress
from pulsesift.pulsars.model import SHIPPED, Model
from pulsesift.results.pulsar_output import PULSARS, prepare_pulsar_folder, write_pulsars
from pulsesift.results.ranking import Ranking, Screened, ScreenResult
from pulsesift.results.store import open_store
from pulsesift.results.store.pulsars import add_candidate, candidate_at, fold_with_id
from pulsesift.survey.fold_sources import find_sources, listed
from pulsesift.survey.judging import Source, judge_batches, prepared
from pulsesift.survey.ledger import Entry, Ledger
from pulsesift.survey.named import named_candidates
from pulsesift.survey.workers import Crew, Station, completed
from pulsesift.threads import thread_count

_TASK_CANDIDATES, _CANDIDATES_A_WORKER = 256, 1000
"""Fewer than the latter would not pay for a worker's start."""
Task = list[tuple[Entry, Source]]


def screen_all(
    given: Iterable[object],
    out: Path | None,
    plots: bool,
    model: Path | None,
    decision: str | None,
    catalogue: Catalogue | None,
    crew: Crew,
    progress: Progress,
) -> ScreenResult:
    """`given` holds files, folders and folds."""
    decision = Model.load(model, decision).decision
    if out:
        prepare_pulsar_folder(out)
    with open_store(out) as store:
        ledger = Ledger(store, "pulsars", "screen", {"decision": decision}, model or SHIPPED)
        _bring_up_to_date(
            given, partial(_judge, model and model.absolute(), decision), ledger, crew, progress
        )
        errors = list(ledger.close())
        ranking = Ranking(row for _, row in named_candidates(ledger, catalogue))
        if not ranking and not errors:
            raise InputError("no candidates to screen")

        def fold_of(row: Screened) -> Fold | None:
            try:
                return prepared(row.file or fold_with_id(store, candidate_at(store, row.index))).fold
            except InputError as error:
                errors.append(str(error))
                return None

        # A mistyped path must not cost the results of an earlier run.
        if out and (ranking or not (out / PULSARS).exists()):
            write_pulsars(out, ranking, plots * ranking.accepted, fold_of, progress)
    return ScreenResult(ranking, tuple(errors), ledger.skipped, ledger.redone)


def _bring_up_to_date(
    given: Iterable[object], work: Callable, ledger: Ledger, crew: Crew, progress: Progress
) -> None:
    failures: list[InputError] = []
    sources: Iterable[Source] = find_sources(given, failures)
    # An iterator is read a little at a time, so its length stays unknown.
    total = len(sources := listed(sources)) if isinstance(given, Sized) else 0
    due = _due(sources, ledger)
    # Only as many are looked at as it takes to see whether workers would pay.
    first = list(islice(due, _CANDIDATES_A_WORKER * thread_count(crew.threads) * bool(total)))
    crew = crew.for_light_tasks(sum(isinstance(source, Path) for _, source in first) // _CANDIDATES_A_WORKER)
    done, alone = 0, list[Task]()

    def add(task: Task, outcomes: list[Screened | InputError] | InputError) -> None:
        nonlocal done
        if isinstance(outcomes, InputError) and len(task) > 1:
            if crew.is_local:
                raise outcomes
            # One of them may have killed its worker.
            alone.extend([candidate] for candidate in task)
            return
        each = [outcomes] if isinstance(outcomes, InputError) else outcomes
        for (entry, source), outcome in zip(task, each, strict=True):
            _add(ledger, entry, source, outcome)
        done += len(task)

    def run(tasks: Iterable[Task]) -> None:
        for _ in ledger.record(completed(work, tasks, crew), add):
            progress("Screening", done + ledger.skipped, max(total, done + ledger.skipped))

    run(_tasks(chain(first, due), ledger))
    if alone:
        run(alone)
    for failure in failures:
        ledger.fail(failure)


def _tasks(due: Iterator[tuple[Entry, Source]], ledger: Ledger) -> Iterator[Task]:
    while task := list(islice(due, _TASK_CANDIDATES)):
        # Finding them has claimed the finished ones between.
        ledger.save(now=True)
        yield task


def _due(sources: Iterable[Source], ledger: Ledger) -> Iterator[tuple[Entry, Source]]:
    """Arrays cannot be known again, so they are always due."""
    for place, source in enumerate(sources):
        if isinstance(source, Fold):
            yield ledger.entry(place, (), uuid.uuid4()), source
        elif not ledger.claim(entry := ledger.entry(place, [source])):
            yield entry, source.absolute()


def _judge(model: Path | None, decision: str, task: Task, station: Station) -> list[Screened | InputError]:
    numbered = [(entry.place, source) for entry, source in task]
    outcomes = judge_batches(numbered, Model.load(model, decision), station.mapper)
    return [outcome if isinstance(outcome, InputError) else outcome.row for outcome in outcomes]


def _add(ledger: Ledger, entry: Entry, source: Source, outcome: Screened | InputError) -> None:
    if isinstance(outcome, InputError):
        ledger.fail(outcome, entry)
    elif isinstance(source, Fold):
        is_plotted = ledger.store.folder and outcome.is_pulsar
        add_candidate(ledger.store, ledger.add(entry), outcome, source if is_plotted else None)
    else:
        add_candidate(ledger.store, ledger.add(entry), replace(outcome, file=entry.files[0]))
