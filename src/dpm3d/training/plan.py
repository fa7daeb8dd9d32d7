"""A run as it is settled before the work starts, and the course that it builds."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dpm3d.datasets.dataset import Dataset
from dpm3d.features.extractor import Extractor
from dpm3d.geometry.synthetic import bundled_backgrounds
from dpm3d.runtime.workers import Workers
from dpm3d.structures.objects import Objects
from dpm3d.training.data.checking import Intake
from dpm3d.training.data.holdout import choose_held_out
from dpm3d.training.data.renderings import render_count, render_scenes
from dpm3d.training.data.sources import Sources
from dpm3d.training.data.training_set import TrainingSet
from dpm3d.training.memory import Budget, share_memory
from dpm3d.training.options import TrainOptions

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    settings: TrainOptions
    features: Extractor
    sources: Sources
    intake: Intake
    renderings: int
    budget: Budget

    @property
    def identity(self) -> object:
        """All that shapes the model. Files count by their content, so they may move between attempts."""
        labels = [image.occupied for image in self.intake.images]
        data = self.sources.dataset.format, self.intake.fingerprints, labels, self.sources.meshes
        return self.settings, self.features, self.renderings, self.budget, data


def make_plan(
    settings: TrainOptions, features: Extractor, sources: Sources, intake: Intake, memory: int
) -> Plan:
    objects = Objects.concatenate([image.targets for image in intake.images])
    renderings = render_count(objects) if sources.meshes and not settings.photos_only else 0
    config = settings.config(objects, sources.meshes)
    budget = share_memory(config, len(objects) * config.copies + renderings, features.depth, memory)
    return Plan(settings, features, sources, intake, renderings, budget)


def build_course(plan: Plan, folder: Path, workers: Workers) -> tuple[TrainingSet, Dataset]:
    """The course, with its renderings in `folder`, and the labels as given, with a picture for each scene."""
    settings, config, meshes = plan.settings, plan.budget.config, plan.sources.meshes
    pictures, images = plan.intake.pictures, plan.intake.images
    if plan.renderings:
        _log.info("Rendering about %d pictures of %d meshes.", plan.renderings, len(meshes))
        empty = [image.path for image in images if not len(image.occupied)] or bundled_backgrounds()
        more_pictures, more_scenes = render_scenes(
            meshes, config, plan.renderings, settings.elevation, empty, folder, workers
        )
        pictures, images = pictures + more_pictures, images + more_scenes
    # Renderings are held out only for want of photos.
    eligible = plan.intake.images if len(plan.sources.dataset) else images
    held = set(np.flatnonzero(choose_held_out(eligible, settings.holdout, settings.seed, workers)))
    numbered = tuple(replace(image, number=at, held_out=at in held) for at, image in enumerate(images))
    truth = replace(plan.sources.dataset, pictures=tuple(pictures))
    return TrainingSet(config, plan.features, numbered, meshes), truth
