"""Cross-validation folds for calibrating the heads."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from dpm3d.arrays import Mask
from dpm3d.training.refiner.ground_truth import GroundTruth

_MIN_VALIDATION_OBJECTS = 15
_TOO_MANY_TO_MEMORISE = 100
_FOLDS = 3


def folds_of(truths: Sequence[GroundTruth], scanned: Mask, held_out: Mask) -> list[Mask]:
    """The held-out pictures; or, if they show too few objects, all scanned ones in runs of neighbours."""
    if _objects_in(held_out, truths) >= _MIN_VALIDATION_OBJECTS:
        return [held_out]
    by_instance = sorted(range(len(truths)), key=lambda at: min(truths[at].objects.instances, default=""))
    runs = np.empty(len(truths), int)
    for with_objects in (True, False):
        members = [at for at in by_instance if bool(truths[at].objects) == with_objects]
        runs[members] = np.arange(len(members)) * _FOLDS // max(len(members), 1)
    return [scanned & (runs == run) for run in range(_FOLDS)]


def score_calibration_images(truths: Sequence[GroundTruth], scanned: Mask, held_out: Mask) -> Mask:
    """The held-out images. If there are none, the scanned ones, unless the DPM may have memorised them."""
    plenty = _objects_in(scanned, truths) >= _TOO_MANY_TO_MEMORISE
    return scanned if plenty and not held_out.any() else held_out


def _objects_in(chosen: Mask, truths: Sequence[GroundTruth]) -> int:
    return sum(len(truth.objects) for truth in compress(truths, chosen))


def training_images_for(fold: Mask, truths: Sequence[GroundTruth]) -> Mask:
    """The other pictures that show none of the fold's physical objects."""
    names = {name for truth in compress(truths, fold) for name in truth.objects.instances} - {""}
    unrelated: Mask = np.array([names.isdisjoint(truth.objects.instances) for truth in truths])
    return unrelated & ~fold
