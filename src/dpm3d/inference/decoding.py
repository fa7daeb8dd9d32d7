"""Decodes hits into detections: pixels, degrees and, for a 3D model, the object frame."""

import numpy as np

from dpm3d.arrays import Array, Floats
from dpm3d.inference.hits import part_boxes
from dpm3d.inference.prepared_model import PreparedModel
from dpm3d.model.compiler import component_parts
from dpm3d.model.interpolation import InterpolatedView
from dpm3d.model.model import Model
from dpm3d.model.projection import image_axes
from dpm3d.structures.detections import Detections


class Decoder:
    def __init__(self, prepared: PreparedModel) -> None:
        model, views = prepared.model, prepared.component_views
        self._model, self._compiled = model, prepared.compiled
        is_measured = len(model.elevations) > 1
        self._elevations = np.array([view.elevation if is_measured else None for view in views], float)
        if model.geometry:
            self._lifts = np.array([_lifts(model, view) for view in views])

    def decode(self, hits: Array, found_boxes: Floats) -> Detections:
        model, component = self._model, hits["component"]
        parts = part_boxes(self._compiled, hits, model.part_count)
        extras = {"elevations": self._elevations[component]}
        if model.geometry:
            homogeneous = np.pad(
                hits["displacements"][:, : model.part_count], [(0, 0), (0, 0), (0, 1)], constant_values=1
            )
            moved = model.geometry.centres + np.einsum("npij,npj->npi", self._lifts[component], homogeneous)
            extras["parts_3d"] = moved / model.geometry.extents.max()
        azimuths = self._compiled.components["azimuth"][component]
        labels = np.full(len(hits), model.label, object)
        return Detections(found_boxes, labels, hits["score"].copy(), azimuths, parts=parts, **extras)


def _lifts(model: Model, view: InterpolatedView) -> Floats:
    """(P, 3, 3): from each part's (du, dv, 1) to its 3D displacement. Hidden parts stay on their anchors."""
    lifts = np.zeros((model.part_count, 3, 3))
    for part in component_parts(model, view):
        lift = part.deformation.lift
        if not model.weights.deformations_are_3d:
            lift = image_axes(view).T @ lift
        lifts[part.part_id] = lift
    return lifts
