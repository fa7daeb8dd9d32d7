"""Greedy non-maximum suppression (NMS)."""

import numpy as np

from dpm3d.arrays import Floats, Ints
from dpm3d.model.model import NmsConfig
from dpm3d.runtime.jit import kernel


def non_max_suppression(boxes: Floats, scores: Floats, config: NmsConfig, limit: int | None = None) -> Ints:
    """Indices of the kept boxes, best first. Boxes without area are never kept."""
    order = np.argsort(-scores, kind="stable")
    ordered = np.ascontiguousarray(boxes[order], float)
    max_count = len(order) if limit is None else limit
    return order[_greedy_nms(ordered, float(config.iou), float(config.ioa), max_count)]


def apart_by_class(boxes: Floats, classes: Ints) -> Floats:
    """The boxes moved so that no two of different classes overlap. NMS on these is NMS within each class."""
    moved: Floats = boxes + classes[:, None] * (2 * np.abs(boxes).max(initial=0) + 1)
    return moved


@kernel
def _greedy_nms(boxes: Floats, max_iou: float, max_ioa: float, limit: int) -> Ints:
    kept, count = np.empty(len(boxes), np.int64), 0
    for index in range(len(boxes)):
        x1, y1, x2, y2 = boxes[index, 0], boxes[index, 1], boxes[index, 2], boxes[index, 3]
        area, survives = (x2 - x1) * (y2 - y1), x2 > x1 and y2 > y1 and count < limit
        for better in kept[: count if survives else 0]:
            left, top, right, bottom = boxes[better, 0], boxes[better, 1], boxes[better, 2], boxes[better, 3]
            intersection = max(min(x2, right) - max(x1, left), 0) * max(min(y2, bottom) - max(y1, top), 0)
            if intersection > max_ioa * area or intersection > max_iou * (
                area + (right - left) * (bottom - top) - intersection
            ):
                survives = False
                break
        if survives:
            kept[count] = index
            count += 1
    return kept[:count]
