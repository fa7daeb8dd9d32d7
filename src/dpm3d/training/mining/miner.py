"""A model made ready for mining."""

from dpm3d.features.pyramid import Level, Pyramid
from dpm3d.inference.scorer import Scorer
from dpm3d.model.compiler import assemble
from dpm3d.model.interpolation import Blend, own_blends
from dpm3d.model.model import Model
from dpm3d.structures.arrays import Array
from dpm3d.training.mining.joint_features import SparseVector, StarFeatures
from dpm3d.training.svm.blocks import Blocks


class Miner:
    def __init__(self, model: Model, blends: list[Blend] | None = None) -> None:
        """By default there is one star for each of the model's views."""
        self.model, self.blends = model, blends or own_blends(model)
        self.pyramid = Pyramid(model.features, model.enlargement)
        self.scorer = Scorer(assemble(model, self.blends))
        self.stars = self.scorer.stars
        blocks = Blocks(model.weights)
        self._features = [StarFeatures(model, blend, blocks) for blend in self.blends]
        self.example_bytes = int(max(features.size for features in self._features))

    def features(self, level: Level, hit: Array) -> SparseVector:
        return self._features[hit["star"]].of(level, hit)
