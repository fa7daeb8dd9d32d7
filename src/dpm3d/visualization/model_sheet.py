"""A model on one page: each view's root filter, part filters and deformation costs, all at one scale."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from dpm3d.arrays import Floats
from dpm3d.features.hog import Hog
from dpm3d.model.compiled import PART_SIZE
from dpm3d.model.compiler import component_parts, root_corner
from dpm3d.model.interpolation import InterpolatedView
from dpm3d.model.model import Model
from dpm3d.visualization.deformation_ellipses import COST, colour_of, deformation_ellipse
from dpm3d.visualization.hog_glyphs import edge_strengths, glyphs

_MOST_VIEWS = 36
_VIEWS_IN_ONE_COLUMN = 6
_PANELS = ("root", "parts", "deformations")
_PANEL_INCHES = 2.6
_MARGIN = 3
"""Part cells around the largest root, for parts that stand out of it."""


def model_sheet(model: Model) -> Figure:
    """Of a model with very many views, an even sample is shown."""
    by_azimuth = sorted(range(len(model.views)), key=lambda index: model.views[index].azimuth or 0)
    shown = by_azimuth[:: math.ceil(len(by_azimuth) / _MOST_VIEWS)]
    columns = 1 if len(shown) <= _VIEWS_IN_ONE_COLUMN else 2
    rows = math.ceil(len(shown) / columns)
    half_height, half_width = np.max([root.shape[:2] for root in model.weights.roots], axis=0) + _MARGIN
    width = _PANEL_INCHES * min(1, half_width / half_height)
    row_height = width * half_height / half_width + 0.3
    size = max(columns * len(_PANELS) * width, 6), rows * row_height + 0.5
    figure = Figure(size, dpi=120, facecolor="black")
    spacing = {"left": 0.01, "right": 0.99, "bottom": 0.002, "top": 1 - 0.7 / size[1], "wspace": 0.03}
    panels = figure.subplots(rows, columns * len(_PANELS), squeeze=False, gridspec_kw=spacing)
    for axes in panels.flat:
        axes.set(xlim=(-half_width, half_width), ylim=(half_height, -half_height), aspect="equal")
        axes.set_axis_off()
    for index, own_panels in zip(shown, panels.reshape(-1, len(_PANELS)), strict=False):
        _draw_view(model, index, own_panels.tolist())
    count = f"{len(shown)} of {len(model.views)}" if len(shown) < len(model.views) else len(shown)
    title = f"{model.label}: {count} views. Moving to an ellipse's edge costs {COST}."
    figure.suptitle(title, y=1 - 0.1 / size[1], color="white", fontsize=10, parse_math=False)
    return figure


def _strengths(model: Model, cells: Floats) -> Floats:
    """For HOG, of each orientation. Other features' channels have no picture, so a cell shows its norm."""
    return edge_strengths(cells) if isinstance(model.features, Hog) else np.linalg.norm(cells, axis=2)


def _draw_filter(axes: Axes, strengths: Floats, corner: Floats, cell_side: float, brightest: float) -> None:
    if strengths.ndim == 3:
        axes.add_collection(glyphs(strengths, corner, cell_side, brightest))
        return
    x, y = (corner[axis] + cell_side * np.arange(strengths.shape[1 - axis] + 1) for axis in (0, 1))
    axes.pcolormesh(x, y, strengths, cmap="gray", vmin=0, vmax=brightest or 1, zorder=0)


def _draw_view(model: Model, index: int, panels: Sequence[Axes]) -> None:
    """In part cells from the component's position."""
    view, (root_panel, parts_panel, deformations_panel) = model.views[index], panels
    name = f"view {index}" if view.azimuth is None else f"{view.azimuth:.4g}°"
    for axes, subject in zip(panels, _PANELS, strict=True):
        axes.set_title(f"{name} {subject}", color="0.8", fontsize=8, pad=1)

    root = _strengths(model, model.root_filter(view))
    corner = 2.0 * np.array(root_corner(model, view))
    _draw_filter(root_panel, root, corner, 2, float(root.max()))
    for axes in panels:
        axes.add_patch(
            Rectangle(tuple(corner), 2 * root.shape[1], 2 * root.shape[0], fill=False, color="0.35")
        )

    filters = [_strengths(model, model.part_filter(view, part)) for part in view.parts]
    brightest = max((strengths.max() for strengths in filters), default=0)
    for part, strengths in zip(
        component_parts(model, InterpolatedView(view.azimuth, ((index, 1.0),))), filters, strict=True
    ):
        anchor, colour = np.array(part.anchor, float), colour_of(part.part_id)
        _draw_filter(parts_panel, strengths, anchor, 1, float(brightest))
        parts_panel.add_patch(
            Rectangle(part.anchor, PART_SIZE, PART_SIZE, fill=False, color=colour, linewidth=0.8)
        )
        deformations_panel.add_patch(
            deformation_ellipse(part.deformation.coefficients, anchor + PART_SIZE / 2, part.part_id)
        )
