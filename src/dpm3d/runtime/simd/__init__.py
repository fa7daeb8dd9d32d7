"""SIMD vectors and raw pointers for Numba kernels. LLVM maps them to AVX-512, AVX2, NEON or SSE."""

from dpm3d.runtime.simd.cursors import Cursor, cursor
from dpm3d.runtime.simd.vectors import (
    LANES,
    MOST_LANES,
    Vector,
    fma,
    lane_bits,
    load,
    load_four,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    total,
    transpose,
    where,
)

__all__ = [
    "LANES",
    "MOST_LANES",
    "Cursor",
    "Vector",
    "cursor",
    "fma",
    "lane_bits",
    "load",
    "load_four",
    "maximum",
    "minimum",
    "splat",
    "sqrt",
    "store",
    "total",
    "transpose",
    "where",
]
