"""All that one training run reads, and the state that it carries from round to round."""

from dataclasses import dataclass, field, replace

import numpy as np

from dpm3d.arrays import Floats, Ints
from dpm3d.features.extractor import Extractor
from dpm3d.geometry.mesh import Mesh
from dpm3d.model.model import Model
from dpm3d.training.config import TrainConfig
from dpm3d.training.data.training_image import TrainingImage
from dpm3d.training.svm.examples import Examples

_CUT_OFF = 0.3
_ENOUGH_TO_START = 50
_ENOUGH_KNOWN = 0.25


@dataclass(frozen=True, eq=False)
class TrainingSet:
    config: TrainConfig
    features: Extractor
    images: tuple[TrainingImage, ...]
    meshes: tuple[Mesh, ...] = ()

    def available(self, with_held_out: bool) -> list[TrainingImage]:
        return [image for image in self.images if with_held_out or not image.held_out]

    def starting_scenes(self) -> list[TrainingImage]:
        """With the objects that views start from. Cut-off ones would blur them, so they wait."""
        images = self.available(with_held_out=False)
        whole = [
            replace(image, targets=image.targets[image.targets.truncations < _CUT_OFF]) for image in images
        ]
        azimuths = np.concatenate([image.targets.azimuths for image in whole])
        count = len(azimuths) if self.config.method.start == "aspect" else np.isfinite(azimuths).sum()
        return [image for image in (whole if count >= _ENOUGH_TO_START else images) if len(image.targets)]

    def scenes_with_azimuths(self) -> list[TrainingImage]:
        """Without the objects that lack an azimuth, unless those are nearly all.

        A weak model would put them for good in a view of the right shape that faces the wrong way.
        """
        images = self.available(with_held_out=False)
        known = [
            replace(image, targets=image.targets[np.isfinite(image.targets.azimuths)]) for image in images
        ]
        some, every = (sum(len(image.targets) for image in group) for group in (known, images))
        return known if some >= _ENOUGH_KNOWN * every else images


@dataclass(frozen=True, eq=False)
class State:
    model: Model
    negatives: Examples = field(default_factory=lambda: Examples.joined([]))
    keys: Ints = field(default_factory=lambda: np.empty((0, 6), int))
    """One row for each negative, as in `Negatives`."""
    suspects: Floats = field(default_factory=lambda: np.empty((0, 6)))
    visits: int = 0
    """How many pictures have been searched for negatives."""
    steps: int = 0
    """How many steps of the schedule are done."""
