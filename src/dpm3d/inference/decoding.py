"""Hits put in the user's terms: pixels, degrees and, for a 3D model, the object frame."""

from itertools import product

import numpy as np

from dpm3d.arrays import Array, Floats
from dpm3d.inference.hits import part_boxes, window_boxes
from dpm3d.inference.prepared_model import PreparedModel
from dpm3d.model.compiler import component_parts
from dpm3d.model.interpolation import InterpolatedView
from dpm3d.model.model import Geometry3D, Model
from dpm3d.model.projection import image_axes
from dpm3d.structures import boxes
from dpm3d.structures.detections import Detections

_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))


class Decoder:
    def __init__(self, prepared: PreparedModel) -> None:
        model, views = prepared.model, prepared.component_views
        self._model, self._compiled = model, prepared.compiled
        if model.geometry:
            self._lifts = np.array([_lifts(model, model.geometry, blend) for blend in views])
            self._cuboids = np.array([_cuboid(model.geometry, blend) for blend in views])

    def decode(self, hits: Array, found_boxes: Floats) -> Detections:
        model, component = self._model, hits["component"]
        parts = part_boxes(self._compiled, hits, model.part_count)
        extras = {}
        if model.geometry:
            shifts = np.pad(
                hits["displacements"][:, : model.part_count], [(0, 0), (0, 0), (0, 1)], constant_values=1
            )
            moved = model.geometry.centres + np.einsum("npij,npj->npi", self._lifts[component], shifts)
            centres = boxes.centres(window_boxes(self._compiled, hits))
            extras = {
                "parts_3d": moved / model.geometry.extents.max(),
                "cuboids": centres[:, None] + self._cuboids[component] * hits["stride"][:, None, None] / 2,
            }
        azimuths = self._compiled.components["azimuth"][component]
        labels = np.full(len(hits), model.label, object)
        return Detections(found_boxes, labels, hits["score"].copy(), azimuths, parts=parts, **extras)


def _lifts(model: Model, geometry: Geometry3D, blend: InterpolatedView) -> Floats:
    """(P, 3, 3): from each part's (du, dv, 1) to its displacement. Hidden parts stay on their anchors."""
    lifts = np.zeros((model.part_count, 3, 3))
    for part in component_parts(model, blend):
        flat = not model.weights.deformations_are_3d
        lifts[part.part_id] = (
            image_axes(geometry, blend.azimuth or 0).T @ part.deformation.lift
            if flat
            else part.deformation.lift
        )
    return lifts


def _cuboid(geometry: Geometry3D, blend: InterpolatedView) -> Floats:
    origin: Floats = blend.mix(geometry.origins)
    corners: Floats = _CORNERS * geometry.extents @ image_axes(geometry, blend.azimuth or 0).T
    return corners + origin
