"""Measuring a model on the held-out pictures, which sets its threshold and calibrates its refiner."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dpm3d.datasets.dataset import Dataset, Picture
from dpm3d.inference.class_detector import ClassDetector, DetectionFilter
from dpm3d.inference.nms import non_max_suppression
from dpm3d.metrics import evaluate
from dpm3d.metrics.protocols import usual_protocol
from dpm3d.metrics.results import HEADLINES, LabelResult, figure_text
from dpm3d.model.model import Model
from dpm3d.model.refiner_weights import Kind
from dpm3d.runtime.workers import Workers
from dpm3d.structures.detections import Detections
from dpm3d.training.data.training_image import TrainingImage
from dpm3d.training.data.training_set import TrainingSet
from dpm3d.training.postfit import score_thresholds
from dpm3d.training.postfit.cascade_thresholds import learn_cascade
from dpm3d.training.postfit.interpolation_bias import with_bulge
from dpm3d.training.refiner.fitting import fit_refiner

SCANNED_MEGAPIXELS = 200
"""Of training pictures, whose candidates teach the refiner."""
_EVERYTHING = DetectionFilter(-math.inf)
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Assessment:
    training_set: TrainingSet
    truth: Dataset
    """The labels as they were given, with a picture for each scene."""
    refiner: Kind | None
    memory: int

    def __call__(self, model: Model, workers: Workers) -> Model:
        held = [image for image in self.training_set.images if image.held_out]
        model = with_bulge(model, self.training_set.images, workers)
        model = score_thresholds.with_floor(model, self.training_set.images, workers)
        searched = list(workers.map(partial(_search, ClassDetector(model), self.refiner), held))
        result = self._score(
            held, [own[non_max_suppression(own.boxes, own.scores, model.nms)] for own in searched]
        )
        rendered = any(image.rendered for image in held)
        model = replace(
            model,
            threshold=score_thresholds.best_threshold(
                result, *(score_thresholds.RAW_FROM_RENDERINGS if rendered else score_thresholds.RAW)
            ),
        )
        if self.refiner:
            candidates = {image.number: own for image, own in zip(held, searched, strict=True)}
            model, refined = self._refined(model, self.refiner, candidates, workers)
            result = self._score(held, refined)
            model = replace(
                model, threshold=score_thresholds.best_threshold(result, *score_thresholds.PROBABILITY)
            )
        return replace(model, card={"held_out": _summary(result, len(held), rendered)})

    def _score(self, held: Sequence[TrainingImage], found: Sequence[Detections]) -> LabelResult | None:
        if not held:
            return None
        config = self.training_set.config
        truth = replace(self.truth, pictures=tuple(self.truth.pictures[image.number] for image in held))
        results = Dataset(
            tuple(replace(picture, objects=own) for picture, own in zip(truth, found, strict=True))
        )
        coarse = not any(image.targets.exact_azimuths.any() for image in held)
        return evaluate(
            truth, results, label=config.label, symmetry=config.symmetry, bins=4 if coarse else 8
        )[config.label]

    def _refined(
        self, model: Model, kind: Kind, candidates: dict[int, Detections], workers: Workers
    ) -> tuple[Model, list[Detections]]:
        config, images = self.training_set.config, self.training_set.images
        seen = self.training_set.available(with_held_out=False)
        pixels = sum(image.pixels for image in seen) * model.max_scale**2
        sample = seen[:: math.ceil(pixels / 1e6 / SCANNED_MEGAPIXELS)]
        quick = ClassDetector(with_cascade(model, self.training_set, workers), fast=True)
        for image, own in zip(sample, workers.map(partial(_search, quick, kind), sample), strict=True):
            candidates[image.number] = own
        refiner_weights, refined = fit_refiner(
            model,
            kind,
            _pictures(images),
            [candidates.get(image.number) for image in images],
            np.array([image.held_out for image in images]),
            mirror=config.mirror,
            seed=config.seed,
            workers=workers,
            memory=self.memory,
            overlap=usual_protocol(self.truth).overlap(config.label),
            rendered=all(image.rendered for image in images if len(image.targets)),
        )
        return replace(model, refiner_weights=refiner_weights), refined


def with_cascade(model: Model, training_set: TrainingSet, workers: Workers) -> Model:
    photos = [image for image in training_set.images if not image.rendered and len(image.targets)]
    pictures = _pictures(photos or training_set.images)
    return replace(
        model, cascade=learn_cascade(model, Dataset(pictures), workers=workers, seed=training_set.config.seed)
    )


def _pictures(images: Sequence[TrainingImage]) -> tuple[Picture, ...]:
    return tuple(Picture(str(image.path), image.path, image.occupied, image.size) for image in images)


def _search(class_detector: ClassDetector, refiner: Kind | None, image: TrainingImage) -> Detections:
    """The candidates that the refiner would get, or without one the detections."""
    planar = image.planar()
    hits = class_detector.hits(planar, _EVERYTHING)
    if not refiner:
        return class_detector.postprocess(planar, hits, _EVERYTHING)
    return class_detector.propose(planar, hits, refiner).detections


def _summary(result: LabelResult | None, pictures: int, rendered: bool) -> dict[str, Any] | None:
    if result is None:
        _log.info("Nothing was held out, so accuracy is not measured.")
        return None
    figures = {name: round(value, 1) for name in HEADLINES if (value := getattr(result, name)) is not None}
    shown = ", ".join(f"{HEADLINES[name]} {figure_text(value)}" for name, value in figures.items())
    kind = "renderings" if rendered else "photos"
    _log.info(
        "On %d held-out %s with %d objects (%s): %s.",
        pictures,
        kind,
        result.objects,
        result.protocol.name,
        shown,
    )
    return {kind: pictures, "objects": result.objects, "protocol": result.protocol.name, **figures}
