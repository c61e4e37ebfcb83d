"""Screen many folded candidates, a few at a time, so that memory stays level and a bad file fails alone."""

import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sized
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.fold import Fold
from pulsesift.formats.folded import SUFFIXES, is_plot_of_another, read_fold
from pulsesift.home import home_path
from pulsesift.progress import Progress
from pulsesift.pulsars.inputs import Prepared, prepare
from pulsesift.pulsars.model import Model, Verdict
from pulsesift.results.pulsar_output import PULSARS, as_in_table, prepare_pulsar_folder, write_pulsars
from pulsesift.results.ranking import Ranking, Screened, ScreenResult, name_of
from pulsesift.results.stamp import is_stamped
from pulsesift.survey.paths import Wanted, files_under, identity
from pulsesift.threads import thread_mapper

Source = Path | Fold
_BATCH, _BATCHES_AHEAD = 8, 64


def _is_not_a_candidate(folder: str, name: str, names: set[str]) -> bool:
    """The plot of a candidate that is there itself, or a plot or mask of ours."""
    return is_plot_of_another(name, names) or (
        name.endswith((".png", ".npz")) and is_stamped(Path(folder, name))
    )


CANDIDATES = Wanted(SUFFIXES, unless=_is_not_a_candidate)


@dataclass(frozen=True)
class Judged:
    source: Source
    row: Screened
    verdict: Verdict


def screen_all(
    given: Iterable[object],
    out: Path | None,
    plots: bool,
    model: Model,
    threads: int | None,
    progress: Progress,
) -> ScreenResult:
    """`given` holds files, folders and folds."""
    errors: list[InputError] = []
    accepted_folds: dict[int, Fold] = {}
    if out:
        prepare_pulsar_folder(out)
    total = sum(1 for _ in _sources(given, [])) if isinstance(given, Sized) else 0

    def rows() -> Iterator[Screened]:
        for judged in judge_all(_distinct(_sources(given, errors)), model, threads, errors):
            if out and plots and judged.row.is_pulsar and isinstance(judged.source, Fold):
                accepted_folds[judged.row.index] = judged.source
            yield judged.row
            progress("Screening", judged.row.index + 1, max(total, judged.row.index + 1))

    def fold_of(row: Screened) -> Fold | None:
        try:
            return prepared(row.file or accepted_folds[row.index], row.index).fold
        except InputError as error:
            errors.append(error)
            return None

    try:
        ranking = Ranking(rows())
    except sqlite3.OperationalError as error:
        raise InputError(f"the temporary folder cannot hold the ranking: {error}") from error
    if not ranking and not errors:
        raise InputError("no candidates to screen")
    # A mistyped path must not cost the results of an earlier run.
    if out and (ranking or not (out / PULSARS).exists()):
        write_pulsars(out, ranking, plots * ranking.accepted, fold_of, progress)
    return ScreenResult(ranking, tuple(map(str, errors)))


def judge_all(
    sources: Iterable[Source], model: Model, threads: int | None, errors: list[InputError]
) -> Iterator[Judged]:
    """In the order given. Candidates that cannot be used add to `errors`."""
    numbered = enumerate(sources)
    batches = iter(lambda: list(islice(numbered, _BATCH)), [])
    # Reading and preparing are many short NumPy calls, and threads that fight over the interpreter for them
    # are slower than one. So one thread prepares at a time, while the others run the network.
    turn = threading.Lock()
    with thread_mapper(threads) as mapper:
        running: Iterable[list[Judged | InputError]] = ()
        while True:
            # The next batches are queued before the last are collected, so that no thread waits.
            queued = list(islice(batches, _BATCHES_AHEAD))
            finishing, running = running, mapper(partial(_judge_batch, model, turn), queued)
            for outcome in chain.from_iterable(finishing):
                if isinstance(outcome, InputError):
                    errors.append(outcome)
                else:
                    yield outcome
            if not queued:
                return


def prepared(source: Source, index: int = 0) -> Prepared:
    """Whatever goes wrong becomes an `InputError` that names the candidate."""
    fold = source if isinstance(source, Fold) else read_fold(source)
    try:
        return prepare(fold)
    except Exception as error:
        cause = error if isinstance(error, InputError) else f"screening failed with {error!r}"
        raise InputError(
            f"{name_of(source if isinstance(source, Path) else None, index)}: {cause}"
        ) from error


def _judge_batch(
    model: Model, turn: AbstractContextManager[bool], batch: list[tuple[int, Source]]
) -> list[Judged | InputError]:
    outcomes: list[Judged | InputError] = []
    inputs, known = [], []
    for index, source in batch:
        try:
            with turn:
                candidate = prepared(source, index)
        except InputError as error:
            # A fresh error holds no traceback, and with it none of the file's arrays.
            outcomes.append(InputError(str(error)))
            continue
        inputs.append(candidate.inputs)
        known.append((source, (index, candidate.fold.period_s, candidate.fold.dm, candidate.snr)))
    for (source, facts), verdict in zip(known, model.judge(inputs), strict=True):
        score = as_in_table(verdict.score)
        row = Screened(
            source if isinstance(source, Path) else None, *facts, score, *verdict.heads[:-1].tolist()
        )
        outcomes.append(Judged(source, row, verdict))
    return outcomes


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
