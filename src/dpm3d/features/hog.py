"""Histograms of oriented gradients, as voc-release5 defines them.

Channels 0-17 are signed directions, 18-26 unsigned ones, 27-30 texture, and 31 marks cells outside the
image. The kernel works down the image one row of cells at a time, with lanes running along the row.
"""

import numpy as np

from dpm3d.arrays import Array, Floats
from dpm3d.errors import InputError
from dpm3d.features.extractor import LocalExtractor
from dpm3d.features.gradients import DIRECTIONS, Gradients, gradients_of
from dpm3d.features.planar_image import PlanarImage
from dpm3d.limits import MAX_CELL
from dpm3d.runtime.jit import inlined, kernel, subroutine
from dpm3d.runtime.scratch import Scratch, aligned, round_up
from dpm3d.runtime.simd import (
    LANES,
    Cursor,
    Vector,
    cursor,
    fma,
    load,
    load_four,
    minimum,
    splat,
    sqrt,
    store,
    transpose,
)

CHANNELS = 32
CELLS = range(4, MAX_CELL + 1, 4)
"""The cell sizes whose half, which parts use, is still even."""
_VOTES = round_up(4 * DIRECTIONS, LANES)
"""A corner between four cells collects, for each direction, a vote for each of them."""
_CHUNK = 32
"""Corners that collect votes together; their counters stay in the first-level cache."""
_KEPT = 3
"""Rows of histograms in use at once: the one being normalised and its neighbours."""
_ROW = DIRECTIONS + 1
"""Lines in a row of histograms: the directions, then the cell's energy."""


class Hog(LocalExtractor):
    name = "hog"
    mirror_order = np.r_[9:-1:-1, 17:9:-1, 18, 26:18:-1, 29, 30, 27, 28, 31]

    def __init__(self, cell: int = 8) -> None:
        if cell not in CELLS:
            raise InputError(f"a HOG cell must be a multiple of 4 up to {MAX_CELL} pixels, not {cell}")
        self.cell = cell

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Hog) and other.cell == self.cell

    def __hash__(self) -> int:
        return self.cell

    def grid(self, planar: PlanarImage, scratch: Scratch) -> Floats:
        return histograms(gradients_of(planar, scratch), self.cell, scratch)

    def fine_and_coarse_grids(self, planar: PlanarImage, scratch: Scratch) -> tuple[Floats, Floats]:
        gradients = gradients_of(planar, scratch)
        return histograms(gradients, self.cell // 2, scratch), histograms(gradients, self.cell, scratch)


def histograms(gradients: Gradients, cell: int, scratch: Scratch) -> Floats:
    """(rows - 2, columns - 2, 32) for an even cell size: the outermost cells only normalise the others."""
    rows, columns = (int(side / cell + 0.5) for side in (len(gradients.magnitudes), gradients.width))
    cells = aligned(max(rows - 2, 0), max(columns - 2, 0), CHANNELS)
    if cells.size:
        stride = round_up(columns + 1, _CHUNK) + 2 * LANES
        _histograms(
            gradients.magnitudes,
            gradients.directions,
            cell,
            scratch.floats("votes", _CHUNK + cell * cell, _VOTES),
            scratch.floats("corners", 2, _VOTES, stride),
            scratch.floats("histograms", _KEPT, _ROW, stride),
            cells,
        )
    return cells


@kernel
def _histograms(
    magnitudes: Floats,
    directions: Array,
    cell: int,
    work: Floats,
    corners: Floats,
    kept: Floats,
    cells: Floats,
) -> None:
    rows, columns, stride = cells.shape[0] + 2, cells.shape[1] + 2, corners.shape[2]
    votes, weights = cursor(work), cursor(work) + _CHUNK * _VOTES
    _bilinear_weights(cell, weights)
    for row in range(rows + 1):
        above, below = (
            cursor(corners) + (row + 1) % 2 * _VOTES * stride,
            cursor(corners) + row % 2 * _VOTES * stride,
        )
        for first in range(0, columns + 1, _CHUNK):
            count = min(_CHUNK, columns + 1 - first)
            for at in range(0, _CHUNK * _VOTES, LANES):
                store(votes + at, splat(0))
            _vote(magnitudes, directions, cell, rows, columns, row, first, weights, votes)
            for corner in range(0, count, LANES):
                for at in range(0, _VOTES, LANES):
                    transpose(
                        votes + corner * _VOTES + at, _VOTES, below + at * stride + first + corner, stride
                    )
        newest = cursor(kept) + row % _KEPT * _ROW * stride
        if row >= 1:
            _gather(above, below, columns, stride, newest)
        if row >= 3:
            oldest = cursor(kept) + (row - 2) % _KEPT * _ROW * stride
            middle = cursor(kept) + (row - 1) % _KEPT * _ROW * stride
            out = cursor(cells) + (row - 3) * (columns - 2) * CHANNELS
            _normalise(oldest, middle, newest, columns - 2, stride, votes, out)


@inlined
def _bilinear_weights(cell: int, weights: Cursor) -> None:
    """For each pixel around a corner: its weights for the four cells that meet there, in reading order."""
    for y in range(cell):
        for x in range(cell):
            down, right, at = (y + 0.5) / cell, (x + 0.5) / cell, weights + 4 * (y * cell + x)
            at[0], at[1] = (1 - down) * (1 - right), (1 - down) * right
            at[2], at[3] = down * (1 - right), down * right


@inlined
def _vote(
    magnitudes: Floats,
    directions: Array,
    cell: int,
    rows: int,
    columns: int,
    row: int,
    first: int,
    weights: Cursor,
    votes: Cursor,
) -> None:
    """Add the pixels around a chunk of corners. Successive ones go to different corners, to avoid stalls."""
    top, half = row * cell - cell // 2, cell // 2
    for y in range(max(top, 1), min(top + cell, rows * cell - 1)):
        line = min(y, len(magnitudes) - 2) * magnitudes.shape[1] + first * cell - half
        for x in range(cell):
            weight = load_four(weights + 4 * ((y - top) * cell + x))
            magnitude, direction = cursor(magnitudes) + line + x, cursor(directions) + line + x
            # The grid's first and last pixels do not vote.
            start = 1 if first == 0 and x <= half else 0
            stop = min(_CHUNK, columns - first + (1 if x < half - 1 else 0))
            for corner in range(start, stop):
                counter = votes + corner * _VOTES + 4 * np.int64(direction[corner * cell])
                store(counter, fma(weight, magnitude[corner * cell], load_four(counter)))


@subroutine
def _gather(above: Cursor, below: Cursor, columns: int, stride: int, out: Cursor) -> None:
    """Sum each cell's votes from its four corners, and then its energy."""
    for x in range(0, columns, LANES):
        for direction in range(DIRECTIONS):
            at = 4 * direction * stride + x
            upper = load(above + at + 3 * stride) + load(above + at + 2 * stride + 1)
            store(out + direction * stride + x, upper + load(below + at + stride) + load(below + at + 1))
        energy = splat(0)
        for direction in range(DIRECTIONS // 2):
            unsigned = load(out + direction * stride + x) + load(out + (direction + 9) * stride + x)
            energy = fma(unsigned, unsigned, energy)
        store(out + DIRECTIONS * stride + x, energy)


@subroutine
def _normalise(
    above: Cursor, middle: Cursor, below: Cursor, count: int, stride: int, block: Cursor, out: Cursor
) -> None:
    energies, spill = DIRECTIONS * stride, block + CHANNELS * LANES
    for x in range(0, count, LANES):
        up, here, down = above + energies + x, middle + energies + x, below + energies + x
        factors = (
            _factor(here + 1, down + 1),
            _factor(here + 1, up + 1),
            _factor(here, down),
            _factor(here, up),
        )
        texture_a = texture_b = texture_c = texture_d = splat(0)
        counts = middle + x + 1
        for direction in range(DIRECTIONS):
            a, b, c, d = _clipped(load(counts + direction * stride), factors)
            store(block + direction * LANES, (a + b + c + d) * 0.5)
            texture_a, texture_b, texture_c, texture_d = (
                texture_a + a,
                texture_b + b,
                texture_c + c,
                texture_d + d,
            )
        for direction in range(DIRECTIONS // 2):
            unsigned = load(counts + direction * stride) + load(counts + (direction + 9) * stride)
            a, b, c, d = _clipped(unsigned, factors)
            store(block + (DIRECTIONS + direction) * LANES, (a + b + c + d) * 0.5)
        store(block + 27 * LANES, texture_a * 0.2357)
        store(block + 28 * LANES, texture_b * 0.2357)
        store(block + 29 * LANES, texture_c * 0.2357)
        store(block + 30 * LANES, texture_d * 0.2357)
        store(block + 31 * LANES, splat(0))
        fits = x + LANES <= count
        for channel in range(0, CHANNELS, LANES):
            transpose(
                block + channel * LANES, LANES, (out + x * CHANNELS if fits else spill) + channel, CHANNELS
            )
        if not fits:
            for at in range(0, (count - x) * CHANNELS, LANES):
                store(out + x * CHANNELS + at, load(spill + at))


@inlined
def _factor(one_row: Cursor, next_row: Cursor) -> Vector:
    """The L2 normalisation factor of a 2×2 block of cells."""
    return 1 / sqrt(load(one_row) + load(one_row + 1) + load(next_row) + load(next_row + 1) + 0.0001)


@inlined
def _clipped(counts: Vector, factors: tuple[Vector, ...]) -> tuple[Vector, ...]:
    a, b, c, d = factors
    return (
        minimum(counts * a, 0.2),
        minimum(counts * b, 0.2),
        minimum(counts * c, 0.2),
        minimum(counts * d, 0.2),
    )
