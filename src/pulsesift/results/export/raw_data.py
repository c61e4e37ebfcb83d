"""Find a burst's raw files again, and make sure that they are the ones that were searched."""

import math
import os
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pulsesift.errors import InputError
from pulsesift.formats import RawFile, Stream, open_file
from pulsesift.home import shared_ending
from pulsesift.observation import SECONDS_PER_DAY
from pulsesift.results.export.choosing import Burst, Scan
from pulsesift.results.export.job import Job

# Each join of two files may be off by half a sample, and a date in one float by a microsecond.
_SLACK_SAMPLES, _SLACK_S = 4, 1e-5


@dataclass(frozen=True)
class Nearby:
    """The files around one burst."""

    stream: Stream
    toa_s: float
    """The burst's centre at the highest channel, from the start of `stream`."""


class RawData:
    """Only files that a burst needs are opened, since users often keep no others."""

    def __init__(self, job: Job) -> None:
        self._warnings = job.warnings
        self._moved: dict[str, list[Path]] = defaultdict(list)
        for folder, _, names in os.walk(job.request.data) if job.request.data else ():
            for name in names:
                self._moved[name].append(Path(folder, name).absolute())

    def path_now(self, path: Path) -> Path:
        """Of several files of its name, the one whose folders are named most like its old ones."""
        matches = defaultdict(list)
        for match in self._moved.get(path.name, [path]):
            matches[shared_ending(match, path)].append(match)
        best, *others = sorted(matches[max(matches)])
        if others:
            raise InputError(f"{path}: may now be {best} or {others[0]}; name one's folder with --data")
        return best

    def around(self, scan: Scan, burst: Burst, before_s: float = 0, after_s: float = 0) -> Nearby:
        """The files that hold the sweep and these times on either side, as far as there are any."""
        if burst.path not in scan.paths:
            raise InputError(f"{burst.path}: is not among the files stored with its burst; search again")
        own, toa_s = scan.paths.index(burst.path), burst.pulse.toa_s
        files = [self._open(scan, burst, own, toa_s, False)]
        left_s = files[0].observation.duration_s - toa_s
        try:
            for index in range(own + 1, len(scan.paths)):
                if left_s < burst.sweep_s + after_s:
                    files.append(self._open(scan, burst, index, -left_s, False))
                    left_s += files[-1].observation.duration_s
        except InputError as error:
            if left_s < burst.sweep_s:
                raise
            self._warnings.append(f"went without a file that follows a burst: {error}")
        try:
            for index in reversed(range(own)):
                if toa_s < before_s:
                    files.insert(0, self._open(scan, burst, index, toa_s, True))
                    toa_s += files[0].observation.duration_s
        except InputError as error:
            self._warnings.append(f"went without a file that precedes a burst: {error}")
        stream = Stream(files)
        # A header that cannot say which way its band runs was searched both ways.
        stream.observation = replace(stream.observation, freqs_mhz=scan.observation.freqs_mhz)
        return Nearby(stream, toa_s)

    def _open(self, scan: Scan, burst: Burst, index: int, toa_s: float, from_end: bool) -> RawFile:
        """The stream's file `index`, from whose start or end the burst should lie `toa_s`."""
        then, path = scan.observation, self.path_now(scan.paths[index])
        if not os.path.lexists(path):
            raise InputError(f"{path}: is gone; if it has moved, name its folder with --data")
        file = open_file(path)
        now, slack_s = file.observation, _SLACK_SAMPLES * then.tsamp_s + _SLACK_S
        toa_s += from_end * now.duration_s
        file = min(file, file.retimed(), key=lambda file: abs(file.observation.mjd(toa_s) - burst.pulse.mjd))
        surplus = (burst.stream_s - toa_s + now.duration_s - then.duration_s) / then.tsamp_s
        agreements = {
            "channels": now.nchan == then.nchan
            and np.allclose(np.sort(now.freqs_mhz), np.sort(then.freqs_mhz), rtol=0, atol=1e-5),
            "sampling": np.isclose(now.tsamp_s, then.tsamp_s, 1e-9, 0) and now.nbits == then.nbits,
            "beam": now.beam == then.beam,
            "start": abs(file.observation.mjd(toa_s) - burst.pulse.mjd) * SECONDS_PER_DAY <= slack_s,
            "length": index < len(scan.paths) - 1 or -0.5 < surplus < (math.inf if scan.is_live else 0.5),
        }
        if changes := [name for name, agrees in agreements.items() if not agrees]:
            raise InputError(
                f"{path}: differs in its {changes[0]} from the file that was searched; search again"
            )
        if not scan.is_live and path.stat().st_mtime > scan.searched_unix_s:
            note = f"{path}: has been written since the search"
            if path.name not in self._moved:
                raise InputError(f"{note}; search again, or name its folder with --data to use it as it is")
            self._warnings.append(f"{note}, though its header is the same")
        return file
