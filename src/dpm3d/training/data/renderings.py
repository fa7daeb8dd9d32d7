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
from dpm3d.training.class_setup import ClassSetup
from dpm3d.training.data.checking import training_image_of
from dpm3d.training.data.training_image import TrainingImage


def render_images(
    meshes: Sequence[Mesh],
    setup: ClassSetup,
    backgrounds: Sequence[Path],
    folder: Path,
    workers: Workers,
) -> tuple[list[Picture], list[TrainingImage]]:
    """Up to a third are turntables, which show a mesh from each support view. The rest lie in between."""
    render = partial(
        render_dataset,
        meshes,
        label=setup.label,
        elevation=setup.config.elevation,
        backgrounds=backgrounds,
        object_size=setup.config.rendering.object_size,
        workers=workers,
    )
    count = setup.renderings
    turntables = max(count // 3 // (len(meshes) * setup.views), 1)
    supports = np.linspace(0, 360 / setup.symmetry, setup.views, endpoint=False)
    turning = render(
        folder / "turntables", azimuths=np.tile(supports, turntables), seed=2 * setup.config.seed
    ).dataset
    per_mesh = math.ceil(max(count - len(turning), count / 2) / len(meshes))
    scattered = render(folder / "scattered", azimuths=per_mesh, seed=2 * setup.config.seed + 1).dataset
    pictures = [replace(picture, name=str(picture.path)) for picture in (*turning, *scattered)]
    return pictures, [
        replace(
            training_image_of(picture, setup.label),
            rendered=True,
            turntable=at // setup.views if at < len(turning) else None,
        )
        for at, picture in enumerate(pictures)
    ]
