"""Matrix products on the calling thread. Unlike BLAS's, they round alike for any rows and threads."""

import numpy as np

from dpm3d.arrays import Array, Floats
from dpm3d.runtime.jit import kernel
from dpm3d.runtime.scratch import round_up
from dpm3d.runtime.simd import LANES, cursor, fma, load, splat, store

PANEL = 2 * LANES


def product(rows: Array, matrix: Floats) -> Floats:
    """`rows @ matrix` in float32."""
    depth, width = matrix.shape
    if rows.shape[1] != depth:
        raise ValueError(f"cannot multiply {rows.shape} by {matrix.shape}")
    if width % PANEL:
        matrix = np.hstack([matrix, np.zeros((depth, -width % PANEL), np.float32)])
    result = np.empty((round_up(len(rows), 4), matrix.shape[1]), np.float32)
    _product(np.ascontiguousarray(rows, np.float32), np.ascontiguousarray(matrix, np.float32), result)
    return result[: len(rows), :width]


@kernel
def _product(rows: Floats, matrix: Floats, result: Floats) -> None:
    """Four rows by two vectors at a time. The last row stands in for those past the end."""
    depth, width = matrix.shape
    last = len(rows) - 1
    for column in range(0, width, PANEL):
        for top in range(0, len(rows), 4):
            a, b = cursor(rows) + top * depth, cursor(rows) + min(top + 1, last) * depth
            c, d = cursor(rows) + min(top + 2, last) * depth, cursor(rows) + min(top + 3, last) * depth
            a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = splat(0)
            for k in range(depth):
                at = cursor(matrix) + k * width + column
                left, right = load(at), load(at + LANES)
                a0, a1 = fma(left, a[k], a0), fma(right, a[k], a1)
                b0, b1 = fma(left, b[k], b0), fma(right, b[k], b1)
                c0, c1 = fma(left, c[k], c0), fma(right, c[k], c1)
                d0, d1 = fma(left, d[k], d0), fma(right, d[k], d1)
            for row, (left, right) in enumerate(((a0, a1), (b0, b1), (c0, c1), (d0, d1))):
                out = cursor(result) + (top + row) * width + column
                store(out, left)
                store(out + LANES, right)
