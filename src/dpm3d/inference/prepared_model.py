"""A model made ready to be scored. Detection, mining and cascade learning all start from this."""

from dpm3d.features.deep import pyramid_of
from dpm3d.inference.scorer import Scorer
from dpm3d.model.compiler import compile_model
from dpm3d.model.interpolation import InterpolatedView, support_views
from dpm3d.model.model import Model


class PreparedModel:
    """A model with its feature pyramid, its compiled tables and their scorer."""

    def __init__(self, model: Model, component_views: list[InterpolatedView] | None = None) -> None:
        """Each of `component_views` becomes one mixture component. By default they are the model's views."""
        self.model = model
        self.component_views = component_views or support_views(model)
        self.pyramid = pyramid_of(model.features, model.max_scale)
        self.compiled = compile_model(model, self.component_views)
        self.scorer = Scorer(self.compiled)
