"""Telling a wrong angle convention from a poor detector."""

import numpy as np

from dpm3d.arrays import Floats
from dpm3d.structures import viewpoints

_MIN_PAIRS = 8
_MAX_PAIRS = 2000
_OUTLIER = 45.0
"""Errors are capped here, so that a few front-rear mix-ups do not hide the pattern of the rest."""


def convention_fault(true: Floats, predicted: Floats, symmetry: int = 1) -> str | None:
    """Describe the constant offset or mirrored sign that would explain most of the error, if one does."""
    known = np.flatnonzero(np.isfinite(true) & np.isfinite(predicted))
    known = known[:: 1 + len(known) // _MAX_PAIRS]
    true, predicted = true[known], predicted[known]
    if len(known) < _MIN_PAIRS or np.ptp(predicted) == 0:
        return None
    offsets = np.arange(-180 / symmetry, 180 / symmetry) + 1
    shifted = _capped_error(predicted, true + offsets[:, None], symmetry)
    mirrored = _capped_error(predicted, offsets[:, None] - true, symmetry)
    error = float(_capped_error(predicted, true, symmetry))
    best = min(shifted.min(), mirrored.min())
    if best > 0.6 * error or error - best < 5:
        return None
    if shifted.min() <= mirrored.min():
        return f"have a constant offset of about {offsets[shifted.argmin()]:+.0f}° from the truth"
    return f"be mirrored: about {offsets[mirrored.argmin()]:.0f}° minus the truth"


def _capped_error(predicted: Floats, expected: Floats, symmetry: int) -> Floats:
    error: Floats = np.minimum(viewpoints.distance(predicted, expected, symmetry), _OUTLIER).mean(axis=-1)
    return error
