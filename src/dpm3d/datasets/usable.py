"""Which labelled objects training can learn from."""

import numpy as np

from dpm3d.arrays import Array
from dpm3d.structures import boxes
from dpm3d.structures.objects import Objects

MIN_SIDE = 6
"""The smallest width and height, in pixels, of the part of a box that lies inside its picture."""


def skip_reasons(objects: Objects, size: tuple[int, int] | None) -> Array:
    """For each object, why training skips it, or "" if it does not. `size` is the picture's, if known."""
    finite = np.all(np.isfinite(objects.boxes), axis=1)
    corners = np.where(finite[:, None], objects.boxes, 0)
    side = boxes.sizes(corners).min(axis=1)
    side_inside = boxes.sizes(boxes.clip(corners, *(size or (np.inf, np.inf)))).min(axis=1)
    faults = {
        "crowd region": objects.crowd,
        "box not finite": ~finite,
        "box inverted": side < 0,
        "box empty": side == 0,
        "outside the picture": side_inside <= 0,
        f"under {MIN_SIDE} px a side": side_inside < MIN_SIDE,
        "marked difficult": objects.difficult,
        "largely hidden": objects.occlusions == 2,
    }
    return np.select(list(faults.values()), list(faults), "").astype(object)
