"""Hits put in the user's terms: pixels, degrees and, for a 3D model, the object frame."""

from itertools import product

import numpy as np

from dpm3d.inference.hits import part_boxes, window_boxes
from dpm3d.model.compiled import Stars
from dpm3d.model.compiler import star_parts
from dpm3d.model.interpolation import Blend
from dpm3d.model.model import Model, Shape
from dpm3d.model.projection import picture_axes
from dpm3d.structures import boxes
from dpm3d.structures.arrays import Array, Floats
from dpm3d.structures.detections import Detections

_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))


class Describer:
    def __init__(self, model: Model, blends: list[Blend], stars: Stars) -> None:
        self._model, self._stars = model, stars
        if model.shape:
            self._lifts = np.array([_lifts(model, model.shape, blend) for blend in blends])
            self._cuboids = np.array([_cuboid(model.shape, blend) for blend in blends])

    def describe(self, hits: Array, found_boxes: Floats) -> Detections:
        model, star = self._model, hits["star"]
        parts = part_boxes(self._stars, hits, model.part_count)
        extras = {}
        if model.shape:
            shifts = np.pad(
                hits["shifts"][:, : model.part_count], [(0, 0), (0, 0), (0, 1)], constant_values=1
            )
            moved = model.shape.centres + np.einsum("npij,npj->npi", self._lifts[star], shifts)
            centres = boxes.centres(window_boxes(self._stars, hits))
            extras = {
                "parts_3d": moved / model.shape.extents.max(),
                "cuboids": centres[:, None] + self._cuboids[star] * hits["unit"][:, None, None] / 2,
            }
        azimuths = self._stars.stars["azimuth"][star]
        labels = np.full(len(hits), model.label, object)
        return Detections(found_boxes, labels, hits["score"].copy(), azimuths, parts=parts, **extras)


def _lifts(model: Model, shape: Shape, blend: Blend) -> Floats:
    """(P, 3, 3): from each part's (du, dv, 1) to its displacement. Hidden parts stay on their anchors."""
    lifts = np.zeros((model.part_count, 3, 3))
    for part in star_parts(model, blend):
        flat = not model.weights.springs_are_3d
        lifts[part.identity] = (
            picture_axes(shape, blend.azimuth or 0).T @ part.spring.lift if flat else part.spring.lift
        )
    return lifts


def _cuboid(shape: Shape, blend: Blend) -> Floats:
    origin: Floats = blend.mix(shape.origins)
    corners: Floats = _CORNERS * shape.extents @ picture_axes(shape, blend.azimuth or 0).T
    return corners + origin
