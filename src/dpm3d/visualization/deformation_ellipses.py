"""Deformation costs as ellipses: how far a part may move at a small, fixed cost."""

import numpy as np
from matplotlib.patches import Ellipse

from dpm3d.arrays import Floats
from dpm3d.structures.colours import part_colour

COST = 0.05
"""The score lost at an ellipse's edge, beyond that lost at its centre."""
_MIN_CURVATURE = 1e-3


def colour_of(part_id: int) -> tuple[float, float, float]:
    """The colour that the part has in drawn detections."""
    red, green, blue = part_colour(part_id)
    return red / 255, green / 255, blue / 255


def deformation_ellipse(coefficients: Floats, anchor: Floats, part_id: int) -> Ellipse:
    """`coefficients` are the costs of du, dv, du², dv² and du·dv."""
    *linear, across, down, mixed = coefficients
    curvature, axes = np.linalg.eigh([[across, mixed / 2], [mixed / 2, down]])
    curvature = np.maximum(curvature, _MIN_CURVATURE)
    x, y = anchor - axes @ (axes.T @ linear / (2 * curvature))
    width, height = 2 * np.sqrt(COST / curvature)
    angle, colour = np.degrees(np.arctan2(axes[1, 0], axes[0, 0])), colour_of(part_id)
    return Ellipse((x, y), width, height, angle=angle, facecolor=(*colour, 0.55), edgecolor=colour)
