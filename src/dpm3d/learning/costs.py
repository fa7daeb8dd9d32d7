"""The price of each example's slack: the SVM's C."""

import numpy as np

from dpm3d.arrays import Floats, Ints
from dpm3d.model.model import Model

NEGATIVE_SHARE = 0.15
"""Of the cost of a positive of the same view."""
_USUAL_COST = 0.012
_USUAL_COUNT = 300
_BALANCE = 0.5
_FACTORS = (0.6, 5.0)


def view_costs(model: Model, views: Ints, shares: Floats) -> Floats:
    """Each view's cost, given the view and share of every positive.

    With one cost for all, a view with few positives stays faint, and loses even those to the other views.
    """
    roots = np.array([view.root for view in model.views])
    counts = np.bincount(roots[views], shares, minlength=roots.max() + 1)[roots]
    costs: Floats = _USUAL_COST * np.clip((_USUAL_COUNT / counts.clip(1)) ** _BALANCE, *_FACTORS)
    return costs
