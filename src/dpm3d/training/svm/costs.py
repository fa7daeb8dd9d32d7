"""The price of each example's slack: the SVM's C."""

import numpy as np

from dpm3d.arrays import Floats, Ints
from dpm3d.model.model import Model

_CONTEST_SHARES = (5.0, 1.0)
"""Where the loss is all the view's, and where it is all the overlap's."""
_LEAST_NEGATIVE_SHARE = 0.15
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


def contest_share(gamma: float | None) -> float:
    """What an object's contest with its rivals weighs beside its margin over the background."""
    return float(np.interp(gamma or 0, (0, 1), _CONTEST_SHARES))


def negative_share(positives: float, room: float) -> float:
    """What a negative weighs beside a positive, when there is room to keep so many.

    Negatives that together weigh less than the positives cannot hold the bias down, however hard they are.
    """
    return max(_LEAST_NEGATIVE_SHARE, positives / room)
