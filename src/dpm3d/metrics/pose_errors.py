"""Errors of the true positives' elevation, roll, rotation and position."""

from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Floats
from dpm3d.metrics.matches import Matches
from dpm3d.structures import poses, viewpoints

POSE_TITLES = {
    "elevation": "elevation°",
    "roll": "roll°",
    "rotation": "rotation°",
    "position": "position %",
    "depth": "depth %",
}


class PoseErrors(NamedTuple):
    """A value for each true positive, NaN where either side lacks what it needs."""

    elevation: Floats
    roll: Floats
    rotation: Floats
    """The angle to the nearest rotation that is the true one but for the object's symmetry."""
    position: Floats
    """Percent of the true distance."""
    depth: Floats
    """Percent of the true z."""

    def medians(self) -> dict[str, float | None]:
        return {
            name: float(np.nanmedian(errors)) if np.isfinite(errors).any() else None
            for name, errors in self._asdict().items()
        }


def pose_errors(matches: Matches, symmetries: Floats | None) -> PoseErrors:
    """`symmetries` are the data set's own, (S, 3, 3). Without any, those about the vertical axis count."""
    from scipy.spatial.transform import Rotation  # slow to import

    found = matches.found.objects[matches.true]
    truth = matches.truth.objects[matches.matched_gt[matches.true]]
    if symmetries is None or len(symmetries) == 1:
        turns = np.linspace(0, 2 * np.pi, matches.symmetry, endpoint=False)
        symmetries = Rotation.from_rotvec(np.outer(turns, (0, 0, 1))).as_matrix()
    # The two may call different axes of one mesh its front.
    through_mesh = found.mesh_poses[:, :3, :3] @ truth.mesh_poses[:, :3, :3].swapaxes(1, 2) @ truth.rotations
    rotations = np.where(np.isfinite(through_mesh), through_mesh, found.rotations)
    shifts = found.positions - truth.positions
    return PoseErrors(
        np.abs(found.elevations - truth.elevations),
        viewpoints.distance(found.rolls, truth.rolls),
        poses.angles_between(rotations[:, None], truth.rotations[:, None] @ symmetries).min(axis=1),
        100 * np.linalg.norm(shifts, axis=1) / np.linalg.norm(truth.positions, axis=1).clip(1e-9),
        100 * np.abs(shifts[:, 2]) / np.abs(truth.positions[:, 2]).clip(1e-9),
    )
