"""Scores computed directly from the features, one hit at a time, for when few positions matter."""

import numpy as np

from dpm3d.arrays import Array, Floats
from dpm3d.features.patches import copy_run, run_of_cells
from dpm3d.inference.kernels.distance_transform import (
    DISPLACEMENTS,
    Planes,
    best_displacement,
    first_displacement,
)
from dpm3d.model.compiled import MAX_DISPLACEMENT, PART_SIZE
from dpm3d.runtime.jit import inlined, kernel, subroutine
from dpm3d.runtime.scratch import kernel_round_up
from dpm3d.runtime.simd import LANES, Cursor, Vector, cursor, fma, load, splat, total

_BLOCK = 3
"""Responses are computed three by three, so that each filter vector is loaded once for nine products."""
_PATCH = PART_SIZE + 2 * MAX_DISPLACEMENT


def work_size(depth: int) -> int:
    return _PATCH * _PATCH * depth + 2 * DISPLACEMENTS * DISPLACEMENTS


@kernel
def score_roots_at(
    components: Array,
    terms: Array,
    blocks: Floats,
    grid: Planes,
    first_octave: bool,
    work: Floats,
    hits: Array,
) -> None:
    """Set each hit's score to its bias plus its root's response."""
    cells, x, y = grid
    run = PART_SIZE * cells.shape[2]
    for hit in hits:
        component, sums = components[hit.component], splat(0)
        for term in terms[component.terms[0] : component.terms[1]]:
            for row in range(PART_SIZE):
                left, top = hit.x + term.x - x, hit.y + term.y - y
                values = run_of_cells(cursor(cells), cells.shape, left, top + row, PART_SIZE, cursor(work))
                weights, products = cursor(blocks) + (term.filter * PART_SIZE + row) * run, splat(0)
                for at in range(0, run, LANES):
                    products = fma(load(values + at), load(weights + at), products)
                sums += products * term.weight
        hit.score = component.bias[int(first_octave)] + total(sums)


@kernel
def add_parts_at(
    components: Array,
    parts: Array,
    terms: Array,
    filters: Floats,
    grid: Planes,
    stage_thresholds: Floats,
    radius: int,
    work: Floats,
    hits: Array,
    part_scores: Floats,
) -> None:
    """Add each part's best score within `radius` of its present displacement, and note it in `part_scores`.

    A hit whose score so far is under a part's `stage_thresholds` is pruned: it scores minus infinity.
    """
    cells, x, y = grid
    depth = cells.shape[2]
    spare, around = cursor(work), cursor(work) + _PATCH * _PATCH * depth
    for number in range(len(hits)):
        hit = hits[number]
        for index in range(components[hit.component].parts[0], components[hit.component].parts[1]):
            if hit.score < stage_thresholds[index]:
                hit.score = -np.inf
                break
            part = parts[index]
            displacement = hit.displacements[part.part_id]
            left, top = 2 * hit.x + part.x - MAX_DISPLACEMENT - x, 2 * hit.y + part.y - MAX_DISPLACEMENT - y
            patch, stride = _patch(cursor(cells), cells.shape, left, top, spare)
            for tap in range(DISPLACEMENTS * DISPLACEMENTS):
                around[tap] = 0
            for term in terms[part.terms[0] : part.terms[1]]:
                weights = cursor(filters) + term.filter * PART_SIZE * PART_SIZE * depth
                for dv in _block_starts(displacement[1], radius):
                    for du in _block_starts(displacement[0], radius):
                        corner, out = patch + dv * stride + du * depth, around + dv * DISPLACEMENTS + du
                        _add_nine_responses(corner, stride, depth, weights, term.weight, out)
            part_scores[number, part.part_id] = best_displacement(
                around, part.deformation, radius, displacement
            )
            hit.score += part_scores[number, part.part_id]


@inlined
def _block_starts(present: int, radius: int) -> range:
    """Where the blocks of three start that cover the displacements within `radius`, inside the patch."""
    covered = kernel_round_up(2 * radius + 1, _BLOCK)
    first = min(first_displacement(present, radius) + MAX_DISPLACEMENT, DISPLACEMENTS - covered)
    return range(first, first + covered, _BLOCK)


@inlined
def _patch(cells: Cursor, shape: tuple[int, ...], x: int, y: int, spare: Cursor) -> tuple[Cursor, int]:
    """All cells that a part can cover, and their row stride."""
    rows, columns, depth = shape
    if 0 <= x <= columns - _PATCH and 0 <= y <= rows - _PATCH:
        return cells + (y * columns + x) * depth, columns * depth
    for row in range(_PATCH):
        copy_run(cells, shape, x, y + row, _PATCH, spare + row * _PATCH * depth)
    return spare, _PATCH * depth


@subroutine
def _add_nine_responses(
    corner: Cursor, stride: int, depth: int, weights: Cursor, weight: float, out: Cursor
) -> None:
    upper = middle = lower = (splat(0), splat(0), splat(0))
    for row in range(PART_SIZE):
        for at in range(0, PART_SIZE * depth, LANES):
            values, factor = corner + row * stride + at, load(weights + row * PART_SIZE * depth + at)
            upper = _three_more(upper, values, depth, factor)
            middle = _three_more(middle, values + stride, depth, factor)
            lower = _three_more(lower, values + 2 * stride, depth, factor)
    for du in range(_BLOCK):
        out[du] += weight * total(upper[du])
        out[du + DISPLACEMENTS] += weight * total(middle[du])
        out[du + 2 * DISPLACEMENTS] += weight * total(lower[du])


@inlined
def _three_more(sums: tuple[Vector, ...], values: Cursor, depth: int, factor: Vector) -> tuple[Vector, ...]:
    return (
        fma(load(values), factor, sums[0]),
        fma(load(values + depth), factor, sums[1]),
        fma(load(values + 2 * depth), factor, sums[2]),
    )
