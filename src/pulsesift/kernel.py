"""How every Numba kernel is compiled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile once and keep on disk. Threads run kernels side by side, and division follows NumPy's rules."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    # With no writable folder, every run compiles afresh.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A part of a kernel, compiled into its caller."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


@contextmanager
def on_first_compilation(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` once if a kernel is not in the cache."""

    class Listener(event.Listener):
        is_announced = False

        def on_start(self, _: Any) -> None:
            if not self.is_announced:
                self.is_announced = True
                announce()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
