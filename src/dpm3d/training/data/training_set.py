"""All that the rounds of one class read: photos, renderings and meshes."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dpm3d.datasets.dataset import Dataset
from dpm3d.features.extractor import Extractor
from dpm3d.geometry.mesh import Mesh
from dpm3d.geometry.synthetic import bundled_backgrounds
from dpm3d.runtime.workers import Workers
from dpm3d.training.class_setup import ClassSetup
from dpm3d.training.data.checking import CheckedData
from dpm3d.training.data.holdout import choose_held_out
from dpm3d.training.data.renderings import render_images
from dpm3d.training.data.training_image import TrainingImage

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    setup: ClassSetup
    features: Extractor
    images: tuple[TrainingImage, ...]
    meshes: tuple[Mesh, ...] = ()

    def available(self, use_held_out: bool) -> list[TrainingImage]:
        return [image for image in self.images if use_held_out or not image.held_out]

    def initial_images(self) -> list[TrainingImage]:
        """With the objects that initialise the views. Truncated ones are left out, if enough remain."""
        images, data = self.available(use_held_out=False), self.setup.config.data
        whole = [
            replace(image, targets=image.targets[image.targets.truncations < data.max_initial_truncation])
            for image in images
        ]
        azimuths = np.concatenate([image.targets.azimuths for image in whole])
        count = len(azimuths) if self.setup.method.init == "aspect" else np.isfinite(azimuths).sum()
        return [
            image for image in (whole if count >= data.min_initial_objects else images) if len(image.targets)
        ]

    def posed_images(self, use_held_out: bool) -> list[TrainingImage]:
        """With only the objects that have an azimuth, unless those are few.

        A weak model would put the others for good in a view of the right shape that faces the wrong way.
        """
        images = self.available(use_held_out)
        posed = [
            replace(image, targets=image.targets[np.isfinite(image.targets.azimuths)]) for image in images
        ]
        some, every = (sum(len(image.targets) for image in group) for group in (posed, images))
        return posed if some >= self.setup.config.data.min_posed_share * every else images


def build_training_set(
    setup: ClassSetup, features: Extractor, data: CheckedData, folder: Path, workers: Workers
) -> tuple[TrainingSet, Dataset]:
    """Renders into `folder`. Also returns the ground truth as it was given, with a record for each image."""
    pictures, images, meshes = data.pictures, data.images, data.sources.meshes
    if setup.renderings:
        _log.info("Rendering about %d pictures of %d meshes.", setup.renderings, len(meshes))
        backgrounds = [image.path for image in images if not len(image.non_background)]
        more_pictures, more_images = render_images(
            meshes, setup, backgrounds or bundled_backgrounds(), folder, workers
        )
        pictures, images = pictures + more_pictures, images + more_images
    # Renderings are held out only if there are no photos.
    eligible = data.images if len(data.sources.dataset) else images
    held = set(np.flatnonzero(choose_held_out(eligible, setup.config, workers)))
    numbered = tuple(replace(image, number=at, held_out=at in held) for at, image in enumerate(images))
    ground_truth = replace(data.sources.dataset, pictures=tuple(pictures))
    return TrainingSet(setup, features, numbered, meshes), ground_truth
