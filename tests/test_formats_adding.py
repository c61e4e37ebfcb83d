"""A new raw format takes one module and no edit."""

import shutil
import struct
import subprocess
import sys

from searching import assert_found, read_table
from test_formats_searched import FREQS_MHZ, NCHAN, SIMULATION, STEP_MHZ, TSAMP_S, digitised, pulse

from pulsesift.formats import raw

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
RUN_WITH_ONE_MORE_MODULE = """
import sys, types

folder = sys.modules["pulsesift.formats.raw"] = types.ModuleType("pulsesift.formats.raw")
folder.__path__ = sys.argv[1:]
from pulsesift.cli import app

app(["search", "night", "-o", "out", "--no-plots"])
"""


def test_one_new_module_makes_a_folder_of_its_files_searchable(tmp_path):
    """A copy of the whole package would compile its kernels again, so only `raw` is copied."""
    folder = shutil.copytree(raw.__path__[0], tmp_path / "raw")
    (folder / "toy.py").write_text(TOY_MODULE)
    (tmp_path / "night").mkdir()
    header = struct.pack("<4siddd", b"TOY!", NCHAN, FREQS_MHZ[0], -STEP_MHZ, TSAMP_S)
    (tmp_path / "night" / "a.TOY").write_bytes(header + digitised(pulse()).tobytes())
    subprocess.run([sys.executable, "-c", RUN_WITH_ONE_MORE_MODULE, folder], cwd=tmp_path, check=True)
    assert_found(read_table(tmp_path / "out" / "bursts.csv"), SIMULATION.tracks, SIMULATION.observation)
