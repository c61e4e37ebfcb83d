import pytest

from pulsesift.dispersion import delay_s, smearing_s


def test_delay_across_the_fast_band():
    assert delay_s(1000, 1000.0, 1500.0) == pytest.approx(2.30489, abs=1e-5)


def test_smearing_is_the_delay_across_one_channel():
    assert smearing_s(500, 1200.0, 0.5) == pytest.approx(delay_s(500, 1199.75, 1200.25), rel=1e-6)
