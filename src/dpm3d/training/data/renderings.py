"""Training pictures rendered from the meshes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from dpm3d.datasets.dataset import Picture
from dpm3d.geometry.mesh import Mesh
from dpm3d.geometry.synthetic import render_dataset, render_negatives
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
    """Up to a third are turntables, which show a mesh upright from each support view.

    A mesh that is the object itself also gets negative pictures, of distractors.
    """
    config, (smallest, largest) = setup.config, setup.config.rendering.object_size
    render = partial(
        render_dataset,
        meshes,
        label=setup.label,
        elevation=config.elevation,
        one_object=setup.one_object,
        backgrounds=backgrounds,
        object_size=(
            min(smallest, config.rendering.min_one_object_size) if setup.one_object else smallest,
            largest,
        ),
        workers=workers,
    )
    count, seed = setup.renderings, 2 * config.seed
    turntables = max(count // (10 if config.roll else 3) // (len(meshes) * setup.views), 1)
    supports = np.linspace(0, 360 / setup.symmetry, setup.views, endpoint=False)
    turning = render(folder / "turntables", azimuths=np.tile(supports, turntables), seed=seed).dataset
    per_mesh = math.ceil(max(count - len(turning), count / 2) / len(meshes))
    scattered = render(folder / "scattered", azimuths=per_mesh, roll=config.roll, seed=seed + 1).dataset
    clutter = []
    if setup.one_object:
        clutter_count = round(count * config.rendering.clutter_share)
        clutter = render_negatives(meshes[0], backgrounds, folder / "clutter", clutter_count, seed, workers)
    pictures = [replace(picture, name=str(picture.path)) for picture in (*turning, *scattered, *clutter)]
    if len(meshes) == 1:  # there is no other instance to validate on, so other views of this one must do
        pictures = [
            replace(
                picture,
                objects=replace(
                    picture.objects,
                    instances=np.array(f"{setup.label} {at // setup.views if at < len(turning) else at}"),
                ),
            )
            for at, picture in enumerate(pictures)
        ]
    return pictures, [
        replace(
            training_image_of(picture, setup.label),
            rendered=bool(picture.objects),
            is_negative=not picture.objects,
            turntable=at // setup.views if at < len(turning) else None,
        )
        for at, picture in enumerate(pictures)
    ]
