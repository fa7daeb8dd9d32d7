"""Stars scored from filter responses: the root, plus each part at its best shift (Pepik eq. 3 and 10)."""

from typing import TypeAlias

import numpy as np

from dpm3d.arrays import Array, Floats, Ints
from dpm3d.jit import inlined, kernel, subroutine
from dpm3d.model.stars import REACH
from dpm3d.simd import LANES, Cursor, cursor, load, maximum, splat, store

SHIFTS = 2 * REACH + 1
ROWS = 4
"""Rows scored together. Score maps are a whole number of these high, and of vectors wide."""

Planes: TypeAlias = tuple[Floats, int, int]
"""A `Responses`."""
Block: TypeAlias = tuple[Cursor, int]
"""A corner in memory, and the stride from one row to the next."""


@inlined
def spring_cost(spring: Floats, du: int, dv: int) -> float:
    cost: float = (
        spring[0] * du + spring[1] * dv + spring[2] * du * du + spring[3] * dv * dv + spring[4] * du * dv
    )
    return cost


@subroutine
def best_shift(responses: Cursor, spring: Floats, reach: int, shift: Ints) -> float:
    """The part's score, from its 9×9 responses around the anchor. Writes (du, dv) to `shift`."""
    best = -np.inf
    for dv in range(-reach, reach + 1):
        for du in range(-reach, reach + 1):
            score = responses[(dv + REACH) * SHIFTS + du + REACH] - spring_cost(spring, du, dv)
            if score > best:
                best, shift[0], shift[1] = score, du, dv
    return best


@kernel
def score_roots(
    stars: Array, terms: Array, roots: Planes, small: bool, x: int, y: int, scores: Floats
) -> None:
    """Fill (stars, rows, columns) with bias plus root response, for positions from (x, y) on."""
    _, rows, columns = scores.shape
    for index in range(len(stars)):
        star, target = stars[index], cursor(scores) + index * rows * columns
        for at in range(0, rows * columns, LANES):
            store(target + at, splat(star.bias[int(small)]))
        for term in terms[star.terms[0] : star.terms[1]]:
            row, stride = _response_row(roots, term.filter, y + term.y)
            _add_scaled(
                (row + (x + term.x - roots[1]), stride), term.weight, (target, columns), rows, columns
            )


@kernel
def add_parts(
    stars: Array, parts: Array, terms: Array, planes: Planes, x: int, y: int, work: Floats, scores: Floats
) -> None:
    """Add every part's best shift to the maps of `score_roots`. `work` has room for two response planes."""
    _, rows, columns = scores.shape
    width, fine_rows = planes[0].shape[3], 2 * rows + 2 * REACH
    offsets, costs = np.empty(SHIFTS * SHIFTS, np.int64), np.empty(SHIFTS * SHIFTS, np.float32)
    mixed, halfway = cursor(work), cursor(work) + fine_rows * width
    for index in range(len(stars)):
        target = cursor(scores) + index * rows * columns, columns
        for part in parts[stars[index].parts[0] : stars[index].parts[1]]:
            top, left = 2 * y + part.y - REACH, 2 * x + part.x - REACH - planes[1]
            source, stride = _appearance(terms[part.terms[0] : part.terms[1]], planes, top, fine_rows, mixed)
            if part.spring[4] == 0:  # without a cross term, one axis at a time is enough
                for du in range(SHIFTS):
                    offsets[du], costs[du] = (
                        _column(left + du, width),
                        spring_cost(part.spring, du - REACH, 0),
                    )
                _best_tap(
                    (source, stride), offsets[:SHIFTS], costs, (halfway, columns), fine_rows, columns, False
                )
                for dv in range(SHIFTS):
                    offsets[dv], costs[dv] = dv * columns, spring_cost(part.spring, 0, dv - REACH)
                _best_tap((halfway, 2 * columns), offsets[:SHIFTS], costs, target, rows, columns, True)
            else:
                for tap in range(SHIFTS * SHIFTS):
                    dv, du = tap // SHIFTS, tap % SHIFTS
                    offsets[tap] = dv * stride + _column(left + du, width)
                    costs[tap] = spring_cost(part.spring, du - REACH, dv - REACH)
                _best_tap((source, 2 * stride), offsets[:], costs, target, rows, columns, True)


@kernel
def place_parts(stars: Array, parts: Array, terms: Array, planes: Planes, work: Floats, hits: Array) -> None:
    """Recover, for a few hits, the shifts that `add_parts` maximised over."""
    around, width = cursor(work), planes[0].shape[3]
    for hit in hits:
        for part in parts[stars[hit.star].parts[0] : stars[hit.star].parts[1]]:
            left = 2 * hit.x + part.x - REACH - planes[1]
            for tap in range(SHIFTS * SHIFTS):
                around[tap] = 0
            for term in terms[part.terms[0] : part.terms[1]]:
                row, stride = _response_row(planes, term.filter, 2 * hit.y + part.y - REACH)
                for dv in range(SHIFTS):
                    for du in range(SHIFTS):
                        around[dv * SHIFTS + du] += term.weight * row[dv * stride + _column(left + du, width)]
            best_shift(around, part.spring, REACH, hit.shifts[part.identity])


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
def _appearance(terms: Array, planes: Planes, top: int, rows: int, mixed: Cursor) -> Block:
    """A part's responses: one filter's, or between support views their weighted sum (Pepik eq. 9)."""
    if len(terms) == 1 and terms[0].weight == 1:
        return _response_row(planes, terms[0].filter, top)
    width = planes[0].shape[3]
    for at in range(0, rows * width, LANES):
        store(mixed + at, splat(0))
    for term in terms:
        _add_scaled(_response_row(planes, term.filter, top), term.weight, (mixed, width), rows, width)
    return mixed, width


@subroutine
def _add_scaled(source: Block, weight: float, target: Block, rows: int, columns: int) -> None:
    for row in range(rows):
        values, sums = source[0] + row * source[1], target[0] + row * target[1]
        for column in range(0, columns, LANES):
            store(sums + column, load(sums + column) + load(values + column) * weight)


@subroutine
def _best_tap(
    source: Block, offsets: Ints, costs: Floats, target: Block, rows: int, columns: int, add: bool
) -> None:
    """At each place, the greatest of the source at an offset less that offset's cost."""
    step = source[1]
    for row in range(0, rows, ROWS):
        for column in range(0, columns, LANES):
            a = b = c = d = splat(-np.inf)
            for tap in range(len(offsets)):
                at, cost = source[0] + row * step + column + cursor(offsets)[tap], splat(cursor(costs)[tap])
                a, b = maximum(load(at) - cost, a), maximum(load(at + step) - cost, b)
                c, d = maximum(load(at + 2 * step) - cost, c), maximum(load(at + 3 * step) - cost, d)
            for index in range(ROWS):
                out, best = target[0] + (row + index) * target[1] + column, (a, b, c, d)[index]
                store(out, load(out) + best if add else best)
