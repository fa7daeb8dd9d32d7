"""Hits: scored hypotheses before NMS, as the rows of a structured array."""

import numpy as np

from dpm3d.arrays import Array, Floats, Ints
from dpm3d.limits import MAX_PARTS
from dpm3d.model.compiled import PART_SIZE, CompiledModel

HIT = np.dtype(
    [
        ("score", "f8"),
        ("component", "i8"),
        ("x", "i8"),
        ("y", "i8"),
        ("stride", "f8"),
        ("displacements", "i1", (MAX_PARTS, 2)),
    ],
    align=True,
)
"""A mixture component at (x, y) on a level of this `stride`. `displacements` holds (du, dv) by part id."""


def no_hits(count: int = 0) -> Array:
    return np.zeros(count, HIT)


def joined(groups: list[Array]) -> Array:
    """One array of hits. Joining them as bytes spares NumPy comparing every field of every group."""
    return np.frombuffer(bytearray().join(group.tobytes() for group in groups), HIT)


def best_first(hits: Array, count: int | None = None) -> Array:
    return hits.take(np.argsort(-hits["score"], kind="stable")[:count])


def window_boxes(compiled: CompiledModel, hits: Array) -> Floats:
    """The hits' root windows in pixels, before clipping and box regression."""
    positions = np.stack([hits["x"], hits["y"]] * 2, axis=1)
    boxes: Floats = (positions + compiled.components["box"][hits["component"]]) * hits["stride"][:, None]
    return boxes


def part_components(compiled: CompiledModel) -> Ints:
    """The component that each part belongs to."""
    return np.repeat(np.arange(len(compiled)), np.diff(compiled.components["parts"])[:, 0])


def part_boxes(compiled: CompiledModel, hits: Array, count: int) -> Floats:
    """(hits, count, 4) in pixels, by part id; NaN where the component lacks the part."""
    anchors = np.full((len(compiled), count, 2), np.nan)
    anchors[part_components(compiled), compiled.parts["part_id"]] = np.stack(
        [compiled.parts["x"], compiled.parts["y"]], axis=1
    )
    positions = np.stack([hits["x"], hits["y"]], axis=1)[:, None]
    corners = 2 * positions + anchors[hits["component"]] + hits["displacements"][:, :count]
    boxes: Floats = np.concatenate([corners, corners + PART_SIZE], axis=2) * hits["stride"][:, None, None] / 2
    return boxes
