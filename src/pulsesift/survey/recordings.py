"""The observations behind the paths that a user names: runs of raw files, and lone time series."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.formats import Stream
from pulsesift.formats.rfifind import masked
from pulsesift.formats.series import SERIES_SUFFIXES, SeriesFile, is_series, open_series
from pulsesift.progress import Progress
from pulsesift.pulsars.model import Model
from pulsesift.pulsars.search.baseline import centred, summed, without_drift
from pulsesift.pulsars.search.chain import Search, search_series, search_source
from pulsesift.pulsars.search.folding import Folding, fold_source
from pulsesift.pulsars.search.motion import Motion
from pulsesift.pulsars.search.settings import PeriodicSettings
from pulsesift.results.fold_folder import FoldFolder
from pulsesift.signal.gaps import blind_stretches
from pulsesift.survey.grouping import RAW_DATA, readings_of, streams_of
from pulsesift.survey.paths import Wanted, find_files, identity
from pulsesift.survey.remarks import remarks, require_usable
from pulsesift.threads import thread_mapper

_RAW_OR_SERIES = Wanted((*RAW_DATA.suffixes, *SERIES_SUFFIXES), RAW_DATA.unless)


@dataclass(frozen=True)
class Work:
    """All that one observation's task needs."""

    settings: PeriodicSettings
    threads: int
    model: Model
    folder: FoldFolder | None
    progress: Progress
    warn: Callable[[str], None]
    """Takes a line that need not name the file."""


class Raw:
    dm = np.nan
    """Of the dedispersion that has been done."""

    def __init__(self, stream: Stream) -> None:
        self.stream, self.warnings = stream, stream.warnings
        self.files, self.motion = [file.path for file in stream.files], Motion(stream.observation)

    def anywhere(self) -> "Raw":
        """With absolute paths, for a process in another working folder."""
        return Raw(self.stream.anywhere())

    def search(self, work: Work) -> Search:
        observation, settings = self.stream.observation, work.settings
        zapped = observation.touched_by(settings.zap_mhz)
        search = search_source(
            masked(self.stream, settings.mask),
            zapped,
            self.motion,
            settings,
            work.threads,
            work.folder.out if work.folder else None,
            work.progress,
        )
        assert search.plan and search.masks
        require_usable(search.masks, observation)
        notes = [*remarks(observation, settings.zap_mhz, settings.mask)]
        notes += blind_stretches(search.plan, search.masks)
        if search.plan.dm_max < settings.dm_max:
            notes.append(f"DM above {search.plan.dm_max:.4g} was not searched: its sweep outlasts the data")
        for note in notes:
            work.warn(note)
        return search

    def fold(self, foldings: Sequence[Folding], work: Work) -> None:
        observation = self.stream.observation
        with thread_mapper(work.threads) as mapper:
            masks = fold_source(
                masked(self.stream, work.settings.mask),
                observation.touched_by(work.settings.zap_mhz),
                foldings,
                mapper,
                lambda done: work.progress("Folding", done, observation.nsamples),
            )
        require_usable(masks, observation)
        for note in remarks(observation, work.settings.zap_mhz, work.settings.mask):
            work.warn(note)


class Series:
    def __init__(self, file: SeriesFile) -> None:
        self._file, self.dm, self.warnings = file, file.dm, file.warnings
        self.files, self.motion = [file.path], Motion(file.observation)

    def anywhere(self) -> "Series":
        return Series(replace(self._file, path=self._file.path.absolute()))

    @cached_property
    def _samples(self) -> NDArray[np.float32]:
        return centred(self._file.read())

    def search(self, work: Work) -> Search:
        return search_series(lambda: self._samples, self.dm, self.motion, work.settings)

    def fold(self, foldings: Sequence[Folding], work: Work) -> None:
        for done, folding in enumerate(foldings, 1):
            series = without_drift(summed(self._samples, folding.factor), folding.period_s / folding.tsamp_s)
            folding.add(series[:, None])
            work.progress("Folding", done, len(foldings))


Recording = Raw | Series


def find_recordings(paths: Iterable[str | os.PathLike[str]], errors: list[InputError]) -> list[Recording]:
    """Ordered by path. Raw files of one pointing are joined across short gaps."""
    raw, series = [], {}
    for path in find_files(paths, _RAW_OR_SERIES, errors):
        try:
            if is_series(path):
                # A .dat and its .inf name the same data.
                file = open_series(path)
                series[identity(file.path)] = Series(file)
            else:
                raw.append(path)
        except InputError as error:
            errors.append(error)
    streams = streams_of(raw, errors, bridges_gaps=True)
    recordings: list[Recording] = [*series.values()]
    recordings += (Raw(reading) for stream in streams for reading in readings_of(stream))
    return sorted(recordings, key=lambda recording: recording.files[0])
