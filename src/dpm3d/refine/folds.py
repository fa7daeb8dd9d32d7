"""Which pictures judge the heads, and which must then be kept from them."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from dpm3d.arrays import Mask
from dpm3d.refine.truth import Truth

_ENOUGH_OBJECTS = 15
_FOLDS = 3


def folds_of(truths: Sequence[Truth], scanned: Mask, held_out: Mask) -> list[Mask]:
    """The held-out pictures; or, if they show too few objects, all scanned ones in runs of neighbours."""
    if _shows_enough(held_out, truths):
        return [held_out]
    by_instance = sorted(range(len(truths)), key=lambda at: min(truths[at].objects.instances, default=""))
    runs = np.empty(len(truths), int)
    for with_objects in (True, False):
        members = [at for at in by_instance if bool(truths[at].objects) == with_objects]
        runs[members] = np.arange(len(members)) * _FOLDS // max(len(members), 1)
    return [scanned & (runs == run) for run in range(_FOLDS)]


def calibrating(truths: Sequence[Truth], scanned: Mask, held_out: Mask) -> Mask:
    """The held-out pictures, or failing any, the scanned ones. A model knows a few pictures by heart."""
    return scanned if not held_out.any() and _shows_enough(scanned, truths) else held_out


def _shows_enough(chosen: Mask, truths: Sequence[Truth]) -> bool:
    return sum(len(truth.objects) for truth in compress(truths, chosen)) >= _ENOUGH_OBJECTS


def apart_from(fold: Mask, truths: Sequence[Truth]) -> Mask:
    """The other pictures that show none of the fold's physical objects."""
    names = {name for truth in compress(truths, fold) for name in truth.objects.instances} - {""}
    unrelated: Mask = np.array([names.isdisjoint(truth.objects.instances) for truth in truths])
    return unrelated & ~fold
