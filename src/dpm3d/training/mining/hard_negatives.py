"""Hard-negative mining: the best hits away from every object (Pepik Algorithm 1, line 14)."""

import logging
from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Array, Floats, Ints, Mask
from dpm3d.datasets.dataset import Dataset
from dpm3d.features.pyramid import Level
from dpm3d.inference.hits import best_first, joined, window_boxes
from dpm3d.inference.scan import ScanJob, walk_pyramid
from dpm3d.structures import boxes
from dpm3d.training.config import MiningConfig
from dpm3d.training.data.training_image import TrainingImage
from dpm3d.training.mining.miner import Miner
from dpm3d.training.svm.examples import Examples

LEVEL_SUBSETS = 3
"""One pass over an image searches every third level of its pyramid, and later passes the others."""
_MIN_SHARE_INSIDE = 0.9
_LOOKALIKE_IOU, _PIECE_IOA = 0.3, 0.5
_NAMED = 5
_log = logging.getLogger(__name__)


class MiningTask(NamedTuple):
    image: TrainingImage
    level_subset: int
    max_negatives: int


class HardNegatives(NamedTuple):
    examples: Examples
    keys: Ints
    """(N, 6): view, image number, orientation, level, x and y. They identify a negative in the cache."""
    likely_unlabelled: Floats
    """(M, 6): image number, box and score of hits that look like objects which nobody labelled."""


class _Mined(NamedTuple):
    level_index: int
    level: Level
    hit: Array


def mine_negatives(
    miner: Miner, mining: MiningConfig, ignore_above: float, task: MiningTask
) -> HardNegatives:
    """A likely unlabelled object, which scores over `ignore_above`, is left out with its neighbours."""
    image, mined = task.image, _background_hits(miner, mining, task)
    hits = joined([each.hit for each in mined])
    found = window_boxes(miner.compiled, hits)
    unlabelled = np.flatnonzero((hits["score"] > ignore_above) & _may_be_unlabelled(image, found))
    apart = (boxes.pairwise_iou(found, found[unlabelled]) < mining.negative_iou).all(axis=1)
    kept = [mined[at] for at in np.flatnonzero(apart)[: task.max_negatives]]
    views, upright = (
        miner.compiled.components["view"],
        boxes.mirror(found, image.size[0]) if image.flipped else found,
    )
    orientation = 2 * image.quarter_turns + image.flipped
    keys = [
        (views[hit["component"]], image.number, orientation, level_index, hit["x"], hit["y"])
        for level_index, _, hit in kept
    ]
    return HardNegatives(
        Examples.joined([Examples.negative(1.0, miner.features(level, hit)) for _, level, hit in kept]),
        np.array(keys, int).reshape(-1, 6),
        np.reshape([(image.number, *upright[at], hits["score"][at]) for at in unlabelled[:1]], (-1, 6)),
    )


def _may_be_unlabelled(image: TrainingImage, windows: Floats) -> Mask:
    """Windows in the image that no label explains: a lookalike or a piece of an object is a true negative."""
    inside = boxes.areas(boxes.clip(windows, *image.size)) > _MIN_SHARE_INSIDE * boxes.areas(windows)
    others = boxes.mirror(image.other_boxes, image.size[0]) if image.flipped else image.other_boxes
    is_lookalike = (boxes.pairwise_iou(windows, others) > _LOOKALIKE_IOU).any(axis=1)
    is_piece = (boxes.pairwise_ioa(windows, image.non_background.boxes) > _PIECE_IOA).any(axis=1)
    return inside & ~is_lookalike & ~is_piece & (not image.is_negative)


def _background_hits(miner: Miner, mining: MiningConfig, task: MiningTask) -> list[_Mined]:
    """Best first."""
    image, loaded = task.image, task.image.load()
    job = ScanJob(
        miner.search,
        range(miner.pyramid.last_level(loaded) + 1),
        mining.negative_score,
        miner.model.padding,
        miner.pyramid.interval,
    )
    groups = miner.pyramid.octave_groups(job.levels)[task.level_subset :: LEVEL_SUBSETS]
    mined = []
    for _, level_index, level, hits in walk_pyramid(loaded, miner.pyramid, [job], groups):
        if len(hits := best_first(hits)):
            found = boxes.clip(window_boxes(miner.compiled, hits), *image.size)
            clear = hits.compress(image.is_clear(found, mining.negative_iou))
            mined += [_Mined(level_index, level, hit) for hit in clear[: task.max_negatives]]
    return sorted(mined, key=lambda each: -each.hit["score"])


def report_unlabelled(unlabelled: Floats, dataset: Dataset, label: str) -> None:
    """Warns of the images with likely unlabelled objects, given as in `HardNegatives`."""
    places: dict[int, str] = {}
    for number, *box, _ in unlabelled[(-unlabelled[:, -1]).argsort()]:
        corners = ", ".join(f"{side:.0f}" for side in box)
        places.setdefault(int(number), f"{dataset.pictures[int(number)].name} at {corners}")
    if places:
        _log.warning(
            "Something very like an unlabelled '%s' was not used as background, in %d of the pictures: %s.",
            label,
            len(places),
            "; ".join(list(places.values())[:_NAMED]),
        )
