"""The table from which `your_candmaker.py` cuts FETCH's images out of the raw files."""

import glob
from pathlib import Path

import numpy as np

from pulsesift.disk import write_whole
from pulsesift.formats.pulse_conventions import YOUR
from pulsesift.results.export.choosing import Scan, scans_of
from pulsesift.results.export.job import Job
from pulsesift.results.export.raw_data import RawData
from pulsesift.results.tables import write_csv

_COLUMNS = ("file", "snr", "stime", "width", "dm", "label", "chan_mask_path", "num_files")
_SEQUENCE_LETTERS = len("_0001")


def write_your(job: Job) -> None:
    raw, rows = RawData(job), []
    for scan in scans_of(job.store, job.ids):
        masks: dict[str, Path | str] = {"": ""}
        for burst in scan.bursts:
            with job.attempt():
                pulse, near = burst.pulse, raw.around(scan, burst)
                lag_s = YOUR.lag_s(pulse.dm, scan.observation)
                file, time_s = near.stream.locate(near.toa_s + lag_s)
                path, count = file.path, 1
                if first := _joined_from(scan, file.path):
                    path, count, time_s = first, len(scan.paths), scan.lead_s + burst.stream_s + lag_s
                elif len(near.stream.files) > 1:
                    job.warnings.append(f"{path}: `your` will see only part of a sweep that spans two files")
                mask = "".join(f"{channel}\n" for channel in np.flatnonzero(scan.left_out(burst)))
                if mask not in masks:
                    write_whole(written := job.destination.new(f"{scan.stem}_channels", ".txt"), mask)
                    masks[mask] = job.destination.folder.absolute() / written.name
                width = YOUR.their_width(pulse.width_ms / 1e3, scan.observation.tsamp_s)
                numbers = f"{pulse.snr:.2f}", f"{time_s:.7f}", width, f"{YOUR.their_dm(pulse.dm):.4f}"
                rows.append([path, *numbers, int(burst.is_confirmed), masks[mask], count])
    write_csv(job.destination.new("candidates", ".csv"), _COLUMNS, rows)


def _joined_from(scan: Scan, member: Path) -> Path | None:
    """The first file, if `your` would join just this stream: it takes all PSRFITS files of a like name."""
    if len(scan.paths) == 1 or member.suffix != ".fits" or scan.origin != scan.paths[0]:
        return None
    first = member.with_name(scan.paths[0].name)
    found = sorted(glob.glob(f"{str(first.with_suffix(''))[:-_SEQUENCE_LETTERS]}*fits"))  # noqa: PTH207 (as theirs)
    return first if found == [str(member.with_name(path.name)) for path in scan.paths] else None
