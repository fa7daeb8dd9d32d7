"""Parts placed jointly in several known views of one object (Pepik eq. 8 and 11)."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dpm3d.features.patches import mirrored, patch
from dpm3d.features.pyramid import Level
from dpm3d.model.compiled import REACH, SIDE
from dpm3d.model.compiler import StarPart, star_parts
from dpm3d.model.interpolation import Blend
from dpm3d.model.model import Model
from dpm3d.model.projection import picture_axes, project_anchors, spring_of
from dpm3d.structures.arrays import Array, Floats, Ints

MOVES = np.array(list(product(range(-REACH, REACH + 1), repeat=3)))
"""Every displacement that a part may make in the object frame, in fine cells."""


def place_jointly(
    model: Model, blends: Sequence[Blend], levels: Sequence[Level], hits: Sequence[Array]
) -> Ints:
    """Give the hits the shifts of one 3D displacement for each part, and return those, (parts, 3).

    This is the 3D distance transform at the roots' positions. Appearance adds up over the views, and so do
    2D springs; a 3D spring counts once. A part that no view shows stays on its anchor.
    """
    shape = model.shape
    assert shape is not None
    merits = np.zeros((model.part_count, len(MOVES)))
    costs_3d = np.zeros_like(merits) + 1e-9 * (MOVES**2).sum(axis=1)
    outcomes = []
    for level, hit in zip(levels, hits, strict=True):
        blend = blends[int(hit["star"])]
        azimuth = blend.azimuth or 0.0
        _, remainders = project_anchors(shape, azimuth, blend.mix(shape.origins))
        projected = MOVES @ picture_axes(shape, azimuth).T
        for part in star_parts(model, blend):
            shifts = np.rint(projected - remainders[part.identity]).astype(int)
            du, dv = shifts.clip(-REACH, REACH).T + REACH
            in_reach = np.abs(shifts).max(axis=1) <= REACH
            merits[part.identity] += np.where(in_reach, _responses(model, level, hit, part)[dv, du], -np.inf)
            spring = spring_of(model, part.sources[0][1])
            if model.weights.springs_are_3d:
                costs_3d[part.identity] = np.hstack([MOVES, MOVES**2]) @ spring
            else:
                merits[part.identity] -= np.hstack([shifts, shifts**2]) @ spring
            outcomes.append((hit, part.identity, shifts))
    chosen = (merits - costs_3d).argmax(axis=1)
    for hit, identity, shifts in outcomes:
        hit["shifts"][identity] = shifts[chosen[identity]]
    moves: Ints = MOVES[chosen]
    return moves


def _responses(model: Model, level: Level, hit: Array, part: StarPart) -> Floats:
    """The part's appearance at each shift, (dv, du)."""
    order, filters = model.features.mirror_order, model.weights.filters
    blended = sum(
        share * (mirrored(filters[own.filter], order) if view.mirrored else filters[own.filter])
        for view, own, share in part.sources
    )
    left, top = 2 * hit["x"] + part.anchor[0] - REACH, 2 * hit["y"] + part.anchor[1] - REACH
    cells = patch(level.fine, left, top, SIDE + 2 * REACH, SIDE + 2 * REACH)
    return np.tensordot(sliding_window_view(cells, (SIDE, SIDE, len(order)))[:, :, 0], blended, 3)
