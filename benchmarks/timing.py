"""Time a `pulsesift` command as a process of its own."""

import os
import subprocess
import sys
import time
from pathlib import Path

# A process started from this one would inherit its high-water mark of memory.
_METER = (
    "import resource,subprocess,sys,time; start=time.perf_counter();"
    "subprocess.run(sys.argv[1:],check=True,stdout=subprocess.DEVNULL);"
    "print(time.perf_counter()-start,resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def run_command(*arguments, environment=None, resumes=False, stdin=None):
    """(seconds, peak resident MB). Unless it `resumes`, nothing of an earlier run is there to be skipped."""
    if "-o" in arguments and (out := Path(arguments[arguments.index("-o") + 1])).is_dir() and not resumes:
        (out / "results.sqlite").unlink(missing_ok=True)
    os.sync()
    command = [sys.executable, "-S", "-c", _METER, sys.executable, "-m", "pulsesift", *map(str, arguments)]
    done = subprocess.run(command, env=environment, stdin=stdin, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, peak_kb = map(float, done.stdout.split())
    return seconds, peak_kb * 1024 / 1e6


def run_call(function, *arguments, **options):
    """Seconds."""
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start
