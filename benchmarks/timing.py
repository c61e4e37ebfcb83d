"""Time a `pulsesift` command as a process of its own."""

import subprocess
import sys
import time
from pathlib import Path

# A process started from this one would inherit its high-water mark of memory.
_METER = (
    "import resource,subprocess,sys; subprocess.run(sys.argv[1:],check=True,capture_output=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def run_command(*arguments, environment=None, resumes=False):
    """(seconds, peak resident MB). Unless it `resumes`, nothing of an earlier run is there to be skipped."""
    if not resumes:
        Path(arguments[arguments.index("-o") + 1], "results.sqlite").unlink(missing_ok=True)
    start = time.perf_counter()
    command = [sys.executable, "-S", "-c", _METER, sys.executable, "-m", "pulsesift", *map(str, arguments)]
    peak_kb = int(subprocess.check_output(command, env=environment))
    return time.perf_counter() - start, peak_kb * 1024 / 1e6
