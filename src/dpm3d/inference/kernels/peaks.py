"""Local maxima of score maps."""

import numpy as np

from dpm3d.arrays import Array, Floats
from dpm3d.runtime.jit import inlined, kernel, subroutine
from dpm3d.runtime.simd import LANES, Cursor, Vector, cursor, lane_bits, load, maximum, splat, store


@kernel
def find_peaks(
    scores: Floats,
    window: tuple[int, int, int, int],
    min_score: float,
    per_component: bool,
    work: Floats,
    hits: Array,
) -> int:
    """Find the 3×3 local maxima above `min_score`: across all components, or within each one.

    Returns how many there are, and writes as many as fit. `work` holds two maps, each larger than the
    others by two rows and one vector.
    """
    x, y, width, height = window
    components, rows, columns = scores.shape
    stride = columns + LANES
    highest, padded = cursor(work), cursor(work) + (rows + 2) * stride
    for at in range(0, work.size, LANES):
        store(cursor(work) + at, splat(-np.inf))
    if not per_component:
        for component in range(components):
            own = cursor(scores) + component * rows * columns
            for at in range(0, height * columns, LANES):
                store(highest + at, maximum(load(highest + at), load(own + at)))
        _pad_rows(highest, width, height, columns, padded)
    found = 0
    for component in range(components):
        own = cursor(scores) + component * rows * columns
        if per_component:
            _pad_rows(own, width, height, columns, padded)
        for row in range(height):
            for column in range(0, width, LANES):
                here = own + row * columns + column
                above = lane_bits(load(here) >= min_score)
                if not above:
                    continue
                peaks = above & lane_bits(load(here) >= _best_around(padded + row * stride + column, stride))
                for lane in range(min(LANES, width - column) if peaks else 0):
                    if peaks >> lane & 1 and here[lane] > min_score:
                        if found < len(hits):
                            hit = hits[found]
                            hit.score, hit.component = here[lane], component
                            hit.x, hit.y = x + column + lane, y + row
                        found += 1
    return found


@subroutine
def _pad_rows(scores: Cursor, width: int, height: int, columns: int, out: Cursor) -> None:
    """Copy a map so that minus infinity lies between its rows."""
    for row in range(height):
        target = out + row * (columns + LANES)
        for column in range(0, width, LANES):
            store(target + column, load(scores + row * columns + column))
        store(target + width, splat(-np.inf))


@inlined
def _best_around(at: Cursor, stride: int) -> Vector:
    best = load(at)
    for row in (at + -stride, at, at + stride):
        best = maximum(best, maximum(load(row), maximum(load(row + -1), load(row + 1))))
    return best
