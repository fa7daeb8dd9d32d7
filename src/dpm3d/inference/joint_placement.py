"""Parts placed jointly in several known views of one object (Pepik eq. 8 and 11)."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dpm3d.arrays import Array, Floats, Ints
from dpm3d.features.patches import patch
from dpm3d.features.pyramid import Level
from dpm3d.model.compiled import MAX_DISPLACEMENT, PART_SIZE
from dpm3d.model.compiler import ComponentPart, component_parts
from dpm3d.model.interpolation import InterpolatedView
from dpm3d.model.model import Model
from dpm3d.model.projection import deformation_of, image_axes, project_anchors

DISPLACEMENTS_3D = np.array(list(product(range(-MAX_DISPLACEMENT, MAX_DISPLACEMENT + 1), repeat=3)))
"""Every displacement that a part may make in the object frame, in part cells."""


def place_jointly(
    model: Model, component_views: Sequence[InterpolatedView], levels: Sequence[Level], hits: Sequence[Array]
) -> Ints:
    """Choose one 3D displacement for each part, (parts, 3), and write its projections into the hits.

    This is the 3D distance transform at the roots' positions. Appearance scores add up over the views, and
    so do 2D deformation costs; a 3D cost counts once. A part that no view shows stays on its anchor.
    """
    geometry = model.geometry
    assert geometry is not None
    scores = np.zeros((model.part_count, len(DISPLACEMENTS_3D)))
    costs_3d = np.zeros_like(scores) + 1e-9 * (DISPLACEMENTS_3D**2).sum(axis=1)
    projections = []
    for level, hit in zip(levels, hits, strict=True):
        view = component_views[int(hit["component"])]
        _, remainders = project_anchors(geometry, view, view.mix(geometry.origins))
        projected = DISPLACEMENTS_3D @ image_axes(view).T
        for part in component_parts(model, view):
            offsets = np.rint(projected - remainders[part.part_id]).astype(int)
            du, dv = offsets.clip(-MAX_DISPLACEMENT, MAX_DISPLACEMENT).T + MAX_DISPLACEMENT
            in_range = np.abs(offsets).max(axis=1) <= MAX_DISPLACEMENT
            scores[part.part_id] += np.where(in_range, _responses(model, level, hit, part)[dv, du], -np.inf)
            deformation = deformation_of(model, part.sources[0][1])
            if model.weights.deformations_are_3d:
                costs_3d[part.part_id] = np.hstack([DISPLACEMENTS_3D, DISPLACEMENTS_3D**2]) @ deformation
            else:
                scores[part.part_id] -= np.hstack([offsets, offsets**2]) @ deformation
            projections.append((hit, part.part_id, offsets))
    chosen = (scores - costs_3d).argmax(axis=1)
    for hit, part_id, offsets in projections:
        hit["displacements"][part_id] = offsets[chosen[part_id]]
    best: Ints = DISPLACEMENTS_3D[chosen]
    return best


def _responses(model: Model, level: Level, hit: Array, part: ComponentPart) -> Floats:
    """The part's filter response at each displacement, (dv, du)."""
    mixed = sum(weight * model.part_filter(view, source) for view, source, weight in part.sources)
    left = 2 * hit["x"] + part.anchor[0] - MAX_DISPLACEMENT
    top = 2 * hit["y"] + part.anchor[1] - MAX_DISPLACEMENT
    side = PART_SIZE + 2 * MAX_DISPLACEMENT
    cells = patch(level.part_features, left, top, side, side)
    windows = sliding_window_view(cells, (PART_SIZE, PART_SIZE, model.features.depth))
    return np.tensordot(windows[:, :, 0], mixed, 3)
