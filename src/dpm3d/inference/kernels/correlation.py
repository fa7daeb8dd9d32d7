"""Exact cross-correlation of a grid with a bank of 6×6 filters, by FFT on 16×16 tiles (overlap-save).

Two real tiles are packed into one complex tile. SIMD lanes run across channels in the forward transform,
and across filters in the product and the inverse transform.
"""

from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Floats
from dpm3d.features.patches import run_of_cells
from dpm3d.features.pyramid import Grid, Window
from dpm3d.inference.kernels.fft import POINTS, fft
from dpm3d.model.compiled import PART_SIZE
from dpm3d.runtime.jit import inlined, kernel, subroutine
from dpm3d.runtime.scratch import Scratch, aligned, round_up
from dpm3d.runtime.simd import LANES, Cursor, Vector, cursor, fma, load, splat, store, transpose
from dpm3d.runtime.simd.matmul import product

_VALID = POINTS - PART_SIZE + 1
"""Responses along a tile's side that did not wrap around."""
_PAIRS = 3
"""Complex tiles multiplied at once: their twelve sums fill the registers of AVX2."""
_BATCH = 8
"""Such sets of tiles transformed at once, so that a group's spectra are fetched once for them all."""
_CACHED_BYTES = 2_000_000
"""Smaller spectra stay in the cache without batching."""
_COMPLEX = 2 * LANES
_SKEW = 16
"""Floats added to strides, so that rows do not fall into one cache set."""
_PRODUCT_ROW = POINTS * _PAIRS * _COMPLEX + _SKEW
_FREQUENCIES = np.array(
    [
        (v, u, -v % POINTS, -u % POINTS)
        for v in range(POINTS)
        for u in range(POINTS)
        if (v, u) <= (-v % POINTS, -u % POINTS)
    ]
)
"""Each frequency with its opposite, where a real filter's spectrum is the conjugate."""


class FilterSpectra(NamedTuple):
    spectra: Floats
    """(groups, frequencies, depth, 2, LANES): a group has one filter in each lane."""
    outside: Floats
    """(groups, LANES): each filter's response where it sees only padding."""

    @classmethod
    def of(cls, filters: Floats) -> FilterSpectra:
        """From (N, 6, 6, depth) filters."""
        padded = np.zeros((round_up(len(filters), LANES), *filters.shape[1:]), np.float32)
        padded[: len(filters)] = filters
        rows, columns = np.indices((PART_SIZE, PART_SIZE)).reshape(2, -1)
        phases = 2 * np.pi / POINTS * (_FREQUENCIES[:, :1] * rows + _FREQUENCIES[:, 1:2] * columns)
        basis = np.stack([np.cos(phases), np.sin(phases)], axis=1).astype(np.float32) / POINTS**2
        groups = padded.reshape(-1, LANES, PART_SIZE * PART_SIZE, filters.shape[3])
        spectra = aligned(len(groups), len(_FREQUENCIES), filters.shape[3], 2, LANES)
        for group, own in zip(groups, spectra, strict=True):
            by_cell = group.transpose(1, 2, 0).reshape(PART_SIZE * PART_SIZE, -1)
            by_frequency = product(basis.reshape(-1, PART_SIZE * PART_SIZE), by_cell)
            own[:] = by_frequency.reshape(len(own), 2, -1, LANES).swapaxes(1, 2)
        return cls(spectra, groups[..., -1].sum(axis=2))


class Responses(NamedTuple):
    planes: Floats
    """(groups, rows, LANES, columns): filter f at row y is `planes[f // LANES, y, f % LANES]`."""
    x: int
    y: int
    """The filter's corner for the first row and column, in cells from the image's corner."""


def correlate(grid: Grid, bank: FilterSpectra, window: Window, phases: int, scratch: Scratch) -> Responses:
    """The responses with the filters' corner at each cell of a window.

    With two phases a row holds its even columns and then its odd ones, so that the columns which a part
    meets at successive root positions lie side by side. Spare rows and columns let vectors overrun.
    """
    depth = grid.cells.shape[2]
    columns = round_up(window.width + phases * LANES, phases * LANES)
    batch = _BATCH if bank.spectra.nbytes > _CACHED_BYTES else 1
    planes = scratch.floats(f"responses {phases}", len(bank.spectra), window.height + LANES, LANES, columns)
    _correlate(
        grid.cells,
        bank.spectra,
        bank.outside,
        (window.x - grid.x, window.y - grid.y, window.width, window.height),
        phases,
        scratch.floats("tiles", batch, POINTS, POINTS * (_PAIRS * 2 * depth + _SKEW) + _SKEW),
        scratch.floats("products", POINTS, _PRODUCT_ROW),
        scratch.floats("spare", 2 * POINTS * depth + columns * LANES),
        planes,
    )
    return Responses(planes, window.x, window.y)


@kernel
def _correlate(
    cells: Floats,
    spectra: Floats,
    outside: Floats,
    window: tuple[int, int, int, int],
    phases: int,
    tiles: Floats,
    products: Floats,
    spare: Floats,
    planes: Floats,
) -> None:
    x, y, width, height = window
    groups, rows, _, columns = planes.shape
    # Only where a filter touches the grid is there anything to compute.
    left, right = max(0, 1 - PART_SIZE - x), min(width, cells.shape[1] - x)
    top, bottom = max(0, 1 - PART_SIZE - y), min(height, cells.shape[0] - y)
    across, down = max(0, -((left - right) // _VALID)), max(0, -((top - bottom) // _VALID))
    batch, row_stride, depth = len(tiles) * _PAIRS, tiles.shape[2], cells.shape[2]
    all_pairs = (across * down + 1) // 2
    for first in range(0, all_pairs, batch):
        last = min(first + batch, all_pairs)
        for pair in range(first, last):
            one = _tile_corner(2 * pair, across, x + left, y + top)
            other = _tile_corner(2 * pair + 1, across, x + left, y + top)
            at = cursor(tiles) + (pair - first) // _PAIRS * POINTS * row_stride + pair % _PAIRS * 2 * depth
            _transform_tiles(cursor(cells), cells.shape, one, other, cursor(spare), at, row_stride)
        for group in range(groups):
            filters = cursor(spectra) + group * len(_FREQUENCIES) * depth * _COMPLEX
            plane = cursor(planes) + group * rows * LANES * columns
            for pair in range(first, last):
                if pair % _PAIRS == 0:
                    at = cursor(tiles) + (pair - first) // _PAIRS * POINTS * row_stride
                    _multiply(at, row_stride, filters, depth, cursor(products))
                tile = cursor(products) + pair % _PAIRS * _COMPLEX
                _transform_back(tile)
                for half in range(2):
                    corner = _tile_corner(2 * pair + half, across, left, top)
                    _keep_valid(tile + half * LANES, corner, right, bottom, plane, columns)
    for group in range(groups):
        padding = load(cursor(outside) + group * LANES)
        for row in range(height):
            start, stop = (left, right) if top <= row < bottom else (0, 0)
            at = cursor(planes) + (group * rows + row) * LANES * columns
            _separate_filters(at, columns, start, stop, padding, phases, cursor(spare))


@inlined
def _tile_corner(tile: int, across: int, x: int, y: int) -> tuple[int, int]:
    return x + tile % across * _VALID, y + tile // across * _VALID


@subroutine
def _transform_tiles(
    cells: Cursor,
    shape: tuple[int, ...],
    one: tuple[int, int],
    other: tuple[int, int],
    spare: Cursor,
    out: Cursor,
    row_stride: int,
) -> None:
    depth, stride = shape[2], row_stride // POINTS - 1
    for row in range(POINTS):
        real = run_of_cells(cells, shape, one[0], one[1] + row, POINTS, spare)
        imag = run_of_cells(cells, shape, other[0], other[1] + row, POINTS, spare + POINTS * depth)
        for channel in range(0, depth, LANES):
            at = out + row * row_stride + channel
            fft(real + channel, imag + channel, depth, at, at + depth, stride)
    for column in range(POINTS):
        for channel in range(0, depth, LANES):
            at = out + column * stride + channel
            fft(at, at + depth, row_stride, at, at + depth, row_stride)


@subroutine
def _multiply(tiles: Cursor, row_stride: int, filters: Cursor, depth: int, products: Cursor) -> None:
    """At each frequency, multiply three tiles by a group of filters and sum over channels."""
    stride = row_stride // POINTS - 1
    for index in range(2 * len(_FREQUENCIES)):
        opposite = index % 2
        v, u = _FREQUENCIES[index // 2, 2 * opposite], _FREQUENCIES[index // 2, 2 * opposite + 1]
        weights, values = filters + index // 2 * depth * _COMPLEX, tiles + v * row_stride + u * stride
        a = b = c = (splat(0), splat(0), splat(0), splat(0))
        for channel in range(depth):
            real, imag = load(weights + channel * _COMPLEX), load(weights + channel * _COMPLEX + LANES)
            a = _accumulated(a, values + channel, depth, real, imag)
            b = _accumulated(b, values + channel + 2 * depth, depth, real, imag)
            c = _accumulated(c, values + channel + 4 * depth, depth, real, imag)
        out, sign = products + v * _PRODUCT_ROW + u * _PAIRS * _COMPLEX, splat(1 - 2 * opposite)
        _store_product(a, sign, out)
        _store_product(b, sign, out + _COMPLEX)
        _store_product(c, sign, out + 2 * _COMPLEX)


@inlined
def _accumulated(sums: tuple[Vector, ...], value: Cursor, depth: int, real: Vector, imag: Vector) -> Vector:
    """The four real products of a complex one stay apart, so that no sum waits for another."""
    return (
        fma(real, value[0], sums[0]),
        fma(imag, value[depth], sums[1]),
        fma(real, value[depth], sums[2]),
        fma(imag, value[0], sums[3]),
    )


@inlined
def _store_product(sums: tuple[Vector, ...], sign: Vector, out: Cursor) -> None:
    store(out, fma(sums[1], 0 - sign, sums[0]))
    store(out + LANES, fma(sums[3], sign, sums[2]))


@subroutine
def _transform_back(products: Cursor) -> None:
    stride = _PAIRS * _COMPLEX
    for column in range(POINTS):
        at = products + column * stride
        fft(at + LANES, at, _PRODUCT_ROW, at + LANES, at, _PRODUCT_ROW)
    for row in range(_VALID):
        at = products + row * _PRODUCT_ROW
        fft(at + LANES, at, stride, at + LANES, at, stride)


@subroutine
def _keep_valid(
    tile: Cursor, corner: tuple[int, int], right: int, bottom: int, plane: Cursor, columns: int
) -> None:
    x, y = corner
    for row in range(min(_VALID, bottom - y)):
        source, target = tile + row * _PRODUCT_ROW, plane + ((y + row) * columns + x) * LANES
        for column in range(min(_VALID, right - x)):
            store(target + column * LANES, load(source + column * _PAIRS * _COMPLEX))


@subroutine
def _separate_filters(
    row: Cursor, columns: int, start: int, stop: int, padding: Vector, phases: int, spare: Cursor
) -> None:
    """Turn a row from (column, filter) into (filter, phase, column), padding it outside start..stop."""
    for column in range(columns):
        store(spare + column * LANES, load(row + column * LANES) if start <= column < stop else padding)
    for phase in range(phases):
        for column in range(0, columns // phases, LANES):
            source = spare + (column * phases + phase) * LANES
            transpose(source, phases * LANES, row + phase * columns // phases + column, columns)
