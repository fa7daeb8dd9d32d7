"""Which detections of consecutive frames are one object. Norfair predicts, matches and ends the tracks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import norfair
import numpy as np

from dpm3d.arrays import Array, Floats, Ints, Mask
from dpm3d.structures import boxes
from dpm3d.structures.objects import Objects

MAX_HIDDEN_SECONDS = 2.0
_MIN_HIDDEN_STEPS = 3
_CENTRE_NOISE = 0.1
"""The standard deviation of a box's centre, as a share of its sides."""
_SIZE_NOISE = 0.2
"""That of the logarithm of a side."""
_SPEED, _ACCELERATION = 2.0, 0.5
"""Standard deviations of a new object's speed and of its change in a second, in box sides a second."""
_BOX_VARIANCE = 10.0
"""In the Kalman filter, where only ratios of variances matter, so that it fits a box of any size."""
_MAX_VARIANCE = 50.0
"""Of a prediction, as a multiple of a box's own. With `_MAX_COST`, it bounds a match to 1.8 sides away."""
_MAX_COST = 9.0
_WEAK_COST = 2.0
"""Added for a weak detection, which must fit better and yields to a strong one."""


class _Row(NamedTuple):
    number: int
    sides: Floats
    is_weak: bool


class Associator:
    """Takes the frames of one sequence in order. `rate` is the number of steps in a second."""

    def __init__(self, rate: float) -> None:
        self.max_gap = max(round(MAX_HIDDEN_SECONDS * rate), _MIN_HIDDEN_STEPS)
        unit = _BOX_VARIANCE / _CENTRE_NOISE**2
        kalman = norfair.FilterPyKalmanFilterFactory(
            R=_BOX_VARIANCE, P=unit * (_SPEED / rate) ** 2, Q=unit * _ACCELERATION**2 / rate**3
        )
        self._tracker = norfair.Tracker(
            "euclidean",
            _MAX_COST,
            hit_counter_max=self.max_gap,
            initialization_delay=1,
            filter_factory=kalman,
            past_detections_length=0,
        )
        self._tracker.distance_function = _MatchCost()  # the constructor takes no `Distance`

    def update(self, found: Objects, is_weak: Mask, steps: int) -> Ints:
        """For each row, a number that is its object's alone. `steps` have passed since the last frame."""
        for _ in range(min(steps - 1, self.max_gap + 1)):
            self._tracker.update()
        centres, sides = (
            boxes.centres(found.boxes).astype(np.float64),
            np.maximum(boxes.sizes(found.boxes), 1),
        )
        self._tracker.update(
            [
                norfair.Detection(centres[row, None], data=_Row(row, sides[row], is_weak[row]), label=label)
                for row, label in enumerate(found.labels)
            ]
        )
        identities = np.zeros(len(found), int)
        for each in self._tracker.tracked_objects:
            if each.last_detection.age == each.age:
                identities[each.last_detection.data.number] = each.initializing_id
        return identities


class _MatchCost(norfair.Distance):
    """The negative log-likelihood of a box under a track's prediction.

    Unlike overlap, it reaches further where the prediction is unsure: for a new or long hidden object.
    """

    def get_distances(self, objects: Sequence[Any], candidates: Sequence[Any] | None) -> Array:
        if not objects or not candidates:
            return np.empty((len(candidates or ()), len(objects)))
        sides = np.array([each.data.sides for each in candidates])[:, None]
        last_sides = np.array([each.last_detection.data.sides for each in objects])
        offsets = np.array([each.points for each in candidates]) - [each.estimate[0] for each in objects]
        variances = np.minimum([1 + each.filter.P[0, 0] / _BOX_VARIANCE for each in objects], _MAX_VARIANCE)
        moved = np.square(offsets / np.sqrt(sides * last_sides) / _CENTRE_NOISE).sum(axis=2) / variances
        resized = np.square(np.log(sides / last_sides) / _SIZE_NOISE).sum(axis=2) / np.sqrt(variances)
        same_label = [[each.label == other.label for other in objects] for each in candidates]
        weakness = _WEAK_COST * np.array([[each.data.is_weak] for each in candidates])
        return np.where(same_label, (moved + resized + 3 * np.log(variances)) / 2 + weakness, np.inf)
