"""Latent positives: each object's best hypothesis, as SVM examples (Pepik Algorithm 1, line 5)."""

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
from dpm3d.training.class_setup import ClassSetup
from dpm3d.training.data.training_image import TrainingImage
from dpm3d.training.mining.loss_augmented_inference import ObjectLoss, loss_augmented_search
from dpm3d.training.mining.miner import Miner
from dpm3d.training.svm.examples import BACKGROUND, Examples
from dpm3d.training.svm.loss import view_losses


class PositiveAssignment(NamedTuple):
    """An image, with the views that each of its targets may take."""

    image: TrainingImage
    allowed: Mask
    """(targets, views). A target with no allowed view is left out."""
    sample_weights: Floats
    """An object that is also learned mirrored has a half each way."""
    as_negatives: bool = False
    """Whether the allowed views must not fire here, as when a view is trained against its opposite."""


class PositiveMatch(NamedTuple):
    """The view that one ground-truth object took, and its sample for bounding-box regression."""

    view: int
    azimuth: float
    regression_features: Floats
    target_deltas: Floats
    """From the window's corners to the ground truth's, in units of the window's size."""


class Positives(NamedTuple):
    """Each field has a row for each object, or none."""

    hinge: Examples
    """The object against the background."""
    structured: Examples
    """The object against its violators. This has its own slack, or the background would dominate it."""
    matches: list[PositiveMatch]

    @classmethod
    def joined(cls, groups: Sequence[Positives]) -> Positives:
        hinge, structured, matches = zip(*groups, strict=True) if groups else ((), (), ())
        return cls(Examples.joined(hinge), Examples.joined(structured), list(chain(*matches)))


def mine_positives(
    miner: Miner, setup: ClassSetup, structured: bool, assignments: Sequence[PositiveAssignment]
) -> Positives:
    """Several assignments are renderings of one mesh, in which parts are placed jointly (Pepik eq. 8)."""
    results: list[tuple[PositiveAssignment, int, LatentResult]] = []
    gamma = setup.method.gamma if structured else None
    max_violators = setup.config.mining.max_violators
    with borrowed_scratch() as scratch:
        for assignment in assignments:
            image, loaded = assignment.image, assignment.image.load()
            losses = view_losses(setup.method, miner.model, image.targets)
            for row in np.flatnonzero(assignment.allowed.any(axis=1)).tolist():
                loss = None if gamma is None else ObjectLoss(image, gamma, losses[row], max_violators)
                box = image.targets.boxes[row]
                if found := loss_augmented_search(miner, loaded, box, assignment.allowed[row], loss, scratch):
                    results.append((assignment, row, found))
    if len(assignments) > 1 and results:
        best = [found.best for _, _, found in results]
        place_jointly(
            miner.model, miner.component_views, [each.level for each in best], [each.hit for each in best]
        )
    return Positives.joined([_positive(miner, gamma, *each) for each in results])


def _positive(
    miner: Miner, gamma: float | None, assignment: PositiveAssignment, row: int, found: LatentResult
) -> Positives:
    weight = assignment.sample_weights[row]
    positive, *violators = (miner.features(each.level, each.hit) for each in (found.best, *found.competitors))
    hinge = (
        Examples.negative(weight, positive)
        if assignment.as_negatives
        else Examples.single(weight, [positive, BACKGROUND], [0, 1])
    )
    structured = []
    if gamma is not None:
        # Losses are relative to the positive's, so that the slack can reach 0 though its IoU is under 1.
        positive_loss = gamma * (1 - found.best.iou)
        losses = [
            max(violator.augmented_score - violator.hit["score"] - positive_loss, 0)
            for violator in found.competitors
        ]
        structured.append(Examples.single(weight, [positive, *violators], [0, *losses]))
    return Positives(hinge, Examples.joined(structured), [_match(miner, assignment, row, found)])


def _match(miner: Miner, assignment: PositiveAssignment, row: int, found: LatentResult) -> PositiveMatch:
    hits, targets = joined([found.best.hit]), assignment.image.targets
    window = boxes.clip(window_boxes(miner.compiled, hits), *assignment.image.size)
    return PositiveMatch(
        int(hits["component"][0]),
        float(targets.azimuths[row]),
        bbox_regression_features(miner.model, miner.compiled, hits, window)[0],
        boxes.deltas_between(window[0], targets.boxes[row]),
    )
