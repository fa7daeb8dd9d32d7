"""A class's shape and size, from its meshes, its labels' 3D boxes or a stated length."""

from collections.abc import Sequence

import numpy as np

from dpm3d.arrays import Floats
from dpm3d.datasets.dataset import Picture
from dpm3d.geometry.camera import PinholeCamera
from dpm3d.geometry.mesh import METRES_PER_UNIT, Mesh
from dpm3d.geometry.simplification import mean_hull, simplified
from dpm3d.geometry.visibility import surface_points
from dpm3d.model.shape import USUAL_ROUNDNESS, USUAL_SPREAD, Shape, normalised, rounded_box
from dpm3d.structures import boxes
from dpm3d.structures.objects import Objects
from dpm3d.training.data.training_set import TrainingSet

_ROUNDNESSES = np.linspace(0, 1, 11)
_MAX_TRIMMED = 0.12
_MAX_SAMPLED_OBJECTS = 200


def shape_and_length(training_set: TrainingSet) -> tuple[Shape | None, float | None]:
    """Labelled 3D boxes are the real objects', so they outrank meshes, unless a mesh is the object itself."""
    setup, meshes = training_set.setup, training_set.meshes
    photos = [image for image in training_set.images if not image.rendered]
    labelled = Objects.concatenate([image.targets for image in photos]).dimensions
    labelled = labelled[np.isfinite(labelled).all(axis=1)]
    shape, length = _shape_of_meshes(meshes, setup.one_object) if meshes else None, None
    if len(labelled) and not setup.one_object:
        usual, pictures = np.median(labelled, axis=0), training_set.ground_truth.pictures
        roundness = _roundness([(pictures[image.number], image.targets) for image in photos])
        shape = Shape(rounded_box(usual, roundness), float(np.log(labelled).std(axis=0).mean()))
        length = float(usual.max())
    elif meshes and setup.config.mesh_unit:
        length = (
            float(np.median([mesh.file_scale for mesh in meshes])) * METRES_PER_UNIT[setup.config.mesh_unit]
        )
    return shape, setup.length or length


def _shape_of_meshes(meshes: Sequence[Mesh], one_object: bool) -> Shape:
    hull = normalised(mean_hull(meshes) if len(meshes) == 1 else _without_protrusions(meshes))
    return Shape(
        hull, 0.0 if one_object else USUAL_SPREAD, simplified(meshes[0]) if len(meshes) == 1 else None
    )


def _without_protrusions(meshes: Sequence[Mesh]) -> Floats:
    """The mean hull, less what sticks out thinly at the sides. A car's width does not count its mirrors."""
    hull = mean_hull(meshes)
    body = np.percentile(
        np.abs(surface_points(meshes, 2000 * len(meshes))[:, 1]).reshape(-1, len(meshes)), 98, axis=0
    ).mean()
    reach = max(body, (1 - _MAX_TRIMMED) * np.ptp(hull[:, 1]) / 2)
    hull[:, 1] = hull[:, 1].clip(-reach, reach)
    return hull


def _roundness(labelled: Sequence[tuple[Picture, Objects]]) -> float:
    """That at which the labels' 3D boxes best explain their 2D ones."""
    whole = [
        (picture.calibration, objects[row])
        for picture, objects in labelled
        for row in np.flatnonzero(np.isfinite(objects.positions + objects.dimensions).all(axis=1))
        if picture.calibration and not objects.truncations[row] and np.isfinite(objects.rotations[row]).all()
    ]
    errors: list[Floats] = []
    for calibration, one in whole[:: len(whole) // _MAX_SAMPLED_OBJECTS + 1]:
        camera = PinholeCamera(
            calibration.intrinsics, one.rotations[0], one.positions[0] + calibration.offset
        )
        outlines = (camera.box(rounded_box(np.ones(3), each) * one.dimensions) for each in _ROUNDNESSES)
        errors.append(np.abs([boxes.deltas_between(one.boxes[0], each) for each in outlines]).mean(axis=1))
    return float(_ROUNDNESSES[np.median(errors, axis=0).argmin()]) if errors else USUAL_ROUNDNESS
