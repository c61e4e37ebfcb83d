"""Say what to install when a command needs an optional package."""

import re
from importlib.util import find_spec

from pulsesift.errors import InputError


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """The advice names the packages themselves, so it works wherever pulsesift came from."""
    if all(map(find_spec, modules)):
        return
    from importlib.metadata import requires

    lines = (line.partition(";") for line in requires("pulsesift") or ())
    wanted = [f'"{name.strip()}"' for name, _, marker in lines if extra in re.findall(r"\w+", marker)]
    raise InputError(f"{purpose} needs the {extra} extra: pip install {' '.join(wanted)}")
