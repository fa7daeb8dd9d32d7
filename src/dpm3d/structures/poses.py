"""Rotations from the object frame to the camera frame, and their relation to viewpoints.

A viewpoint is measured against the line of sight to the object, not against the optical axis, because
that is what decides how the object looks. Every function takes any leading shape, and passes NaN through.
"""

import numpy as np
from numpy.typing import ArrayLike

from dpm3d.arrays import Floats
from dpm3d.structures import viewpoints


def sight_frames(directions: ArrayLike) -> Floats:
    """(..., 3, 3): to the camera frame from that of a camera panned, then tilted, to look along each."""
    ahead = _unit(np.asarray(directions, float))
    right = _unit(np.stack([ahead[..., 2], np.zeros(ahead.shape[:-1]), -ahead[..., 0]], axis=-1))
    return np.stack([right, np.cross(ahead, right), ahead], axis=-1)


def viewpoints_of(rotations: Floats, positions: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """Azimuths, elevations and rolls. The inverse is `sight_frames(positions) @ camera_axes(...)`."""
    axes = sight_frames(positions).swapaxes(-1, -2) @ rotations
    azimuths = np.degrees(np.arctan2(-axes[..., 2, 1], -axes[..., 2, 0]))
    elevations = np.degrees(np.arcsin(-axes[..., 2, 2].clip(-1, 1)))
    roll = axes @ viewpoints.camera_axes(azimuths, elevations).swapaxes(-1, -2)
    return viewpoints.wrap(azimuths), elevations, np.degrees(np.arctan2(roll[..., 1, 0], roll[..., 0, 0]))


def angles_between(first: Floats, second: Floats) -> Floats:
    """The geodesic distance between rotations, in degrees."""
    angles: Floats = np.degrees(np.arccos((((first * second).sum(axis=(-1, -2)) - 1) / 2).clip(-1, 1)))
    return angles


def quaternions_of(rotations: Floats) -> Floats:
    """(N, 4): w, x, y and z, with w not negative."""
    from scipy.spatial.transform import Rotation  # slow to import

    quaternions, known = np.full((len(rotations), 4), np.nan), np.isfinite(rotations).all(axis=(1, 2))
    if known.any():
        quaternions[known] = Rotation.from_matrix(rotations[known]).as_quat(canonical=True)[:, [3, 0, 1, 2]]
    return quaternions


def rotation_of(quaternion: ArrayLike) -> Floats:
    """From w, x, y and z."""
    from scipy.spatial.transform import Rotation

    rotation: Floats = Rotation.from_quat(np.roll(quaternion, -1)).as_matrix()
    return rotation


def rigid_transforms(rotations: Floats, translations: Floats) -> Floats:
    """(..., 4, 4) homogeneous matrices."""
    transforms = np.zeros((*rotations.shape[:-2], 4, 4))
    transforms[..., :3, :3], transforms[..., :3, 3], transforms[..., 3, 3] = rotations, translations, 1
    return transforms


def _unit(vectors: Floats) -> Floats:
    unit: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return unit
