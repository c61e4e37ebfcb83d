"""Search a filterbank that arrives through a pipe."""

import time
from threading import Event
from typing import IO

from pulsesift.errors import InputError
from pulsesift.formats.pipe import FilterbankPipe, Intake
from pulsesift.survey.live.journal import PIPE
from pulsesift.survey.live.pace import Pace
from pulsesift.survey.live.parts import Piece
from pulsesift.survey.live.search import LiveSearch, Shared


def search_pipe(stream: IO[bytes], shared: Shared, stop: Event) -> None:
    """Until its end or `stop`. A stream that cannot even be begun raises, and leaves the results alone."""
    journal, intake = shared.journal, Intake(stream)
    try:
        try:
            pipe = FilterbankPipe(journal.stream_name(), intake, stop)
        except InputError as error:
            if stop.is_set():
                return journal.resume()
            raise InputError(f"standard input: {error}") from None
        search = LiveSearch(pipe.path, pipe.observation, shared)
        journal.resume()
        search.enter(Piece(pipe, 0, is_own=True, signature=PIPE))
        try:
            _follow(pipe, intake, search, Pace(journal), stop)
            if len(intake) and not stop.is_set():
                pipe.warn(f"cut short in mid-spectrum: data end after {pipe.observation.duration_s:.6g} s")
            search.finish(is_whole=True)
            if intake.problem:
                raise InputError(f"{pipe.path}: {intake.problem}")
        except InputError as error:
            journal.fail(pipe.path, error)
    finally:
        intake.end()


def _follow(pipe: FilterbankPipe, intake: Intake, search: LiveSearch, pace: Pace, stop: Event) -> None:
    behind_s = 0.0
    while not intake.has_ended or pipe.has_more:
        if stop.is_set():
            intake.end()
        asked_at, block, taken_at = time.monotonic(), pipe.take(search.wanted), time.monotonic()
        if block:
            search.add(block, taken_at)
            behind_s -= len(block.samples) * pipe.observation.tsamp_s
        search.look(has_more=2 * len(intake) >= intake.room)
        # The writer's queue cannot be seen, so this is the delay of one that writes in real time.
        behind_s = max(behind_s + (time.monotonic() - taken_at) - (taken_at - asked_at), 0)
        pace.note(behind_s)
