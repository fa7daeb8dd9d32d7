"""The pinhole camera, and the special case that looks at the origin of the object frame."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from dpm3d.arrays import Floats
from dpm3d.errors import InputError
from dpm3d.limits import MAX_PIXELS
from dpm3d.structures.calibration import Intrinsics
from dpm3d.structures.viewpoints import camera_axes

MIN_DISTANCE = 1.0
"""From here on, all of a mesh with largest extent 1 lies in front of the camera."""


@dataclass(frozen=True, eq=False)
class PinholeCamera:
    """The projection K (R X + t), with camera axes x right, y down and z forward."""

    intrinsics: Intrinsics
    rotation: Floats
    """R, (3, 3)."""
    translation: Floats
    """t, (3,), in the units of the points."""

    @classmethod
    def facing_origin(
        cls, rotation: Floats, distance: float, scale: float, centre: tuple[float, float]
    ) -> Self:
        """The origin lands at `centre`, where one unit spans `scale` pixels."""
        return cls(
            Intrinsics(scale * distance, scale * distance, *centre), rotation, np.array([0, 0, distance])
        )

    @property
    def position(self) -> Floats:
        position: Floats = -self.translation @ self.rotation
        return position

    def depths(self, points: ArrayLike) -> Floats:
        """How far points (..., 3) lie from the camera, along its optical axis."""
        depths: Floats = np.asarray(points, float) @ self.rotation[2] + self.translation[2]
        return depths

    def project(self, points: ArrayLike) -> Floats:
        """Where points (..., 3) land in the picture, (..., 2), in continuous pixels."""
        moved = np.tensordot(
            self.rotation, np.asarray(points, float), (1, -1)
        )  # with its long axes innermost
        return self.intrinsics.project(np.moveaxis(moved, 0, -1) + self.translation)

    def box(self, points: ArrayLike) -> Floats:
        """The tight box, (4,), around the projection of points (N, 3)."""
        x, y = self.project(points).T
        return np.array([x.min(), y.min(), x.max(), y.max()])


@dataclass(frozen=True)
class Camera:
    """A viewpoint and a picture to render. It projects as its `pinhole` does."""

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
        """Rows: the picture's right, its down and the optical axis, in the object frame."""
        return camera_axes(self.azimuth, self.elevation, self.roll)

    @cached_property
    def pinhole(self) -> PinholeCamera:
        return PinholeCamera.facing_origin(self.axes, self.distance, self.scale, self.centre)

    @property
    def position(self) -> Floats:
        return self.pinhole.position

    def depths(self, points: ArrayLike) -> Floats:
        return self.pinhole.depths(points)

    def project(self, points: ArrayLike) -> Floats:
        return self.pinhole.project(points)

    def box(self, points: ArrayLike) -> Floats:
        return self.pinhole.box(points)

    def enlarged(self, factor: int) -> Self:
        """The same view with `factor` times as many pixels each way."""
        (x, y), (width, height) = self.centre, self.size
        centre, size = (x * factor, y * factor), (width * factor, height * factor)
        return replace(self, scale=self.scale * factor, centre=centre, size=size)
