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
from dpm3d.training.config import TrainConfig
from dpm3d.training.data.checking import training_image_of
from dpm3d.training.data.training_image import TrainingImage

_OBJECT_SIZE = (64, 220)


def render_count(photographed: Objects) -> int:
    """The more photos there are, the less renderings add, above all if their azimuths are exact."""
    return max(1400 - 2 * int(photographed.exact_azimuths.sum()) - len(photographed) // 2, 400)


def render_scenes(
    meshes: Sequence[Mesh],
    config: TrainConfig,
    count: int,
    elevation: tuple[float, float],
    backgrounds: Sequence[Path],
    folder: Path,
    workers: Workers,
) -> tuple[list[Picture], list[TrainingImage]]:
    """Up to a third are turntables, which show a mesh from each support view. The rest lie in between."""
    render = partial(
        render_dataset,
        meshes,
        label=config.label,
        elevation=elevation,
        backgrounds=backgrounds,
        object_size=_OBJECT_SIZE,
        workers=workers,
    )
    laps = max(count // 3 // (len(meshes) * config.views), 1)
    supports = np.linspace(0, 360 / config.symmetry, config.views, endpoint=False)
    turning = render(folder / "turntables", azimuths=np.tile(supports, laps), seed=2 * config.seed).dataset
    each = math.ceil(max(count - len(turning), count / 2) / len(meshes))
    scattered = render(folder / "scattered", azimuths=each, seed=2 * config.seed + 1).dataset
    pictures = [replace(picture, name=str(picture.path)) for picture in (*turning, *scattered)]
    return pictures, [
        replace(
            training_image_of(picture, config.label),
            rendered=True,
            turntable=at // config.views if at < len(turning) else None,
        )
        for at, picture in enumerate(pictures)
    ]
