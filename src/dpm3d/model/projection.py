"""3D parts seen from one direction, by scaled orthographic projection (Pepik §3.5)."""

from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Floats, Ints
from dpm3d.model.compiled import PART_SIZE
from dpm3d.model.interpolation import InterpolatedView
from dpm3d.model.model import Geometry3D, Model, Part, View
from dpm3d.structures.viewpoints import camera_axes


class ProjectedDeformation(NamedTuple):
    coefficients: Floats
    """Costs of du, dv, du², dv² and du·dv."""
    constant: float
    lift: Floats
    """(3, 3): takes (du, dv, 1) to the cheapest 3D displacement that projects to (du, dv)."""


def deformation_of(model: Model, part: Part) -> Floats:
    """A part's deformation coefficients: four in 2D or six in 3D."""
    stored: Floats = model.weights.deformations[part.deformation]
    return stored * mirror_signs(len(stored)) if part.flipped else stored


def mirror_signs(count: int) -> Floats:
    """Mirroring negates the linear term of u in an image, and of y on the object."""
    return np.array([-1.0, 1, 1, 1] if count == 4 else [1, -1.0, 1, 1, 1, 1])


def project_deformation(deformation: Floats, axes: Floats, remainder: Floats) -> ProjectedDeformation:
    """The 3D cost minimised over depth: the Gaussian's marginal, of covariance Q Σ Qᵀ (Pepik eq. 10).

    `axes` is Q, (2, 3). Displacements count from a rounded anchor, which lies `remainder` from the true one.
    """
    linear, quadratic = np.asarray(deformation, float).reshape(2, 3)
    mean, covariance = -linear / (2 * quadratic), np.diag(1 / (2 * quadratic))
    precision = np.linalg.inv(axes @ covariance @ axes.T)
    offset = remainder - axes @ mean
    gain = covariance @ axes.T @ precision
    return ProjectedDeformation(
        np.array([*precision @ offset, precision[0, 0] / 2, precision[1, 1] / 2, precision[0, 1]]),
        float(linear @ mean + offset @ precision @ offset) / 2,
        np.column_stack([gain, mean + gain @ offset]),
    )


def image_axes(view: View | InterpolatedView) -> Floats:
    return camera_axes(view.azimuth or 0, view.elevation or 0)[:2]


def project_anchors(
    geometry: Geometry3D, view: View | InterpolatedView, origin: Floats
) -> tuple[Ints, Floats]:
    """Each part's corner in whole part cells from the box's centre, and how far rounding moved it."""
    corners = geometry.centres @ image_axes(view).T + origin - PART_SIZE / 2
    anchors = np.rint(corners).astype(int)
    return anchors, anchors - corners
