"""Measuring a model on the held-out pictures, which sets its threshold and calibrates its refiner."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from dpm3d.datasets.dataset import Dataset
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
from dpm3d.training.postfit.cascade_thresholds import with_cascade
from dpm3d.training.postfit.interpolation_bias import with_interpolation_bias
from dpm3d.training.postfit.score_thresholds import best_threshold, with_min_score
from dpm3d.training.refiner.fitting import fit_refiner
from dpm3d.training.refiner.samples import RefinerImage

_EVERYTHING = DetectionFilter(-math.inf)
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Validation:
    """The step that fits all that needs unseen images, and puts the held-out accuracy on the card."""

    training_set: TrainingSet
    ground_truth: Dataset
    """The labels as they were given, with a record for each training image."""
    refiner_bytes: int

    def __call__(self, model: Model, workers: Workers) -> Model:
        images, config = self.training_set.images, self.training_set.setup.config
        held, postfit = [image for image in images if image.held_out], config.postfit
        model = with_min_score(with_interpolation_bias(model, images, workers), images, postfit, workers)
        found = list(workers.map(partial(_search, ClassDetector(model), config.refiner_kind), held))
        result = self._score(
            held, [each[non_max_suppression(each.boxes, each.scores, model.nms)] for each in found]
        )
        rendered = any(image.rendered for image in held)
        score_range = postfit.rendered_score_threshold if rendered else postfit.score_threshold
        model = replace(model, threshold=best_threshold(result, *score_range))
        if config.refiner_kind:
            proposals = {image.number: each for image, each in zip(held, found, strict=True)}
            model, refined = self._with_refiner(model, config.refiner_kind, proposals, workers)
            result = self._score(held, refined)
            model = replace(model, threshold=best_threshold(result, *postfit.probability_threshold))
        return replace(model, card={"held_out": _summary(result, len(held), rendered)})

    def _score(self, held: Sequence[TrainingImage], found: Sequence[Detections]) -> LabelResult | None:
        if not held:
            return None
        setup = self.training_set.setup
        truth = replace(
            self.ground_truth, pictures=tuple(self.ground_truth.pictures[image.number] for image in held)
        )
        results = Dataset(
            tuple(replace(picture, objects=each) for picture, each in zip(truth, found, strict=True))
        )
        coarse = not any(image.targets.exact_azimuths.any() for image in held)
        return evaluate(truth, results, label=setup.label, symmetry=setup.symmetry, bins=4 if coarse else 8)[
            setup.label
        ]

    def _with_refiner(
        self, model: Model, kind: Kind, proposals: dict[int, Detections], workers: Workers
    ) -> tuple[Model, list[Detections]]:
        """`proposals` are the held-out images', by number. A sample of the other images adds more."""
        setup, learned = self.training_set.setup, self.training_set.available(use_held_out=False)
        pixels = sum(image.pixels for image in learned) * model.max_scale**2
        sample = learned[:: math.ceil(pixels / 1e6 / setup.config.refiner.scanned_megapixels)]
        fast = ClassDetector(with_cascade(model, self.training_set, workers), fast=True)
        for image, found in zip(sample, workers.map(partial(_search, fast, kind), sample), strict=True):
            proposals[image.number] = found
        refiner_weights, refined = fit_refiner(
            model,
            kind,
            [RefinerImage(image, proposals.get(image.number)) for image in self.training_set.images],
            setup.config.refiner,
            mirror=setup.mirror,
            seed=setup.config.seed,
            workers=workers,
            memory=self.refiner_bytes,
            iou_threshold=usual_protocol(self.ground_truth).overlap(setup.label),
        )
        return replace(model, refiner_weights=refiner_weights), refined


def _search(class_detector: ClassDetector, refiner: Kind | None, image: TrainingImage) -> Detections:
    """The proposals that the refiner would get, or without one the detections."""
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
