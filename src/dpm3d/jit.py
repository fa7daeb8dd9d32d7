"""How every Numba kernel is compiled: cached on disk, free of the GIL, and announced the first time."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It checks no bounds: its caller must."""
    return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a function into the kernels that call it, so that its vectors stay in registers."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    announced = False

    def on_start(self, started: Any) -> None:
        if not self.announced and started.data["dispatcher"].py_func.__module__.startswith("dpm3d."):
            self.announced = True
            logging.getLogger(__name__).info("Compiling kernels for this CPU. This happens once.")

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
