"""The SVM's C for each view, and the weights of the objective's terms."""

import numpy as np

from dpm3d.arrays import Floats, Ints
from dpm3d.model.model import Model
from dpm3d.training.config import SvmConfig


def c_per_view(svm: SvmConfig, model: Model, views: Ints, sample_weights: Floats) -> Floats:
    """`views` and `sample_weights` have a row for each positive.

    With one C for all, a view with few positives scores low, and loses even those to the other views.
    """
    roots = np.array([view.root for view in model.views])
    counts = np.bincount(roots[views], sample_weights, minlength=roots.max() + 1)[roots]
    c: Floats = svm.c * np.clip((svm.reference_positives / counts.clip(1)) ** svm.balance, *svm.balance_range)
    return c


def structured_weight(svm: SvmConfig, gamma: float | None) -> float:
    """The weight of a positive's structured term relative to its hinge term."""
    return float(np.interp(gamma or 0, (0, 1), (svm.viewpoint_weight, svm.overlap_weight)))


def negative_weight(svm: SvmConfig, positives: float, cache_capacity: float) -> float:
    """The weight of a negative relative to a positive.

    Negatives that together weigh less than the positives cannot hold the bias down, however hard they are.
    """
    return max(svm.min_negative_weight, positives / cache_capacity)
