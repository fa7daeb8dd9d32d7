"""View interpolation: 3D²PM mixes its support views to any azimuth (Pepik eq. 9)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dpm3d.errors import InputError
from dpm3d.limits import MAX_VIEWS
from dpm3d.model.model import Geometry3D, Model
from dpm3d.structures import viewpoints

_MIN_WEIGHT = 0.05
"""Exponential interpolation drops the views of less weight."""


@dataclass(frozen=True)
class InterpolatedView:
    azimuth: float | None
    weights: tuple[tuple[int, float], ...]
    """Pairs of a view's index and its weight, the heaviest first. The weights sum to 1."""
    bias: float = 0.0
    """Added to the score. See `Geometry3D.interpolation_bias`."""
    elevation: float | None = None

    @property
    def nearest(self) -> int:
        return self.weights[0][0]

    def mix(self, per_view: Any) -> Any:
        """The weighted sum of an array that has a row for each view."""
        return sum(weight * np.asarray(per_view[view]) for view, weight in self.weights)


def is_continuous(model: Model) -> bool:
    return model.geometry is not None and model.geometry.appearance != "discrete"


def support_views(model: Model) -> list[InterpolatedView]:
    """One for each of the model's views."""
    if model.geometry and is_continuous(model):
        return [
            _interpolated_at(model, model.geometry, view.azimuth or 0.0, view.elevation)
            for view in model.views
        ]
    return [
        InterpolatedView(view.azimuth, ((index, 1.0),), elevation=view.elevation)
        for index, view in enumerate(model.views)
    ]


def interpolated_views(model: Model, angle_step: float | None = None) -> list[InterpolatedView]:
    """The views to search with. By default a continuous model adds two between adjacent support views."""
    if not (model.geometry and is_continuous(model)):
        if angle_step is not None:
            raise InputError(
                f"the '{model.label}' model has fixed views; an angle step needs a 3d2pm model with "
                "linear or exp appearance"
            )
        return support_views(model)
    period = 360 / model.symmetry
    step = max(model.azimuth_spacing / 3, 5.0) if angle_step is None else angle_step
    if not 360 / MAX_VIEWS <= step <= 180:
        raise InputError(f"the angle step must be {360 / MAX_VIEWS:g} to 180 degrees, not {step:g}")
    azimuths = np.linspace(0, period, max(round(period / step), 1), endpoint=False)
    return [
        _interpolated_at(model, model.geometry, azimuth, elevation)
        for azimuth in azimuths.tolist()
        for elevation in model.elevations
    ]


def _interpolated_at(
    model: Model, geometry: Geometry3D, azimuth: float, elevation: float | None
) -> InterpolatedView:
    """Only the views of that elevation are mixed."""
    spacing, in_band = model.azimuth_spacing, np.array([view.elevation == elevation for view in model.views])
    distances = viewpoints.distance(azimuth, spacing * (in_band.cumsum() - 1), model.symmetry) / spacing
    distances[~in_band] = np.inf
    if geometry.appearance == "linear":
        weights = np.maximum(1 - distances, 0).round(9)
    else:
        weights = np.exp(-(distances**2))
        weights[weights < _MIN_WEIGHT] = 0
    order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    pairs = tuple(zip(order.tolist(), (weights[order] / weights.sum()).tolist(), strict=True))
    between = float(distances.min())
    return InterpolatedView(
        azimuth, pairs, geometry.interpolation_bias * 4 * between * (1 - between), elevation
    )
