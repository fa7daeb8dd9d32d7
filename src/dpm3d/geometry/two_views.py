"""Cameras fitted to an object's parts, and the epipolar geometry of two of them."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from dpm3d.arrays import Floats
from dpm3d.viewpoints import camera_axes

FEWEST_POINTS = 3
_POINT_ERROR = 0.03
"""Of a part's place, as a share of the object's size in the picture."""
_ANGLE_ERRORS = (8.0, 8.0)
"""Of the azimuth and the elevation that the fit starts from."""


class DistantCamera(NamedTuple):
    """A scaled orthographic view of the object frame."""

    azimuth: float
    elevation: float
    scale: float
    x: float
    y: float

    def project(self, points: Floats) -> Floats:
        axes = camera_axes(self.azimuth, self.elevation)[:2]
        pixels: Floats = self.scale * points @ axes.T + np.array([self.x, self.y])
        return pixels


def fit_camera(points: Floats, pixels: Floats, guess: DistantCamera) -> DistantCamera:
    """The camera near the guess's angles that takes points (N, 3), of largest extent 1, to pixels (N, 2)."""

    def misfits(numbers: Floats) -> Floats:
        offsets = (DistantCamera(*numbers).project(points) - pixels) / (_POINT_ERROR * guess.scale)
        return np.append(offsets, (numbers[:2] - guess[:2]) / _ANGLE_ERRORS)

    return DistantCamera(*least_squares(misfits, guess, loss="soft_l1").x.tolist())


def fundamental_matrix(first: DistantCamera, second: DistantCamera) -> Floats:
    """F with (x₂, y₂, 1) F (x₁, y₁, 1)ᵀ = 0 for the two pictures of any point."""
    frame = np.eye(4, 3)
    pairs = np.hstack([second.project(frame), first.project(frame)])
    a, b, c, d = normal = np.linalg.svd(pairs - pairs.mean(axis=0))[2][-1]
    return np.array([[0, 0, a], [0, 0, b], [c, d, -normal @ pairs.mean(axis=0)]])


def epipolar_distances(fundamental: Floats, first: Floats, second: Floats) -> Floats:
    """For pairs of pixels, the mean of each one's distance to the line that the other gives."""
    one, other = (np.column_stack([pixels, np.ones(len(pixels))]) for pixels in (first, second))
    lines = one @ fundamental.T, other @ fundamental
    residuals = np.abs((other * lines[0]).sum(axis=1))
    distances: Floats = np.mean([residuals / np.hypot(*each[:, :2].T).clip(1e-30) for each in lines], axis=0)
    return distances
