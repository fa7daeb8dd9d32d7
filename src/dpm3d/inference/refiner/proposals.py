"""Which of a search's hits become the refiner's proposals."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Array, Floats, Ints, Mask
from dpm3d.inference.hits import joined
from dpm3d.inference.nms import apart_by_class, non_max_suppression
from dpm3d.model.model import NmsConfig

TOP_K = 40
"""For one class. It grows as the fourth root of the number of classes."""
COSTLY_TOP_K = 24
"""Where the first head runs a network on every crop."""
PROPOSAL_NMS = NmsConfig(iou=0.5, ioa=1.0)
_MIN_NMS_IOU_AFTER_REGRESSION = 0.4
_STRONG_SCORE = 1 / 3
"""A hit this far up the range of an image's scores is a proposal even beyond the top k."""


class Proposals(NamedTuple):
    hits: Array
    boxes: Floats
    azimuths: Floats
    """Of the views that found them."""
    classes: Ints
    """Indices among the classes that share a refiner."""

    @property
    def scores(self) -> Floats:
        return self.hits["score"]

    def take(self, rows: Ints | Mask) -> Proposals:
        return Proposals(self.hits[rows], self.boxes[rows], self.azimuths[rows], self.classes[rows])

    @staticmethod
    def joined(groups: Sequence[Proposals]) -> Proposals:
        empty = Proposals(joined([]), np.empty((0, 4)), np.empty(0), np.empty(0, int))
        hits, *others = zip(empty, *groups, strict=True)
        return Proposals(joined(list(hits)), *map(np.concatenate, others))


def final_nms(nms: NmsConfig, moves_boxes: bool) -> NmsConfig:
    """Regressed boxes of one object overlap well, so a higher IoU threshold can spare its neighbours."""
    return replace(nms, iou=max(nms.iou, _MIN_NMS_IOU_AFTER_REGRESSION)) if moves_boxes else nms


def select_proposals(
    candidates: Proposals, class_count: int, top_k: int = TOP_K, nms: NmsConfig = PROPOSAL_NMS
) -> Proposals:
    """Best first: the top k after `nms`, and every strong hit that survives the default NMS."""
    boxes, scores = apart_by_class(candidates.boxes, candidates.classes), candidates.scores
    if not len(scores):
        return candidates
    strong = np.flatnonzero(scores > scores.min() + _STRONG_SCORE * np.ptp(scores))
    distinct = strong[non_max_suppression(boxes[strong], scores[strong], NmsConfig())]
    chosen = np.union1d(non_max_suppression(boxes, scores, nms, round(top_k * class_count**0.25)), distinct)
    return candidates.take(chosen[np.argsort(-scores[chosen], kind="stable")])
