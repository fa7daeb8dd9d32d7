"""Hits: stars placed on a level. They are the rows of a structured array."""

import numpy as np

from dpm3d.limits import MAX_PARTS
from dpm3d.model.compiled import SIDE, Stars
from dpm3d.structures.arrays import Array, Floats, Ints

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


def part_owners(stars: Stars) -> Ints:
    """The star that each part belongs to."""
    return np.repeat(np.arange(len(stars)), np.diff(stars.stars["parts"])[:, 0])


def part_boxes(stars: Stars, hits: Array, count: int) -> Floats:
    """(hits, count, 4) in pixels, under each part's identity; NaN where the star lacks the part."""
    anchors = np.full((len(stars), count, 2), np.nan)
    anchors[part_owners(stars), stars.parts["identity"]] = np.stack(
        [stars.parts["x"], stars.parts["y"]], axis=1
    )
    positions = np.stack([hits["x"], hits["y"]], axis=1)[:, None]
    corners = 2 * positions + anchors[hits["star"]] + hits["shifts"][:, :count]
    boxes: Floats = np.concatenate([corners, corners + SIDE], axis=2) * hits["unit"][:, None, None] / 2
    return boxes
