"""What training carries from round to round, and saves in a checkpoint."""

from dataclasses import dataclass, field

import numpy as np

from dpm3d.arrays import Floats, Ints
from dpm3d.model.model import Model
from dpm3d.training.svm.examples import Examples


@dataclass(frozen=True, eq=False)
class TrainingState:
    model: Model
    cache: Examples = field(default_factory=lambda: Examples.joined([]))
    """The hard negatives."""
    cache_keys: Ints = field(default_factory=lambda: np.empty((0, 6), int))
    likely_unlabelled: Floats = field(default_factory=lambda: np.empty((0, 6)))
    """This and the keys are as in `HardNegatives`."""
    images_mined: int = 0
    steps_done: int = 0
