"""Arrays that start on a cache line, and scratch space that is reused instead of paged in again."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np

from dpm3d.arrays import Array, Floats
from dpm3d.runtime.jit import brief_kernel, inlined

_CACHE_LINE = 16
"""Floats in a cache line."""
_MAX_POOLED_FLOATS = 16_000_000
"""Larger scratch space goes back to the system after use."""


@inlined
def kernel_round_up(count: int, unit: int) -> int:
    """The smallest multiple of `unit` that holds `count`, for kernels."""
    return (count + unit - 1) // unit * unit


round_up = kernel_round_up.py_func  # type: ignore[attr-defined]
"""The same, for Python."""


def aligned(*shape: int) -> Floats:
    """An uninitialised float32 array that starts on a cache line."""
    _raise_mmap_threshold()
    return _aligned_floats(math.prod(shape)).reshape(shape)


@cache
def _raise_mmap_threshold() -> None:
    """Once glibc has freed a block this large, it reuses smaller ones instead of paging them in again."""
    np.empty(31 << 20, np.uint8)


@brief_kernel
def _aligned_floats(count: int) -> Floats:
    padded = np.empty(count + _CACHE_LINE, np.float32)
    skipped = (_CACHE_LINE - np.int64(padded.ctypes.data) // 4) % _CACHE_LINE
    return padded[skipped : skipped + count]


class Scratch:
    """Named float32 buffers for one thread. Asking for a name again overwrites what it held."""

    def __init__(self) -> None:
        self._buffers: dict[str, Array] = {}

    def floats(self, name: str, *shape: int) -> Floats:
        count = math.prod(shape)
        buffer = self._buffers.get(name)
        if buffer is None or len(buffer) < count:
            buffer = self._buffers[name] = aligned(count)
            buffer.fill(0)  # lanes past the end of a row are computed and dropped; denormals there are slow
        return buffer[:count].reshape(shape)

    @property
    def size(self) -> int:
        return sum(map(len, self._buffers.values()))


_idle: list[Scratch] = []


@contextmanager
def borrowed_scratch() -> Iterator[Scratch]:
    """Scratch space that no other thread is using. No lock is held, so a fork cannot inherit one."""
    try:
        scratch = _idle.pop()
    except IndexError:
        scratch = Scratch()
    yield scratch
    if scratch.size <= _MAX_POOLED_FLOATS:
        _idle.append(scratch)
