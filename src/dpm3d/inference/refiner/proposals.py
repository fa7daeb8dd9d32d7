"""Which of a search's hits get a second look."""

from dataclasses import replace

import numpy as np

from dpm3d.arrays import Floats, Ints
from dpm3d.inference.nms import non_max_suppression
from dpm3d.model.model import NmsConfig
from dpm3d.model.refiner_weights import Kind

USUAL_COUNT = {"hog": 40, "deep": 24}
LOOSE = NmsConfig(iou=0.5, ioa=1.0)
_AFTER_MOVING = 0.4
_STRONG = 1 / 3
"""How far up the range of a picture's scores a hit must lie to be a candidate beyond the usual count."""


def final_nms(rule: NmsConfig, moves_boxes: bool) -> NmsConfig:
    """Boxes that have moved onto one object overlap well, so neighbours need less suppressing."""
    return replace(rule, iou=max(rule.iou, _AFTER_MOVING)) if moves_boxes else rule


def choose_proposals(boxes: Floats, scores: Floats, kind: Kind = "hog", rule: NmsConfig = LOOSE) -> Ints:
    """Indices, best first: the best hits that `rule` leaves, and every further distinct strong one."""
    if not len(scores):
        return np.empty(0, int)
    strong = np.flatnonzero(scores > scores.min() + _STRONG * np.ptp(scores))
    distinct = strong[non_max_suppression(boxes[strong], scores[strong], NmsConfig())]
    chosen: Ints = np.union1d(non_max_suppression(boxes, scores, rule, USUAL_COUNT[kind]), distinct)
    return chosen[np.argsort(-scores[chosen], kind="stable")]
