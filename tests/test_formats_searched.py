"""One pulse, stored by hand in the ways that other programs store it, through the real commands."""

import os
import struct
from functools import cache

import numpy as np
import pytest
from searching import assert_found, read_table, run, search
from test_formats_filterbank import (
    KEYS_THAT_ALL_READERS_KNOW,
    frequency_table,
    make_filterbank,
    read_all,
    text,
)
from test_formats_psrfits import make_psrfits

from pulsesift.formats import open_file
from pulsesift.formats.sigproc_header import parse_header
from pulsesift.observation import Observation
from pulsesift.simulate import Burst, Simulation

NCHAN, NSAMPLES, ROW_SAMPLES, TSAMP_S = 128, 2048, 128, 1024e-6
NROWS, ROW_S, STEP_MHZ = NSAMPLES // ROW_SAMPLES, ROW_SAMPLES * TSAMP_S, 500 / NCHAN
FREQS_MHZ = 1500 - STEP_MHZ * (np.arange(NCHAN) + 0.5)
SIGMA_LEVELS = {1: 1, 2: 1, 4: 3, 8: 16, 16: 1000}
SNR_KEPT = {1: 0.8, 2: 0.94}


def simulated(freqs_mhz):
    header = Observation(freqs_mhz, STEP_MHZ, TSAMP_S, NSAMPLES, nbits=32)
    return Simulation(header, [Burst(300, 0.8, 20, 2e-3)], flat_bandpass=True, gaussian_noise=True)


def in_sigmas(simulation):
    samples = read_all(simulation).samples
    return (samples - samples.mean()) / samples.std()


SIMULATION = simulated(FREQS_MHZ)


@cache
def pulse():
    """(time, channel), in standard deviations of the noise."""
    return in_sigmas(SIMULATION)


def other_noise(seed):
    return np.random.default_rng(seed).standard_normal((NSAMPLES, NCHAN), np.float32)


def digitised(sigmas, nbits=8):
    if nbits == 32:
        return sigmas.astype("<f4")
    levels = np.floor(sigmas * SIGMA_LEVELS[nbits] + 2 ** (nbits - 1))
    return levels.clip(0, 2**nbits - 1).astype("<u2" if nbits == 16 else "u1")


def filterbank(folder, data, extra=b"", **keys):
    keys = {"tsamp": TSAMP_S, "fch1": FREQS_MHZ[0], "foff": -STEP_MHZ, "nchans": NCHAN} | keys
    return make_filterbank(folder / "a.fil", data, extra, **keys)


def psrfits(folder, data, nbits=8, columns=None, **cards):
    """`data` is (time, [polarisation,] channel)."""
    rows = data.reshape(-1, ROW_SAMPLES, data[0].size // NCHAN, NCHAN)
    columns = {"OFFS_SUB": np.c_[0.5 : len(rows)] * ROW_S, "DAT_FREQ": FREQS_MHZ} | (columns or {})
    cards = {"TBIN": TSAMP_S, "CHAN_BW": -STEP_MHZ} | cards
    return make_psrfits(folder / "a.fits", rows, nbits, columns, **cards)


def found(path, nbits=8, simulation=SIMULATION, plots=False):
    outcome = search(path.parent, path, plots=plots)
    assert outcome.status == 0, outcome.messages
    assert_found(outcome.rows, simulation.tracks, simulation.observation, SNR_KEPT.get(nbits, 1))
    return outcome


def cutout_of(outcome, *options):
    assert run("export", outcome.out, "--format", "filterbank", *options).exit_code == 0
    (path,) = outcome.out.rglob("*.fil")
    return path


@pytest.mark.parametrize(
    ("flag", "is_signed", "choice"),
    [(-1, True, ""), (0, False, ""), (1, True, "read as signed"), (1, False, "read as unsigned")],
)
def test_signed_bytes_under_each_flag(tmp_path, flag, is_signed, choice):
    path = filterbank(tmp_path, digitised(pulse()) ^ np.uint8(128 * is_signed), signed=flag)
    assert open_file(path).observation.nsamples == NSAMPLES
    messages = found(path).messages
    assert choice in messages and ("read as" in messages) == bool(choice)


def test_unknown_keys_are_named_and_not_passed_on(tmp_path):
    extra = text("four") + struct.pack("<i", 7) + text("eight") + struct.pack("<d", 2.5)
    outcome = found(filterbank(tmp_path, digitised(pulse()), extra, refdm=0.0, period=0.1))
    assert "unknown header keys four, eight" in outcome.messages
    header = parse_header(cutout_of(outcome).read_bytes())
    assert set(header.values) <= KEYS_THAT_ALL_READERS_KNOW and not header.unknown_keys


def test_a_frequency_table_with_a_hole(tmp_path):
    freqs_mhz = FREQS_MHZ - 50 * (FREQS_MHZ < 1200)
    simulation = simulated(freqs_mhz)
    data = digitised(in_sigmas(simulation))
    found(filterbank(tmp_path, data, frequency_table(freqs_mhz), fch1=None, foff=None), simulation=simulation)


@pytest.fixture(scope="module")
def unquantised_snr(tmp_path_factory):
    return found(filterbank(tmp_path_factory.mktemp("floats"), digitised(pulse(), 32))).rows[0]["snr"]


@pytest.mark.parametrize("nbits", [1, 2, 4, 8, 16, 32])
def test_every_depth_is_searched_plotted_and_exported(tmp_path, nbits, unquantised_snr):
    data = stored = digitised(pulse(), nbits)
    if nbits < 8:
        bits = np.unpackbits(data[..., None], axis=-1, count=nbits, bitorder="little")
        stored = np.packbits(bits, bitorder="little")
    outcome = found(filterbank(tmp_path, stored.tobytes(), nbits=nbits), nbits, plots=True)
    (row,) = outcome.rows
    assert row["snr"] / unquantised_snr == pytest.approx(SNR_KEPT.get(nbits, 1), abs=0.07)
    assert (outcome.out / row["plot"]).read_bytes().startswith(b"\x89PNG")
    whole = cutout_of(outcome, "--margin", 9, "--format", "fetch")
    np.testing.assert_array_equal(read_all(open_file(whole)).intensity(), data)
    assert len(list(outcome.out.rglob("*.h5"))) == 1


@pytest.mark.parametrize("factor", [1.5, -1])
def test_dat_freq_wins_over_obsbw_and_chan_bw(tmp_path, factor):
    path = psrfits(tmp_path, digitised(pulse(), 4), 4, CHAN_BW=-factor * STEP_MHZ, OBSBW=-factor * 500)
    assert "followed DAT_FREQ" in found(path).messages


@pytest.mark.parametrize(
    ("cards", "lost_rows", "note"),
    [
        ({}, 0, ""),
        ({}, 4, f"{4 * ROW_S:g} s less data"),
        ({"NAXIS2": 0}, 0, f"read the {NROWS * ROW_S:.6g} s present"),
        ({"NAXIS2": 0}, 4, f"read the {(NROWS - 4) * ROW_S:.6g} s present"),
    ],
    ids=["whole", "cut", "uncounted", "cut and uncounted"],
)
def test_all_whole_rows_of_one_bit_data_are_searched(tmp_path, cards, lost_rows, note):
    # The sweep ends in the last whole row of a cut file.
    path = psrfits(tmp_path, digitised(pulse(), 1), 1, TFORM6=f"'{ROW_SAMPLES * NCHAN}X'", **cards)
    if lost_rows:
        os.truncate(path, path.stat().st_size - int((lost_rows - 0.5) * path.stat().st_size / NROWS))
    assert open_file(path).observation.nsamples == (NROWS - lost_rows) * ROW_SAMPLES
    messages = found(path, 1).messages
    assert note in messages and ("cut short" in messages or "NAXIS2" in messages) == bool(note)


@cache
def planes(pol_type):
    """(time, polarisation, channel). The planes that are not intensity are noise, and would dilute it."""
    pair = [(pulse() + sign * other_noise(1)) / np.sqrt(2) for sign in (1, -1)]
    others = [other_noise(seed) for seed in (2, 3, 4)]
    chosen = {"AABB": pair, "AABBCRCI": pair + others[:2], "IQUV": [pulse(), *others]}
    return np.stack(chosen.get(pol_type, [pulse()]), axis=1)


@pytest.mark.parametrize("nbits", [1, 2, 4, 8, 16, 32])
@pytest.mark.parametrize("pol_type", ["AA+BB", "AABB", "AABBCRCI", "IQUV"])
def test_every_depth_and_polarisation_layout(tmp_path, nbits, pol_type):
    data = digitised(planes(pol_type), nbits)
    found(psrfits(tmp_path, data - 32768.0 if nbits == 16 else data, nbits, POL_TYPE=f"'{pol_type}'"), nbits)


@pytest.mark.parametrize(
    ("nbits", "cards", "cause"),
    [
        (8, {"POL_TYPE": "'INTEN'"}, "cannot form total intensity from 4 polarisations"),
        (32, {"NBITS": 8, "NSBLK": 4 * ROW_SAMPLES}, "8-bit samples in a DATA column of type E"),
    ],
)
def test_an_unsupported_layout_is_an_error_and_not_noise(tmp_path, nbits, cards, cause):
    outcome = search(tmp_path, psrfits(tmp_path, digitised(planes("IQUV"), nbits), nbits, **cards))
    assert outcome.status == 1 and cause in outcome.messages and not outcome.rows


def test_weights_and_scales_that_change_with_each_row(tmp_path):
    rng = np.random.default_rng(5)
    gains, means = rng.uniform(0.6, 1.4, (NROWS, 1, 1)), rng.uniform(-1.5, 1.5, (NROWS, 1, 1))
    data = digitised(pulse().reshape(NROWS, -1, NCHAN) * gains + means)
    data[1:, :, 50:56] = 255 * (rng.random((NROWS - 1, ROW_SAMPLES, 1)) < 0.05)
    weights = rng.uniform(0.5, 1, (NROWS, NCHAN))
    weights[1:, 50:56] = 0
    scales, offsets = 1 / gains[:, 0], 1000 - SIGMA_LEVELS[8] * means[:, 0] / gains[:, 0]
    cells = {"DAT_SCL": np.tile(scales, NCHAN), "DAT_OFFS": np.tile(offsets, NCHAN), "DAT_WTS": weights}
    path = psrfits(tmp_path, data.reshape(NSAMPLES, NCHAN), 8, cells, ZERO_OFF=127.5)
    is_gone = np.isnan(read_all(open_file(path)).intensity())
    np.testing.assert_array_equal(is_gone, weights.repeat(ROW_SAMPLES, axis=0) == 0)
    # Steps or spikes that were left in the data would be among the rejected.
    assert all(row["snr"] < 7 for row in read_table(found(path).out / "rejected.csv"))


def test_a_cutout_of_four_polarisations_has_one_and_keeps_values_and_time(tmp_path):
    data = digitised(planes("AABBCRCI"))
    path = cutout_of(found(psrfits(tmp_path, data)), "--margin", 0.2)
    cut, header = open_file(path).observation, parse_header(path.read_bytes())
    assert cut.duration_s == pytest.approx(0.4 + 300 * cut.unit_sweep_s, abs=0.005)
    assert (header.values["nifs"], header.values["nbits"]) == (1, 16)
    assert path.stat().st_size == header.size + 2 * NCHAN * cut.nsamples
    first = round((cut.start_seconds - 100.25) / TSAMP_S)
    assert cut.mjd() == pytest.approx(60000 + (100.25 + first * TSAMP_S) / 86400, abs=1e-11, rel=0)
    expected = data[first : first + cut.nsamples, :2].sum(axis=1)
    np.testing.assert_array_equal(read_all(open_file(path)).intensity(), expected)


def test_data_type_0_is_read_and_1_is_written(tmp_path):
    outcome = found(filterbank(tmp_path, digitised(pulse()), data_type=0))
    assert text("data_type") + struct.pack("<i", 1) in cutout_of(outcome).read_bytes()
