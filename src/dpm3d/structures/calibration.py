"""What is known of the camera that took a picture."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Floats
from dpm3d.errors import InputError

_LARGEST = 1e7
_DISTORTION_LENGTHS = (0, 4, 5, 8, 12, 14)


class Intrinsics(NamedTuple):
    """Focal lengths and principal point in pixels, from the picture's corner.

    OpenCV counts from the centre of the first pixel, so its cx and cy are 0.5 less.
    """

    fx: float
    fy: float
    cx: float
    cy: float

    @classmethod
    def from_opencv(cls, matrix: Floats) -> Intrinsics:
        (fx, _, cx), (_, fy, cy), _ = np.reshape(matrix, (3, 3)).tolist()
        return cls(fx, fy, cx + 0.5, cy + 0.5)

    @property
    def matrix(self) -> Floats:
        """K, (3, 3)."""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], float)

    def project(self, points: Floats) -> Floats:
        """Where points (..., 3) of the camera frame land in the picture, (..., 2)."""
        x, y, z = points[..., 0], points[..., 1], points[..., 2]
        return np.stack([x * (self.fx / z) + self.cx, y * (self.fy / z) + self.cy], axis=-1)

    def rays(self, pixels: Floats) -> Floats:
        """(..., 3): the points at depth 1 that land on these pixels."""
        flat = (pixels - (self.cx, self.cy)) / (self.fx, self.fy)
        return np.concatenate([flat, np.ones_like(flat[..., :1])], axis=-1)


@dataclass(frozen=True)
class Calibration:
    intrinsics: Intrinsics
    distortion: tuple[float, ...] = ()
    """OpenCV's coefficients: k1, k2, p1, p2 and so on."""
    offset: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """Metres. Added to a position, it gives that from the lens. KITTI measures from a camera beside it."""
    size: tuple[int, int] | None = None
    """Of the pictures that it holds for, where that is stated."""

    def __post_init__(self) -> None:
        if not (np.abs([*self.intrinsics, *self.distortion, *self.offset]) < _LARGEST).all():
            raise InputError("a camera's numbers must be finite, and of ordinary size")
        if min(self.intrinsics[:2]) < 1:
            raise InputError(f"a focal length is in pixels, so it cannot be {min(self.intrinsics[:2]):g}")
        if len(self.distortion) not in _DISTORTION_LENGTHS:
            raise InputError(f"a lens has 4, 5, 8, 12 or 14 distortion terms, not {len(self.distortion)}")
