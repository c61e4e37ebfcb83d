"""From masks to rows, with masks drawn by the test in place of the network's."""

import numpy as np
import pytest
from searching import STANDARD, assert_found, standard

from pulsesift.bursts.candidate import Sweep
from pulsesift.bursts.chain import find_bursts
from pulsesift.bursts.maskrcnn import detect
from pulsesift.bursts.maskrcnn.mask import Mask
from pulsesift.bursts.maskrcnn.picture import Grid
from pulsesift.bursts.resolution import ring_for
from pulsesift.bursts.settings import Settings
from pulsesift.signal.plan import plan_search
from pulsesift.signal.pyramid import Pyramid
from pulsesift.simulate import Burst

HEADER = {"freqs_mhz": STANDARD.freqs_mhz[::8], "channel_width_mhz": 0.2, "tsamp_s": 1.5e-3, "nsamples": 1500}


def rows_from(monkeypatch, source, *masks):
    """Each mask is a DM, a time and a thickness; the first scores best."""
    grid, detections = Grid(source.observation), []
    for rank, (dm, toa_s, thickness_s) in enumerate(masks):
        lags_s = grid.seconds(np.arange(grid.columns) + 0.5) - toa_s - dm * grid.rows.unit_delays_s[:, None]
        mask = Mask.of_pixels(np.abs(lags_s) < thickness_s / 2)
        detections.append(detect.Detection(0.9 - rank / 10, mask.box, mask, 1))
    monkeypatch.setattr(detect, "_detections", lambda model, window: detections * (window.factor == 1))
    findings = find_bursts(source, Settings(dm_max=400, max_plots=0, detector="maskrcnn"))
    return [vars(burst.sweep) for burst in findings.bursts]


@pytest.mark.parametrize(
    ("second", "masks"),
    [
        pytest.param((300, 0.62), [(300, 0.5, 0.15), (300, 0.62, 0.15)], id="thick masks that touch"),
        pytest.param((300, 0.58), [(300, 0.54, 0.12)], id="side by side in one mask"),
        pytest.param((365, 0.44), [(300, 0.5, 0.1)], id="crossing in one mask"),
        pytest.param((300, 0.56), [(300, 0.5, 0.02), (300, 0.54, 0.12)], id="a thin mask in a thick one"),
    ],
)
def test_neighbouring_bursts_each_get_a_row(monkeypatch, second, masks):
    source = standard([Burst(300, 0.5, 50, 4e-3), Burst(*second, 25, 4e-3)], **HEADER)
    assert_found(rows_from(monkeypatch, source, *masks), source.tracks, source.observation, snr_kept=0)


def test_a_burst_outside_every_mask_gets_no_row(monkeypatch):
    source = standard([Burst(300, 0.5, 60, 0.03)], **HEADER)
    assert rows_from(monkeypatch, source, (300, 0.57, 0.03)) == []


def test_a_wide_pulse_is_measured_on_finer_samples_until_the_coarse_ones_arrive():
    source = standard([], nsamples=40_000, tsamp_s=1e-4)
    pyramid = Pyramid(source, plan_search(source.observation, 3, 100), np.zeros(STANDARD.nchan, bool))
    rings = [ring.written_to(ring.length * (ring.level.factor < 64)) for ring in pyramid.rings]
    assert ring_for(rings, Sweep(2, 50, 0.075, 0, STANDARD.nchan, 30), 0.075 / 4, 64).level.factor == 32
