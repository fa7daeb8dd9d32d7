"""A model made ready for mining."""

from dpm3d.arrays import Array
from dpm3d.features.pyramid import Level, Pyramid
from dpm3d.inference.scorer import Scorer
from dpm3d.model.compiler import compile_model
from dpm3d.model.interpolation import InterpolatedView, support_views
from dpm3d.model.model import Model
from dpm3d.training.mining.joint_features import ComponentFeatures, SparseVector
from dpm3d.training.svm.blocks import Blocks


class Miner:
    def __init__(self, model: Model, blends: list[InterpolatedView] | None = None) -> None:
        """By default there is one star for each of the model's views."""
        self.model, self.component_views = model, blends or support_views(model)
        self.pyramid = Pyramid(model.features, model.max_scale)
        self.scorer = Scorer(compile_model(model, self.component_views))
        self.compiled = self.scorer.compiled
        blocks = Blocks(model.weights)
        self._features = [ComponentFeatures(model, blend, blocks) for blend in self.component_views]
        self.example_bytes = int(max(features.size for features in self._features))

    def features(self, level: Level, hit: Array) -> SparseVector:
        return self._features[hit["component"]].of(level, hit)
