"""Which pictures judge the heads, and which must then be kept from them."""

from collections.abc import Sequence

import numpy as np

from dpm3d.arrays import Mask
from dpm3d.refine.truth import Truth

_ENOUGH_OBJECTS = 15
_FOLDS = 3


def folds_of(truths: Sequence[Truth], scanned: Mask, held_out: Mask) -> list[Mask]:
    """The held-out pictures; or, if they show too few objects, all scanned ones in runs of neighbours."""
    counts = np.array([len(truth.objects) for truth in truths])
    if counts[held_out].sum() >= _ENOUGH_OBJECTS:
        return [held_out]
    runs = np.empty(len(truths), int)
    for group in (counts > 0, counts == 0):
        runs[group] = np.arange(group.sum()) * _FOLDS // max(group.sum(), 1)
    return [fold for run in range(_FOLDS) if (fold := scanned & (runs == run)).any()]


def apart_from(fold: Mask, truths: Sequence[Truth]) -> Mask:
    """The other pictures that show none of the fold's physical objects."""
    names = {name for at in np.flatnonzero(fold) for name in truths[at].objects.instances} - {""}
    return ~fold & np.array([names.isdisjoint(truth.objects.instances) for truth in truths])
