"""How every Numba kernel is compiled: cached on disk, free of the GIL, and announced the first time."""

import logging
from collections.abc import Callable
from typing import Any, cast

import numba
from numba.core import event

from dpm3d.runtime.kernel_cache import enable_cache

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.extending.intrinsic
"""Define a function for kernels by the LLVM instructions that it emits."""


def kernel[Function: Callable[..., Any]](function: Function, nogil: bool = True) -> Function:
    """Compile a function that Python calls. It checks no bounds: its caller must."""
    compiled = numba.njit(nogil=nogil, **_OPTIONS)(function)
    enable_cache(compiled)
    return cast(Function, compiled)


def brief_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that keeps the GIL, because it is done sooner than another thread could wake."""
    return kernel(function, nogil=False)


def subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function into the kernels that call it, so that its vectors stay in registers."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    announced = False

    def on_start(self, started: Any) -> None:
        dispatcher = started.data["dispatcher"]
        if self.announced or not dispatcher.py_func.__module__.startswith("dpm3d."):
            return
        self.announced = True
        how_often = (
            "This happens once."
            if dispatcher.stats.cache_path
            else "To do so only once, set NUMBA_CACHE_DIR to a writable folder."
        )
        logging.getLogger(__name__).info("Compiling kernels for this CPU. %s", how_often)

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
