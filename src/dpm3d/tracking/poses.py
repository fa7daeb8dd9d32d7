"""Keeping the rest of a detection's pose in step with a new azimuth and position."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from dpm3d.arrays import Floats
from dpm3d.structures import poses, viewpoints
from dpm3d.structures.detections import Detections

_HALF_TURN = [6, 7, 4, 5, 2, 3, 0, 1]
"""The corners of a cuboid, with its x and y reversed."""
_MAX_CUBOID_TURN = 25.0
"""Degrees. A cuboid that lies further from the new azimuth would contradict it in a drawing."""


def with_pose(found: Detections, azimuths: Floats, positions: Floats) -> Detections:
    """A reversed object loses its parts, which were placed for the wrong end."""
    turns = np.nan_to_num(viewpoints.difference(azimuths, found.azimuths))
    columns = {"azimuths": azimuths, "positions": positions}
    if np.isfinite(found.rotations).any():
        to_new_sight = poses.sight_frames(positions) @ poses.sight_frames(found.positions).swapaxes(1, 2)
        to_new_sight[np.isnan(positions).any(axis=1)] = np.eye(3)
        about_up = Rotation.from_rotvec(-turns[:, None] * (0, 0, 1), degrees=True).as_matrix()
        columns["rotations"] = rotations = to_new_sight @ found.rotations @ about_up
        change = rotations @ found.rotations.swapaxes(1, 2)
        shifts = positions - (change @ found.positions[..., None])[..., 0]
        columns["mesh_poses"] = poses.rigid_transforms(change, shifts) @ found.mesh_poses
    is_reversed = np.abs(turns)[:, None, None] > 90
    columns["parts"] = np.where(is_reversed, np.nan, found.parts)
    if found.cuboids.size:
        cuboids = np.where(is_reversed, found.cuboids[:, _HALF_TURN], found.cuboids)
        cuboids[viewpoints.distance(turns, 0, symmetry=2) > _MAX_CUBOID_TURN] = np.nan
        columns["cuboids"] = cuboids
    return replace(found, **columns)  # type: ignore[arg-type]
