"""Explicit vectors and raw cursors for Numba kernels. LLVM maps them to AVX, NEON or SSE."""

from dpm3d.simd.cursors import Cursor, cursor
from dpm3d.simd.vectors import (
    LANES,
    Vector,
    load,
    load_half,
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
    "Cursor",
    "Vector",
    "cursor",
    "load",
    "load_half",
    "maximum",
    "minimum",
    "splat",
    "sqrt",
    "store",
    "total",
    "transpose",
    "where",
]
