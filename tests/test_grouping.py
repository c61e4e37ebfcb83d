import os
import random

import numpy as np
import pytest
from test_formats_filterbank import make_filterbank, read_all
from test_formats_psrfits import intensity_of, levels, make_psrfits

from pulsesift.survey.grouping import find_streams, streams_of


@pytest.fixture
def part(tmp_path):
    """Write the `number`th 0.1 s of an observation that starts just before midnight."""

    def write(name, number, **keys):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        data = np.full((100, 4), int(number) % 256, "u1")
        return make_filterbank(path, data, tstart=60000 + (number - 1.5) * 0.1 / 86400, **keys)

    return write


def runs_in(folder):
    streams, errors = find_streams([folder])
    assert errors == []
    return [" ".join(str(f.path.relative_to(folder).with_suffix("")) for f in s.files) for s in streams]


def test_files_join_in_time_order_and_reads_cross_their_edges(part):
    paths = [part("z.fil", 0), part("y.fil", 1), part("x.fil", 2, nsamples=150)]
    (stream,), _ = find_streams([paths[1], paths[2], paths[0], paths[1]])
    assert [file.path for file in stream.files] == paths
    block = stream.read(98, 104)
    assert block.samples.dtype == np.uint8
    assert block.samples[:, 0].tolist() == [0] * 2 + [1] * 100 + [2] * 2
    assert [note.split(": ")[:2] for note in stream.warnings] == [[str(paths[2]), "cut short"]]
    for seconds, index, inside in (-1, 0, -1), (0.05, 0, 0.05), (0.1, 1, 0), (0.25, 2, 0.05), (9, 2, 8.8):
        assert stream.locate(seconds) == (stream.files[index], pytest.approx(inside))


@pytest.mark.parametrize(
    ("number", "keys"),
    [
        (1.01, {}),
        (0.99, {}),
        (1, {"ibeam": 2}),
        (1, {"source_name": "b"}),
        (1, {"fch1": 900}),
        (1, {"nbits": 4}),
    ],
)
def test_a_gap_or_any_difference_keeps_files_apart(tmp_path, part, number, keys):
    part("a.fil", 0)
    part("b.fil", number, **keys)
    assert runs_in(tmp_path) == ["a", "b"]


def test_fast_names_give_the_beam(tmp_path, part):
    part("J1-M02_a_drift-M01_0001.fil", 0, ibeam=1)
    part("J1-M02_a_drift-M19_0002.fil", 1, ibeam=1)
    (tmp_path / "J1_drift-M01_W_0001.fits").write_text("spectral-line data")
    streams, errors = find_streams([tmp_path])
    assert ([stream.observation.beam for stream in streams], errors) == ([1, 19], [])


@pytest.mark.parametrize("pattern", ["{beam}/p{n}", "p{n}_{beam}", "t{n}/{beam}/p", "{beam}{n}"])
def test_unlabelled_beams_never_cross_even_where_files_are_missing(tmp_path, part, pattern):
    expected = []
    for beam, numbers in ("a", [0, 1]), ("a", [4]), ("b", [0]), ("b", [2, 3]):
        names = [pattern.format(beam=beam, n=n + 8) for n in numbers]
        expected.append(" ".join(names))
        for name, number in zip(names, numbers, strict=True):
            part(name + ".fil", number)
    assert sorted(runs_in(tmp_path)) == sorted(expected)


def test_pointing_separates_beams_whose_names_say_nothing(tmp_path, part):
    for name, number, dec in ("1", 0, 100.0), ("2", 0, 200.0), ("3", 1, 200.0), ("4", 1, 100.0):
        part(name + ".fil", number, src_dej=dec)
    assert runs_in(tmp_path) == ["1 4", "2 3"]


@pytest.mark.parametrize(("ra", "nstreams"), [(0.1, 1), (100.0, 2)])
def test_a_gap_is_bridged_within_one_pointing_also_at_zero_hours(part, ra, nstreams):
    paths = [part("a.fil", 0, src_raj=235959.9), part("b.fil", 1.5, src_raj=ra)]
    assert len(streams_of(paths, [], bridges_gaps=True)) == nstreams


def test_a_stray_copy_does_not_break_a_run(tmp_path, part):
    for name, number in ("p_0", 0), ("p_1", 1), ("p_1 copy", 1), ("p_2", 2):
        part(name + ".fil", number)
    assert runs_in(tmp_path) == ["p_0 p_1 p_2", "p_1 copy"]


@pytest.mark.parametrize("clock", ["OFFS_SUB and NSUBOFFS", "NSUBOFFS", "STT", "STT and NSUBOFFS"])
def test_drifting_psrfits_sequences_join_by_any_clock(tmp_path, clock):
    for beam in "ab":
        for n in range(3):
            rows = np.c_[0.5:4] + 4 * n * ("OFFS_SUB" in clock)
            cards = {"NSUBOFFS": 4 * n * ("NSUBOFFS" in clock), "STT_OFFS": 0.032 * n * ("STT" in clock)}
            columns = {"OFFS_SUB": 0.008 * rows, "DAT_SCL": [n + 1]}
            make_psrfits(tmp_path / f"{beam}{n}.fits", levels(), 8, columns, RA=f"'01:00:0{n}'", **cards)
    assert runs_in(tmp_path) == ["a0 a1 a2", "b0 b1 b2"]
    stream = find_streams([tmp_path])[0][0]
    assert len(stream.warnings) == (2 if clock == "NSUBOFFS" else 0)
    expected = np.concatenate([intensity_of(levels()) * n for n in (1, 2, 3)])
    np.testing.assert_array_equal(read_all(stream).intensity(), expected)


def test_folders_are_searched_and_bad_paths_spoil_nothing(tmp_path, part):
    good = part("data/deep/A.FIL", 0)
    for name in "data/.b.fil", "data/.trash/c.fil", "data/d.txt":
        part(name, 5)
    named = part("named.raw", 1)
    (tmp_path / "data/loop").symlink_to(tmp_path / "data")
    (tmp_path / "data/same.fil").symlink_to(named)
    (tmp_path / "data/bad.sf").write_text("no")
    os.mkfifo(tmp_path / "data/pipe.fits")
    (tmp_path / "empty").mkdir()
    streams, errors = find_streams([named, *(tmp_path / name for name in ("data", "empty", "absent"))])
    assert [[file.path for file in stream.files] for stream in streams] == [[good, named]]
    named_in_errors = sorted(str(error).split(": ")[0].removeprefix(f"{tmp_path}/") for error in errors)
    assert named_in_errors == ["absent", "data/bad.sf", "data/pipe.fits", "empty"]


def test_a_thousand_files_hold_no_descriptors(part):
    paths = [part(f"beam{beam}_{n}.fil", n) for beam in range(20) for n in range(50)]
    random.Random(0).shuffle(paths)
    lowest_free = os.open(os.devnull, os.O_RDONLY)
    os.close(lowest_free)
    streams, _ = find_streams(paths)
    assert [read_all(stream).samples[::100, 0].tolist() for stream in streams] == [list(range(50))] * 20
    with open(os.devnull) as probe:  # noqa: PTH123
        assert probe.fileno() <= lowest_free
