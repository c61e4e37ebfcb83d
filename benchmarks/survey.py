"""What a survey of many small files costs beyond its searches, and what a second worker gains.

Run it on a quiet machine.
"""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from tables import header, row
from timing import run_command

from pulsesift.bursts.chain import find_bursts
from pulsesift.bursts.settings import Settings
from pulsesift.formats import Stream, open_file, write_filterbank
from pulsesift.signal.scratch import Workspace
from pulsesift.simulate import Burst, Simulation, Telescope, random_interference

SMALL = Telescope.spanning("simulated", 256, 1500, 1000, 512e-6).observation(4)
FILES, DM_MAX = 1000, 500


def write_files(folder):
    """One in ten holds a burst. Each is of another day, so that none join."""
    folder.mkdir()
    for number in range(FILES):
        observation = replace(SMALL, start_day=60000 + number)
        interference = random_interference(np.random.default_rng(number), observation, "light")
        bursts = [Burst(200, 1, 15, 3e-3)] * (number % 10 == 0)
        write_filterbank(folder / f"{number:04d}.fil", Simulation(observation, bursts, interference, number))


def searches_alone(folder):
    """Seconds to read and search the files on one thread, keeping nothing."""
    streams, memory = [Stream([open_file(path)]) for path in sorted(folder.iterdir())], Workspace()
    settings = Settings(dm_max=DM_MAX, max_plots=0)
    find_bursts(streams[0], settings, memory=memory)
    start = time.perf_counter()
    for stream in streams:
        find_bursts(stream, settings, memory=memory)
    return time.perf_counter() - start


def main(folder):
    write_files(data := folder / "data")
    command = ("search", data, "-o", folder / "out", "--dm-max", DM_MAX, "--no-plots", "--threads", 1)
    alone = searches_alone(data)
    header(f"{FILES:,} files of 2 MB", "Seconds", "")
    row("The searches alone, one thread", f"{alone:.1f}", "")
    one, _ = run_command(*command, "--workers", 1)
    row("Whole process, one worker", f"{one:.1f}", f"{1e3 * (one - alone) / FILES:.1f} ms a file beyond them")
    two, _ = run_command(*command, "--workers", 2)
    row("Two workers", f"{two:.1f}", f"{one / two:.2f} times as fast")
    size_kb = (folder / "out" / "results.sqlite").stat().st_size / 1e3 / FILES
    row(
        "Again, with all finished",
        f"{run_command(*command, resumes=True)[0]:.1f}",
        f"The store holds {size_kb:.0f} kB a file",
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
