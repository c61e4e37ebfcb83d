"""Folds made from a pulsar's true phase, written as .pfd and read back."""

import struct
from dataclasses import replace

import numpy as np
import pytest

from pulsesift.dispersion import delay_s
from pulsesift.errors import InputError
from pulsesift.formats.folded import read_fold
from pulsesift.formats.folded.pfd_writer import Cube, write_pfd
from pulsesift.observation import Observation

OBSERVATION = Observation(np.array([1400.0]), 1.0, 1e-4, 10**6, telescope="FAST", ra_deg=83.0, dec_deg=-0.5)
BEST = (31.0, -2e-4, 3e-6)
PHASE_BIN = 20


def cube_of(folding=(31.004, 1e-4, -5e-6), best=BEST, nbands=8, height=30.0, **changes):
    """Unit noise, and a pulse where folding at `folding` puts it at the start of each part."""
    starts_s = 5.0 * np.arange(20)[:, None, None]
    f, fdot, fddot = np.subtract(folding, best)
    tops_mhz = 1000 + 4.0 * (16 * np.arange(1, nbands + 1) - 1)
    turns = PHASE_BIN / 64 + f * starts_s + fdot * starts_s**2 / 2 + fddot * starts_s**3 / 6
    turns = turns + folding[0] * delay_s(70.0, tops_mhz, tops_mhz[-1])[:, None]
    distance = (np.arange(64) / 64 - turns + 0.5) % 1 - 0.5
    profiles = height * np.exp(-0.5 * (distance / 0.02) ** 2)
    profiles += np.random.default_rng(0).normal(size=profiles.shape)
    cube = Cube(profiles, 50_000, 1e-4, 1000.0, 4.0, 16, folding, best, 70.0, OBSERVATION, "beam.fil")
    return replace(cube, **changes)


def written(tmp_path, cube):
    write_pfd(tmp_path / "a.pfd", cube)
    return tmp_path / "a.pfd"


@pytest.mark.parametrize("is_barycentric", [False, True])
@pytest.mark.parametrize(
    ("folding", "best"),
    [
        ((31.004, 1e-4, -5e-6), BEST),
        (BEST, BEST),
        ((31.004, 0.0, 0.0), (31.0, 0.0, 0.0)),
        ((31.0, 0.0, 5e-6), (31.0, 0.0, 0.0)),
    ],
)
def test_it_reads_back_aligned_to_the_best_values(tmp_path, folding, best, is_barycentric):
    observation = replace(OBSERVATION, is_barycentric=is_barycentric)
    fold = read_fold(written(tmp_path, cube_of(folding, best, observation=observation)))
    for view in (fold.time_phase, fold.freq_phase):
        assert np.abs(view.argmax(axis=1) - PHASE_BIN).max() <= 1
    assert fold.profile.argmax() == PHASE_BIN
    assert fold.period_s == 1 / 31
    assert fold.dm == pytest.approx(70 * 4148.808 * 2.41e-4)
    assert fold.freqs_mhz[0] == 1030


def test_a_series_of_unknown_dm_and_position_with_a_barycentric_period(tmp_path):
    cube = cube_of(nbands=1, dm=np.nan, barycentric=(31.002, 0.0, 0.0), barycentric_epoch_mjd=60000.003)
    observation = replace(OBSERVATION, ra_deg=None, telescope="")
    fold = read_fold(written(tmp_path, replace(cube, observation=observation, file_name="é\udcff" * 900)))
    assert (fold.period_s, fold.dm, fold.freq_phase) == (1 / 31.002, 0, None)
    assert fold.profile.argmax() == PHASE_BIN


@pytest.mark.parametrize("height", [0.0, 5.0])
def test_statistics_describe_the_noise_and_not_the_pulse(tmp_path, height):
    cube = cube_of(height=height)
    cube.profiles[3] = 0
    cube.profiles[5, 2, 9] = np.nan
    statistics = np.frombuffer(written(tmp_path, cube).read_bytes()[-20 * 8 * 7 * 8 :], "<f8").reshape(
        20, 8, 7
    )
    assert np.isfinite(statistics).all() and (statistics[..., [0, 3]] == [50_000, 64]).all()
    assert not statistics[3, :, 5].any() and not statistics[5, 2, 5]
    # At five samples a bin, PRESTO expects 0.93 of the stated variance.
    assert 0.93 * statistics[6:, :, 5].mean() == pytest.approx(1, abs=0.06)


def test_trial_dms_hold_the_best_and_are_not_negative(tmp_path):
    content = written(tmp_path, cube_of(dm=3.0)).read_bytes()
    ndms, nperiods, npdots = struct.unpack_from("<3i", content)
    dms = np.frombuffer(content[-8 * (ndms + nperiods + npdots + 20 * 8 * (64 + 7)) :], "<f8", ndms)
    assert dms[0] >= 0 and read_fold(tmp_path / "a.pfd").dm in dms


def test_a_failure_leaves_the_old_file_and_no_other(tmp_path):
    path = written(tmp_path, cube_of())
    content = path.read_bytes()
    with pytest.raises(InputError, match=r"a\.pfd: the spin"):
        write_pfd(path, replace(cube_of(), best=(np.nan, 0.0, 0.0)))
    with pytest.raises(InputError, match="cannot be written"):
        write_pfd(tmp_path / "no" / "a.pfd", cube_of())
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == content
