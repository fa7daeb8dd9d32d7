"""Images as fixed-point colour planes, which the kernels read, and area resampling."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Array, Floats, Ints, Pixels
from dpm3d.errors import InputError
from dpm3d.runtime.jit import brief_kernel, inlined, kernel
from dpm3d.runtime.scratch import aligned, kernel_round_up, round_up
from dpm3d.runtime.simd import LANES, Cursor, Vector, cursor, fma, load, splat, store, transpose

UNIT = 256
"""Samples are fixed-point: this many steps make one 8-bit grey level."""


class PlanarImage(NamedTuple):
    samples: Array
    """(3, height, more than width) uint16 colour planes. The spare columns let vectors run past a row."""
    width: int

    @property
    def height(self) -> int:
        return int(self.samples.shape[1])

    @classmethod
    def empty(cls, width: int, height: int) -> PlanarImage:
        return cls(aligned(3, height, (round_up(width, LANES) + LANES) // 2).view(np.uint16), width)

    @classmethod
    def of(cls, pixels: Pixels) -> PlanarImage:
        planar = cls.empty(pixels.shape[1], pixels.shape[0])
        readable = np.ascontiguousarray(pixels).view()
        readable.flags.writeable = False  # one array type, and so one compilation
        _split_colours(readable, planar.samples)
        return planar

    def pixels(self) -> Pixels:
        levels = (self.samples[:, :, : self.width] + UNIT // 2) // UNIT
        return np.ascontiguousarray(levels.transpose(1, 2, 0), np.uint8)

    def scaled(self, scale: float) -> PlanarImage:
        if scale == 1:
            return self
        width, height = (max(1, int(side * scale + 0.5)) for side in (self.width, self.height))
        return self.resampled((0, 0, self.width, self.height), width, height)

    def resampled(self, box: Iterable[float], width: int, height: int) -> PlanarImage:
        """A finite box of this image at a new size. Edges repeat outside it, and x2 < x1 mirrors."""
        x1, y1, x2, y2 = map(float, box)
        if not math.isfinite((x2 - x1) + (y2 - y1)) or min(width, height) < 1:
            raise InputError(f"cannot resample the box {x1:g}, {y1:g}, {x2:g}, {y2:g} to {width}×{height}")
        result = PlanarImage.empty(width, height)
        across = area_taps(x1, x2, self.width, width)
        down = area_taps(y1, y2, self.height, height)
        strip = aligned(2 * self.samples.shape[2] + 2 * LANES, LANES)
        _resample(self.samples, *across, *down, strip, result.samples)
        return result


@kernel
def _split_colours(pixels: Pixels, samples: Array) -> None:
    height, width, _ = pixels.shape
    plane = height * samples.shape[2]
    for y in range(height):
        source, red = cursor(pixels) + 3 * y * width, cursor(samples) + y * samples.shape[2]
        for x in range(width):
            for colour in range(3):
                red[colour * plane + x] = source[3 * x + colour] * UNIT


@brief_kernel
def area_taps(start: float, stop: float, available: int, count: int) -> tuple[Ints, Floats]:
    """Source indices and weights, (count rounded up to whole vectors, taps), of each output sample.

    An output averages the source over its own extent, or over one source sample where that is more: so
    shrinking is by area and enlarging is linear. The first and last samples extend without end, so
    that a vast box costs no more than the whole image.
    """
    step = (stop - start) / count
    extent = max(abs(step), 1.0)
    taps = 2 if step == 2 and start % 1 == 0 else math.ceil(min(extent, available)) + 1
    indices = np.empty((kernel_round_up(count, LANES), taps), np.int64)
    weights = np.empty((kernel_round_up(count, LANES), taps), np.float32)
    for output in range(len(indices)):
        low = start + (min(output, count - 1) + 0.5) * step - extent / 2
        first, before = math.floor(min(max(low, 0), available - 1)), 0.0
        for tap in range(taps):
            index = min(first + tap, available - 1)
            so_far = 1.0 if index == available - 1 else min(max((index + 1 - low) / extent, 0), 1)
            indices[output, tap], weights[output, tap], before = index, so_far - before, so_far
    return indices, weights


@kernel
def _resample(
    source: Array, columns: Ints, across: Floats, rows: Ints, down: Floats, strip: Floats, target: Array
) -> None:
    """Separable, a vector of rows at a time: filter vertically, transpose, filter across, transpose back."""
    block = cursor(strip)
    transposed, by_row, width = block + LANES * LANES, block + 2 * LANES * LANES, source.shape[2]
    by_column = by_row + LANES * width
    first = min(columns[0, 0], columns[-1, 0]) // LANES * LANES
    last = max(columns[0, -1], columns[-1, -1])
    height, stride = target.shape[1:]
    for colour in range(3):
        plane = cursor(source) + colour * source.shape[1] * source.shape[2]
        for top in range(0, height, LANES):
            for row in range(LANES):
                _filter_rows(plane, width, rows, down, top + row, first, last, by_row + row * width)
            for x in range(first, last + 1, LANES):
                transpose(by_row + x, width, by_column + x * LANES, LANES)
            for x in range(0, len(columns), LANES):
                _filter_block(by_column, LANES, columns, across, x, block)
                transpose(block, LANES, transposed, LANES)
                corner = cursor(target) + (colour * height + top) * stride + x
                for row in range(min(LANES, height - top)):
                    store(corner + row * stride, load(transposed + row * LANES) + 0.5)


@inlined
def _filter_rows(
    plane: Cursor, stride: int, indices: Ints, weights: Floats, row: int, first: int, last: int, out: Cursor
) -> None:
    """Three taps at a time, which is all of them down to half size."""
    for tap in range(0, indices.shape[1], 3):
        a, a_weight = _tap(plane, stride, indices, weights, row, tap)
        b, b_weight = _tap(plane, stride, indices, weights, row, tap + 1)
        c, c_weight = _tap(plane, stride, indices, weights, row, tap + 2)
        for x in range(first, last + 1, LANES):
            value = fma(load(a + x), a_weight, fma(load(b + x), b_weight, load(c + x) * c_weight))
            store(out + x, value + load(out + x) if tap else value)


@inlined
def _tap(
    plane: Cursor, stride: int, indices: Ints, weights: Floats, row: int, tap: int
) -> tuple[Cursor, Vector]:
    if tap < indices.shape[1]:
        return plane + indices[row, tap] * stride, splat(weights[row, tap])
    return plane + indices[row, 0] * stride, splat(0)


@inlined
def _filter_block(
    source: Cursor, stride: int, indices: Ints, weights: Floats, first: int, out: Cursor
) -> None:
    taps = indices.shape[1]
    index, weight = cursor(indices) + first * taps, cursor(weights) + first * taps
    # Constant counts let the compiler unroll the two usual cases.
    if taps == 2:
        _filter_columns(source, stride, index, weight, 2, out)
    elif taps == 3:
        _filter_columns(source, stride, index, weight, 3, out)
    else:
        _filter_columns(source, stride, index, weight, taps, out)


@inlined
def _filter_columns(
    source: Cursor, stride: int, index: Cursor, weight: Cursor, taps: int, out: Cursor
) -> None:
    for output in range(LANES):
        value = splat(0)
        for tap in range(taps):
            at = output * taps + tap
            value = fma(load(source + index[at] * stride), weight[at], value)
        store(out + output * LANES, value)
