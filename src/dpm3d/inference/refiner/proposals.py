"""Which of a search's hits become the refiner's proposals."""

from dataclasses import replace

import numpy as np

from dpm3d.arrays import Floats, Ints
from dpm3d.inference.nms import non_max_suppression
from dpm3d.model.model import NmsConfig
from dpm3d.model.refiner_weights import Kind

TOP_K = {"hog": 40, "deep": 24}
PROPOSAL_NMS = NmsConfig(iou=0.5, ioa=1.0)
_MIN_NMS_IOU_AFTER_REGRESSION = 0.4
_STRONG_SCORE = 1 / 3
"""A hit this far up the range of an image's scores is a proposal even beyond the top k."""


def final_nms(nms: NmsConfig, moves_boxes: bool) -> NmsConfig:
    """Regressed boxes of one object overlap well, so a higher IoU threshold can spare its neighbours."""
    return replace(nms, iou=max(nms.iou, _MIN_NMS_IOU_AFTER_REGRESSION)) if moves_boxes else nms


def select_proposals(
    boxes: Floats, scores: Floats, kind: Kind = "hog", nms: NmsConfig = PROPOSAL_NMS
) -> Ints:
    """Indices, best first: the top k after `nms`, and every strong hit that survives the default NMS."""
    if not len(scores):
        return np.empty(0, int)
    strong = np.flatnonzero(scores > scores.min() + _STRONG_SCORE * np.ptp(scores))
    distinct = strong[non_max_suppression(boxes[strong], scores[strong], NmsConfig())]
    chosen: Ints = np.union1d(non_max_suppression(boxes, scores, nms, TOP_K[kind]), distinct)
    return chosen[np.argsort(-scores[chosen], kind="stable")]
