"""Examples made from labelled objects. Mining is a pure function of the model and the pictures."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dpm3d import boxes
from dpm3d.arrays import Floats, Mask
from dpm3d.inference.box_prediction import layout
from dpm3d.inference.hits import joined, window_boxes
from dpm3d.inference.joint import place_jointly
from dpm3d.learning.examples import BACKGROUND, Examples
from dpm3d.learning.loss import view_losses
from dpm3d.learning.miner import Miner
from dpm3d.learning.placements import Contest, Found, place_object
from dpm3d.learning.recipe import Recipe
from dpm3d.learning.scenes import Scene
from dpm3d.simd.memory import borrowed_scratch


class Lesson(NamedTuple):
    """A scene, and how each of its targets is to be learned."""

    scene: Scene
    allowed: Mask
    """(targets, views). A target with no allowed view is left out."""
    shares: Floats
    """Of the view's cost. An object that is also learned mirrored has a half each way."""
    as_negatives: bool = False
    """Whether the allowed views must not fire here, as when a view is trained against its opposite."""


class Sighting(NamedTuple):
    """How the model saw one labelled object."""

    view: int
    azimuth: float
    layout: Floats
    """What box prediction starts from."""
    correction: Floats
    """From the window's corners to the label's, in units of the window's size."""


def mine_positives(
    miner: Miner, recipe: Recipe, structured: bool, lessons: Sequence[Lesson]
) -> tuple[Examples, list[Sighting]]:
    """Several lessons are renderings of one mesh, in which parts are placed jointly (Pepik eq. 8)."""
    seen: list[tuple[Lesson, int, Found]] = []
    with borrowed_scratch() as scratch:
        for lesson in lessons:
            scene, raster = lesson.scene, lesson.scene.raster()
            losses = view_losses(recipe.method, miner.model, scene.targets)
            for row in np.flatnonzero(lesson.allowed.any(axis=1)).tolist():
                gamma = recipe.method.gamma if structured else None
                contest = None if gamma is None else Contest(scene, gamma, losses[row], recipe.rivals)
                box = scene.targets.boxes[row]
                if found := place_object(miner, raster, box, lesson.allowed[row], contest, scratch):
                    seen.append((lesson, row, found))
    if len(lessons) > 1 and seen:
        best = [found.best for _, _, found in seen]
        place_jointly(miner.model, miner.blends, [each.level for each in best], [each.hit for each in best])
    examples = [_example(miner, recipe, *each) for each in seen]
    return Examples.joined(examples), [_sighting(miner, *each) for each in seen]


def _example(miner: Miner, recipe: Recipe, lesson: Lesson, row: int, found: Found) -> Examples:
    share = lesson.shares[row]
    truth, *rivals = (miner.features(each.level, each.hit) for each in (found.best, *found.rivals))
    if lesson.as_negatives:
        return Examples.negative(share, truth)
    # The positive's own loss comes off its rivals', or it would put a floor under the shared slack.
    own = (recipe.method.gamma or 0) * (1 - found.best.overlap)
    losses = [max(rival.merit - rival.hit["score"] - own, 0) for rival in found.rivals]
    return Examples.single(share, [truth, BACKGROUND, *rivals], [0, 1, *losses])


def _sighting(miner: Miner, lesson: Lesson, row: int, found: Found) -> Sighting:
    hits, targets = joined([found.best.hit]), lesson.scene.targets
    window = boxes.clip(window_boxes(miner.stars, hits), *lesson.scene.size)
    return Sighting(
        int(hits["star"][0]),
        float(targets.azimuths[row]),
        layout(miner.model, miner.stars, hits, window)[0],
        (targets.boxes[row] - window[0]) / np.tile(boxes.sizes(window[0]), 2),
    )
