"""A 3D model turning on the spot: its parts as cubes, and their 3D Gaussians (Pepik Fig. 1)."""

import io
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from PIL import Image
from scipy.spatial import ConvexHull

from dpm3d.arrays import Floats
from dpm3d.io.files import PathLike, atomic_write
from dpm3d.model.compiled import PART_SIZE
from dpm3d.model.model import Geometry3D, Model
from dpm3d.model.projection import deformation_of, project_deformation
from dpm3d.structures.boxes import UNIT_CUBE
from dpm3d.structures.drawing import CUBOID_EDGES, CUBOID_FRONT
from dpm3d.structures.viewpoints import camera_axes
from dpm3d.visualization.deformation_ellipses import colour_of, deformation_ellipse

_STEP = 10
_ELEVATION = 22.0
_MILLISECONDS_A_FRAME = 140
_PANEL_INCHES = 4.2


def save_turntable(model: Model, geometry: Geometry3D, path: PathLike) -> None:
    """Write an animated GIF. A model with 2D deformation costs has no Gaussians to show."""
    frames = _frames(model, geometry)
    with atomic_write(path) as scratch:
        next(frames).save(
            scratch, save_all=True, append_images=frames, duration=_MILLISECONDS_A_FRAME, loop=0
        )


def _frames(model: Model, geometry: Geometry3D) -> Iterator[Image.Image]:
    deformations = {part.part_id: deformation_of(model, part) for view in model.views for part in view.parts}
    subjects = ["parts", "3D Gaussians"] if model.weights.deformations_are_3d else ["parts"]
    reach = np.linalg.norm(geometry.extents) / 2 + PART_SIZE / 2
    figure = Figure((_PANEL_INCHES * len(subjects), _PANEL_INCHES), dpi=100, facecolor="black")
    for azimuth in range(0, 360, _STEP):
        figure.clear()
        camera = camera_axes(azimuth, _ELEVATION)
        panels = [
            figure.add_axes(
                (at / len(subjects), 0, 1 / len(subjects), 1), xlim=(-reach, reach), ylim=(reach, -reach)
            )
            for at in range(len(subjects))
        ]
        for axes, subject in zip(panels, subjects, strict=True):
            axes.set_axis_off()
            axes.text(
                0.5, 0.95, f"{subject} at {azimuth}°", color="0.8", ha="center", transform=axes.transAxes
            )
            _draw_bounds(axes, UNIT_CUBE * geometry.extents @ camera[:2].T)
        for part_id in np.argsort(-geometry.centres @ camera[2]).tolist():  # the farthest first
            centre = camera[:2] @ geometry.centres[part_id]
            _draw_cube(panels[0], centre + UNIT_CUBE * PART_SIZE @ camera[:2].T, part_id)
            if model.weights.deformations_are_3d and part_id in deformations:
                seen = project_deformation(deformations[part_id], camera[:2], np.zeros(2))
                panels[1].add_patch(deformation_ellipse(seen.coefficients, centre, part_id))
        stream = io.BytesIO()
        figure.savefig(stream, format="tiff")
        yield Image.open(stream).convert("RGB")


def _draw_bounds(axes: Axes, corners: Floats) -> None:
    """The object's box, with its front tinted."""
    axes.add_collection(LineCollection(list(corners[CUBOID_EDGES]), colors="0.5", linewidths=1, zorder=0))
    axes.add_collection(PolyCollection([corners[CUBOID_FRONT]], facecolors="gold", alpha=0.2, zorder=0))


def _draw_cube(axes: Axes, corners: Floats, part_id: int) -> None:
    colour = colour_of(part_id)
    outline = corners[ConvexHull(corners).vertices]
    axes.add_collection(PolyCollection([outline], facecolors=[colour], alpha=0.3, zorder=1))
    axes.add_collection(
        LineCollection(list(corners[CUBOID_EDGES]), colors=[colour], linewidths=0.9, zorder=1)
    )
