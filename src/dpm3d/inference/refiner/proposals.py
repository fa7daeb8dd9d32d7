"""Which of a search's hits get a second look."""

from dataclasses import replace

import numpy as np

from dpm3d.inference.nms import suppress
from dpm3d.model.model import Suppression
from dpm3d.model.refiner_weights import Kind
from dpm3d.structures.arrays import Floats, Ints

USUAL_COUNT = {"hog": 40, "deep": 24}
LOOSE = Suppression(overlap=0.5, coverage=1.0)
_AFTER_MOVING = 0.4
_STRONG = 1 / 3
"""How far up the range of a picture's scores a hit must lie to be a candidate beyond the usual count."""


def final_rule(rule: Suppression, moves_boxes: bool) -> Suppression:
    """Boxes that have moved onto one object overlap well, so neighbours need less suppressing."""
    return replace(rule, overlap=max(rule.overlap, _AFTER_MOVING)) if moves_boxes else rule


def choose_candidates(boxes: Floats, scores: Floats, kind: Kind = "hog", rule: Suppression = LOOSE) -> Ints:
    """Indices, best first: the best hits that `rule` leaves, and every further distinct strong one."""
    if not len(scores):
        return np.empty(0, int)
    strong = np.flatnonzero(scores > scores.min() + _STRONG * np.ptp(scores))
    distinct = strong[suppress(boxes[strong], scores[strong], Suppression())]
    chosen: Ints = np.union1d(suppress(boxes, scores, rule, USUAL_COUNT[kind]), distinct)
    return chosen[np.argsort(-scores[chosen], kind="stable")]
