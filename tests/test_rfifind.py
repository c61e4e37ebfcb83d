"""`--mask`."""

import struct
from dataclasses import replace

import numpy as np
import pytest
from searching import FALLING, RISING, read_table, run, search_source

from pulsesift.errors import InputError
from pulsesift.formats import write_filterbank
from pulsesift.formats.rfifind import Masked, read_mask
from pulsesift.simulate import Burst, Simulation


def write_mask(path, by_interval, channels=(), intervals=(), size=2048, order="<", observation=FALLING):
    numbers = [
        observation.nchan,
        len(by_interval),
        size,
        len(channels),
        *channels,
        len(intervals),
        *intervals,
    ]
    numbers += map(len, by_interval)
    numbers += (channel for listed in by_interval if len(listed) < observation.nchan for channel in listed)
    header = 10, 4, observation.mjd(), size * observation.tsamp_s, observation.bottom_mhz, 4
    path.write_bytes(struct.pack(f"{order}6d{len(numbers)}i", *header, *numbers))
    return path


@pytest.mark.parametrize("observation", [FALLING, RISING], ids=["falling", "rising"])
def test_the_same_sky_frequencies_go_and_the_saved_mask_shows_them(tmp_path, observation):
    mask = write_mask(tmp_path / "a.mask", [[], range(64), [], [40, 41]], channels=[3, 4])
    source = Simulation(observation, (Burst(60, 0.2, 25, 2e-3), Burst(60, 0.7, 25, 2e-3)))
    outcome = search_source(tmp_path, source, "--mask", mask)
    assert [row["toa_s"] for row in outcome.rows] == [pytest.approx(0.2, abs=0.003)]
    assert "0.512-1.024 s" in outcome.messages
    with np.load(next((outcome.out / "masks").glob("*.npz"))) as saved:
        tiles = [
            sorted(saved["freqs_mhz"][row > 0]) for row in np.unpackbits(saved["stage0_channels"], axis=1)
        ]
    assert [tiles[0], len(tiles[2]), tiles[5], tiles[6]] == [
        [1260, 1264],
        64,
        [1260, 1264],
        [1260, 1264, 1408, 1412],
    ]

    write_mask(mask, [[]] * 2)
    outcome = search_source(tmp_path, source, "--mask", mask)
    assert len(outcome.rows) == 2
    assert "the mask ends 1.02 s before the data" in outcome.messages


@pytest.mark.parametrize("observation", [FALLING, RISING], ids=["falling", "rising"])
def test_exactly_the_masked_cells_go_whichever_way_the_band_runs(tmp_path, observation):
    mask = read_mask(write_mask(tmp_path / "a.mask", [[], range(64), [], [40, 41]], channels=[3], size=16))
    source = Simulation(observation)
    every = observation.freqs_mhz.tolist()
    for interval, gone_mhz in enumerate([[1260], every, [1260], [1260, 1408, 1412]]):
        expected = np.where(np.isin(every, gone_mhz), np.nan, source.read(16 * interval, 16).intensity())
        np.testing.assert_array_equal(Masked(source, mask).read(16 * interval, 16).intensity(), expected)


@pytest.mark.parametrize("order", "<>")
def test_a_later_file_meets_its_own_intervals_and_the_last_goes_on(tmp_path, order):
    mask = read_mask(
        write_mask(tmp_path / "a.mask", [[0], [], [], [9]], intervals=[2], size=100, order=order)
    )
    source = Masked(Simulation(replace(RISING, start_seconds=RISING.start_seconds + 150 * 2.5e-4)), mask)
    is_gone = np.isnan(source.read(0, 150).intensity())
    assert not is_gone[:50].any() and is_gone[50:].all()
    assert np.flatnonzero(source.read(1000, 10).scale == 0).tolist() == [9]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"freqs_mhz": FALLING.freqs_mhz[:32]}, "32 channels"),
        ({"freqs_mhz": FALLING.freqs_mhz + 4}, "1252 to 1504 MHz"),
        ({"tsamp_s": 5e-4}, "samples of 500 us"),
        ({"start_day": 59000}, "MJD 59000"),
        ({"start_day": 61000}, "MJD 61000"),
    ],
)
def test_a_mask_of_other_data_is_refused_by_name(tmp_path, changes, message):
    write_filterbank(tmp_path / "a.fil", Simulation(replace(FALLING, nsamples=256)))
    mask = write_mask(tmp_path / "other.mask", [[]], observation=replace(FALLING, **changes))
    result = run("search", tmp_path / "a.fil", "-o", tmp_path, "--mask", mask)
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert all(part in result.stderr for part in ("a.fil", "other.mask belongs to other data", message))


def test_damaged_masks_are_refused(tmp_path):
    path = write_mask(tmp_path / "a.mask", [[1, 2], []], channels=[5])
    whole = path.read_bytes()
    for damaged in (
        *(whole[:size] for size in range(len(whole))),
        whole[:-4] + b"\x40\0\0\0",
        b"1,2,3\n" * 40,
    ):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=r"a\.mask: is (cut short|not a \.mask|damaged)"):
            read_mask(path)


def test_fold_leaves_out_what_the_mask_marks(tmp_path):
    bursts = tuple(Burst(30, 0.03 + 0.1 * turn, 12, 4e-3) for turn in range(9))
    write_filterbank(tmp_path / "a.fil", Simulation(FALLING, bursts))
    snrs = []
    for options in ([], ["--mask", write_mask(tmp_path / "a.mask", [[]] * 4, intervals=[0, 1])]):
        run("fold", tmp_path / "a.fil", "--period", 0.1, "--dm", 30, "-o", tmp_path, "--no-plots", *options)
        snrs += (row["snr"] for row in read_table(tmp_path / "pulsars.csv"))
    assert snrs[0] > 15 > 7 > snrs[1]


def test_prestos_own_mask(real_data):
    mask = read_mask(real_data / "peer_outputs" / "psr_rfifind.mask")
    assert np.argwhere(mask.cells).tolist() == [[19, 60], [71, 31]]
    assert (mask.cells.shape, mask.tsamp_s, mask.freqs_mhz[-1]) == (
        (103, 256),
        pytest.approx(256e-6),
        1499.0234375,
    )
