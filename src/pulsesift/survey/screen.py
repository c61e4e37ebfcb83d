"""Screen many folded candidates: a few hundred are a task, and each is an input of its own in the store."""

import os
import sqlite3
import uuid
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.fold import Fold
from pulsesift.formats.catalogue import Catalogue
from pulsesift.formats.folded import SUFFIXES, is_plot_of_another
from pulsesift.home import home_path
from pulsesift.progress import Progress
from pulsesift.pulsars.model import SHIPPED, Model
from pulsesift.results.pulsar_output import PULSARS, prepare_pulsar_folder, write_pulsars
from pulsesift.results.ranking import Ranking, Screened, ScreenResult
from pulsesift.results.stamp import is_stamped
from pulsesift.results.store import open_store
from pulsesift.results.store.pulsars import add_candidate, candidate_at, fold_with_id
from pulsesift.survey.judging import Source, judge_batches, prepared
from pulsesift.survey.ledger import Entry, Ledger
from pulsesift.survey.named import named_candidates
from pulsesift.survey.paths import Wanted, files_under, identity
from pulsesift.survey.remarks import as_named
from pulsesift.survey.workers import Crew, Station, completed
from pulsesift.threads import thread_count

_TASK_CANDIDATES, _CANDIDATES_A_WORKER = 256, 1000
"""Fewer than the latter would not pay for a worker's start."""
Task = list[tuple[Entry, Source]]


def _is_not_a_candidate(folder: str, name: str, names: set[str]) -> bool:
    """The plot of a candidate that is there itself, or a plot or mask of ours."""
    return is_plot_of_another(name, names) or (
        name.endswith((".png", ".npz")) and is_stamped(Path(folder, name))
    )


CANDIDATES = Wanted(SUFFIXES, unless=_is_not_a_candidate)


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
    total = sum(1 for _ in _sources(given, [])) if isinstance(given, Sized) else 0
    due = _due(_distinct(_sources(given, failures)), ledger)
    # Only as many are looked at as it takes to see whether workers would pay.
    first = list(islice(due, _CANDIDATES_A_WORKER * thread_count(crew.threads) * bool(total)))
    crew = crew.for_light_tasks(sum(isinstance(source, Path) for _, source in first) // _CANDIDATES_A_WORKER)
    due = chain(first, due)
    tasks: Iterable[Task] = iter(lambda: list(islice(due, _TASK_CANDIDATES)), [])
    done = 0
    while tasks:
        alone: list[Task] = []
        for task, outcomes in completed(work, tasks, crew):
            ledger.require_same_model()
            if isinstance(outcomes, InputError) and len(task) > 1:
                if crew.is_local:
                    raise outcomes
                # One of them may have killed its worker.
                alone += ([candidate] for candidate in task)
                continue
            each = [outcomes] if isinstance(outcomes, InputError) else outcomes
            for (entry, source), outcome in zip(task, each, strict=True):
                _add(ledger, entry, source, outcome)
            ledger.save(now=True)
            done += len(task)
            progress("Screening", done + ledger.skipped, max(total, done + ledger.skipped))
        tasks = alone
    for failure in failures:
        ledger.fail(failure)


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
        ledger.fail(as_named(outcome, entry.files) if entry.files else outcome, entry)
    elif isinstance(source, Fold):
        is_plotted = ledger.store.folder and outcome.is_pulsar
        add_candidate(ledger.store, ledger.add(entry), outcome, source if is_plotted else None)
    else:
        add_candidate(ledger.store, ledger.add(entry), replace(outcome, file=entry.files[0]))


def _sources(given: Iterable[object], errors: list[InputError]) -> Iterator[Source]:
    for source in given:
        if isinstance(source, Fold):
            yield source
        elif isinstance(source, str | os.PathLike):
            yield from files_under(home_path(source), CANDIDATES, errors)
        else:
            raise InputError(f"a candidate is a path or a pulsesift.Fold, not {type(source).__name__}")


def _distinct(sources: Iterable[Source]) -> Iterator[Source]:
    """Each file once. Those already met are listed on disk."""
    with closing(sqlite3.connect("")) as met:
        met.execute("CREATE TABLE met (file PRIMARY KEY) WITHOUT ROWID")
        for source in sources:
            if (
                isinstance(source, Fold)
                or met.execute("INSERT OR IGNORE INTO met VALUES (?)", [ascii(identity(source))]).rowcount
            ):
                yield source
