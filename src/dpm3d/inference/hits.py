"""Hits: stars placed on a level. They are the rows of a structured array."""

import numpy as np

from dpm3d.arrays import Array, Floats
from dpm3d.jit import kernel
from dpm3d.limits import MAX_PARTS
from dpm3d.model.stars import SIDE, Stars
from dpm3d.simd import LANES, cursor, load, maximum, store

HIT = np.dtype(
    [
        ("score", "f8"),
        ("star", "i8"),
        ("x", "i8"),
        ("y", "i8"),
        ("unit", "f8"),
        ("shifts", "i1", (MAX_PARTS, 2)),
    ],
    align=True,
)
"""`unit` is the level's, and `shifts` holds (du, dv) under each part's identity."""


def no_hits(count: int = 0) -> Array:
    return np.zeros(count, HIT)


def joined(groups: list[Array]) -> Array:
    """One array of hits. Joining them as bytes spares NumPy comparing every field of every group."""
    return np.frombuffer(bytearray().join(group.tobytes() for group in groups), HIT)


def best_first(hits: Array, count: int | None = None) -> Array:
    return hits.take(np.argsort(-hits["score"], kind="stable")[:count])


def window_boxes(stars: Stars, hits: Array) -> Floats:
    """The hits' boxes in pixels, neither clipped nor adjusted."""
    positions = np.stack([hits["x"], hits["y"]] * 2, axis=1)
    boxes: Floats = (positions + stars.stars["box"][hits["star"]]) * hits["unit"][:, None]
    return boxes


def part_boxes(stars: Stars, hits: Array, count: int) -> Floats:
    """(hits, count, 4) in pixels, under each part's identity; NaN where the star lacks the part."""
    anchors = np.full((len(stars), count, 2), np.nan)
    owners = np.repeat(np.arange(len(stars)), np.diff(stars.stars["parts"])[:, 0])
    anchors[owners, stars.parts["identity"]] = np.stack([stars.parts["x"], stars.parts["y"]], axis=1)
    positions = np.stack([hits["x"], hits["y"]], axis=1)[:, None]
    corners = 2 * positions + anchors[hits["star"]] + hits["shifts"][:, :count]
    boxes: Floats = np.concatenate([corners, corners + SIDE], axis=2) * hits["unit"][:, None, None] / 2
    return boxes


@kernel
def find_peaks(
    scores: Floats, window: tuple[int, int, int, int], floor: float, margin: float, best: Floats, hits: Array
) -> int:
    """Find scores above `floor` and within `margin` of any star's best in the 3×3 positions around them.

    Returns how many there are, and writes as many as fit.
    """
    x, y, width, height = window
    stars, rows, columns = scores.shape
    for at in range(0, rows * columns, LANES):
        highest = load(cursor(scores) + at)
        for star in range(1, stars):
            highest = maximum(highest, load(cursor(scores) + star * rows * columns + at))
        store(cursor(best) + at, highest)
    found = 0
    for row in range(height):
        for column in range(width):
            if best[row, column] <= floor:
                continue
            bar = floor
            for near_row in range(max(row - 1, 0), min(row + 2, height)):
                for near_column in range(max(column - 1, 0), min(column + 2, width)):
                    bar = max(bar, best[near_row, near_column] - margin)
            for star in range(stars if best[row, column] >= bar else 0):
                if scores[star, row, column] >= bar:
                    if found < len(hits):
                        hit = hits[found]
                        hit.score, hit.star, hit.x, hit.y = (
                            scores[star, row, column],
                            star,
                            x + column,
                            y + row,
                        )
                    found += 1
    return found
