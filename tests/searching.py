"""Run the real command on simulated files."""

import csv
import math
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from pulsesift.cli import app
from pulsesift.formats import write_filterbank
from pulsesift.simulate import TELESCOPES, Burst, Simulation

STANDARD = TELESCOPES["small"].observation(8)
FALLING = replace(
    STANDARD, freqs_mhz=np.linspace(1500, 1248, 64), channel_width_mhz=4, tsamp_s=2.5e-4, nsamples=8192
)
RISING = replace(FALLING, freqs_mhz=FALLING.freqs_mhz[::-1].copy())
PULSE = Burst(300, 3.0, 20, 2e-3)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def read_texts(path):
    with path.open(newline="", encoding="utf-8", errors="surrogateescape") as file:
        return list(csv.DictReader(file))


def read_table(path):
    def value(text):
        try:
            return float(text)
        except ValueError:
            return text

    return [{name: value(text) for name, text in row.items()} for row in read_texts(path)]


@dataclass
class Outcome:
    rows: list
    status: int
    messages: str
    out: Path


def outcome_of(command, table_name, folder, *arguments, plots=False):
    result = run(command, *arguments, "-o", folder / "out", "--plots" if plots else "--no-plots")
    table = folder / "out" / table_name
    rows = read_table(table) if table.exists() or not result.exit_code else []
    return Outcome(rows, result.exit_code, result.stderr, folder / "out")


search = partial(outcome_of, "search", "bursts.csv")


def standard(bursts=(PULSE,), interference=(), seed=0, **header):
    return Simulation(replace(STANDARD, **header), bursts, interference, seed)


def brief(bursts=(PULSE,), interference=(), **header):
    """The standard data, ending half a second after the last sweep."""
    end_s = max(burst.toa_s + burst.dm * STANDARD.unit_sweep_s + burst.width_s for burst in bursts) + 0.5
    nsamples = 1024 * math.ceil(end_s / STANDARD.tsamp_s / 1024)
    return standard(bursts, interference, nsamples=min(nsamples, STANDARD.nsamples), **header)


def half_sample_delays(nchan, nsamples, dm):
    """A set-up in which, at this DM, channel `i` lags the highest by `i - 1/2` samples."""
    lags_s = np.maximum(np.arange(nchan) - 0.5, 0) * 1e-3
    freqs_mhz = (lags_s / (4148.808 * dm) + 1500.0**-2) ** -0.5
    return replace(FALLING, freqs_mhz=freqs_mhz, channel_width_mhz=1, tsamp_s=1e-3, nsamples=nsamples)


def search_source(folder, source, *arguments, write=write_filterbank, plots=False):
    folder.mkdir(exist_ok=True)
    write(folder / "data.fil", source)
    outcome = search(folder, folder / "data.fil", *arguments, plots=plots)
    assert outcome.status == 0, outcome.messages
    return outcome


def assert_found(rows, tracks, observation=STANDARD, snr_kept=1.0):
    """One row a burst, right in time and DM to within a width, and in S/N to within 15% and the noise."""
    assert len(rows) == len(tracks), rows
    unclaimed = list(rows)
    for track in tracks:
        row = min(unclaimed, key=lambda row: abs(row["toa_s"] - track.centre_s))
        unclaimed.remove(row)
        width_s = max(track.boxcar_width_s, observation.tsamp_s)
        assert row["toa_s"] == pytest.approx(track.centre_s, abs=width_s)
        assert row["dm"] == pytest.approx(track.burst.dm, abs=width_s / observation.unit_sweep_s)
        if snr_kept:
            assert row["snr"] == pytest.approx(snr_kept * track.burst.snr, rel=0.15, abs=3)
