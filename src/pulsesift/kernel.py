"""How every Numba kernel is compiled."""

import functools
import hashlib
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from pulsesift.cache import cache_folder

Function = TypeVar("Function", bound=Callable[..., object])
_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(r"^from pulsesift\.([\w.]+) import (\([^)]*|.*)", re.MULTILINE)
_CHOOSING_FOLDER = threading.Lock()


def kernel(function: Function) -> Function:
    """Compile once and keep on disk. Threads run kernels side by side, and division follows NumPy's rules."""
    with kept_on_disk(function) as cache:
        return cast(
            Function,
            numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, cache=cache)(function),
        )


@contextmanager
def kept_on_disk(function: Callable[..., object]) -> Iterator[bool]:
    """Point Numba at a folder named after all the code that `function` may use. False if there is no room.

    Numba itself looks only at the function's own file, and would go on using a kernel after an upgrade had
    changed a constant or a helper elsewhere.
    """
    folder, config = cache_folder(), numba.config
    with _CHOOSING_FOLDER:
        usual = config.CACHE_DIR
        config.CACHE_DIR = folder and str(folder / "kernels" / _digest(Path(function.__code__.co_filename)))
        try:
            yield folder is not None
        finally:
            config.CACHE_DIR = usual


@functools.cache
def _digest(file: Path) -> str:
    """Of a source file and of all that it imports from this package, however indirectly."""
    files = [file]
    for each in files:
        files += [imported for imported in _read(each)[1] if imported not in files]
    return hashlib.sha256("".join(_read(each)[0] for each in files).encode()).hexdigest()[:16]


@functools.cache
def _read(file: Path) -> tuple[str, list[Path]]:
    """Its text, and the files that it imports."""
    text, stems = file.read_text(encoding="utf-8"), []
    for module, names in _IMPORT.findall(text):
        stem = _PACKAGE.joinpath(*module.split("."))
        stems += (
            [stem / name for name in ["__init__", *re.findall(r"\w+", names)]] if stem.is_dir() else [stem]
        )
    return text, [file for stem in dict.fromkeys(stems) if (file := stem.with_suffix(".py")).is_file()]


def inlined(function: Function) -> Function:
    """A part of a kernel, compiled into its caller."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


@contextmanager
def on_compilation(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` whenever a kernel is not in the cache."""

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            announce()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
