"""Each pixel's strongest colour gradient, as a magnitude and one of 18 directions."""

import math
from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Array, Floats
from dpm3d.features.planar_image import UNIT, PlanarImage
from dpm3d.runtime.jit import inlined, kernel
from dpm3d.runtime.scratch import Scratch
from dpm3d.runtime.simd import LANES, Cursor, Vector, cursor, fma, load, maximum, splat, sqrt, store, where

DIRECTIONS = 18
OVERRUN = 16
"""Columns past the image that repeat its last gradient, because a grid may overhang by half a cell."""


def _boundary_slopes() -> tuple[float, ...]:
    """The slopes halfway between neighbouring directions, which voc-release5 rounds to four decimals."""
    angles = [math.radians(20 * k) for k in range(5)]
    cos, sin = ([round(function(angle), 4) for angle in angles] for function in (math.cos, math.sin))
    return tuple((cos[k] - cos[k + 1]) / (sin[k + 1] - sin[k]) for k in range(4))


_SLOPES = _boundary_slopes()


class Gradients(NamedTuple):
    magnitudes: Floats
    """(height, at least width + OVERRUN). The first and last rows and the first column are not set."""
    directions: Array
    """uint8 of the same shape, in steps of 20 degrees."""
    width: int


def gradients_of(planar: PlanarImage, scratch: Scratch) -> Gradients:
    """The gradients of an image at least three pixels each way, held in scratch space."""
    shape = (planar.height, planar.samples.shape[2] + OVERRUN)
    magnitudes = scratch.floats("magnitudes", *shape)
    directions = scratch.floats("directions", shape[0], shape[1] // 4).view(np.uint8)
    _measure(planar.samples, planar.width, magnitudes, directions)
    return Gradients(magnitudes, directions, planar.width)


@kernel
def _measure(samples: Array, width: int, magnitudes: Floats, directions: Array) -> None:
    _, height, stride = samples.shape
    for y in range(1, height - 1):
        row = cursor(samples) + y * stride
        magnitude = cursor(magnitudes) + y * magnitudes.shape[1]
        direction = cursor(directions) + y * directions.shape[1]
        for x in range(1, width - 1, LANES):
            gx, gy, power = _differences(row + x, stride)
            for colour in range(1, 3):
                other_x, other_y, other = _differences(row + colour * height * stride + x, stride)
                stronger = other > power
                gx, gy = where(stronger, other_x, gx), where(stronger, other_y, gy)
                power = maximum(other, power)
            store(magnitude + x, sqrt(power) * (1 / UNIT))
            store(direction + x, _nearest_direction(gx, gy))
        for x in range(width - 1, width + OVERRUN):
            magnitude[x], direction[x] = magnitude[width - 2], direction[width - 2]


@inlined
def _differences(at: Cursor, stride: int) -> tuple[Vector, Vector, Vector]:
    gx, gy = load(at + 1) - load(at + -1), load(at + stride) - load(at + -stride)
    return gx, gy, fma(gx, gx, gy * gy)


@inlined
def _nearest_direction(gx: Vector, gy: Vector) -> Vector:
    """Fold into the upper half-plane and then its right quarter, count boundaries passed, and unfold."""
    downward = gy < 0
    gx, gy = where(downward, 0 - gx, gx), maximum(gy, 0 - gy)
    run, passed = maximum(gx, 0 - gx), splat(0)
    for slope in _SLOPES:
        passed += where(gy > run * slope, splat(1), splat(0))
    direction = where(gx < 0, 9 - passed, passed) + where(downward, splat(9), splat(0))
    return where(direction > DIRECTIONS - 1, splat(0), direction)
