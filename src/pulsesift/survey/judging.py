"""Judge folded candidates a few at a time, so that memory stays level and a bad file fails alone."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.fold import Fold
from pulsesift.formats.folded import read_fold
from pulsesift.pulsars.inputs import Prepared, prepare
from pulsesift.pulsars.model import Model, Verdict
from pulsesift.results.pulsar_output import as_in_table
from pulsesift.results.ranking import Screened, name_of
from pulsesift.threads import Mapper, thread_mapper

Source = Path | Fold
_BATCH, _BATCHES_AHEAD = 8, 64


@dataclass(frozen=True)
class Judged:
    row: Screened
    verdict: Verdict


def judge_all(
    sources: Iterable[Source], model: Model, threads: int | None, errors: list[InputError]
) -> Iterator[Judged]:
    """In the order given. Candidates that cannot be used add to `errors`."""
    with thread_mapper(threads) as mapper:
        for outcome in judge_batches(enumerate(sources), model, mapper):
            if isinstance(outcome, InputError):
                errors.append(outcome)
            else:
                yield outcome


def judge_batches(
    numbered: Iterable[tuple[int, Source]], model: Model, mapper: Mapper
) -> Iterator[Judged | InputError]:
    """One outcome for each candidate, in order."""
    remaining = iter(numbered)
    batches = iter(lambda: list(islice(remaining, _BATCH)), [])
    # Reading and preparing are many short NumPy calls, and threads that fight over the interpreter for them
    # are slower than one. So one thread prepares at a time, while the others run the network.
    turn = threading.Lock()
    while queued := list(islice(batches, _BATCHES_AHEAD)):
        yield from chain.from_iterable(mapper(partial(_judge_batch, model, turn), queued))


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
    outcomes: dict[int, Judged | InputError] = {}
    ready = []
    for index, source in batch:
        try:
            with turn:
                ready.append((index, source, prepared(source, index)))
        except InputError as error:
            # A fresh error holds no traceback, and with it none of the file's arrays.
            outcomes[index] = InputError(str(error))
    verdicts = model.judge([candidate.inputs for *_, candidate in ready])
    for (index, source, candidate), verdict in zip(ready, verdicts, strict=True):
        fold, file = candidate.fold, source if isinstance(source, Path) else None
        facts = (
            fold.period_s,
            fold.dm,
            candidate.snr,
            as_in_table(verdict.score),
            *verdict.heads[:-1].tolist(),
        )
        row = Screened(file, index, *facts, ra_deg=fold.ra_deg, dec_deg=fold.dec_deg, beam_deg=fold.beam_deg)
        outcomes[index] = Judged(row, verdict)
    return [outcomes[index] for index, _ in batch]
