"""Where a drawing's labels go, so that none covers another."""

import numpy as np

from dpm3d.arrays import Floats
from dpm3d.structures import boxes

_ROWS = np.arange(5)
"""A label may lie this many of its heights away from its box."""
_GAP = 1
_BELOW_COST, _INSIDE_COST, _ARROW_COST, _OBJECT_COST = 1.5, 0.8, 12, 1.5
"""Each in rows of distance. The last two are for a label wholly on arrows, and one that hides an object."""


def place_labels(objects: Floats, sizes: Floats, arrows: Floats, picture: tuple[int, int]) -> Floats:
    """Greedy placement, in order: a box for each label of these (N, 2) sizes, or NaN where none has room.

    `objects` and `arrows` are boxes too. A label prefers its object's top edge, clear of both.
    """
    placed = np.full((len(objects), 4), np.nan)
    for index, (box, size) in enumerate(zip(objects, sizes, strict=True)):
        corners, costs = _candidates(box, size)
        corners = np.rint(np.maximum(np.minimum(corners, picture - size), 0))
        places = np.hstack([corners, corners + size])
        costs += _ARROW_COST * boxes.pairwise_ioa(places, arrows).sum(axis=1)
        # A label on a large object hides little of it.
        hidden = boxes.pairwise_ioa(np.delete(objects, index, axis=0), places).sum(axis=0)
        costs += _OBJECT_COST * np.minimum(3 * hidden, 1)
        costs[(boxes.intersections(places, placed[:index]) > 0).any(axis=1)] = np.inf
        if np.isfinite(costs).any():
            placed[index] = places[costs.argmin()]
    return placed


def _candidates(box: Floats, size: Floats) -> tuple[Floats, Floats]:
    """Top-left corners, and what each costs for its distance from the usual place."""
    (left, top, right, bottom), (width, height) = box, size
    step, centre = height + _GAP, (left + right) / 2
    xs = np.array([left, right - width, centre - width / 2, centre, centre - width])
    x_costs = np.array([0, 0.2, 0.3, 0.6, 0.6])
    ys = np.r_[top - height - step * _ROWS, bottom + step * _ROWS, top]
    y_costs = np.r_[_ROWS, _BELOW_COST + _ROWS, _INSIDE_COST if bottom - top > 3 * height else np.inf]
    corners = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    return corners, np.add.outer(y_costs, x_costs).ravel()
