"""The step after detection: each object's 3D box and, given a camera and a size, its pose in metres."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dpm3d.arrays import Floats, Mask, Pixels
from dpm3d.errors import InputError
from dpm3d.geometry import lens
from dpm3d.geometry.box_fitting import Observations, Placements, fit_boxes
from dpm3d.model.model import Model
from dpm3d.model.shape import USUAL_ROUNDNESS, USUAL_SPREAD, Shape, normalised, rounded_box
from dpm3d.structures import boxes, poses, viewpoints
from dpm3d.structures.calibration import Calibration, Intrinsics
from dpm3d.structures.detections import Detections

if TYPE_CHECKING:
    from dpm3d.geometry.mesh_alignment import MeshAligner

_MEASURED_ERRORS, _UNMEASURED_ERRORS = (4.0, 2.0, 4.0), (0.0, 3.0, 0.0)
"""Standard deviations in degrees of the azimuth, the elevation and the roll."""
_ELEVATION_REACH = 10.0
"""Degrees from a model's usual elevation, within which an unmeasured one is that of a level camera."""
_USUAL_FOCAL_LENGTH = 1.3
"""Times the picture's longer side. It gives a plausible perspective, and never a position."""
_EDGE = 1.5
"""Pixels. A box's side this near the picture's edge may be cut off."""
_SHARPENED_UNDER_THRESHOLD = 2
_MIN_RIVAL_DENSITY, _RIVAL_DISTANCE, _MAX_RIVALS = 0.05, 45.0, 2


class Scene(NamedTuple):
    size: tuple[int, int]
    camera: Calibration | None
    pixels: Pixels | None
    """To sharpen against, if that is wanted."""


class ClassPlacer:
    """Places the detections of one class."""

    def __init__(self, model: Model) -> None:
        self.model, self._shape = model, _known_shape(model)

    @cached_property
    def _aligner(self) -> MeshAligner:
        from dpm3d.geometry.mesh_alignment import MeshAligner  # which imports trimesh, and that is slow

        assert self._shape and self._shape.mesh
        return MeshAligner(self._shape.mesh)

    def placed(self, found: Detections, scene: Scene, length: float | None, sharpen: int) -> Detections:
        """The first `sharpen` are aligned with the model's mesh, if it has one."""
        size, camera, pixels = scene
        is_metric, is_turned = bool(camera and length), bool(np.isfinite(found.azimuths).all())
        if not (is_metric or (self._shape and is_turned)):
            return found
        calibration = camera or usual_camera(size)
        if calibration.size and calibration.size != size:
            sizes = (" x ".join(map(str, each)) for each in (size, calibration.size))
            raise InputError("the picture is {}, but the camera was calibrated at {}".format(*sizes))
        seen = self._observations(found, size, calibration, is_turned, is_level=camera is not None)
        # Without a camera, each object is taken to lie on the optical axis.
        shifts = (boxes.centres(found.boxes) - np.divide(size, 2)) * (camera is None)
        placed = fit_boxes(calibration.intrinsics, seen._replace(boxes=seen.boxes - np.tile(shifts, 2)))
        measured = np.isfinite(_angles(found))
        if is_metric and is_turned and pixels is not None and self._shape and self._shape.mesh:
            for row in range(min(sharpen, len(found))):
                rotations = self._likely_rotations(found[row], placed.positions[row], placed.rotations[row])
                aligned = self._aligner.align(pixels, calibration, placed.positions[row], rotations)
                (placed.positions[row], placed.rotations[row]), placed.stretches[row] = aligned, 1
                measured[row] = True
        extents = np.ptp(seen.hulls, axis=1)
        if is_turned:
            corners = lens.project(calibration, placed.in_camera_frame(boxes.UNIT_CUBE * extents[:, None]))
            found = replace(found, cuboids=corners + shifts[:, None])
        if not (camera and length):
            return found
        found = replace(found, positions=placed.positions * length - camera.offset)
        return self._with_rotations(found, placed, measured, extents, length) if is_turned else found

    def _observations(
        self,
        found: Detections,
        size: tuple[int, int],
        calibration: Calibration,
        is_turned: bool,
        is_level: bool,
    ) -> Observations:
        ideal, angles = lens.undistorted_boxes(calibration, found.boxes), _angles(found)
        cut_off = np.abs(found.boxes - (0, 0, *size)) < _EDGE
        if not is_turned:  # all that is known is the length of its box's longer side
            sides = np.maximum(boxes.sizes(ideal), 1) / calibration.intrinsics[:2]
            hulls = np.array([rounded_box(np.array([0, *each]), 1) for each in sides])
            none = np.zeros_like(angles)
            return Observations(hulls, ideal, cut_off, none, none, none[:, 0])
        shape = self._shape or _shape_from_views(self.model)
        usual = np.full(len(found), np.mean(self.model.elevations or [_ELEVATION_REACH / 2]))
        if is_level:
            x, y, _ = calibration.intrinsics.rays(boxes.centres(ideal)).T
            usual = np.degrees(np.arctan2(y, np.hypot(x, 1))).clip(
                usual - _ELEVATION_REACH, usual + _ELEVATION_REACH
            )
        return Observations(
            np.broadcast_to(shape.hull, (len(found), *shape.hull.shape)),
            ideal,
            cut_off,
            np.where(np.isfinite(angles), angles, usual[:, None] * (0, 1, 0)),
            np.where(np.isfinite(angles), _MEASURED_ERRORS, _UNMEASURED_ERRORS),
            np.full(len(found), shape.spread),
        )

    def _likely_rotations(self, one: Detections, position: Floats, rotation: Floats) -> Floats:
        """The rotation, then the same turned to the other peaks of the azimuth's density."""
        density, turns = np.nan_to_num(one.azimuth_densities[0]), [0.0]
        azimuths = np.linspace(0, 360 / self.model.symmetry, len(density), endpoint=False) - one.azimuths[0]
        is_likely = density > _MIN_RIVAL_DENSITY * density.max(initial=0)
        for turn in azimuths[is_likely][np.argsort(-density[is_likely])]:
            if viewpoints.distance(turn, turns, self.model.symmetry).min() > _RIVAL_DISTANCE:
                turns.append(turn)
        azimuth, elevation, roll = poses.viewpoints_of(rotation, position)
        return poses.sight_frames(position) @ viewpoints.camera_axes(
            azimuth + turns[: 1 + _MAX_RIVALS], elevation, roll
        )

    def _with_rotations(
        self, found: Detections, placed: Placements, measured: Mask, extents: Floats, length: float
    ) -> Detections:
        """The angles follow the rotation, but one that nothing measured stays empty."""
        angles = np.column_stack(poses.viewpoints_of(placed.rotations, placed.positions))
        azimuths, elevations, rolls = np.where(measured, angles, np.nan).T
        found = replace(
            found,
            azimuths=azimuths % (360 / self.model.symmetry),
            elevations=elevations,
            rolls=rolls,
            rotations=placed.rotations,
            dimensions=extents * placed.stretches * length,
        )
        if not (self._shape and self._shape.mesh):
            return found
        from_file = self._shape.mesh.from_file
        in_metres = poses.rigid_transforms(from_file[:3, :3], from_file[:3, 3] * length)
        return replace(found, mesh_poses=poses.rigid_transforms(found.rotations, found.positions) @ in_metres)


def estimate_poses(
    placers: Sequence[ClassPlacer],
    found: Detections,
    scene: Scene,
    lengths: Mapping[str, float],
    are_given: bool,
) -> Detections:
    """Sharpening is dear, so of found boxes it takes those over the model's threshold, and the next two."""
    by_label = {placer.model.label: placer for placer in reversed(placers)}
    groups, members = [], [np.flatnonzero(found.labels == label) for label in dict.fromkeys(found.labels)]
    for rows in members:
        own = found[rows]
        placer = by_label[own.labels[0]]
        likely = np.count_nonzero(own.scores > placer.model.threshold) + _SHARPENED_UNDER_THRESHOLD
        length = lengths.get(placer.model.label)
        groups.append(placer.placed(own, scene, length, len(own) if are_given else int(likely)))
    return Detections.concatenate(groups)[np.argsort(np.concatenate(members))] if members else found


def _angles(found: Detections) -> Floats:
    return np.column_stack([found.azimuths, found.elevations, found.rolls])


def usual_camera(size: tuple[int, int]) -> Calibration:
    focal_length = _USUAL_FOCAL_LENGTH * max(size)
    return Calibration(Intrinsics(focal_length, focal_length, size[0] / 2, size[1] / 2))


def _known_shape(model: Model) -> Shape | None:
    if model.shape or not model.geometry:
        return model.shape
    return Shape(normalised(model.geometry.hull), USUAL_SPREAD)


def _shape_from_views(model: Model) -> Shape:
    """For a 2D model: the proportions that give its views' boxes their aspect ratios."""
    from scipy.optimize import nnls

    azimuths, aspects = np.array([(view.azimuth, np.divide(*view.size)) for view in model.views], float).T
    sides = np.full(2, np.median(aspects))
    if model.knows_azimuths:
        seen = np.abs(viewpoints.camera_axes(azimuths, 0)[:, 0, :2])
        sides = np.maximum(
            nnls(np.vstack([seen, 0.1 * np.eye(2)]), np.append(aspects, 0.1 * sides))[0], aspects.min() / 2
        )
    return Shape(rounded_box(np.append(sides, 1), USUAL_ROUNDNESS), 2 * USUAL_SPREAD)
