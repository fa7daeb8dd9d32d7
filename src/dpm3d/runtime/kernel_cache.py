"""Compiled kernels on disk. This extends Numba's private cache classes, so pyproject.toml caps Numba."""

import hashlib
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from numba.core import caching, serialize

_IMPORT = re.compile(r"^(?:from (\S+) )?import (\([^)]*\)|.*)", re.MULTILINE)


def enable_cache(dispatcher: Any) -> None:
    """Keep the dispatcher's machine code between runs, if any of Numba's cache folders can be written."""
    with suppress(RuntimeError):  # Numba's "no locator available"
        dispatcher._cache = _KernelCache(dispatcher.py_func)


class _Checksummed(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """Damaged machine code would crash the process, or compute something else."""

    def reduce(self, compiled: Any) -> tuple[bytes, bytes]:
        content = serialize.dumps(super().reduce(compiled))
        return content, hashlib.sha256(content).digest()

    def rebuild(self, target_context: Any, stored: tuple[bytes, bytes]) -> Any:
        content, checksum = stored
        if hashlib.sha256(content).digest() != checksum:
            return None
        return super().rebuild(target_context, pickle.loads(content))


class _KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's own cache misses edits to the modules that a kernel imports, and raises on a damaged file."""

    _impl_class = _Checksummed

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._sources = _source_digest(function.__module__)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), self._sources

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(signature, target_context)
        except Exception:  # unpickling a damaged file can raise nearly anything
            try:
                self.flush()
            except OSError:
                self.disable()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # such as a full disk
            super().save_overload(signature, compiled)


@cache
def _source_digest(module: str) -> str:
    """A hash of the module and of all that it imports from its own package, directly or not."""
    digest, modules = hashlib.sha256(), [module]
    package = module.partition(".")[0]
    for name in modules:
        source = Path(sys.modules[name].__file__ or "").read_bytes()
        digest.update(source)
        for imported in _imported_names(source.decode(), sys.modules[name].__package__):
            if imported.partition(".")[0] == package and imported in sys.modules and imported not in modules:
                modules.append(imported)
    return digest.hexdigest()


def _imported_names(source: str, package: str | None) -> Iterator[str]:
    """The full name of everything in a top-level import that could be a module."""
    for origin, listed in _IMPORT.findall(source):
        names = re.findall(r"[\w.]+", listed)
        if origin:
            parent = resolve_name(origin, package)
            names = [parent, *(f"{parent}.{name}" for name in names)]
        yield from names
