"""A prepared model that also gives the joint feature vector ψ of any of its hits."""

from dpm3d.arrays import Array
from dpm3d.features.pyramid import Level
from dpm3d.inference.prepared_model import PreparedModel
from dpm3d.inference.searches import ExactSearch
from dpm3d.model.interpolation import InterpolatedView
from dpm3d.model.model import Model
from dpm3d.training.mining.joint_features import ComponentFeatures
from dpm3d.training.svm.blocks import Blocks
from dpm3d.training.svm.examples import SparseVector


class Miner(PreparedModel):
    def __init__(self, model: Model, component_views: list[InterpolatedView] | None = None) -> None:
        super().__init__(model, component_views)
        blocks = Blocks(model.weights)
        self._features = [ComponentFeatures(model, view, blocks) for view in self.component_views]
        self.search = ExactSearch(self.scorer)
        self.example_bytes = int(max(features.size for features in self._features))

    def features(self, level: Level, hit: Array) -> SparseVector:
        return self._features[hit["component"]].of(level, hit)
