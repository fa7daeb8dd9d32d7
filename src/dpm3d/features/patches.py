"""Rectangles of cells cut from a grid, padded where they leave it."""

import numpy as np

from dpm3d.arrays import Floats, Ints
from dpm3d.features.pyramid import Grid
from dpm3d.runtime.jit import inlined, kernel, subroutine
from dpm3d.runtime.simd import LANES, Cursor, cursor, load, splat, store


def patch(grid: Grid, x: int, y: int, width: int, height: int) -> Floats:
    """(height, width, depth), with its corner at cell (x, y) of the image."""
    out = np.empty((height, width, grid.cells.shape[2]), np.float32)
    _patch(grid.cells, int(x - grid.x), int(y - grid.y), out)
    return out


def mirrored(cells: Floats, order: Ints) -> Floats:
    """A patch or filter, (..., rows, columns, depth), as it would be in the mirrored image."""
    return cells[..., ::-1, :].take(order, axis=-1)


@kernel
def _patch(cells: Floats, x: int, y: int, out: Floats) -> None:
    height, width, depth = out.shape
    for row in range(height):
        copy_run(cursor(cells), cells.shape, x, y + row, width, cursor(out) + row * width * depth)


@inlined
def run_of_cells(cells: Cursor, shape: tuple[int, ...], x: int, y: int, count: int, spare: Cursor) -> Cursor:
    """`count` cells of one row: in place if all are inside the grid, or else a padded copy in `spare`."""
    if 0 <= y < shape[0] and 0 <= x <= shape[1] - count:
        return cells + (y * shape[1] + x) * shape[2]
    copy_run(cells, shape, x, y, count, spare)
    return spare


@subroutine
def copy_run(cells: Cursor, shape: tuple[int, ...], x: int, y: int, count: int, out: Cursor) -> None:
    rows, columns, depth = shape
    for column in range(x, x + count):
        if 0 <= y < rows and 0 <= column < columns:
            for channel in range(0, depth, LANES):
                store(out + channel, load(cells + (y * columns + column) * depth + channel))
        else:
            for channel in range(0, depth, LANES):
                store(out + channel, splat(0))
            out[depth - 1] = 1
        out = out + depth
