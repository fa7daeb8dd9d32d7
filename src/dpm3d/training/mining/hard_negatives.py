"""Hard negatives: the best hits away from every object (Pepik Algorithm 1, line 14)."""

from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Array, Floats, Ints
from dpm3d.features.pyramid import Level
from dpm3d.inference.hits import best_first, joined, window_boxes
from dpm3d.inference.scan import ScanJob, walk_pyramid
from dpm3d.inference.searches import ExactSearch
from dpm3d.structures import boxes
from dpm3d.training.data.training_image import TrainingImage
from dpm3d.training.mining.miner import Miner
from dpm3d.training.svm.examples import Examples

PHASES = 3
"""One visit searches every third level of the pyramid, and later visits the others."""
_FLOOR = -1.05
_NEAR_AN_OBJECT = 0.2
_WHOLE = 0.9


class Visit(NamedTuple):
    image: TrainingImage
    phase: int
    most: int
    """How many negatives it may yield."""


class Negatives(NamedTuple):
    examples: Examples
    keys: Ints
    """(N, 6): view, scene, orientation, step, x and y, by which one that is mined again is known."""
    suspects: Floats
    """(M, 6): scene, box and score of hits that look like objects which nobody labelled."""


class _Mined(NamedTuple):
    step: int
    level: Level
    hit: Array


def mine_negatives(miner: Miner, too_good: float, visit: Visit) -> Negatives:
    """A whole window that scores over `too_good` is not learned as background, nor is any that touches it."""
    image, mined = visit.image, _background_hits(miner, visit)
    hits = joined([each.hit for each in mined])
    found = window_boxes(miner.compiled, hits)
    whole = boxes.areas(boxes.clip(found, *image.size)) > _WHOLE * boxes.areas(found)
    suspects = np.flatnonzero(whole & (hits["score"] > too_good) & (not image.surely_empty))
    apart = (boxes.pairwise_iou(found, found[suspects]) < _NEAR_AN_OBJECT).all(axis=1)
    kept = [mined[at] for at in np.flatnonzero(apart)[: visit.most]]
    views, upright = (
        miner.compiled.components["view"],
        boxes.mirror(found, image.size[0]) if image.flipped else found,
    )
    orientation = 2 * image.quarter_turns + image.flipped
    keys = [
        (views[hit["component"]], image.number, orientation, step, hit["x"], hit["y"])
        for step, _, hit in kept
    ]
    return Negatives(
        Examples.joined([Examples.negative(1.0, miner.features(level, hit)) for _, level, hit in kept]),
        np.array(keys, int).reshape(-1, 6),
        np.reshape([(image.number, *upright[at], hits["score"][at]) for at in suspects[:1]], (-1, 6)),
    )


def _background_hits(miner: Miner, visit: Visit) -> list[_Mined]:
    """Best first."""
    image, planar = visit.image, visit.image.planar()
    job = ScanJob(
        ExactSearch(miner.scorer), range(miner.pyramid.last_level(planar) + 1), _FLOOR, miner.model.padding
    )
    groups = miner.pyramid.octave_groups(job.levels)[visit.phase :: PHASES]
    mined = []
    for _, step, level, hits in walk_pyramid(planar, miner.pyramid, [job], groups):
        if len(hits := best_first(hits)):
            found = boxes.clip(window_boxes(miner.compiled, hits), *image.size)
            clear = hits.compress(image.is_clear(found, _NEAR_AN_OBJECT))
            mined += [_Mined(step, level, hit) for hit in clear[: visit.most]]
    return sorted(mined, key=lambda each: -each.hit["score"])
