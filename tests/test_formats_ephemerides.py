"""Lists of candidates and of bad frequencies, typed as their programs and their users write them."""

import math
from contextlib import suppress
from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from refusing import refusal
from test_formats_series import INF

from pulsesift.errors import InputError
from pulsesift.formats.bad_frequencies import read_bad_frequencies
from pulsesift.formats.ephemerides import read_candidates

OUR_DM = 100 / 2.41e-4 / 4148.808
JERK = f"""\
             Summed  Coherent  Num   Period  Frequency  FFT 'r'  Freq Deriv  FFT 'z'  FFT 'w'  Accel
Cand  Sigma  Power    Power    Harm   (ms)     (Hz)      (bin)     (Hz/s)    (bins)   (bins)  (m/s^2)  Notes
-------------------------------------------------------------------------------------------------------
1   26.68  374.13  413.93  1  33.24(5)  30.08(2)  1504.00(50)  0.003(3)  8.0(2.0)  -60(20)  3.2(8)x10^4  PSR
2   14.70  129.93  264.08  2  131.6(4)  7.60(1)  3.8(3)x10^2  0.000(2)  -5.0(1.0) -0.5(1.0)x1  0.0(3.2)x10^4


                Power /   Raw
Cand   Harm  Sigma  Loc Pow  Power
 1     1     7.12   28.3(7.5)  20.8

{INF}"""
SIFTED = """\
Removed a total of 0 harmonics.
#   file:candnum   DM   SNR  sigma  numharm  ipow   cpow   P(ms)   r   z   numhits
old/a_ACCEL_20_JERK_80:2   100.00  81.30  29.85  2  515.7  6545.6  131.578947  380.00  -5.00  (2)
  DM=100.00 SNR=38.22 Sigma=20.49   ******
"""
PULSARX = "#id dm acc F0 F1 S/N\n1 100 2.99792458 50 0 9\n2\t100 7 50 -3e-6 1e-9 9\n"
CANDS = """\
#Pepoch 60000.25
#id\tdm_old\tdm_new\tf0_old\tf0_new\tf1_old\tf1_new f2_old\tf2_new acc_old\tacc_new\tS/N\tS/N_new
1\t\t99\t\t100\t\t49\t\t50\t\t0\t\t-5e-7\t\t0\t\t1e-9\t\t0\t\t3\t\tnan\t\t29
"""
PAR = "PSRJ J0000+00\nC BINARY BT\nF0 50 1 0.1\nF1 -1.5D-13\nPEPOCH 55000\nDM 100 # fitted\nJUMP -f L 0.1\n"
BIRDS = "#Freq Width #harm grow? bary?\n28.5 0.5 2 0 0\n60.0 0.5 2 1\n"


def saved(folder, text, name="list"):
    (folder / name).write_bytes(text.encode())
    return folder / name


def test_an_accel_list_without_a_dm_in_its_name_is_read_whole(tmp_path):
    first, second = read_candidates(saved(tmp_path, JERK, "test_ACCEL_0"))
    assert astuple(first)[:4] == pytest.approx((1506.5 / 50, 8 / 50**2, -60 / 50**3, OUR_DM))
    assert first.epoch_mjd == pytest.approx(59313.5 + 25 / 86400, abs=1e-10)
    assert (first.is_barycentric, first.name) == (True, "test_ACCEL_0:1")
    assert astuple(second)[:3] == pytest.approx(((380 + 5 / 24) / 50, -5 / 50**2, -5 / 50**3))
    assert astuple(second)[3:] == (first.dm, first.epoch_mjd, True, "test_ACCEL_0:2")


def test_a_sifted_list_is_looked_up_in_its_accel_lists(tmp_path):
    sifted = saved(tmp_path, SIFTED)
    assert "line 3: needs a_ACCEL_20_JERK_80" in refusal(read_candidates, sifted)
    assert read_candidates(saved(tmp_path, JERK, "a_ACCEL_20_JERK_80"))[1:] == read_candidates(sifted)
    assert "no candidate 1 of 131" in refusal(
        read_candidates, saved(tmp_path, SIFTED.replace("80:2", "80:1"))
    )


def test_pulsarx_accelerates_away_and_only_without_f1(tmp_path):
    first, second = read_candidates(saved(tmp_path, PULSARX))
    assert astuple(first) == pytest.approx((50, -5e-7, 0, OUR_DM, None, False, "list:1"))
    assert (second.fdot, second.fddot) == (-3e-6, 1e-9)


@pytest.mark.parametrize(("word", "epoch_mjd"), [("60000.25", 60000.25), ("--", None)])
def test_pulsarx_output_gives_its_new_values(tmp_path, word, epoch_mjd):
    (listed,) = read_candidates(saved(tmp_path, CANDS.replace("60000.25", word)))
    assert astuple(listed) == (50, -5e-7, 1e-9, pytest.approx(OUR_DM), epoch_mjd, False, "list:1")


@pytest.mark.parametrize("text", [PAR, PAR.replace("F0 50", "P0 0.02").replace("F1 -1.5D-13", "P1 6e-17")])
def test_par_by_frequency_or_period(tmp_path, text):
    (listed,) = read_candidates(saved(tmp_path, "\ufeff" + text.replace("\n", "\r\n")))
    assert astuple(listed)[:5] == pytest.approx((50, -1.5e-13, 0, OUR_DM, 55000), rel=1e-12, abs=0)
    assert (listed.is_barycentric, listed.name) == (True, "J0000+00")


@pytest.mark.parametrize(
    ("lines", "is_tcb"), [("UNITS TCB", True), ("EPHVER 5", True), ("EPHVER 5\nUNITS TDB", False)]
)
def test_tcb_is_converted(tmp_path, lines, is_tcb):
    (listed,) = read_candidates(saved(tmp_path, PAR + lines))
    assert listed.freq_hz / 50 - 1 == pytest.approx(1.5505e-8 * is_tcb, abs=1e-12)
    assert listed.fdot / -1.5e-13 - 1 == pytest.approx(3.1010e-8 * is_tcb, abs=1e-12)
    assert (55000 - listed.epoch_mjd) * 86400 == pytest.approx(15.883 * is_tcb, abs=1e-3)
    assert (listed.fddot, listed.dm, listed.is_barycentric) == (0, pytest.approx(OUR_DM), True)


@pytest.mark.parametrize("line", ["BINARY ELL1", "binary=DD", "PB 0.2"])
def test_a_binary_is_refused_by_name(tmp_path, line):
    assert refusal(read_candidates, saved(tmp_path, PAR + line)).endswith(
        f"line 8: {line[:6].split()[0].upper()} describes a binary orbit; only isolated pulsars can be folded"
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "lists no candidates"),
        ("F\0" * 9, "not UTF-8"),
        (PAR + "UNITS UTC", "line 8: UNITS"),
        (PAR + "F0 51", "F0 is given twice"),
        (PAR.replace("F0 50", "F0 50,1"), "line 3: F0 is '50,1'"),
        (PAR.replace("PEPOCH", "POSEPOCH"), "no PEPOCH"),
        (PAR.replace("F1 -1.5D-13", "P1 4.2"), "units of 1e-15"),
        ("1 100 0 50 0 0 1 2 3 4 5 9", "binary orbit"),
        ("1 100 0 50 9", "does not have PulsarX's columns"),
        ("1 100 0 0 0 9", "frequency of 0 Hz"),
        (PULSARX.replace("F0", "period"), "heading other than"),
        (CANDS[:-9], "line 3: has 11 columns"),
        (JERK.partition(" Data file")[0], "lacks the line"),
    ],
    ids=lambda value: value[:18].strip("F\0"),
)
def test_unusable_lists_are_refused_by_cause(tmp_path, text, cause):
    assert cause in refusal(read_candidates, saved(tmp_path, text))


def test_real_lists_agree_on_their_pulsar(real_data):
    for name in ("psr_DM60.00_red_ACCEL_0", "px_60000.0000000000_cfbf00001.cands"):
        listed = read_candidates(real_data / "peer_outputs" / name)[0]
        assert (1 / listed.freq_hz, listed.dm) == pytest.approx((0.2537, 60.008), rel=1e-4)
        assert (listed.epoch_mjd - 60000) * 86400 == pytest.approx(
            31.5, abs=0.1
        ) and not listed.is_barycentric


@pytest.mark.parametrize(
    "text",
    [
        "50 0.5\n60",
        "\ufeffMains, 2024 season\r\n\r\nFrequency (Hz),Width (Hz)\r\n,\r\n50,0.5\r\n60,\r\n",
        '"50"; "0.5" # mains\n;\n60 Hz',
        "50,0;0,5\n60;0",
        "50,0\t0,5\n6e1\t0",
        "50, 0.5\n60,0",
        "50,0.5,mains in hut 2\n60,0,",
    ],
)
def test_bad_frequencies_however_typed(tmp_path, text):
    assert read_bad_frequencies(saved(tmp_path, text)) == [(49.75, 50.25), (60, 60)]


def test_birds_have_harmonics_and_zaplists_a_frame(tmp_path):
    expected = [(28.25, 28.75), (56.75, 57.25), (59.75, 60.25), (119.5, 120.5)]
    assert read_bad_frequencies(saved(tmp_path, BIRDS)) == expected
    ranges = read_bad_frequencies(saved(tmp_path, "B  100 0.2\n100 0.2 1 0 1\n0.05 0.2"))
    assert np.allclose(ranges, [(99.8897, 100.1103)] * 2 + [(0, 0.15)], rtol=1e-9)
    assert read_bad_frequencies(saved(tmp_path, "# none yet\n")) == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("50,1", "one number or two"),
        ("1,200 0.1", "decimals or thousands"),
        ("50 60 100", "is it a frequency"),
        ("49-51", "not a number"),
        ("O.5 0.1", "not a number"),
        ("#VALUE!,0.5", "not a number"),
        ("50 0.1 kHz", "not a number"),
        ("50 -1", "not negative"),
        ("50 0.1 2.5", "not a count"),
        ("50 0.1 2 7", "flags"),
        ("50 0.1 1e9", "more than 1,000,000"),
        ("P J0437-4715 20", "catalogue"),
        ("Period (ms)\n20", "in Hz"),
    ],
)
def test_doubtful_frequencies_are_refused_by_line(tmp_path, text, cause):
    message = refusal(read_bad_frequencies, saved(tmp_path, f"# birds\n{text}"))
    assert "line 2: " in message and cause in message


@given(
    st.integers(0, 10**4), st.sampled_from(["", "0", "-1", "1e308", "1e-320", "nan", "#", "\n", "é,", "(;"])
)
def test_any_word_changed_gives_finite_values_or_an_input_error(tmp_path_factory, place, word):
    for text in (JERK, SIFTED, PULSARX, CANDS, PAR, BIRDS):
        words = text.split()
        path = saved(tmp_path_factory.getbasetemp(), text.replace(words[place % len(words)], word, 1))
        with suppress(InputError):
            assert all(math.isfinite(sum(astuple(listed)[:3])) for listed in read_candidates(path))
        with suppress(InputError):
            assert all(0 <= low <= high < math.inf for low, high in read_bad_frequencies(path))
