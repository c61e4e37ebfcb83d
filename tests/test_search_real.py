"""Real telescope files, searched with no options."""

import pytest
from searching import search


@pytest.mark.parametrize(
    ("name", "listed_snr"),
    [("beam28.fil", 15.6), ("beam29.fil", 19.5), ("beam28.fits", 15.6), ("beam28_bad_freq_order.fits", 15.6)],
)
def test_frb_20180417a(real_data, tmp_path, name, listed_snr):
    outcome = search(tmp_path, real_data / "search" / f"askap_frb180417_{name}", plots=True)
    (row,) = outcome.rows
    assert outcome.status == 0
    assert row["dm"] == pytest.approx(474.8, abs=3)
    assert row["toa_s"] == pytest.approx(2.0295, abs=0.005)
    assert row["snr"] >= 0.85 * listed_snr


@pytest.mark.parametrize(
    "name", ["8bit_part1.fil", "8bit_part2.fil", "2bit_part1.fil", "1bit_part1.fil", "4bit_4pol.sf"]
)
def test_parkes_noise_gives_at_most_one_candidate(real_data, tmp_path, name):
    outcome = search(tmp_path, real_data / "search" / f"parkes_uwl_{name}")
    assert outcome.status == 0
    assert len(outcome.rows) <= 1


def test_the_whole_folder_is_searched_as_far_as_each_file_allows(real_data, tmp_path):
    outcome = search(tmp_path, real_data / "search")
    failed = [
        line.split(": ")[1].split("/")[-1]
        for line in outcome.messages.splitlines()
        if line.startswith("error")
    ]
    assert outcome.status == 1
    assert sorted(failed) == [
        "apertif_1bit_fake.fits",
        "fake_16bit_header_only.fil",
        "parkes_uwl_header_only_0.sf",
    ]
    assert sum("askap" in row["file"] for row in outcome.rows) == 3, "the two .fil beams share a row"
