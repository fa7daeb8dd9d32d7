"""A 2D model's initial parts, placed greedily on its roots' energy (Felzenszwalb et al. 2010, §5.2)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import zoom

from dpm3d.arrays import Floats
from dpm3d.model.compiled import PART_SIZE
from dpm3d.model.model import Model, Part
from dpm3d.training.config import InitConfig

_PASSES = 4
_ENERGY_LEFT_UNDER_A_PART = 0.1
"""Not 0, so that parts spread out even on a small root."""


def add_parts(model: Model, count: int, init: InitConfig) -> Model:
    fine_roots = [at_part_resolution(root) for root in model.weights.roots]
    anchors = [_cover(energy_of(fine), count) for fine in fine_roots]
    views = []
    for view in model.views:
        last_x = fine_roots[view.root].shape[1] - PART_SIZE
        parts = (
            Part(
                at,
                view.root * count + at,
                view.root * count + at,
                view.mirrored,
                (last_x - x if view.mirrored else x, y),
            )
            for at, (x, y) in enumerate(anchors[view.root])
        )
        views.append(replace(view, parts=tuple(parts)))
    filters = np.array(
        [
            initial_filter(fine, at, init.part_strength)
            for fine, corners in zip(fine_roots, anchors, strict=True)
            for at in corners
        ]
    )
    deformations = np.tile([0, 0, init.deformation, init.deformation], (len(filters), 1))
    return replace(
        model, views=tuple(views), weights=replace(model.weights, filters=filters, deformations=deformations)
    )


def at_part_resolution(root: Floats) -> Floats:
    fine: Floats = zoom(root, (2, 2, 1), order=1, mode="nearest", grid_mode=True)
    return fine


def energy_of(cells: Floats) -> Floats:
    """The squared norm of each cell's positive weights, without the last channel, which marks the border."""
    energy: Floats = np.square(cells[..., :-1].clip(0)).sum(axis=2)
    return energy


def window_sums(energy: Floats) -> Floats:
    sums: Floats = sliding_window_view(energy, (PART_SIZE, PART_SIZE)).sum(axis=(2, 3))
    return sums


def initial_filter(fine_root: Floats, corner: Sequence[int], strength: float) -> Floats:
    """A scaled patch of the upsampled root. Its corner may lie outside the root, by up to a part's side."""
    x, y = corner
    padded = np.pad(fine_root, [(PART_SIZE, PART_SIZE), (PART_SIZE, PART_SIZE), (0, 0)])
    return strength * padded[y + PART_SIZE : y + 2 * PART_SIZE, x + PART_SIZE : x + 2 * PART_SIZE]


def _cover(energy: Floats, count: int) -> list[tuple[int, int]]:
    """Corners of parts that cover much energy. Each in turn moves to the best place that the others leave."""
    anchors: list[tuple[int, int]] = []
    for _ in range(_PASSES * count):
        anchors = anchors[len(anchors) == count :]
        left = energy.copy()
        for x, y in anchors:
            left[y : y + PART_SIZE, x : x + PART_SIZE] *= _ENERGY_LEFT_UNDER_A_PART
        sums = window_sums(left)
        y, x = divmod(int(sums.argmax()), sums.shape[1])
        anchors.append((x, y))
    return anchors
