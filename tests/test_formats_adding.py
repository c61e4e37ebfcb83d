"""A new raw format takes one module and no edit."""

import os
import struct
import subprocess
import sys
from pathlib import Path

from searching import assert_found, read_table
from test_formats_searched import FREQS_MHZ, NCHAN, SIMULATION, STEP_MHZ, TSAMP_S, digitised, pulse

import pulsesift

TOY_MODULE = """
import struct

import numpy as np

from pulsesift.formats.encoding import Encoding
from pulsesift.formats.raw_file import Calibration, RawFile, Stretch
from pulsesift.observation import Observation

HEADER = struct.Struct("<4siddd")


class ToyFile(RawFile):
    format_name = "toy"
    suffixes = (".toy",)

    @staticmethod
    def recognises(opening):
        return opening.startswith(b"TOY!")

    def parse(self, file, size):
        file.seek(0)
        _, nchan, first_mhz, step_mhz, tsamp_s = HEADER.unpack(file.read(HEADER.size))
        encoding = Encoding(nchan, nbits=8)
        freqs_mhz = first_mhz + step_mhz * np.arange(nchan)
        return encoding, Observation(freqs_mhz, abs(step_mhz), tsamp_s, (size - HEADER.size) // nchan)

    def stretches(self, file, start, count):
        position_bits = 8 * HEADER.size + start * self.encoding.spectrum_bits
        return [Stretch(start, count, position_bits, Calibration.plain(self.encoding))]
"""


def link_tree(original, copy, *inner):
    """Links to all that `original` holds, but a real folder at `inner`. Compiled kernels stay valid."""
    copy.mkdir(parents=True)
    for entry in original.iterdir():
        if inner and entry.name == inner[0]:
            link_tree(entry, copy / entry.name, *inner[1:])
        elif inner or entry.name != "__pycache__":
            (copy / entry.name).symlink_to(entry)


def test_one_new_module_makes_a_folder_of_its_files_searchable(tmp_path):
    package = tmp_path / "src" / "pulsesift"
    link_tree(Path(pulsesift.__file__).parent, package, "formats", "raw")
    (package / "formats" / "raw" / "toy.py").write_text(TOY_MODULE)
    (tmp_path / "night").mkdir()
    header = struct.pack("<4siddd", b"TOY!", NCHAN, FREQS_MHZ[0], -STEP_MHZ, TSAMP_S)
    (tmp_path / "night" / "a.TOY").write_bytes(header + digitised(pulse()).tobytes())
    command = [sys.executable, "-m", "pulsesift", "search", "night", "-o", "out", "--no-plots"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(package.parent)}, check=True)
    assert_found(read_table(tmp_path / "out" / "bursts.csv"), SIMULATION.tracks, SIMULATION.observation)
