"""Barycentric delays against Astropy and PRESTO, and the sites that readers find."""

import warnings
from dataclasses import replace

import numpy as np
import pytest

from pulsesift.barycentre import barycentric_delays_s
from pulsesift.formats import open_file, sites, write_filterbank, write_psrfits
from pulsesift.observation import Block, Observation

OBSERVATION = Observation(
    np.array([1500.0, 1400.0]),
    100.0,
    1e-3,
    16,
    8,
    60000,
    43200.0,
    telescope="FAST",
    ra_deg=83.0,
    dec_deg=33.1,
)
AT_FAST = replace(OBSERVATION, site_m=sites.named("FAST"))


class Silence:
    def __init__(self, observation):
        self.observation = observation

    def read(self, start, count):
        return Block.unscaled(np.zeros((count, 2), np.uint8))


@pytest.mark.filterwarnings("ignore:Tried to get polar motions")
@pytest.mark.parametrize(
    ("telescope", "day", "ra_deg", "dec_deg"),
    [("GBT", 54721, 267.0, -24.8), ("Parkes", 50000, 69.3, -47.3), ("FAST", 59900, 0.0, 60.0)],
)
def test_agrees_with_astropy(telescope, day, ra_deg, dec_deg):
    from astropy.coordinates import EarthLocation, SkyCoord
    from astropy.time import Time
    from astropy.utils import data, iers

    site_m, seconds = sites.named(telescope), np.linspace(0, 30000, 20)
    observation = replace(OBSERVATION, site_m=site_m, start_day=day, ra_deg=ra_deg, dec_deg=dec_deg)
    # A table of two rows with UT1 = UTC spares the second that Astropy takes to read its own.
    with (
        iers.conf.set_temp("auto_download", False),
        iers.conf.set_temp("auto_max_age", None),
        data.conf.set_temp("allow_internet", False),
        iers.earth_orientation_table.set(still_earth(iers, day)),
    ):
        utc = Time(day, 0.5 + seconds / 86400, format="mjd", location=EarthLocation(*site_m, unit="m"))
        arrival = utc.tdb + utc.light_travel_time(SkyCoord(ra_deg, dec_deg, unit="deg"))
    expected_s = ((arrival.jd1 - utc.jd1) + (arrival.jd2 - utc.jd2)) * 86400
    # Astropy applies aberration to the telescope's offset from the geocentre, which is worth 2 microseconds.
    assert barycentric_delays_s(observation, seconds) == pytest.approx(expected_s, abs=3e-6)


def still_earth(iers, day):
    from astropy import units

    zeros = np.zeros(2)
    columns = {"MJD": [day - 1, day + 2] * units.day, "UT1_UTC": zeros * units.s}
    return iers.IERS_B(columns | dict.fromkeys(("PM_x", "PM_y"), zeros * units.arcsec))


def test_agrees_with_presto():
    # The epoch that prepsubband 6.0.1 gave a series barycentred at DM 0 from this header.
    assert barycentric_delays_s(AT_FAST, 0.0) == pytest.approx(0.002511780090572 * 86400, abs=1e-5)


@pytest.mark.parametrize("span_s", [1.0, 3600.0, 300_000.0])
def test_many_times_give_what_each_gives_alone(span_s):
    seconds = np.linspace(0, span_s, 1000).reshape(4, -1)
    alone = barycentric_delays_s(AT_FAST, seconds[:, 77])
    assert barycentric_delays_s(AT_FAST, seconds)[:, 77] == pytest.approx(alone, abs=1e-9)


def test_a_leap_second_makes_no_step():
    before = replace(AT_FAST, start_day=57753, start_seconds=86396.0)
    delays_s = barycentric_delays_s(before, np.arange(9.0))
    assert np.abs(np.diff(delays_s, 2)).max() < 1e-8
    # Five seconds on, the clock has only just reached midnight.
    after_s = barycentric_delays_s(replace(before, start_day=57754, start_seconds=0.0), 0.0)
    assert after_s == pytest.approx(delays_s[5] + 1, abs=1e-5)


def test_future_dates_give_no_warning():
    with warnings.catch_warnings(action="error"):
        assert abs(barycentric_delays_s(replace(AT_FAST, start_day=80000), 0.0) - 69) < 510


@pytest.mark.parametrize(
    "changes",
    [
        {"site_m": None},
        {"dec_deg": None},
        {"ra_deg": 0.0, "dec_deg": 0.0},
        {"start_day": 0},
        {"start_day": 10**6},
    ],
)
def test_missing_facts_give_none_unless_the_data_are_barycentric(changes):
    assert barycentric_delays_s(replace(AT_FAST, **changes), [0.0]) is None
    assert barycentric_delays_s(replace(AT_FAST, is_barycentric=True, **changes), [0, 1]).tolist() == [0, 0]


def test_sites_are_on_earth_and_known_by_any_spelling():
    assert all(sites.on_earth(*site) for site in sites._SITES.values())
    assert sites.named("Jodrell Bank") == sites.named("LOVELL") and sites.named("KAT-7")
    assert sites.named("") is None


@pytest.mark.parametrize(
    ("site_m", "expected"), [(sites.named("GBT"), "GBT"), ((0.0, 0.0, 0.0), "FAST"), (None, "FAST")]
)
def test_psrfits_gives_its_own_site_if_plausible(tmp_path, site_m, expected):
    write_psrfits(tmp_path / "a.fits", Silence(replace(OBSERVATION, site_m=site_m)))
    assert open_file(tmp_path / "a.fits").observation.site_m == sites.named(expected)


@pytest.mark.parametrize("is_barycentric", [False, True])
def test_filterbank_gives_site_and_frame(tmp_path, is_barycentric):
    write_filterbank(tmp_path / "a.fil", Silence(replace(OBSERVATION, is_barycentric=is_barycentric)))
    seen = open_file(tmp_path / "a.fil").observation
    assert (seen.site_m, seen.is_barycentric) == (AT_FAST.site_m, is_barycentric)
