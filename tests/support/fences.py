"""Scratch space that shows a kernel's faults. Kernels check no bounds, so an overrun would go unnoticed."""

import ctypes
import math
import mmap

import numpy as np

from dpm3d.runtime.scratch import Scratch, round_up

_mprotect = ctypes.CDLL(None).mprotect


class FencedScratch(Scratch):
    """Every buffer is new, full of NaN, and ends at a page that kills the process when touched."""

    def floats(self, name, *shape):
        count, page = math.prod(shape), mmap.PAGESIZE // 4
        fence = round_up(count, page)
        memory = np.frombuffer(mmap.mmap(-1, 4 * (fence + page)), np.float32)
        memory.fill(np.nan)
        assert _mprotect(ctypes.c_void_p(memory[fence:].ctypes.data), ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
        return memory[fence - round_up(count, 16) :][:count].reshape(shape)
