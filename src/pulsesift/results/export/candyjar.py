"""CandyJar's `candidates.csv`, and the plots that it shows, in PulsarX's conventions."""

import math
import os
import re
import sqlite3
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from pulsesift.errors import InputError
from pulsesift.formats import angles, open_file
from pulsesift.formats.timing import DM_PER_TIMING_DM
from pulsesift.observation import SECONDS_PER_DAY, Observation, date_of
from pulsesift.results.export.job import Job
from pulsesift.results.export.raw_data import RawData
from pulsesift.results.export.sky import galactic_deg
from pulsesift.results.folder import portable_stem
from pulsesift.results.pulsar_plot import PulsarSheet
from pulsesift.results.sheet import house_style
from pulsesift.results.store.database import number
from pulsesift.results.store.pulsars import candidate_of, fold_with_id
from pulsesift.results.tables import as_number, as_text, write_csv

_COLUMNS = (
    "pointing_id,beam_id,beam_name,source_name,ra,dec,gl,gb,mjd_start,utc_start,f0_user,f0_opt,f0_opt_err,"
    "f1_user,f1_opt,f1_opt_err,acc_user,acc_opt,acc_opt_err,dm_user,dm_opt,dm_opt_err,sn_fft,sn_fold,pepoch,"
    "maxdm_ymw16,dist_ymw16,pics_trapum_ter5,pics_palfa,png_path,metafile_path,filterbank_path,"
    "candidate_tarball_path,tobs"
)
_HEADER_WORDS = re.compile(r"(?<=pointing)_(?=id)|(?<=utc)_(?=start)")
"""CandyJar takes any line with one of these words for the header."""
_ROW = (
    "SELECT p.*, duration_s, v.id AS views FROM pulsars AS p JOIN inputs ON inputs.id = input"
    " LEFT JOIN pulsar_views AS v ON v.id = p.id WHERE p.id = ?"
)


def write_candyjar(job: Job) -> None:
    raw, lines = RawData(job), []
    with house_style():
        sheet = PulsarSheet()
        for pointing, ids in enumerate(job.ids.values(), 1):
            rows = [job.store.db.execute(_ROW, [id_]).fetchone() for id_ in ids]
            header = _header(raw, rows[0])
            for row in rows:
                with job.attempt():
                    cells = _place(row, header) | _spin(row) | {"png_path": _draw(job, sheet, row)}
                    cells |= {"pointing_id": pointing, "pics_palfa": row["score"]}
                    lines.append((row["score"], [_cell(cells.get(name, 0)) for name in _COLUMNS.split(",")]))
    ranked = [line for _, line in sorted(lines, key=lambda line: -line[0])]
    write_csv(job.destination.new("candidates", ".csv"), _COLUMNS.split(","), ranked)


def _header(raw: RawData, row: sqlite3.Row) -> Observation | None:
    """Only the raw file knows the source's name and the beam. A fold or a time series has no such file."""
    with suppress(InputError):
        return open_file(raw.path_now(Path(os.fsdecode(row["path"])))).observation
    return None


def _place(row: sqlite3.Row, header: Observation | None) -> dict[str, float | str]:
    path = os.fsdecode(row["path"])
    ra_deg, dec_deg, beam = row["ra_deg"] or 0, row["dec_deg"] or 0, (header and header.beam) or 0
    gl, gb = (0, 0) if row["ra_deg"] is None else galactic_deg(ra_deg, dec_deg)
    start_mjd = row["epoch_mjd"] - (row["duration_s"] or 0) / 2 / SECONDS_PER_DAY if row["epoch_mjd"] else 0
    return {
        "beam_id": beam,
        "beam_name": f"cfbf{beam:05d}",
        "source_name": _text((header and header.source) or Path(path).stem or "unknown"),
        "ra": angles.format_ra(ra_deg),
        "dec": angles.format_dec(dec_deg),
        "gl": gl,
        "gb": gb,
        "mjd_start": start_mjd,
        # CandyJar groups candidates by the second, which rounding must not bring forward.
        "utc_start": date_of(start_mjd + 1e-9).isoformat(timespec="seconds"),
        "metafile_path": "none.meta",
        "filterbank_path": _text(path or "none"),
        "candidate_tarball_path": "none",
        "tobs": number(row["duration_s"]),
    }


def _spin(row: sqlite3.Row) -> dict[str, float | str]:
    f0 = 1 / (row["period_s"] or math.nan)
    found = {
        "f0": f0,
        "f1": -number(row["pdot"]) * f0**2,
        "acc": number(row["accel_m_s2"]),
        # A screened candidate has kept the DM of its own file.
        "dm": number(row["dm"]) / (1 if row["pfd"] is None else DM_PER_TIMING_DM),
    }
    return {
        **{f"{name}_{stage}": value for name, value in found.items() for stage in ("user", "opt")},
        "f0_opt_err": number(row["period_err_s"]) * f0**2,
        "dm_opt_err": number(row["dm_err"]),
        "sn_fft": number(row["sigma"]),
        "sn_fold": number(row["snr"]),
        "pepoch": number(row["epoch_mjd"]),
    }


def _draw(job: Job, sheet: PulsarSheet, row: sqlite3.Row) -> str:
    """The plot's name, by which CandyJar also saves labels; so a row has one even without a plot."""
    candidate = candidate_of(row)
    stem = _HEADER_WORDS.sub("-", portable_stem(candidate.name))
    path = job.destination.new(f"{row['id']:07d}_{stem}", ".png")
    if row["pfd"] is not None and row["views"] is None:
        job.warnings.append("rejected folds have no plots, since the search did not keep their views")
        return path.name
    try:
        sheet.draw(path, candidate, fold_with_id(job.store, row["id"]))
    except InputError as error:
        job.warnings.append(f"drew no plot: {error}")
    return path.name


def _text(text: str) -> str:
    """Percent-encoded, since CandyJar splits at every comma and knows no quotes."""
    return as_text(_HEADER_WORDS.sub("%5F", quote(os.fsencode(text), safe="/+ :()[]")))


def _cell(value: float | str) -> str:
    """CandyJar cannot read an empty number."""
    return value if isinstance(value, str) else as_number(value + 0, ".15g") or "0"
