"""Boxes as (..., 4) arrays of x1, y1, x2, y2 in continuous pixels; width is x2 - x1."""

from itertools import product

import numpy as np

from dpm3d.arrays import Floats

UNIT_CUBE = np.array(list(product((-0.5, 0.5), repeat=3)))
"""(8, 3): the corners of a 3D box, in the order of `Detections.cuboids`."""


def sizes(boxes: Floats) -> Floats:
    """Width and height, (..., 2)."""
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: Floats) -> Floats:
    """Centre x and y, (..., 2)."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def from_centres(centre: Floats, size: Floats) -> Floats:
    return np.concatenate([centre - size / 2, centre + size / 2], axis=-1)


def areas(boxes: Floats) -> Floats:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def intersections(first: Floats, second: Floats) -> Floats:
    """The area that each of N boxes shares with each of M, (N, M)."""
    a, b = first[:, None], second[None]
    width = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    height = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    intersection: Floats = np.maximum(width, 0) * np.maximum(height, 0)
    return intersection


def pairwise_iou(first: Floats, second: Floats) -> Floats:
    """Intersection over union, (N, M)."""
    intersection = intersections(first, second)
    ratio: Floats = intersection / np.maximum(
        areas(first)[:, None] + areas(second)[None] - intersection, 1e-12
    )
    return ratio


def pairwise_ioa(first: Floats, second: Floats) -> Floats:
    """Intersection over the area of the first box, (N, M)."""
    ratio: Floats = intersections(first, second) / np.maximum(areas(first)[:, None], 1e-12)
    return ratio


def deltas_between(boxes: Floats, targets: Floats) -> Floats:
    """Box regression targets: how far each side must move, as a fraction of the box's width or height."""
    return (targets - boxes) / np.tile(sizes(boxes), 2)


def apply_deltas(boxes: Floats, deltas: Floats) -> Floats:
    """The inverse of `deltas_between`."""
    moved: Floats = boxes + deltas * np.tile(sizes(boxes), 2)
    return moved


def clip(boxes: Floats, width: float, height: float) -> Floats:
    return np.minimum(np.maximum(boxes, 0), (width, height, width, height))


def mirror(boxes: Floats, width: float) -> Floats:
    """The same boxes in the left-right mirror image of an image `width` wide."""
    mirrored: Floats = boxes[..., [2, 1, 0, 3]] * (-1, 1, -1, 1) + (width, 0, width, 0)
    return mirrored
