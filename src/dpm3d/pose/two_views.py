"""Cameras fitted to an object's parts, and the epipolar geometry of two of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from dpm3d.arrays import Floats
from dpm3d.geometry.camera import MIN_DISTANCE, PinholeCamera
from dpm3d.structures import boxes
from dpm3d.structures.calibration import Intrinsics
from dpm3d.structures.poses import sight_frames
from dpm3d.structures.viewpoints import camera_axes

USUAL_DISTANCE = 3.3
"""In object lengths, for a camera that is not calibrated. A picture says too little to fit that too."""
_SIDE_ERROR = 0.015
"""The standard deviation of a box's side, relative to the object's size."""
_STRETCH_ERROR = 0.15
"""That of the logarithms of the object's relative width and height."""
_ANGLES, _CENTRE, _SCALE, _PER_CAMERA = slice(0, 3), slice(3, 5), 5, 6


class Correspondences(NamedTuple):
    """What one picture shows of an object whose largest extent is 1."""

    points: Floats
    """(N, 3): where its visible parts usually lie."""
    pixels: Floats
    """(N, 2): where they were found."""
    pixel_error: float
    box: Floats
    angles: Floats
    """Azimuth, elevation and roll, as they were estimated."""
    angle_errors: Floats
    intrinsics: Intrinsics | None = None

    def camera(self, offsets: Floats) -> PinholeCamera:
        """At zero offsets, a rough one that shows the object at its box."""
        size, axes = (
            boxes.sizes(self.box).max(),
            camera_axes(*self.angles + offsets[_ANGLES] * self.angle_errors),
        )
        centre, scale = boxes.centres(self.box) + offsets[_CENTRE] * size, size * np.exp(offsets[_SCALE])
        if self.intrinsics is None:
            return PinholeCamera.facing_origin(axes, USUAL_DISTANCE, scale, tuple(centre))
        position = self.intrinsics.rays(centre) * max(self.intrinsics.fx / scale, MIN_DISTANCE)
        return PinholeCamera(self.intrinsics, sight_frames(position) @ axes, position)


def fit_cameras(hull: Floats, pictures: Sequence[Correspondences]) -> tuple[list[PinholeCamera], Floats]:
    """A camera for each picture, and the factors (3,) by which the object is larger than usual."""

    def unpacked(parameters: Floats) -> tuple[list[PinholeCamera], Floats]:
        cameras = map(Correspondences.camera, pictures, parameters[2:].reshape(-1, _PER_CAMERA), strict=True)
        return list(cameras), np.exp(np.append(0, parameters[:2] * _STRETCH_ERROR))

    def residuals_of(parameters: Floats) -> Floats:
        cameras, stretch = unpacked(parameters)
        own = parameters[2:].reshape(-1, _PER_CAMERA)
        errors = [parameters[:2], own[:, _ANGLES].ravel()]
        for camera, seen in zip(cameras, pictures, strict=True):
            errors += [
                (camera.project(seen.points * stretch) - seen.pixels).ravel() / seen.pixel_error,
                (camera.box(hull * stretch) - seen.box) / (_SIDE_ERROR * boxes.sizes(seen.box).max()),
            ]
        return np.concatenate(errors)

    return unpacked(least_squares(residuals_of, np.zeros(2 + _PER_CAMERA * len(pictures)), loss="soft_l1").x)


def fundamental_matrix(first: PinholeCamera, second: PinholeCamera) -> Floats:
    """F of unit norm: (x₂, y₂, 1) F (x₁, y₁, 1)ᵀ = 0 for the two pictures of any point."""
    rotation = second.rotation @ first.rotation.T
    baseline = second.translation - rotation @ first.translation
    if np.linalg.norm(baseline) < 1e-9:  # from one place, any baseline fits
        baseline = np.array([1.0, 0, 0])
    essential = np.cross(baseline, rotation.T).T
    fundamental: Floats = (
        np.linalg.inv(second.intrinsics.matrix).T @ essential @ np.linalg.inv(first.intrinsics.matrix)
    )
    return fundamental / float(np.linalg.norm(fundamental))


def epipolar_distances(fundamental: Floats, first: Floats, second: Floats) -> Floats:
    """The symmetric epipolar distance of each pair of pixels: the mean over the two pictures."""
    one, other = (np.column_stack([pixels, np.ones(len(pixels))]) for pixels in (first, second))
    lines = one @ fundamental.T, other @ fundamental
    residuals = np.abs((other * lines[0]).sum(axis=1))
    distances: Floats = np.mean([residuals / np.hypot(*each[:, :2].T).clip(1e-30) for each in lines], axis=0)
    return distances
