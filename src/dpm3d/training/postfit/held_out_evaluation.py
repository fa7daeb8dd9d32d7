"""Measuring models on the held-out pictures, which sets their thresholds and calibrates their refiner."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from dpm3d.datasets.dataset import Dataset
from dpm3d.inference.class_detector import DetectionFilter
from dpm3d.inference.pipeline import Pipeline, propose
from dpm3d.inference.refiner.proposals import Proposals
from dpm3d.metrics import evaluate
from dpm3d.metrics.protocols import usual_protocol
from dpm3d.metrics.results import HEADLINES, LabelResult, figure_text
from dpm3d.model.model import Model
from dpm3d.runtime.workers import Workers
from dpm3d.structures.detections import Detections
from dpm3d.training.data.training_image import TrainingImage
from dpm3d.training.data.training_set import TrainingSet, merged
from dpm3d.training.postfit.cascade_thresholds import with_cascade
from dpm3d.training.postfit.interpolation_bias import with_interpolation_bias
from dpm3d.training.postfit.score_thresholds import best_threshold, with_min_score
from dpm3d.training.refiner.fitting import RefinerClass, fit_refiner
from dpm3d.training.refiner.samples import refiner_images

_EVERYTHING = DetectionFilter(-math.inf)
_ON_PHOTOS = {
    True: "on VOC2007, ten car meshes give AP 59 and five chairs AP 29",
    False: "on VOC2007, ten car meshes give AP 43 and five chairs AP 7",
}
"""By whether the model uses a network. docs/results-3d.md has the method."""
_log = logging.getLogger(__name__)


class _Found(NamedTuple):
    detections: Detections
    proposals: Proposals


def validate(
    models: Sequence[Model], sets: Sequence[TrainingSet], refiner_bytes: int, workers: Workers
) -> list[Model]:
    """Fits all that needs unseen images, and puts each class's held-out accuracy on its card."""
    config, images = sets[0].setup.config, merged(each.images for each in sets)
    models = [
        with_min_score(with_interpolation_bias(model, each.images, workers), each.images, config, workers)
        for model, each in zip(models, sets, strict=True)
    ]
    pipeline = partial(Pipeline, awaits_refiner=bool(config.refiner_kind))
    found = _search(pipeline(models), [image for image in images if image.held_out], workers)
    detections = {number: each.detections for number, each in found.items()}
    models = [_measured(*pair, detections) for pair in zip(models, sets, strict=True)]
    if config.refiner_kind:
        learned = [image for image in images if not image.held_out]
        megapixels = sum(image.pixels for image in learned) * models[0].max_scale ** 2 / 1e6
        sample = learned[:: math.ceil(megapixels / config.refiner.scanned_megapixels)]
        fast = pipeline([with_cascade(*pair, workers) for pair in zip(models, sets, strict=True)], fast=True)
        found |= _search(fast, sample, workers)
        proposals = {number: each.proposals for number, each in found.items()}
        classes = [
            RefinerClass(model, usual_protocol(each.ground_truth).overlap(model.label), each.setup.one_object)
            for model, each in zip(models, sets, strict=True)
        ]
        weights, detections = fit_refiner(
            classes,
            refiner_images([each.images for each in sets], proposals),
            config,
            mirror=all(each.setup.mirror for each in sets),
            workers=workers,
            memory=refiner_bytes,
        )
        models = [
            _measured(replace(model, refiner_weights=own), each, detections)
            for model, own, each in zip(models, weights, sets, strict=True)
        ]
    for model, each in zip(models, sets, strict=True):
        _report(model, each, len(models) > 1)
    return list(models)


def _search(pipeline: Pipeline, images: Sequence[TrainingImage], workers: Workers) -> dict[int, _Found]:
    results = workers.map(partial(_search_image, pipeline), images)
    return {image.number: found for image, found in zip(images, results, strict=True)}


def _search_image(pipeline: Pipeline, source: TrainingImage) -> _Found:
    image = source.load()
    hits = pipeline.hits(image, _EVERYTHING)
    detections = pipeline.postprocess(image, hits, _EVERYTHING) if source.held_out else Detections()
    return _Found(detections, propose(pipeline.classes, image, hits))


def _measured(model: Model, training_set: TrainingSet, detections: Mapping[int, Detections]) -> Model:
    """With the threshold that suits these detections of the held-out images, and with their accuracy."""
    held, postfit = (
        [image for image in training_set.images if image.held_out],
        training_set.setup.config.postfit,
    )
    result = _score(training_set, held, detections) if any(image.targets for image in held) else None
    rendered = any(image.rendered for image in held)
    score_range = postfit.rendered_score_threshold if rendered else postfit.score_threshold
    threshold = best_threshold(
        result, *(postfit.probability_threshold if model.refiner_weights else score_range)
    )
    return replace(
        model, threshold=threshold, card={"held_out": result and _summary(result, len(held), rendered)}
    )


def _score(
    training_set: TrainingSet, held: Sequence[TrainingImage], detections: Mapping[int, Detections]
) -> LabelResult:
    setup, given = training_set.setup, training_set.ground_truth
    # Two data sets may use one name for different pictures.
    pictures = tuple(replace(given.pictures[image.number], name=str(image.number)) for image in held)
    results = (
        replace(picture, objects=detections[image.number])
        for picture, image in zip(pictures, held, strict=True)
    )
    coarse = not any(image.targets.exact_azimuths.any() for image in held)
    truth, bins = replace(given, pictures=pictures), 4 if coarse else 8
    return evaluate(truth, Dataset(tuple(results)), label=setup.label, symmetry=setup.symmetry, bins=bins)[
        setup.label
    ]


def _summary(result: LabelResult, pictures: int, rendered: bool) -> dict[str, Any]:
    figures = {name: round(value, 1) for name in HEADLINES if (value := getattr(result, name)) is not None}
    kind = "renderings" if rendered else "photos"
    return {kind: pictures, "objects": result.objects, "protocol": result.protocol.name, **figures}


def _report(model: Model, training_set: TrainingSet, name_class: bool) -> None:
    prefix, summary = f"{model.label}: " if name_class else "", model.card["held_out"]
    if not summary:
        _log.info("%sNothing was held out, so accuracy is not measured.", prefix)
        return
    kind = "renderings" if "renderings" in summary else "photos"
    figures = ", ".join(
        f"{title} {figure_text(summary[name])}" for name, title in HEADLINES.items() if name in summary
    )
    _log.info(
        "%sOn %d held-out %s with %d objects (%s): %s.",
        *(prefix, summary[kind], kind, summary["objects"], summary["protocol"], figures),
    )
    if kind == "renderings":
        meshes = len(training_set.meshes)
        _log.info(
            "%sThose show %s. Expect photos to do much worse: %s. A few labelled photos will measure it.",
            prefix,
            "meshes that it had not learned" if meshes > 1 else "other views of the one mesh that it learned",
            _ON_PHOTOS[training_set.setup.config.uses_networks],
        )
