"""Hard negatives: the best hits away from every object (Pepik Algorithm 1, line 14)."""

from typing import NamedTuple

import numpy as np

from dpm3d import boxes
from dpm3d.arrays import Array, Floats, Ints
from dpm3d.features.pyramid import Level
from dpm3d.inference.hits import best_first, window_boxes
from dpm3d.inference.scan import windows
from dpm3d.inference.searches import ExactSearch
from dpm3d.learning.examples import Examples
from dpm3d.learning.miner import Miner
from dpm3d.learning.scenes import Scene
from dpm3d.simd.memory import borrowed_scratch

PHASES = 3
"""One visit searches every third level of the pyramid, and later visits the others."""
_FLOOR = -1.05
_NEAR_AN_OBJECT = 0.2


class Visit(NamedTuple):
    scene: Scene
    phase: int
    most: int
    """How many negatives it may yield."""


class Negatives(NamedTuple):
    examples: Examples
    keys: Ints
    """(N, 6): scene, flip, step, view, x and y, by which a negative is known when it is mined again."""
    suspects: Floats
    """(M, 6): scene, box and score of hits that look like objects which nobody labelled."""


def mine_negatives(miner: Miner, cost: float, too_good: float, visit: Visit) -> Negatives:
    """A hit that scores over `too_good` is not learned as background, and nor is any that touches it."""
    scene, raster, search = visit.scene, visit.scene.raster(), ExactSearch(miner.scorer)
    mined: list[tuple[int, Level, Array, Floats]] = []
    chains = miner.pyramid.chains(range(miner.pyramid.last_step(raster) + 1))
    with borrowed_scratch() as scratch:
        for steps in chains[visit.phase :: PHASES]:
            for step, level in zip(steps, miner.pyramid.chain(raster, steps, scratch), strict=True):
                for window in windows(raster, level, miner.model.overhang):
                    hits = best_first(search(level, window, _FLOOR, scratch))
                    found = boxes.clip(window_boxes(miner.stars, hits), *scene.size)
                    clear = np.flatnonzero(scene.is_clear(found, _NEAR_AN_OBJECT))[: visit.most]
                    mined += [(step, level, hits[at], found[at]) for at in clear]
    mined.sort(key=lambda each: -each[2]["score"])
    suspects = np.reshape(
        [(*box, hit["score"]) for _, _, hit, box in mined if hit["score"] > too_good], (-1, 5)
    )
    apart = boxes.overlaps(np.reshape([box for *_, box in mined], (-1, 4)), suspects[:, :4]) < _NEAR_AN_OBJECT
    kept = [mined[at] for at in np.flatnonzero(apart.all(axis=1))[: visit.most]]
    views = miner.stars.stars["view"]
    keys = [
        (scene.number, scene.flipped, step, views[hit["star"]], hit["x"], hit["y"])
        for step, _, hit, _ in kept
    ]
    if scene.flipped:
        suspects[:, :4] = boxes.mirror(suspects[:, :4], scene.size[0])
    return Negatives(
        Examples.joined([Examples.negative(cost, miner.features(level, hit)) for _, level, hit, _ in kept]),
        np.array(keys, int).reshape(-1, 6),
        np.insert(suspects[:1], 0, scene.number, axis=1),
    )
