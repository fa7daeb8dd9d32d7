"""From a 2D box and a viewpoint to a 3D box: where must the object be for its outline to fill the box?

All objects of a picture are solved at once, by Gauss-Newton. Lengths are in units of the object's own.
"""

from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Floats, Mask
from dpm3d.structures import boxes
from dpm3d.structures.calibration import Intrinsics
from dpm3d.structures.poses import sight_frames
from dpm3d.structures.viewpoints import camera_axes

SIDE_ERROR = 0.025
"""The standard deviation of a box's side, as a share of the box's size."""
MIN_DEPTH = 0.05
_PLACE, _ANGLES, _STRETCH = slice(0, 3), slice(3, 6), slice(6, 9)
"""The parameters: the centre's pixel and log depth, the viewpoint, and the log stretch of each side."""
_PLACE_ERROR = 1.0
"""A weak prior, which decides only where the picture's edge hides the box's sides."""
_ITERATIONS = 6
_STEP = 1e-4
_OUTWARD = np.array([-1, -1, 1, 1])


class Observations(NamedTuple):
    """A row for each of N objects."""

    hulls: Floats
    """(N, H, 3)."""
    boxes: Floats
    cut_off: Mask
    """(N, 4): the sides on the picture's edge, beyond which the object may go on."""
    angles: Floats
    """(N, 3): azimuth, elevation and roll."""
    angle_errors: Floats
    spreads: Floats
    """(N,): see `Shape.spread`."""


class Placements(NamedTuple):
    positions: Floats
    rotations: Floats
    stretches: Floats
    """(..., 3): the factors by which the object's sides differ from its hull's."""

    def in_camera_frame(self, points: Floats) -> Floats:
        """Points (..., P, 3) of the hull's frame. None is let behind the camera."""
        moved: Floats = (points * self.stretches[..., None, :]) @ self.rotations.swapaxes(-1, -2)
        moved += self.positions[..., None, :]
        moved[..., 2] = np.maximum(moved[..., 2], MIN_DEPTH)
        return moved


def fit_boxes(intrinsics: Intrinsics, seen: Observations) -> Placements:
    """The most probable placements, under Gaussian errors of the boxes, the angles and the proportions."""
    sizes, count = np.maximum(boxes.sizes(seen.boxes), 1), len(seen.boxes)
    outlines = np.ptp(seen.hulls @ camera_axes(*seen.angles.T)[:, :2].swapaxes(1, 2), axis=1)
    depths = np.hypot(*(outlines * intrinsics[:2]).T) / np.hypot(*sizes.T) + 0.3
    prior = np.column_stack([boxes.centres(seen.boxes), np.log(depths), seen.angles, np.zeros((count, 3))])
    errors = np.column_stack(
        [_PLACE_ERROR * sizes, np.full(count, _PLACE_ERROR), seen.angle_errors, *[seen.spreads] * 3]
    )
    side_errors = SIDE_ERROR * np.tile(sizes + sizes.mean(axis=1, keepdims=True), 2) / 2
    offsets = np.zeros_like(prior)  # from the prior, in standard deviations
    nudges = _STEP * np.eye(1 + prior.shape[1], prior.shape[1], -1)[:, None]
    for _ in range(_ITERATIONS):
        tried = _placements(intrinsics, prior + (offsets + nudges) * errors)
        pixels = intrinsics.project(Placements(*(each[0] for each in tried)).in_camera_frame(seen.hulls))
        outermost = np.hstack([pixels.argmin(axis=1), pixels.argmax(axis=1)])
        touching = np.take_along_axis(seen.hulls, outermost[..., None], axis=1)
        sides = intrinsics.project(tried.in_camera_frame(touching))[..., range(4), [0, 1, 0, 1]]
        residuals = (sides - seen.boxes) / side_errors
        residuals *= ~(seen.cut_off & (residuals[0] * _OUTWARD > 0))
        slopes = ((residuals[1:] - residuals[0]) / _STEP).swapaxes(0, 1)
        normal = slopes @ slopes.swapaxes(1, 2) + np.eye(prior.shape[1])
        step = np.linalg.solve(normal, slopes @ residuals[0, ..., None] + offsets[..., None])[..., 0]
        offsets -= step / np.maximum(2 * np.abs(step[:, _PLACE]).max(axis=1, keepdims=True), 1)
    return _placements(intrinsics, prior + offsets * errors)


def _placements(intrinsics: Intrinsics, parameters: Floats) -> Placements:
    place = parameters[..., _PLACE]
    positions = intrinsics.rays(place[..., :2]) * np.exp(place[..., 2:])
    rotations = sight_frames(positions) @ camera_axes(*np.moveaxis(parameters[..., _ANGLES], -1, 0))
    return Placements(positions, rotations, np.exp(parameters[..., _STRETCH].clip(-1, 1)))
