"""Check that bad input is refused in one line, and in little memory."""

import os
import subprocess
import sys

import pytest

from pulsesift.errors import InputError

MOST_BYTES = 2 << 30
_CAP = """
import pathlib, resource
in_use = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (min(in_use + {room}, {most}),) * 2)
"""


def refusal(read, path):
    """The cause for which `read` refuses `path`, checked to be on one line that names it."""
    with pytest.raises(InputError) as caught:
        read(path)
    message = str(caught.value)
    assert message.startswith(f"{path}: ") and message.isprintable()
    return message.removeprefix(f"{path}: ")


def run_capped(program, *arguments, timeout, imports="", room=MOST_BYTES, **options):
    """Run Python in at most 2 GiB, and in at most `room` bytes more than `imports` took."""
    if sys.platform != "linux":
        pytest.skip("other systems do not enforce a limit on the address space")
    script = imports + _CAP.format(room=room, most=MOST_BYTES) + program
    return subprocess.run(
        [sys.executable, "-c", script, *arguments],
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"},
        capture_output=True,
        text=True,
        timeout=timeout,
        **options,
    )
