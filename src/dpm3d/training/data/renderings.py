"""Training pictures rendered from the meshes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from dpm3d.datasets.dataset import Picture
from dpm3d.geometry.mesh import Mesh
from dpm3d.geometry.synthetic import render_dataset
from dpm3d.runtime.workers import Workers
from dpm3d.structures.objects import Objects
from dpm3d.training.config import Recipe
from dpm3d.training.data.checking import scene_of
from dpm3d.training.data.training_image import Scene

_OBJECT_SIZE = (64, 220)


def render_count(photographed: Objects) -> int:
    """The more photos there are, the less renderings add, above all if their azimuths are exact."""
    return max(1400 - 2 * int(photographed.exact_azimuths.sum()) - len(photographed) // 2, 400)


def render_scenes(
    meshes: Sequence[Mesh],
    recipe: Recipe,
    count: int,
    elevation: tuple[float, float],
    backgrounds: Sequence[Path],
    folder: Path,
    workers: Workers,
) -> tuple[list[Picture], list[Scene]]:
    """Up to a third are turntables, which show a mesh from each support view. The rest lie in between."""
    render = partial(
        render_dataset,
        meshes,
        label=recipe.label,
        elevation=elevation,
        backgrounds=backgrounds,
        object_size=_OBJECT_SIZE,
        workers=workers,
    )
    laps = max(count // 3 // (len(meshes) * recipe.views), 1)
    supports = np.linspace(0, 360 / recipe.symmetry, recipe.views, endpoint=False)
    turning = render(folder / "turntables", azimuths=np.tile(supports, laps), seed=2 * recipe.seed).dataset
    each = math.ceil(max(count - len(turning), count / 2) / len(meshes))
    scattered = render(folder / "scattered", azimuths=each, seed=2 * recipe.seed + 1).dataset
    pictures = [replace(picture, name=str(picture.path)) for picture in (*turning, *scattered)]
    return pictures, [
        replace(
            scene_of(picture, recipe.label),
            rendered=True,
            turntable=at // recipe.views if at < len(turning) else None,
        )
        for at, picture in enumerate(pictures)
    ]
