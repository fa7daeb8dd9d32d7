"""Loss-augmented inference: the hypotheses that most violate an object's margin (Pepik Algorithm 1, line 10).

They maximise score + Δ, where Δ is the structured loss of eq. 6.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter

from dpm3d.arrays import Floats, Mask
from dpm3d.features.input_image import InputImage
from dpm3d.inference.hits import window_boxes
from dpm3d.inference.local_search import Hypothesis, LatentResult, ScoredRegion, latent_search
from dpm3d.inference.prepared_model import PreparedModel
from dpm3d.runtime.scratch import Scratch
from dpm3d.training.data.training_image import TrainingImage
from dpm3d.training.svm.loss import structured_loss

_MIN_IOU = 0.1
"""A window that overlaps the object less is left to hard-negative mining."""
_MAX_IOU_WITH_OTHERS = 0.4
_NEAR_VIOLATION = 0.3
"""A hypothesis this close to violating its margin is kept, as it may do so once the weights move."""


class ObjectLoss(NamedTuple):
    """The structured loss, as it applies to one ground-truth object."""

    image: TrainingImage
    gamma: float
    """The weight of the localisation loss, 1 - IoU. The viewpoint loss has the rest."""
    view_losses: Floats
    max_violators: int


def loss_augmented_search(
    prepared: PreparedModel,
    image: InputImage,
    box: Floats,
    allowed: Mask,
    loss: ObjectLoss | None,
    scratch: Scratch,
) -> LatentResult | None:
    """`latent_search`, whose competitors are the most violating hypotheses. Without a loss it has none."""
    found = latent_search(prepared, image, box, allowed, scratch, loss and partial(_violators, box, loss))
    if not (found and loss):
        return found
    threshold = found.best.hit["score"] + loss.gamma * (1 - found.best.iou) - _NEAR_VIOLATION
    violators = [each for each in found.competitors if each.augmented_score > threshold]
    violators.sort(key=lambda each: -each.augmented_score)
    return found._replace(competitors=violators[: loss.max_violators])


def _violators(box: Floats, loss: ObjectLoss, region: ScoredRegion) -> list[Hypothesis]:
    """One level's highest local maxima of score plus loss that lie on this object and on no other."""
    augmented = region.maps.scores + structured_loss(loss.gamma, region.ious, loss.view_losses[:, None, None])
    peaks = np.flatnonzero((augmented == maximum_filter(augmented, (1, 3, 3))) & (region.ious > _MIN_IOU))
    windows = window_boxes(region.prepared.compiled, region.maps.hits_at(peaks))
    peaks = peaks[loss.image.is_clear(windows, _MAX_IOU_WITH_OTHERS, besides=box)]
    worst = peaks[np.argsort(-augmented.ravel()[peaks], kind="stable")[: loss.max_violators]]
    return region.hypotheses(augmented, worst)
