"""No header costs more than its data are worth: it is refused at once, or searched."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from refusing import run_capped
from searching import run
from test_formats_filterbank import frequency_table, make_filterbank, noise, text
from test_formats_psrfits import header_bytes, levels, make_psrfits
from test_formats_series import INF, make_dat, make_tim

CAPPED_COMMANDS = """
import json, sys
from pulsesift.cli import app
for command in json.loads(sys.argv[1]):
    assert app([*command, "-o", "out", "--threads", "1"], standalone_mode=False) == 1
"""


def files_past_each_limit(folder):
    """Each path, and the words that must name its limit."""
    data = noise(32, 8).astype("u1")
    for name, keys, words in [
        ("channels", {"nchans": 2**31 - 1}, "2 to 65536"),
        ("ifs", {"nifs": 2**31 - 1}, "1 to 4"),
        ("header", {"extra": frequency_table(np.arange(105_000))}, "limit of 2 MiB"),
        ("text", {"source_name": "x" * 4097}, "limit of 4096 bytes"),
        ("keys", {"extra": (text("odd") + bytes(4)) * 101}, "over 100 unknown keys"),
        ("band", {"fch1": 0.1, "foff": 100.0}, "limit of a factor 32"),
        ("sweep", {"fch1": 45.0, "foff": 4.0, "tsamp": 1e-9}, "limit of 256 times"),
    ]:
        yield make_filterbank(folder / f"{name}.fil", data, **keys), words
    for name, cards, words in [
        ("cards", {f"K{number}": 0 for number in range(7200)}, "limit of 7,200 cards"),
        ("columns", {"TFIELDS": 10**9}, "limit of 999"),
        ("axes", {"NAXIS": 10**9}, "limit of 999"),
        ("row", {"NAXIS1": 2**32 + 1}, "limit of 4 GiB"),
    ]:
        yield make_psrfits(folder / f"{name}.fits", levels(), **cards), words
    extensions = folder / "extensions.fits"
    empty = header_bytes({"XTENSION": "'IMAGE'", "NAXIS": 0})
    extensions.write_bytes(header_bytes({"SIMPLE": "T", "NAXIS": 0}) + 101 * empty)
    yield extensions, "limit of 100"


def series_past_each_limit(folder):
    yield make_tim(folder / "a.tim", np.zeros(8, "f4"), extra=text("FREQUENCY_END") * 2**17), "limit of 2 MiB"
    yield make_dat(folder, "()" * 2**15 + INF).with_suffix(".inf"), "65,536 characters"


def test_each_limit_is_named_at_once_in_little_memory(tmp_path):
    raw, series = dict(files_past_each_limit(tmp_path)), dict(series_past_each_limit(tmp_path))
    commands = [["search", *raw], ["periodic", *series], ["search", "-"]]
    with (tmp_path / "header.fil").open("rb") as piped:
        done = run_capped(
            CAPPED_COMMANDS, json.dumps(commands, default=str), timeout=60, stdin=piped, cwd=tmp_path
        )
    lines = done.stderr.splitlines()
    assert done.returncode == 0, lines
    for name, words in (raw | series | {"standard input": "limit of 2 MiB"}).items():
        assert any(line.startswith(f"error: {name}: ") and words in line for line in lines), (name, lines)


def powers_of_ten(low, high):
    return st.floats(low, high).map(lambda power: 10**power)


@pytest.mark.filterwarnings("error")
@given(
    tsamp_s=powers_of_ten(-9, 4),
    bottom_mhz=powers_of_ten(-1, 7),
    step=powers_of_ten(-16, -1) | powers_of_ten(1, 6),
    chan_dm=st.none() | st.floats(),
)
def test_extreme_set_ups_are_searched_or_refused(tmp_path_factory, tsamp_s, bottom_mhz, step, chan_dm):
    folder, data = tmp_path_factory.mktemp("extreme"), noise(4, 16, 1, 8).astype("u1")
    if chan_dm is None:
        keys = {"tsamp": tsamp_s, "fch1": bottom_mhz, "foff": bottom_mhz * step}
        path = make_filterbank(folder / "a", data.reshape(-1, 8), **keys)
    else:
        columns = {"DAT_FREQ": bottom_mhz * (1 + step * np.arange(8))}
        path = make_psrfits(folder / "a", data, 8, columns, TBIN=tsamp_s, CHAN_DM=chan_dm)
    shown, searched = run("info", path), run("search", path, "-o", folder / "out", "--no-plots")
    assert shown.exit_code == searched.exit_code and "failed with" not in searched.stderr
    assert (f"error: {path}: " in searched.stderr) == bool(searched.exit_code)
