"""Cameras fitted to an object's parts, and the epipolar geometry of two of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from dpm3d.arrays import Floats
from dpm3d.geometry.camera import PinholeCamera
from dpm3d.structures.viewpoints import camera_axes

FEWEST_POINTS = 3
USUAL_DISTANCE = 3.3
"""In object lengths. One picture says too little about the strength of its perspective to fit that too."""
_POINT_ERROR, _SIDE_ERROR = 0.03, 0.015
"""Standard deviations of a part's position and of a box side, relative to the object's size."""
_STRETCH_ERROR = 0.1
"""Standard deviation of the prior on the relative width and height."""
_ANGLE_ERRORS = (4.0, 6.0)
"""Standard deviations, in degrees, of the initial azimuth and elevation."""


class DistantCamera(NamedTuple):
    """A view of the object frame, in which the object's largest extent is 1."""

    azimuth: float
    elevation: float
    scale: float
    x: float
    y: float

    @property
    def pinhole(self) -> PinholeCamera:
        rotation = camera_axes(self.azimuth, self.elevation)
        return PinholeCamera.facing_origin(rotation, USUAL_DISTANCE, self.scale, (self.x, self.y))

    def project(self, points: Floats) -> Floats:
        return self.pinhole.project(points)

    def project_weak_perspective(self, points: Floats) -> Floats:
        pixels: Floats = self.scale * points @ self.pinhole.rotation[:2].T + (self.x, self.y)
        return pixels


class Correspondences(NamedTuple):
    """The 3D-2D matches of one picture, the object's box, and a camera to start from."""

    points: Floats
    """(N, 3): where its visible parts usually lie."""
    pixels: Floats
    """(N, 2): where they were found."""
    box: Floats
    guess: DistantCamera


def fit_cameras(hull: Floats, pictures: Sequence[Correspondences]) -> tuple[list[DistantCamera], Floats]:
    """A camera for each picture, and the factors (3,) by which the object is larger than usual."""

    def unpacked(parameters: Floats) -> tuple[list[DistantCamera], Floats]:
        cameras = [DistantCamera(*row) for row in parameters[2:].reshape(-1, 5).tolist()]
        return cameras, np.append(1, 1 + parameters[:2])

    def residuals_of(parameters: Floats) -> Floats:
        cameras, stretch = unpacked(parameters)
        errors = [parameters[:2] / _STRETCH_ERROR]
        for camera, (points, pixels, box, guess) in zip(cameras, pictures, strict=True):
            pinhole = camera.pinhole
            errors += [
                (pinhole.project(points * stretch) - pixels).ravel() / (_POINT_ERROR * guess.scale),
                (pinhole.box(hull * stretch) - box) / (_SIDE_ERROR * guess.scale),
                np.subtract(camera[:2], guess[:2]) / _ANGLE_ERRORS,
            ]
        return np.concatenate(errors)

    start = np.concatenate([(0, 0), *(picture.guess for picture in pictures)])
    return unpacked(least_squares(residuals_of, start, loss="soft_l1", x_scale="jac").x)


def fundamental_matrix(first: DistantCamera, second: DistantCamera) -> Floats:
    """The affine F: (x₂, y₂, 1) F (x₁, y₁, 1)ᵀ = 0 for the weak-perspective pictures of any point."""
    frame = np.eye(4, 3)
    pairs = np.hstack([second.project_weak_perspective(frame), first.project_weak_perspective(frame)])
    a, b, c, d = normal = np.linalg.svd(pairs - pairs.mean(axis=0))[2][-1]
    return np.array([[0, 0, a], [0, 0, b], [c, d, -normal @ pairs.mean(axis=0)]])


def epipolar_distances(fundamental: Floats, first: Floats, second: Floats) -> Floats:
    """The symmetric epipolar distance of each pair of pixels: the mean over the two pictures."""
    one, other = (np.column_stack([pixels, np.ones(len(pixels))]) for pixels in (first, second))
    lines = one @ fundamental.T, other @ fundamental
    residuals = np.abs((other * lines[0]).sum(axis=1))
    distances: Floats = np.mean([residuals / np.hypot(*each[:, :2].T).clip(1e-30) for each in lines], axis=0)
    return distances
