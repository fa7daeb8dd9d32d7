"""All that the rounds of one class read: photos, renderings and meshes."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path

import numpy as np

from dpm3d.datasets.dataset import Dataset
from dpm3d.features.extractor import Extractor
from dpm3d.features.hog import Hog
from dpm3d.geometry.mesh import Mesh
from dpm3d.runtime.workers import Workers
from dpm3d.structures.objects import Objects
from dpm3d.training.class_setup import ClassSetup
from dpm3d.training.data.checking import CheckedData
from dpm3d.training.data.holdout import choose_held_out
from dpm3d.training.data.renderings import render_images
from dpm3d.training.data.sources import backgrounds_without
from dpm3d.training.data.training_image import TrainingImage

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    setup: ClassSetup
    features: Extractor
    images: tuple[TrainingImage, ...]
    meshes: tuple[Mesh, ...] = ()
    ground_truth: Dataset = field(default_factory=lambda: Dataset(()))
    """The labels as they were given, of all classes' images by their `number`."""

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


def build_training_sets(
    setups: Sequence[ClassSetup], data: CheckedData, folder: Path, workers: Workers
) -> list[TrainingSet]:
    """Renders into `folder`, and holds out the same photos from every class. Features are set later."""
    sources, pictures, photos = data.sources, list(data.pictures), merged(data.images.values())
    empty = [image.path for image in photos if not len(image.non_background)]
    backgrounds = empty or backgrounds_without(sources.labels)
    held = _held_out(photos, setups[0], workers) if sources.datasets else set()
    images_by_class = []
    for index, setup in enumerate(setups):
        images, meshes = data.images[setup.label], sources.meshes[setup.label]
        if setup.renderings:
            _log.info("Rendering about %d pictures of %d meshes.", setup.renderings, len(meshes))
            more, rendered = render_images(
                meshes, setup, backgrounds, folder / f"renderings-{index}", workers
            )
            rendered = [replace(image, number=at) for at, image in enumerate(rendered, len(pictures))]
            if not sources.teaching(setup.label):  # renderings are held out only for want of photos
                held |= _held_out(
                    rendered if index or sources.datasets else images + rendered, setup, workers
                )
            pictures, images = pictures + more, images + rendered
        images_by_class.append(images)
    return [
        TrainingSet(
            setup,
            Hog(),
            tuple(replace(image, held_out=image.number in held) for image in images),
            sources.meshes[setup.label],
            replace([*sources.teaching(setup.label), Dataset(())][0], pictures=tuple(pictures)),
        )
        for setup, images in zip(setups, images_by_class, strict=True)
    ]


def merged(images_by_class: Iterable[Sequence[TrainingImage]]) -> list[TrainingImage]:
    """Each image once, in order, with the objects of all classes."""
    versions: dict[int, list[TrainingImage]] = {}
    for images in images_by_class:
        for image in images:
            versions.setdefault(image.number, []).append(image)
    return [
        replace(
            same[0],
            targets=_joined([image.targets for image in same]),
            non_background=_joined([image.non_background for image in same]),
        )
        for _, same in sorted(versions.items())
    ]


def _joined(groups: list[Objects]) -> Objects:
    filled = [objects for objects in groups if len(objects)] or groups[:1]
    return filled[0] if len(filled) == 1 else Objects.concatenate(filled)


def _held_out(images: Sequence[TrainingImage], setup: ClassSetup, workers: Workers) -> set[int]:
    return {image.number for image in compress(images, choose_held_out(images, setup.config, workers))}
