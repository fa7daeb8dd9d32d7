"""One object in several images: which parts correspond, and how the views are related (Pepik §4.5)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from dpm3d.arrays import Floats, Mask
from dpm3d.datasets.calibration_files import CameraLike, as_calibration
from dpm3d.detector import Detector
from dpm3d.errors import InputError
from dpm3d.features.input_image import InputImage
from dpm3d.geometry.camera import PinholeCamera
from dpm3d.geometry.lens import undistorted_boxes
from dpm3d.geometry.pose_estimation import ClassPlacer, Scene, usual_camera
from dpm3d.inference.class_detector import DetectionFilter
from dpm3d.inference.decoding import Decoder
from dpm3d.inference.hits import best_first, joined
from dpm3d.inference.joint_placement import place_jointly
from dpm3d.inference.local_search import latent_search
from dpm3d.inference.prepared_model import PreparedModel
from dpm3d.io.images import ImageLike, read_image
from dpm3d.model.interpolation import interpolated_views
from dpm3d.model.model import Geometry3D, Model
from dpm3d.pose.two_views import Correspondences, fit_cameras, fundamental_matrix
from dpm3d.runtime.scratch import borrowed_scratch
from dpm3d.runtime.workers import thread_count
from dpm3d.structures import boxes, viewpoints
from dpm3d.structures.calibration import Calibration
from dpm3d.structures.detections import Detections
from dpm3d.structures.objects import Objects

_MAX_HITS = 200
_MIN_IOU, _MAX_AZIMUTH_DIFFERENCE = 0.5, 40.0
"""Hits this close to the best detection are averaged with it."""
_SOFTMAX_TEMPERATURE = 0.25
_MIN_VISIBLE_WEIGHT = 0.5
_PART_ERROR = 0.2
"""The standard deviation of a part's place, as a share of its side."""
_ANGLE_ERRORS, _REFINED_ANGLE_ERRORS = (4.0, 6.0, 1.0), (3.0, 3.0, 3.0)
"""Those of the azimuth, the elevation and the roll, in degrees."""


@dataclass(frozen=True, eq=False)
class Match:
    detections: tuple[Detections, Detections]
    """The object in each image."""
    points: Floats
    """(2, parts, 2): each part's centre in each image. A hidden part lies where the visible ones put it."""
    visible: Mask
    """(2, parts)."""
    fundamental: Floats
    """F with (x₂, y₂, 1) F (x₁, y₁, 1)ᵀ = 0, for pixels without lens distortion."""


class Sighting(NamedTuple):
    """The best detection in one picture."""

    found: Detections
    calibration: Calibration | None
    aligned: PinholeCamera | None
    """For a model of one object, the camera under which its mesh fits the picture."""


def match(
    detector: Detector,
    first: ImageLike,
    second: ImageLike,
    *,
    camera: CameraLike | None = None,
    threshold: float | None = None,
    threads: int | None = None,
) -> Match:
    """Relate the best detection in one image to the best in another, however far apart the views are.

    `camera` is the one that took both, if it is known.
    """
    sightings = []
    for name, image in (("first", first), ("second", second)):
        if not (seen := sight(detector, image, camera=camera, threshold=threshold, threads=threads)):
            raise InputError(
                f"no '{detector.model.label}' was found in the {name} picture; try a lower threshold"
            )
        sightings.append(seen)
    return relate(detector, *sightings)


def sight(
    detector: Detector,
    image: ImageLike,
    *,
    camera: CameraLike | None = None,
    threshold: float | None = None,
    threads: int | None = None,
) -> Sighting | None:
    """The half of `match` that needs one picture, so that many pairs can share it."""
    model, criteria, pipeline = detector.model, DetectionFilter(threshold), detector.pipeline()
    _geometry_of(model)
    criteria.check()
    calibration, pixels = None if camera is None else as_calibration(camera), read_image(image)
    source, [class_detector] = InputImage.of(pixels), pipeline.classes
    [hits] = pipeline.hits(source, criteria, thread_count(threads))
    if not len(best := pipeline.postprocess(source, [hits], criteria)[:1]):
        return None
    hits = best_first(hits, _MAX_HITS)
    best = _averaged(model, best, class_detector.decoder.decode(hits, class_detector.boxes_of(source, hits)))
    placer, aligned = ClassPlacer(model), None
    if model.shape and model.shape.mesh and not model.shape.spread:
        lens_used = calibration or usual_camera(source.size)
        posed = placer.placed(best, Scene(source.size, lens_used, pixels), length=1, sharpen=1)
        aligned = PinholeCamera(
            lens_used.intrinsics, posed.rotations[0], posed.positions[0] + lens_used.offset
        )
        best = replace(best, cuboids=posed.cuboids, azimuths=posed.azimuths)
    else:
        best = placer.placed(best, Scene(source.size, calibration, None), length=None, sharpen=0)
    return Sighting(replace(best, image=pixels), calibration, aligned)


def relate(detector: Detector, first: Sighting, second: Sighting) -> Match:
    model, geometry = detector.model, _geometry_of(detector.model)
    anchors, hull = (points / geometry.extents.max() for points in (geometry.centres, geometry.hull))
    if first.aligned and second.aligned and model.shape:
        cameras, stretch = (
            [first.aligned, second.aligned],
            model.shape.extents / np.ptp(hull, axis=0).clip(1e-6),
        )
    else:
        cameras, stretch = fit_cameras(
            hull, [_correspondences(model, each, anchors) for each in (first, second)]
        )
    found = first.found, second.found
    visible = np.concatenate([each.parts_visible for each in found])
    seen = boxes.centres(np.concatenate([each.parts for each in found]))
    points = np.where(visible[..., None], seen, [camera.project(anchors * stretch) for camera in cameras])
    return Match(found, points, visible, fundamental_matrix(*cameras))


def place_parts(
    detector: Detector, images: Sequence[ImageLike], boxes: ArrayLike, azimuths: ArrayLike
) -> Detections:
    """Place the parts of one object jointly in views whose boxes and azimuths are known (Pepik eq. 11).

    There is a row for each image, and all rows have the same `parts_3d`.
    """
    model, geometry = detector.model, _geometry_of(detector.model)
    known = Objects(np.asarray(boxes, float), azimuths=np.asarray(azimuths, float))
    if len(known) != len(images) or not len(known) or not np.isfinite([*known.boxes.T, known.azimuths]).all():
        raise InputError("give one finite box and one azimuth for each picture")
    prepared, placed = PreparedModel(model, interpolated_views(model)), []
    distances = viewpoints.distance(
        known.azimuths[:, None], prepared.compiled.components["azimuth"], model.symmetry
    )
    with borrowed_scratch() as scratch:
        for number, (image, box, distance) in enumerate(zip(images, known.boxes, distances, strict=True), 1):
            source = InputImage.of(read_image(image))
            box = np.clip(box, 0, source.size * 2)
            found = (box[2:] > box[:2]).all() and latent_search(
                prepared, source, box, distance == distance.min(), scratch
            )
            if not found:
                raise InputError(f"box {number} is too small, or of the wrong shape for its azimuth")
            placed.append(found.best)
    displacements = place_jointly(
        model, prepared.component_views, [each.level for each in placed], [each.hit for each in placed]
    )
    decoded = Decoder(prepared).decode(joined([each.hit for each in placed]), known.boxes)
    parts_3d = np.tile((geometry.centres + displacements) / geometry.extents.max(), (len(known), 1, 1))
    return replace(decoded, scores=np.array(math.nan), azimuths=known.azimuths, parts_3d=parts_3d)


def _geometry_of(model: Model) -> Geometry3D:
    if model.geometry is None:
        raise InputError(
            f"the '{model.label}' model is 2D; only one trained with meshes knows its parts across views"
        )
    return model.geometry


def _averaged(model: Model, best: Detections, hits: Detections) -> Detections:
    """The score-weighted mean of the hits near the best detection. One hit is only accurate to a cell."""
    differences = viewpoints.difference(hits.azimuths, best.azimuths)
    alike = (boxes.pairwise_iou(best.boxes, hits.boxes)[0] > _MIN_IOU) & (
        np.abs(differences) < _MAX_AZIMUTH_DIFFERENCE
    )
    if not alike.any():
        return best
    hits, differences = hits[alike], differences[alike]
    weights = softmax(hits.scores / _SOFTMAX_TEMPERATURE)
    shown = weights @ hits.parts_visible
    sums = np.einsum("n,npc->pc", weights, np.nan_to_num(hits.parts))
    parts = np.where((shown > _MIN_VISIBLE_WEIGHT)[:, None], sums / shown.clip(1e-9)[:, None], best.parts)
    if model.refiner_weights:  # its box and azimuth are better than any mean
        return replace(best, parts=parts)
    azimuths = viewpoints.wrap(best.azimuths + weights @ differences)
    return replace(best, parts=parts, boxes=(weights @ hits.boxes)[None], azimuths=azimuths)


def _correspondences(model: Model, seen: Sighting, anchors: Floats) -> Correspondences:
    found, calibration = seen.found, seen.calibration
    visible, angles = found.parts_visible[0], np.concatenate([found.azimuths, found.elevations, found.rolls])
    all_boxes = np.vstack([found.boxes, found.parts[0, visible]])
    all_boxes = undistorted_boxes(calibration, all_boxes) if calibration else all_boxes
    all_boxes[0] = boxes.from_centres(boxes.centres(all_boxes[0]), boxes.sizes(all_boxes[0]).clip(1))
    is_refined = np.isfinite(angles) & bool(model.refiner_weights)
    return Correspondences(
        anchors[visible],
        boxes.centres(all_boxes[1:]),
        _PART_ERROR * float(boxes.sizes(all_boxes[-1]).max()),
        all_boxes[0],
        np.where(np.isfinite(angles), angles, (0, float(np.mean(model.elevations)), 0)),
        np.where(is_refined, _REFINED_ANGLE_ERRORS, _ANGLE_ERRORS),
        calibration.intrinsics if calibration else None,
    )
