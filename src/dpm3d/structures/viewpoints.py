"""Angles in degrees. Azimuth 0 sees the front, 90 the left side, 180 the rear and 270 the right side."""

import numpy as np
from numpy.typing import ArrayLike

from dpm3d.arrays import Floats, Ints

COARSE_TOLERANCE = 45.0
"""How far the true azimuth may lie from a coarse label such as VOC's `Left`."""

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


def camera_axes(azimuth: float, elevation: float) -> Floats:
    """Rows: the image's right, its down and the direction of sight, in the object frame.

    The object frame has x forward, y to the object's left and z up. The camera lies along
    (cos a cos e, sin a cos e, sin e) and looks at the origin.
    """
    a, e = np.radians([azimuth, elevation])
    sight = -np.array([np.cos(a) * np.cos(e), np.sin(a) * np.cos(e), np.sin(e)])
    right = np.array([-np.sin(a), np.cos(a), 0.0])
    return np.array([right, np.cross(sight, right), sight])
