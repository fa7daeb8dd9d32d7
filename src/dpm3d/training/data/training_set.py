"""All that one training run reads, and the state that it carries from round to round."""

from dataclasses import dataclass, field, replace

import numpy as np

from dpm3d.features.extractor import Extractor
from dpm3d.geometry.mesh import Mesh
from dpm3d.model.model import Model
from dpm3d.structures.arrays import Floats, Ints
from dpm3d.training.config import Recipe
from dpm3d.training.data.training_image import Scene
from dpm3d.training.svm.examples import Examples

_CUT_OFF = 0.3
_ENOUGH_TO_START = 50
_ENOUGH_KNOWN = 0.25


@dataclass(frozen=True, eq=False)
class Course:
    recipe: Recipe
    features: Extractor
    scenes: tuple[Scene, ...]
    meshes: tuple[Mesh, ...] = ()

    def available(self, with_held_out: bool) -> list[Scene]:
        return [scene for scene in self.scenes if with_held_out or not scene.held_out]

    def starting_scenes(self) -> list[Scene]:
        """With the objects that views start from. Cut-off ones would blur them, so they wait."""
        scenes = self.available(with_held_out=False)
        whole = [
            replace(scene, targets=scene.targets[scene.targets.truncations < _CUT_OFF]) for scene in scenes
        ]
        azimuths = np.concatenate([scene.targets.azimuths for scene in whole])
        count = len(azimuths) if self.recipe.method.start == "aspect" else np.isfinite(azimuths).sum()
        return [scene for scene in (whole if count >= _ENOUGH_TO_START else scenes) if len(scene.targets)]

    def scenes_with_azimuths(self) -> list[Scene]:
        """Without the objects that lack an azimuth, unless those are nearly all.

        A weak model would put them for good in a view of the right shape that faces the wrong way.
        """
        scenes = self.available(with_held_out=False)
        known = [
            replace(scene, targets=scene.targets[np.isfinite(scene.targets.azimuths)]) for scene in scenes
        ]
        some, every = (sum(len(scene.targets) for scene in group) for group in (known, scenes))
        return known if some >= _ENOUGH_KNOWN * every else scenes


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
