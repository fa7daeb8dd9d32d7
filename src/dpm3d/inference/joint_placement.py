"""Parts placed jointly in several known views of one object (Pepik eq. 8 and 11)."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dpm3d.arrays import Array, Floats, Ints
from dpm3d.features.patches import mirrored, patch
from dpm3d.features.pyramid import Level
from dpm3d.model.compiled import MAX_DISPLACEMENT, PART_SIZE
from dpm3d.model.compiler import ComponentPart, component_parts
from dpm3d.model.interpolation import InterpolatedView
from dpm3d.model.model import Model
from dpm3d.model.projection import deformation_of, image_axes, project_anchors

MOVES = np.array(list(product(range(-MAX_DISPLACEMENT, MAX_DISPLACEMENT + 1), repeat=3)))
"""Every displacement that a part may make in the object frame, in fine cells."""


def place_jointly(
    model: Model, blends: Sequence[InterpolatedView], levels: Sequence[Level], hits: Sequence[Array]
) -> Ints:
    """Give the hits the shifts of one 3D displacement for each part, and return those, (parts, 3).

    This is the 3D distance transform at the roots' positions. Appearance adds up over the views, and so do
    2D springs; a 3D spring counts once. A part that no view shows stays on its anchor.
    """
    geometry = model.geometry
    assert geometry is not None
    merits = np.zeros((model.part_count, len(MOVES)))
    costs_3d = np.zeros_like(merits) + 1e-9 * (MOVES**2).sum(axis=1)
    outcomes = []
    for level, hit in zip(levels, hits, strict=True):
        blend = blends[int(hit["component"])]
        azimuth = blend.azimuth or 0.0
        _, remainders = project_anchors(geometry, azimuth, blend.mix(geometry.origins))
        projected = MOVES @ image_axes(geometry, azimuth).T
        for part in component_parts(model, blend):
            shifts = np.rint(projected - remainders[part.part_id]).astype(int)
            du, dv = shifts.clip(-MAX_DISPLACEMENT, MAX_DISPLACEMENT).T + MAX_DISPLACEMENT
            in_reach = np.abs(shifts).max(axis=1) <= MAX_DISPLACEMENT
            merits[part.part_id] += np.where(in_reach, _responses(model, level, hit, part)[dv, du], -np.inf)
            deformation = deformation_of(model, part.sources[0][1])
            if model.weights.deformations_are_3d:
                costs_3d[part.part_id] = np.hstack([MOVES, MOVES**2]) @ deformation
            else:
                merits[part.part_id] -= np.hstack([shifts, shifts**2]) @ deformation
            outcomes.append((hit, part.part_id, shifts))
    chosen = (merits - costs_3d).argmax(axis=1)
    for hit, part_id, shifts in outcomes:
        hit["displacements"][part_id] = shifts[chosen[part_id]]
    moves: Ints = MOVES[chosen]
    return moves


def _responses(model: Model, level: Level, hit: Array, part: ComponentPart) -> Floats:
    """The part's appearance at each shift, (dv, du)."""
    order, filters = model.features.mirror_order, model.weights.filters
    blended = sum(
        share * (mirrored(filters[own.filter], order) if view.mirrored else filters[own.filter])
        for view, own, share in part.sources
    )
    left, top = (
        2 * hit["x"] + part.anchor[0] - MAX_DISPLACEMENT,
        2 * hit["y"] + part.anchor[1] - MAX_DISPLACEMENT,
    )
    cells = patch(
        level.part_features, left, top, PART_SIZE + 2 * MAX_DISPLACEMENT, PART_SIZE + 2 * MAX_DISPLACEMENT
    )
    return np.tensordot(sliding_window_view(cells, (PART_SIZE, PART_SIZE, len(order)))[:, :, 0], blended, 3)
