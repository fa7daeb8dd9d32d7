"""One object in several images: which parts correspond, and how the views are related (Pepik §4.5)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from dpm3d.arrays import Floats, Mask
from dpm3d.detector import Detector
from dpm3d.errors import InputError
from dpm3d.features.input_image import InputImage
from dpm3d.inference.class_detector import DetectionFilter
from dpm3d.inference.decoding import Decoder
from dpm3d.inference.hits import best_first, joined
from dpm3d.inference.joint_placement import place_jointly
from dpm3d.inference.local_search import latent_search
from dpm3d.inference.prepared_model import PreparedModel
from dpm3d.io.images import ImageLike, read_image
from dpm3d.model.interpolation import interpolated_views
from dpm3d.model.model import Geometry3D, Model
from dpm3d.pose.two_views import (
    FEWEST_POINTS,
    Correspondences,
    DistantCamera,
    fit_cameras,
    fundamental_matrix,
)
from dpm3d.runtime.scratch import borrowed_scratch
from dpm3d.runtime.workers import thread_count
from dpm3d.structures import boxes, viewpoints
from dpm3d.structures.detections import Detections
from dpm3d.structures.objects import Objects

_MAX_HITS = 200
_MIN_IOU, _MAX_AZIMUTH_DIFFERENCE = 0.5, 40.0
"""Hits this close to the best detection are averaged with it."""
_SOFTMAX_TEMPERATURE = 0.25
_MIN_VISIBLE_WEIGHT = 0.5


@dataclass(frozen=True, eq=False)
class Match:
    detections: tuple[Detections, Detections]
    """The object in each image."""
    points: Floats
    """(2, parts, 2): each part's centre in each image. A hidden part lies where the visible ones put it."""
    visible: Mask
    """(2, parts)."""
    fundamental: Floats
    """F with (x₂, y₂, 1) F (x₁, y₁, 1)ᵀ = 0, for cameras that are far from the object."""


def match(
    detector: Detector,
    first: ImageLike,
    second: ImageLike,
    *,
    threshold: float | None = None,
    threads: int | None = None,
) -> Match:
    """Relate the best detection in one image to the best in another, however far apart the views are."""
    geometry, criteria = _geometry_of(detector.model), DetectionFilter(threshold)
    criteria.check()
    pipeline, found = detector.pipeline(), []
    [class_detector] = pipeline.classes
    for name, image in (("first", first), ("second", second)):
        pixels = read_image(image)
        source = InputImage.of(pixels)
        [hits] = pipeline.hits(source, criteria, thread_count(threads))
        best = pipeline.postprocess(source, [hits], criteria)[:1]
        if not len(best):
            raise InputError(
                f"no '{detector.model.label}' was found in the {name} picture; try a lower threshold"
            )
        if best.parts_visible.sum() < FEWEST_POINTS:
            raise InputError(f"the {name} picture shows under {FEWEST_POINTS} parts, too few to match")
        hits = best_first(hits, _MAX_HITS)
        near = class_detector.decoder.decode(hits, class_detector.boxes_of(source, hits))
        found.append(replace(_averaged(detector.model, best, near), image=pixels))
    anchors, hull = (points / geometry.extents.max() for points in (geometry.centres, geometry.hull))
    cameras, stretch = fit_cameras(
        hull, [_correspondences(each, anchors, float(np.mean(detector.model.elevations))) for each in found]
    )
    visible = np.concatenate([each.parts_visible for each in found])
    seen = boxes.centres(np.concatenate([each.parts for each in found]))
    points = np.where(visible[..., None], seen, [camera.project(anchors * stretch) for camera in cameras])
    return Match((found[0], found[1]), points, visible, fundamental_matrix(*cameras))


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


def _correspondences(found: Detections, anchors: Floats, elevation: float) -> Correspondences:
    visible, box = found.parts_visible[0], found.boxes[0]
    elevation = float(np.nan_to_num(found.elevations[0], nan=elevation))
    guess = DistantCamera(found.azimuths[0], elevation, float(boxes.sizes(box).max()), *boxes.centres(box))
    return Correspondences(anchors[visible], boxes.centres(found.parts[0, visible]), box, guess)
