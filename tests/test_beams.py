"""Coincidence between simultaneous beams."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pulsesift
from pulsesift.results.records import Pulse, StreamReport
from pulsesift.simulate import TELESCOPES
from pulsesift.survey.beams import INTERFERENCE, SEEN_BETTER, coincide

FAST = TELESCOPES["fast"].observation(60)
HEXAGON = sorted(
    (q + r * complex(0.5, 0.75**0.5) for q in range(-2, 3) for r in range(-2, 3) if abs(q + r) <= 2), key=abs
)


def stream(name="a.fil", **header):
    return StreamReport((Path(name),), replace(FAST, **header), (), ())


def receiver(count=19, spacing_deg=0.097, **header):
    """Numbered from 1, from the middle outwards. A spacing of None gives no positions."""
    return [
        stream(beam=beam, **header)
        if spacing_deg is None
        else stream(beam=beam, ra_deg=80 + spacing_deg * at.real, dec_deg=spacing_deg * at.imag, **header)
        for beam, at in enumerate(HEXAGON[:count], 1)
    ]


def pulse(stream, snr, toa_s=5.0, dm=300.0, width_ms=2.0, band=(1000.0, 1500.0)):
    header = stream.observation
    numbers = toa_s, header.mjd(toa_s), dm, 0.2, snr, width_ms, *band, 1.0, 0.1, dm
    return Pulse(stream.files[0], *numbers, "", None, header)


def rejections(streams, snrs):
    return [each.rejection for each in coincide(list(map(pulse, streams, snrs)), streams)]


def test_a_source_in_a_few_beams_keeps_its_brightest_row():
    beams = receiver()
    pulses = [pulse(beams[1], 9), pulse(beams[8], 8, 20.0), pulse(beams[2], 14, 5.001), pulse(beams[0], 12)]
    assert [(each.snr, each.beams, each.rejection) for each in coincide(pulses, beams)] == [
        (9, "3 1 2", SEEN_BETTER),
        (8, "9", ""),
        (14, "3 1 2", ""),
        (12, "3 1 2", SEEN_BETTER),
    ]


@pytest.mark.parametrize(
    "beams",
    [
        receiver(),
        receiver(7),
        receiver(spacing_deg=None),
        receiver(spacing_deg=0.001),
        receiver(6, None, telescope=""),
        receiver(spacing_deg=0.1, telescope="MeerKAT"),
    ],
)
def test_an_event_in_all_beams_is_interference(beams):
    assert set(rejections(beams, np.linspace(25, 10, len(beams)))) == {INTERFERENCE}


@pytest.mark.parametrize(
    ("beams", "snrs"),
    [
        pytest.param(receiver(), [300] + [90] * 6 + [12] * 12, id="sidelobes"),
        pytest.param(receiver(3), [20] * 3, id="three beams"),
        pytest.param(receiver(), [12, 11, 10, 8], id="four of nineteen"),
        pytest.param(receiver(spacing_deg=0.004, telescope="MeerKAT"), [20] * 19, id="tied array"),
        pytest.param(receiver(spacing_deg=None, telescope="MeerKAT"), [20] * 19, id="array, no positions"),
        pytest.param(receiver(spacing_deg=0.004, telescope=""), [20] * 19, id="unknown, close beams"),
        pytest.param(receiver(spacing_deg=None, telescope=""), [20] * 7, id="unknown, a third"),
        pytest.param(receiver(7, 0.03), [20] * 7, id="phased-array feed"),
    ],
)
def test_what_a_source_could_do_is_never_interference(beams, snrs):
    assert rejections(beams, snrs) == ["", *[SEEN_BETTER] * (len(snrs) - 1)]


def test_fast_is_known_by_its_names():
    beams = [stream(f"x-M{beam:02}_0001.fil", beam=beam, telescope="") for beam in range(1, 20)]
    assert set(rejections(beams, [20] * 8)) == {INTERFERENCE}


@pytest.mark.parametrize("burst", [{"dm": 320.0}, {"width_ms": 1.0}, {"toa_s": 5.1}])
def test_a_burst_beside_interference_survives(burst):
    beams = receiver()
    pulses = [pulse(beams[0], 15, **{"width_ms": 10.0, **burst})]
    pulses += (pulse(beam, 20, width_ms=10.0) for beam in beams[1:])
    assert [each.rejection for each in coincide(pulses, beams)] == ["", *[INTERFERENCE] * 18]


def test_a_sidelobe_in_part_of_the_band_joins_despite_its_dm():
    beams = receiver(2)
    # The same moment at 1050 MHz, which puts it 15 ms earlier at the top of the band.
    faint = pulse(beams[1], 8, 5.0 - 8 * 4148.808 * (1050**-2 - 1500**-2), 308.0, band=(1000.0, 1100.0))
    assert [each.beams for each in coincide([pulse(beams[0], 50), faint], beams)] == ["1 2"] * 2


def test_a_fast_pulsar_keeps_a_row_for_each_turn():
    beams = receiver(2)
    pulses = [pulse(beams[b], 20 - 9 * b + n % 3, 5 + 0.002 * n) for b in (0, 1) for n in range(20)]
    assert [each.rejection for each in coincide(pulses, beams)] == [""] * 20 + [SEEN_BETTER] * 20


@pytest.mark.parametrize(
    "other",
    [
        {"beam": 1, "ra_deg": 80.00001, "dec_deg": 5.0},
        {"beam": 1, "freqs_mhz": FAST.freqs_mhz[::-1]},
        {},
        {"beam": 2, "telescope": "GBT"},
        {"beam": 2, "freqs_mhz": FAST.freqs_mhz + 500},
        {"beam": 2, "start_seconds": 60.0},
    ],
)
def test_copies_and_other_receivers_or_times_are_not_beams(other):
    streams = [stream(beam=1, ra_deg=80.0, dec_deg=5.0), stream(**other)]
    pulses = [pulse(each, 20) for each in streams]
    assert coincide(pulses, streams) == pulses


def test_copies_neither_add_to_the_count_nor_lose_their_rows():
    assert rejections(receiver(3) + receiver(3), [20, 19, 18] * 2) == ["", SEEN_BETTER, SEEN_BETTER] * 2


def test_beams_may_start_at_different_times_and_days():
    beams = [stream(beam=1, start_seconds=86390.0), stream(beam=2, start_day=60001)]
    pulses = [pulse(beams[0], 20, 15.0), pulse(beams[1], 10, 5.0), pulse(beams[0], 10, 5.0)]
    assert [each.beams for each in coincide(pulses, beams)] == ["1 2", "1 2", ""]


@pytest.mark.parametrize(
    ("files", "names"), [(("-a b.fil", "c.fil"), "a_b c"), (("x/d.fil", "y/d.fil"), "x/d y/d")]
)
def test_beams_without_numbers_go_by_their_files(files, names):
    beams = [stream(file, beam=0, ra_deg=80.0 + n, dec_deg=5.0) for n, file in enumerate(files)]
    pulses = [replace(pulse(beam, 20), dm_err=math.nan) for beam in beams]
    assert coincide(pulses, beams)[0].beams == names


def test_frb_20180417a_survives_in_two_beams(real_data):
    result = pulsesift.search(sorted(real_data.glob("search/askap_*.fil")), dm_min=400, dm_max=550, threads=1)
    (burst,) = result.bursts
    assert burst.beams == "askap_frb180417_beam29 askap_frb180417_beam28"
    assert [each.file.stem[-2:] for each in result.rejected if each.rejection == SEEN_BETTER] == ["28"]
