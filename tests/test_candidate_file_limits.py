"""Folds, masks and lists past a limit are refused by it, and none takes much memory or time first."""

import gzip
import io
import json
import struct
import zipfile
import zlib

import numpy as np
import pytest
from folded_files import pulsar_cube, write_archive, write_pfd
from hypothesis import given
from hypothesis import strategies as st
from refusing import run_capped
from test_rfifind import write_mask

from pulsesift.errors import InputError
from pulsesift.formats.rfifind_file import read_mask
from pulsesift.training.maskrcnn.coco import read_coco

READERS = """
import sys
from pathlib import Path
from pulsesift.errors import InputError
from pulsesift.formats.bad_frequencies import read_bad_frequencies as birds
from pulsesift.formats.catalogue import read_catalogue as catalogue
from pulsesift.formats.ephemerides import read_candidates as spins
from pulsesift.formats.folded import read_fold as fold
from pulsesift.formats.labels import read_labels
from pulsesift.formats.pulse_lists import read_pulse_list as pulses
from pulsesift.formats.rfifind_file import read_mask as mask
from pulsesift.training.maskrcnn.coco import read_coco as coco
"""
READ_EACH = """
labels = lambda path: list(read_labels(path, []))
for path in map(Path, sys.argv[1:]):
    try:
        globals()[path.suffix[1:]](path)
        print("was read")
    except InputError as error:
        print(error)
"""
HUGE = 2**31
"""Bytes of a sparse file."""
PNG = b"\x89PNG\r\n\x1a\n"
JUNK = [b"-1", b"9e99", b"null", b"[]", b'"o', b"\xff\xff\xff\x7f", bytes(4)]


def png(width, height):
    chunks = b"IHDR" + struct.pack(">2i5B", width, height, 8, 0, 0, 0, 0), b"IDAT"
    return PNG + b"".join(
        struct.pack(">i", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks
    )


def npz(names, claimed_bytes=0):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, b"")
            archive.getinfo(name).file_size = claimed_bytes
    return buffer.getvalue()


def mask(channels, intervals):
    return struct.pack("<6d3i", 10, 4, 60000, 1, 1000, 1, channels, intervals, 1000)


def coco(height, width, segmentation=([1, 1, 3, 1, 3, 3],)):
    images = [{"id": 0, "file_name": "a.npy", "height": height, "width": width}]
    return json.dumps(
        {"images": images, "annotations": [{"image_id": 0, "segmentation": segmentation}]}
    ).encode()


def with_card(archive, key, value):
    start = archive.rindex(f"{key:8}=".encode()) + 10
    return archive[:start] + f"{value:20}".encode() + archive[start + 20 :]


def test_each_limit_is_named_within_a_cap_on_memory_and_time(tmp_path):
    cube = pulsar_cube(shape=(2, 2, 8))
    pfd, archive = (write(tmp_path / "sample", cube).read_bytes() for write in (write_pfd, write_archive))
    cases = [
        ("fold", pfd[:12] + struct.pack("<3i", *[1024] * 3) + pfd[24:], HUGE, "67,108,864 values"),
        ("fold", with_card(archive, "NBIN", 2**30), 0, "67,108,864 values"),
        ("fold", with_card(archive, "NAXIS2", 2**17), 0, "65,536"),
        ("fold", b"<phcf>", HUGE, "8 MiB"),
        ("fold", gzip.compress(b"<a>" * 2**20, 1) * 999, 0, "8 MiB"),
        ("fold", b"<a>" * 2**21, 0, "100,000 tags"),
        ("fold", PNG, HUGE, "32 MiB"),
        ("fold", png(7000, 7000), 0, "40,000,000"),
        ("fold", png(30_000_000, 1), 0, "20,000 on a side"),
        ("fold", npz(["a"]), HUGE, "704 MiB"),
        ("fold", npz(["profile.npy"], 2**30), 0, "64 MiB"),
        ("fold", npz(f"{count:999}" for count in range(1100)), 0, "1 MiB"),
        ("mask", mask(2**16, 2**16), 0, "1,073,741,824 cells"),
        ("mask", mask(2**30, 1), 0, "1,048,576 of either"),
        ("mask", mask(2**15, 2**15), HUGE, "1024 MiB"),
        ("mask", mask(2**15, 2**15) + struct.pack("<3i", 1, 0, 0), 0, "cut short"),
        ("coco", b"{", HUGE, "256 MiB"),
        ("coco", coco(2**17, 4), 0, "65,536 rows"),
        ("coco", coco(2**16, 2**16), 0, "268,435,456 pixels"),
        ("coco", coco(2**16, 4, [[1] * 9000]), 0, "16,777,216"),
        ("coco", coco(4, 6, {"size": [4, 6], "counts": [1, 2**40]}), 0, "do not add up"),
        ("labels", b"file,label", HUGE, "256 MiB"),
        ("pulses", b"1", HUGE, "64 MiB"),
        ("pulses", b"1\n" * 2**24, 0, "2,000,000 lines"),
        ("spins", b"1" * 2**17, 0, "65,536 characters"),
        ("spins", (b"ACCEL" * 13_000 + b"\n") * 50, 0, "lists no candidates"),
        ("birds", b"50 0.1 1e9", 0, "1,000,000 ranges"),
        ("catalogue", gzip.compress(b" " * 2**20, 1) * 999, 0, "64 MiB"),
        ("catalogue", b"PSRJ J1\n@\n" * 100_001, 0, "100,000 sources"),
    ]
    paths = [tmp_path / f"{place}.{case[0]}" for place, case in enumerate(cases)]
    for path, (_, content, size, _) in zip(paths, cases, strict=True):
        with path.open("wb") as file:
            file.write(content)
            file.truncate(size or len(content))
    done = run_capped(READ_EACH, *paths, timeout=120, imports=READERS, room=250 << 20)
    assert done.returncode == 0, done.stderr
    for path, case, message in zip(paths, cases, done.stdout.splitlines(), strict=True):
        assert message.startswith(f"{path}: ") and case[-1] in message


def test_masks_of_a_set_have_a_limit_together(tmp_path, monkeypatch):
    monkeypatch.setattr("pulsesift.training.maskrcnn.coco.MAX_RUNS", 1)
    (tmp_path / "a").write_bytes(coco(4, 6))
    with pytest.raises(InputError, match="limit of 1 runs"):
        read_coco(tmp_path / "a")


@given(st.integers(0, 2**32))
def test_run_lengths_are_read_as_pycocotools_writes_them(tmp_path_factory, seed):
    rng = np.random.default_rng(seed)
    pixels = rng.random((37, 50)) < rng.choice([0, 0.003, 0.5, 1])
    pixels[rng.integers(37), rng.integers(50)] = True
    packed = pytest.importorskip("pycocotools.mask").encode(np.asfortranarray(pixels, np.uint8))
    path = tmp_path_factory.getbasetemp() / "run lengths"
    path.write_bytes(coco(37, 50, packed | {"counts": packed["counts"].decode()}))
    np.testing.assert_array_equal(read_coco(path).pictures[0].masks[0].pixels(), np.nonzero(pixels))


@given(st.integers(0, 10**4), st.sampled_from(JUNK))
def test_damaged_masks_of_both_kinds_are_read_or_refused_by_name(tmp_path_factory, place, junk):
    path = tmp_path_factory.getbasetemp() / "damaged mask"
    for read, content in (
        (read_mask, write_mask(path, [[1, 2], [], range(64)], [5], [1]).read_bytes()),
        (read_coco, coco(4, 6)),
        (read_coco, coco(4, 6, {"size": [4, 6], "counts": "5220;"})),
    ):
        start = place % len(content)
        path.write_bytes(content[:start] + junk + content[start + len(junk) :])
        try:
            read(path)
        except InputError as error:
            assert str(error).startswith(f"{path}: ") and "\n" not in str(error)
