"""Real telescope files, searched with no options."""

import re

import pytest
from searching import search

FRB_SNRS = {
    "askap_frb180417_beam28.fil": 15.6,
    "askap_frb180417_beam29.fil": 19.5,
    "askap_frb180417_beam28.fits": 15.6,
    "askap_frb180417_beam28_bad_freq_order.fits": 15.6,
}
TOWARDS_THE_CRAB = [
    f"parkes_uwl_{name}"
    for name in ("8bit_part1.fil", "8bit_part2.fil", "2bit_part1.fil", "1bit_part1.fil", "4bit_4pol.sf")
]
PULSAR = "fake_2bit_pulsar_p250ms_dm30.fil"
WARNED = {
    "b0950_iquv_8bit.fits": "a sweep outlasts the data",
    "fake_16bit.fil": "a sweep outlasts the data",
    "fake_8bit_ascending.fil": "a sweep outlasts the data",
    "gbt_bl_32bit.fil": "less than one sample",
}
REFUSED = {
    "apertif_1bit_fake.fits": "every channel is constant",
    "fake_16bit_header_only.fil": "a header but no data",
    "parkes_uwl_header_only_0.sf": "a header but no whole row",
    "gbt_j1807-0847.tim": "time series.*`periodic`",
    "gbt_j1807-0847.dat": "time series.*`periodic`",
    "gbt_j1807-0847.inf": "time series.*`periodic`",
}
NAMES = [*FRB_SNRS, *TOWARDS_THE_CRAB, PULSAR, *WARNED, *REFUSED]


@pytest.mark.parametrize("name", NAMES)
def test_each_file_gives_its_pulses_or_the_reason_for_none(real_data, tmp_path, name):
    outcome = search(tmp_path, real_data / "search" / name, plots=name.endswith("beam28.fil"))
    rows = outcome.rows
    assert outcome.status == (name in REFUSED)
    if name in FRB_SNRS:
        (row,) = rows
        assert (row["dm"], row["toa_s"]) == (pytest.approx(474.8, abs=3), pytest.approx(2.0295, abs=0.005))
        assert row["snr"] == pytest.approx(FRB_SNRS[name], rel=0.15)
    elif name in TOWARDS_THE_CRAB:
        assert [row["dm"] for row in rows] in ([], [pytest.approx(56.7, abs=1)])
    elif name == PULSAR:
        # Its single pulses have an S/N of about 6, so only the luckiest pass.
        assert len(rows) >= 10
        assert all(abs((row["toa_s"] - rows[0]["toa_s"] + 0.125) % 0.25 - 0.125) < 0.015 for row in rows)
    else:
        assert rows == []
        assert re.search(f"{name}: .*({(WARNED | REFUSED)[name]})", outcome.messages)


def test_the_whole_folder_is_searched_as_far_as_each_file_allows(real_data, tmp_path):
    assert sorted(path.name for path in (real_data / "search").iterdir()) == sorted(NAMES)
    outcome = search(tmp_path, real_data / "search", "--dm-max", 500)
    failed = re.findall(r"^error: \S*/(\S+): ", outcome.messages, re.MULTILINE)
    assert outcome.status == 1
    assert sorted(failed) == sorted(name for name in REFUSED if not name.startswith("gbt_j"))
    assert sum("askap" in row["file"] for row in outcome.rows) == 3, "the two .fil beams share a row"
