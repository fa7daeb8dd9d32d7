"""HOG filters as strokes: each cell shows the edges that it rewards, brighter for a greater weight."""

import numpy as np
from matplotlib.collections import LineCollection

from dpm3d.arrays import Floats

_ORIENTATIONS = 9
_ANGLES = np.pi * np.arange(_ORIENTATIONS) / _ORIENTATIONS
_HALF_STROKES = 0.48 * np.column_stack([-np.sin(_ANGLES), np.cos(_ANGLES)])
"""An edge lies across its gradient."""


def edge_strengths(cells: Floats) -> Floats:
    """(rows, columns, 9): the greatest positive weight of each orientation, whatever its sign of contrast."""
    by_contrast = cells[..., : 3 * _ORIENTATIONS].reshape(*cells.shape[:2], 3, _ORIENTATIONS)
    strengths: Floats = by_contrast.max(axis=2, initial=0)
    return strengths


def glyphs(strengths: Floats, corner: Floats, cell_side: float, brightest: float) -> LineCollection:
    """White strokes for a dark ground, with the filter's top-left corner at `corner`."""
    rows, columns, orientations = np.nonzero(strengths)
    centres = np.column_stack([columns, rows]) + 0.5
    ends = centres[:, None] + _HALF_STROKES[orientations, None] * [[-1], [1]]
    colours = np.ones((len(ends), 4))
    colours[:, 3] = np.minimum(strengths[rows, columns, orientations] / (brightest or 1), 1) ** 1.5
    return LineCollection(list(corner + cell_side * ends), colors=colours, linewidths=0.55 * cell_side)
