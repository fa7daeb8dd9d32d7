"""Cameras fitted to an object's parts, and the epipolar geometry of two of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from dpm3d.arrays import Floats
from dpm3d.structures.viewpoints import camera_axes

FEWEST_POINTS = 3
USUAL_DISTANCE = 3.3
"""In object lengths. One picture says too little about the strength of its perspective to fit that too."""
_POINT_ERROR, _SIDE_ERROR = 0.03, 0.015
"""Of a part's place and of a side of the box, as shares of the object's size in the picture."""
_STRETCH_ERROR = 0.1
"""Of the usual width and height."""
_ANGLE_ERRORS = (4.0, 6.0)
"""Of the azimuth and the elevation that the fit starts from."""


class DistantCamera(NamedTuple):
    """A view of the object frame, in which the object's largest extent is 1."""

    azimuth: float
    elevation: float
    scale: float
    x: float
    y: float

    def project(self, points: Floats, distance: float = USUAL_DISTANCE) -> Floats:
        seen = points @ camera_axes(self.azimuth, self.elevation).T
        pixels: Floats = self.scale * seen[:, :2] / (1 + seen[:, 2:] / distance) + np.array([self.x, self.y])
        return pixels

    def box(self, points: Floats) -> Floats:
        pixels = self.project(points)
        return np.append(pixels.min(axis=0), pixels.max(axis=0))


class Evidence(NamedTuple):
    """What one picture shows of the object."""

    points: Floats
    """(N, 3): where its visible parts usually lie."""
    pixels: Floats
    """(N, 2): where they were found."""
    box: Floats
    guess: DistantCamera


def fit_cameras(hull: Floats, pictures: Sequence[Evidence]) -> tuple[list[DistantCamera], Floats]:
    """A camera for each picture, and the factors (3,) by which the object is larger than usual."""

    def unpacked(numbers: Floats) -> tuple[list[DistantCamera], Floats]:
        cameras = [DistantCamera(*own) for own in numbers[2:].reshape(-1, 5).tolist()]
        return cameras, np.append(1, 1 + numbers[:2])

    def misfits(numbers: Floats) -> Floats:
        cameras, stretch = unpacked(numbers)
        errors = [numbers[:2] / _STRETCH_ERROR]
        for camera, (points, pixels, box, guess) in zip(cameras, pictures, strict=True):
            errors += [
                (camera.project(points * stretch) - pixels).ravel() / (_POINT_ERROR * guess.scale),
                (camera.box(hull * stretch) - box) / (_SIDE_ERROR * guess.scale),
                np.subtract(camera[:2], guess[:2]) / _ANGLE_ERRORS,
            ]
        return np.concatenate(errors)

    start = np.concatenate([(0, 0), *(picture.guess for picture in pictures)])
    return unpacked(least_squares(misfits, start, loss="soft_l1", x_scale="jac").x)


def fundamental_matrix(first: DistantCamera, second: DistantCamera) -> Floats:
    """F with (x₂, y₂, 1) F (x₁, y₁, 1)ᵀ = 0 for the two pictures of any point, ignoring perspective."""
    frame = np.eye(4, 3)
    pairs = np.hstack([second.project(frame, np.inf), first.project(frame, np.inf)])
    a, b, c, d = normal = np.linalg.svd(pairs - pairs.mean(axis=0))[2][-1]
    return np.array([[0, 0, a], [0, 0, b], [c, d, -normal @ pairs.mean(axis=0)]])


def epipolar_distances(fundamental: Floats, first: Floats, second: Floats) -> Floats:
    """For pairs of pixels, the mean of each one's distance to the line that the other gives."""
    one, other = (np.column_stack([pixels, np.ones(len(pixels))]) for pixels in (first, second))
    lines = one @ fundamental.T, other @ fundamental
    residuals = np.abs((other * lines[0]).sum(axis=1))
    distances: Floats = np.mean([residuals / np.hypot(*each[:, :2].T).clip(1e-30) for each in lines], axis=0)
    return distances
