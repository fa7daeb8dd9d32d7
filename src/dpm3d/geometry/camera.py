"""A perspective camera that looks at the origin of the object frame."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from dpm3d.arrays import Floats
from dpm3d.errors import InputError
from dpm3d.limits import MAX_PIXELS
from dpm3d.structures.viewpoints import camera_axes

MIN_DISTANCE = 1.0
"""From here on, all of a mesh with largest extent 1 lies in front of the camera."""


@dataclass(frozen=True)
class Camera:
    azimuth: float
    elevation: float
    distance: float
    """From the origin, in object units."""
    scale: float
    """Pixels per object unit at the origin."""
    centre: tuple[float, float]
    """Where the origin lands in the picture."""
    size: tuple[int, int]
    """The picture's width and height."""
    roll: float = 0.0
    """Degrees by which the scene is turned clockwise in the picture."""

    def __post_init__(self) -> None:
        numbers = [self.azimuth, self.elevation, self.distance, self.scale, *self.centre, self.roll]
        if not np.isfinite(numbers).all() or self.scale <= 0 or self.distance < MIN_DISTANCE:
            raise InputError(f"{self} needs finite numbers, a positive scale and a distance of 1 or more")
        width, height = self.size
        if min(width, height) < 1 or width * height > MAX_PIXELS:
            raise InputError(f"a camera must have 1 to {MAX_PIXELS:,} pixels, not {width} x {height}")

    @classmethod
    def framing(cls, azimuth: float, elevation: float, side: int, distance: float = 3.0) -> Self:
        """A camera whose square picture holds any mesh of largest extent 1."""
        radius = np.sqrt(3) / 2
        scale = side / 2 * np.sqrt(1 / radius**2 - 1 / max(distance, MIN_DISTANCE) ** 2)
        return cls(azimuth, elevation, distance, float(scale), (side / 2, side / 2), (side, side))

    @cached_property
    def axes(self) -> Floats:
        """Rows: the picture's right, its down and the direction of sight, in the object frame."""
        cos, sin = np.cos(np.radians(self.roll)), np.sin(np.radians(self.roll))
        roll: Floats = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
        return roll @ camera_axes(self.azimuth, self.elevation)

    @property
    def position(self) -> Floats:
        position: Floats = -self.distance * self.axes[2]
        return position

    def depths(self, points: ArrayLike) -> Floats:
        """How far points (..., 3) lie from the camera, along its direction of sight."""
        depths: Floats = np.asarray(points, float) @ self.axes[2] + self.distance
        return depths

    def project(self, points: ArrayLike) -> Floats:
        """Where points (..., 3) land in the picture, (..., 2), in continuous pixels."""
        across = np.asarray(points, float) @ self.axes[:2].T
        pixels: Floats = across * (self.scale * self.distance / self.depths(points))[..., None] + self.centre
        return pixels

    def box(self, points: ArrayLike) -> Floats:
        """The tight box, (4,), around the projection of points (N, 3)."""
        x, y = self.project(points).T
        return np.array([x.min(), y.min(), x.max(), y.max()])

    def enlarged(self, factor: int) -> Self:
        """The same view with `factor` times as many pixels each way."""
        (x, y), (width, height) = self.centre, self.size
        centre, size = (x * factor, y * factor), (width * factor, height * factor)
        return replace(self, scale=self.scale * factor, centre=centre, size=size)
