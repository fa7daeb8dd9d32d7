"""Dense scores from filter responses, by a bounded distance transform (Pepik eq. 3 and 10).

score = bias + root response + Σ over parts of max over displacements (response - deformation cost)
"""

import numpy as np

from dpm3d.arrays import Array, Floats, Ints
from dpm3d.model.compiled import MAX_DISPLACEMENT
from dpm3d.runtime.jit import inlined, kernel, subroutine
from dpm3d.runtime.simd import LANES, Cursor, cursor, fma, load, maximum, splat, store

DISPLACEMENTS = 2 * MAX_DISPLACEMENT + 1
"""How many displacements a part has along one axis."""
ROWS = 4
"""Rows scored together. Score maps are a whole number of these high, and of vectors wide."""

type Planes = tuple[Floats, int, int]
"""A `Responses` or a `Grid`, as a plain tuple."""
type Block = tuple[Cursor, int]
"""A corner in memory, and the stride from one row to the next."""


@inlined
def deformation_cost(deformation: Floats, du: int, dv: int) -> float:
    cost: float = (
        deformation[0] * du
        + deformation[1] * dv
        + deformation[2] * du * du
        + deformation[3] * dv * dv
        + deformation[4] * du * dv
    )
    return cost


@inlined
def first_displacement(present: int, radius: int) -> int:
    """The start of the range within `radius` of the present displacement, kept inside the allowed range."""
    return max(-MAX_DISPLACEMENT, min(present - radius, MAX_DISPLACEMENT - 2 * radius))


@subroutine
def best_displacement(responses: Cursor, deformation: Floats, radius: int, displacement: Ints) -> float:
    """The part's score, from its 9×9 responses. Updates `displacement` to the best within `radius` of it."""
    left, top = first_displacement(displacement[0], radius), first_displacement(displacement[1], radius)
    best = -np.inf
    for dv in range(top, top + 2 * radius + 1):
        for du in range(left, left + 2 * radius + 1):
            response = responses[(dv + MAX_DISPLACEMENT) * DISPLACEMENTS + du + MAX_DISPLACEMENT]
            score = response - deformation_cost(deformation, du, dv)
            if score > best:
                best, displacement[0], displacement[1] = score, du, dv
    return best


@kernel
def score_roots(
    components: Array, terms: Array, roots: Planes, first_octave: bool, x: int, y: int, scores: Floats
) -> None:
    """Fill (components, rows, columns) with bias plus root response, for positions from (x, y) on."""
    _, rows, columns = scores.shape
    for index in range(len(components)):
        component, target = components[index], (cursor(scores) + index * rows * columns, columns)
        own = terms[component.terms[0] : component.terms[1]]
        _sum_terms(own, roots, x - roots[1], y, float(component.bias[int(first_octave)]), target, rows)


@kernel
def add_parts(
    components: Array,
    parts: Array,
    terms: Array,
    planes: Planes,
    x: int,
    y: int,
    work: Floats,
    scores: Floats,
) -> None:
    """Add every part's best score to the maps of `score_roots`. `work` has room for two response planes."""
    _, rows, columns = scores.shape
    width, fine_rows = planes[0].shape[3], 2 * rows + 2 * MAX_DISPLACEMENT
    offsets, costs = np.empty(DISPLACEMENTS, np.int64), np.empty((DISPLACEMENTS, DISPLACEMENTS), np.float32)
    mixed, halfway = (cursor(work), width), (cursor(work) + fine_rows * width, columns)
    in_place = np.zeros(1, np.int64)
    for index in range(len(components)):
        target = cursor(scores) + index * rows * columns, columns
        for part in parts[components[index].parts[0] : components[index].parts[1]]:
            top, left = 2 * y + part.y - MAX_DISPLACEMENT, 2 * x + part.x - MAX_DISPLACEMENT - planes[1]
            source = _appearance(terms[part.terms[0] : part.terms[1]], planes, top, fine_rows, mixed)
            for du in range(DISPLACEMENTS):
                offsets[du] = _column(left + du, width)
                for dv in range(DISPLACEMENTS):
                    costs[du, dv] = deformation_cost(
                        part.deformation, du - MAX_DISPLACEMENT, dv - MAX_DISPLACEMENT
                    )
            if part.deformation[4] == 0:  # without a cross term, the transform is separable
                _best_across(source, cursor(offsets), cursor(costs) + MAX_DISPLACEMENT, halfway, fine_rows)
                _add_best(halfway, in_place, cursor(costs) + MAX_DISPLACEMENT * DISPLACEMENTS, target, rows)
            else:
                _add_best(source, offsets, cursor(costs), target, rows)


@kernel
def place_parts(
    components: Array, parts: Array, terms: Array, planes: Planes, work: Floats, hits: Array
) -> None:
    """Recover, for a few hits, the displacements that `add_parts` maximised over."""
    around, width = cursor(work), planes[0].shape[3]
    for hit in hits:
        for part in parts[components[hit.component].parts[0] : components[hit.component].parts[1]]:
            left = 2 * hit.x + part.x - MAX_DISPLACEMENT - planes[1]
            for tap in range(DISPLACEMENTS * DISPLACEMENTS):
                around[tap] = 0
            for term in terms[part.terms[0] : part.terms[1]]:
                row, stride = _response_row(planes, term.filter, 2 * hit.y + part.y - MAX_DISPLACEMENT)
                for dv in range(DISPLACEMENTS):
                    for du in range(DISPLACEMENTS):
                        around[dv * DISPLACEMENTS + du] += (
                            term.weight * row[dv * stride + _column(left + du, width)]
                        )
            best_displacement(around, part.deformation, MAX_DISPLACEMENT, hit.displacements[part.part_id])


@inlined
def _response_row(responses: Planes, index: int, y: int) -> Block:
    planes, _, top = responses
    _, rows, _, width = planes.shape
    return cursor(planes) + ((index // LANES * rows + y - top) * LANES + index % LANES) * width, LANES * width


@inlined
def _column(x: int, width: int) -> int:
    """Where column x lies in a row of two phases."""
    return (x & 1) * (width >> 1) + (x >> 1)


@inlined
def _appearance(terms: Array, planes: Planes, top: int, rows: int, mixed: Block) -> Block:
    """A part's responses: one filter's, or between support views their weighted sum (Pepik eq. 9)."""
    if len(terms) == 1 and terms[0].weight == 1:
        return _response_row(planes, terms[0].filter, top)
    _sum_terms(terms, planes, 0, top, 0.0, mixed, rows)
    return mixed


@subroutine
def _sum_terms(
    terms: Array, planes: Planes, left: int, top: int, bias: float, target: Block, rows: int
) -> None:
    """Fill whole rows with the bias plus the terms' weighted responses."""
    out, columns = target
    for row in range(0, rows, ROWS):
        for column in range(0, columns, LANES):
            a = b = c = d = splat(bias)
            for index in range(len(terms)):
                term = terms[index]
                start, stride = _response_row(planes, term.filter, top + row + term.y)
                at, weight = start + left + column + term.x, splat(term.weight)
                a, b = fma(load(at), weight, a), fma(load(at + stride), weight, b)
                c, d = fma(load(at + 2 * stride), weight, c), fma(load(at + 3 * stride), weight, d)
            for index in range(ROWS):
                store(out + (row + index) * columns + column, (a, b, c, d)[index])


@subroutine
def _best_across(source: Block, offsets: Cursor, costs: Cursor, target: Block, rows: int) -> None:
    """At each place, the maximum over du of the source minus `costs[du * DISPLACEMENTS]`."""
    out, columns = target
    for row in range(rows):
        for column in range(0, columns, LANES):
            at, best = source[0] + row * source[1] + column, splat(-np.inf)
            for du in range(DISPLACEMENTS):
                best = maximum(load(at + offsets[du]) - costs[du * DISPLACEMENTS], best)
            store(out + row * columns + column, best)


@subroutine
def _add_best(source: Block, offsets: Ints, costs: Cursor, target: Block, rows: int) -> None:
    """Add the maximum, over offsets and dv, of the source minus its cost. The source has twice the rows."""
    (corner, stride), (out, columns) = source, target
    for row in range(0, rows, ROWS):
        for column in range(0, columns, LANES):
            a = b = c = d = splat(-np.inf)
            for du in range(len(offsets)):
                at, own = corner + 2 * row * stride + column + cursor(offsets)[du], costs + du * DISPLACEMENTS
                # Once this is unrolled, the four rows share their loads.
                for dv in range(DISPLACEMENTS):
                    a = maximum(load(at + dv * stride) - own[dv], a)
                    b = maximum(load(at + (dv + 2) * stride) - own[dv], b)
                    c = maximum(load(at + (dv + 4) * stride) - own[dv], c)
                    d = maximum(load(at + (dv + 6) * stride) - own[dv], d)
            for index in range(ROWS):
                at = out + (row + index) * columns + column
                store(at, load(at) + (a, b, c, d)[index])
