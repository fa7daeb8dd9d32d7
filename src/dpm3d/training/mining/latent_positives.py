"""Examples made from labelled objects. Mining is a pure function of the model and the pictures."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Floats, Mask
from dpm3d.inference.bbox_regression import bbox_regression_features
from dpm3d.inference.hits import joined, window_boxes
from dpm3d.inference.joint_placement import place_jointly
from dpm3d.inference.local_search import LatentResult
from dpm3d.runtime.scratch import borrowed_scratch
from dpm3d.structures import boxes
from dpm3d.training.config import TrainConfig
from dpm3d.training.data.training_image import TrainingImage
from dpm3d.training.mining.loss_augmented_inference import ObjectLoss, loss_augmented_search
from dpm3d.training.mining.miner import Miner
from dpm3d.training.svm.examples import BACKGROUND, Examples
from dpm3d.training.svm.loss import view_losses


class Lesson(NamedTuple):
    """A scene, and how each of its targets is to be learned."""

    image: TrainingImage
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


class Positives(NamedTuple):
    """Each field has a row for each object, or none."""

    examples: Examples
    """The object against the background."""
    contests: Examples
    """The object against its rivals. In a shared slack the background would nearly always drown them out."""
    sightings: list[Sighting]

    @classmethod
    def joined(cls, groups: Sequence["Positives"]) -> "Positives":
        examples, contests, sightings = zip(*groups, strict=True) if groups else ((), (), ())
        return cls(Examples.joined(examples), Examples.joined(contests), list(chain(*sightings)))


def mine_positives(
    miner: Miner, config: TrainConfig, structured: bool, lessons: Sequence[Lesson]
) -> Positives:
    """Several lessons are renderings of one mesh, in which parts are placed jointly (Pepik eq. 8)."""
    seen: list[tuple[Lesson, int, LatentResult]] = []
    gamma = config.method.gamma if structured else None
    with borrowed_scratch() as scratch:
        for lesson in lessons:
            image, planar = lesson.image, lesson.image.planar()
            losses = view_losses(config.method, miner.model, image.targets)
            for row in np.flatnonzero(lesson.allowed.any(axis=1)).tolist():
                contest = None if gamma is None else ObjectLoss(image, gamma, losses[row], config.rivals)
                box = image.targets.boxes[row]
                if found := loss_augmented_search(miner, planar, box, lesson.allowed[row], contest, scratch):
                    seen.append((lesson, row, found))
    if len(lessons) > 1 and seen:
        best = [found.best for _, _, found in seen]
        place_jointly(
            miner.model, miner.component_views, [each.level for each in best], [each.hit for each in best]
        )
    return Positives.joined([_positive(miner, gamma, *each) for each in seen])


def _positive(miner: Miner, gamma: float | None, lesson: Lesson, row: int, found: LatentResult) -> Positives:
    share = lesson.shares[row]
    truth, *rivals = (miner.features(each.level, each.hit) for each in (found.best, *found.competitors))
    example = (
        Examples.negative(share, truth)
        if lesson.as_negatives
        else Examples.single(share, [truth, BACKGROUND], [0, 1])
    )
    contests = []
    if gamma is not None:
        # The positive's own loss comes off its rivals', or it would put a floor under their slack.
        own = gamma * (1 - found.best.iou)
        losses = [max(rival.augmented_score - rival.hit["score"] - own, 0) for rival in found.competitors]
        contests.append(Examples.single(share, [truth, *rivals], [0, *losses]))
    return Positives(example, Examples.joined(contests), [_sighting(miner, lesson, row, found)])


def _sighting(miner: Miner, lesson: Lesson, row: int, found: LatentResult) -> Sighting:
    hits, targets = joined([found.best.hit]), lesson.image.targets
    window = boxes.clip(window_boxes(miner.compiled, hits), *lesson.image.size)
    return Sighting(
        int(hits["component"][0]),
        float(targets.azimuths[row]),
        bbox_regression_features(miner.model, miner.compiled, hits, window)[0],
        boxes.deltas_between(window[0], targets.boxes[row]),
    )
