"""Angles in degrees. Azimuth 0 sees the front, 90 the left side, 180 the rear and 270 the right side."""

import numpy as np
from numpy.typing import ArrayLike

from dpm3d.arrays import Array, Floats, Ints

COARSE_TOLERANCE = 45.0
"""How far the true azimuth may lie from a coarse label such as VOC's `Left`."""

ROUND = 36
"""The order of rotational symmetry given to a round object, which has no azimuth."""

SIDES = {
    0: "front",
    45: "front-left",
    90: "left",
    135: "rear-left",
    180: "rear",
    225: "rear-right",
    270: "right",
    315: "front-right",
}
"""The side of the object that the camera sees at each of 8 azimuths."""


def wrap(azimuths: ArrayLike) -> Floats:
    """The same directions in [0, 360)."""
    # The second modulo catches tiny negative angles, which the first rounds up to 360.
    wrapped: Floats = np.asarray(azimuths, float) % 360 % 360
    return wrapped


def mirror(azimuths: ArrayLike) -> Floats:
    """The azimuths in a left-right mirrored image."""
    return wrap(-np.asarray(azimuths, float))


def difference(first: ArrayLike, second: ArrayLike, symmetry: int = 1) -> Floats:
    """The shortest signed angle from `second` to `first`, for an object alike every 360/symmetry degrees."""
    period = 360 / symmetry
    turn: Floats = (np.subtract(first, second, dtype=float) + period / 2) % period - period / 2
    return turn


def distance(first: ArrayLike, second: ArrayLike, symmetry: int = 1) -> Floats:
    return np.abs(difference(first, second, symmetry))


def bin_of(azimuths: ArrayLike, bins: int) -> Ints:
    """The bin of each finite azimuth. Bins are centred on 0, and an edge belongs to the upper bin."""
    index: Ints = np.floor(wrap(azimuths) * bins / 360 + 0.5).astype(int) % bins
    return index


def names_of(azimuths: Floats) -> Array:
    """The nearest of the eight `SIDES` to each azimuth, or "" where there is none."""
    names = np.array(list(SIDES.values()), object)[bin_of(np.nan_to_num(azimuths), len(SIDES))]
    return np.where(np.isfinite(azimuths), names, "")


def camera_axes(azimuth: ArrayLike, elevation: ArrayLike, roll: ArrayLike = 0.0) -> Floats:
    """(..., 3, 3). Rows: the image's right, its down and the direction of sight, in the object frame.

    The object frame has x forward, y to the object's left and z up. The camera lies along
    (cos a cos e, sin a cos e, sin e) and looks at the origin. Roll turns the object clockwise in the image.
    """
    angles = np.radians(np.broadcast_arrays(azimuth, elevation, roll))
    (cos_a, cos_e, cos_r), (sin_a, sin_e, sin_r) = np.cos(angles), np.sin(angles)
    right = np.array([-sin_a, cos_a, 0 * cos_a])
    down = np.array([cos_a * sin_e, sin_a * sin_e, -cos_e])
    sight = np.array([-cos_a * cos_e, -sin_a * cos_e, -sin_e])
    axes = np.array([cos_r * right - sin_r * down, sin_r * right + cos_r * down, sight])
    return np.ascontiguousarray(np.moveaxis(axes, (0, 1), (-2, -1)))
