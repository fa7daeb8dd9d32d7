"""How every Numba kernel is compiled: cached on disk, free of the GIL, and announced the first time."""

import hashlib
import logging
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_OWN_IMPORT = re.compile(r"^from (dpm3d[\w.]*) import", re.MULTILINE)

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.extending.intrinsic
"""Define a function for kernels by the LLVM instructions that it emits."""


def kernel(function: Function, nogil: bool = True) -> Function:
    """Compile a function that Python calls. It checks no bounds: its caller must."""
    compiled = numba.njit(nogil=nogil, **_OPTIONS)(function)
    compiled._cache = _ImportAwareCache(function)
    return cast(Function, compiled)


def brief_kernel(function: Function) -> Function:
    """A kernel that keeps the GIL, because it is done sooner than another thread could wake."""
    return kernel(function, nogil=False)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a function into the kernels that call it, so that its vectors stay in registers."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


class _ImportAwareCache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's own cache watches only a kernel's file, and would outlive an edit to what that imports."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._sources = _source_digest(function.__module__)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), self._sources


@cache
def _source_digest(module: str) -> str:
    """Of a module and every module of ours that it draws on, however indirectly."""
    digest, modules = hashlib.sha256(), [module]
    for name in modules:
        source = Path(sys.modules[name].__file__ or "").read_bytes()
        digest.update(source)
        imported = dict.fromkeys(_OWN_IMPORT.findall(source.decode()))
        modules += [other for other in imported if other in sys.modules and other not in modules]
    return digest.hexdigest()


class _CompileNotice(event.Listener):  # type: ignore[misc]
    announced = False

    def on_start(self, started: Any) -> None:
        if not self.announced and started.data["dispatcher"].py_func.__module__.startswith("dpm3d."):
            self.announced = True
            logging.getLogger(__name__).info("Compiling kernels for this CPU. This happens once.")

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
