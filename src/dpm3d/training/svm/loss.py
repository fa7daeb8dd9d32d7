"""Which views a label allows, and the structured loss Δ (Pepik eq. 6 and §3.5)."""

import numpy as np

from dpm3d.arrays import Floats, Mask
from dpm3d.model.model import Model
from dpm3d.structures import viewpoints
from dpm3d.structures.objects import Objects
from dpm3d.training.methods import Method

_TIE = 1e-6
OTHER_BAND = 90.0
"""Degrees added to the distance from a label to a view of the wrong elevation."""


def in_bands(objects: Objects, elevations: Floats) -> Mask:
    """(objects, elevations): the nearest to each label's, or all where either is unknown."""
    distances = np.abs(objects.elevations[:, None] - elevations)
    nearest: Mask = ~(distances > distances.min(axis=1, keepdims=True))
    return nearest


def view_distances(model: Model, objects: Objects) -> Floats:
    """(objects, views): degrees from each label to each view, NaN where either has no azimuth."""
    azimuths, elevations = np.array([(view.azimuth, view.elevation) for view in model.views], float).T
    distances = viewpoints.distance(objects.azimuths[:, None], azimuths, model.symmetry)
    return distances + np.where(in_bands(objects, elevations), 0, OTHER_BAND)


def allowed_views(model: Model, objects: Objects) -> Mask:
    """(objects, views): the nearest view to an exact label, all within a coarse one, and all for none."""
    distances = view_distances(model, objects)
    tolerance = np.maximum(distances.min(axis=1), objects.azimuth_tolerances)
    allowed: Mask = ~(distances > tolerance[:, None] + _TIE)
    return allowed


def view_losses(method: Method, model: Model, objects: Objects) -> Floats:
    """(objects, views): 0 for an allowed view. Else 1, or in 3D²PM the angle to the label / 180."""
    wrong = ~allowed_views(model, objects)
    if method.parts != "3d deformations":
        return wrong.astype(float)
    angles = view_distances(model, objects) - objects.azimuth_tolerances[:, None]
    return np.where(wrong, np.minimum(angles * model.symmetry / 180, 1), 0)


def structured_loss(gamma: float, ious: Floats, view_loss: Floats) -> Floats:
    return gamma * (1 - ious) + (1 - gamma) * view_loss
