"""Measuring a model on the held-out pictures, which sets its threshold and calibrates its refiner."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dpm3d.datasets.dataset import Dataset, Picture
from dpm3d.inference.bbox_regression import predicted_boxes
from dpm3d.inference.class_detector import Finder, Wanted
from dpm3d.inference.nms import suppress
from dpm3d.inference.refiner.proposals import choose_candidates
from dpm3d.metrics import evaluate
from dpm3d.metrics.protocols import usual_protocol
from dpm3d.metrics.results import HEADLINES, LabelResult, figure_text
from dpm3d.model.model import Model
from dpm3d.model.refiner_weights import Kind
from dpm3d.runtime.workers import Workers
from dpm3d.structures.detections import Detections
from dpm3d.training.data.training_image import Scene
from dpm3d.training.data.training_set import Course
from dpm3d.training.postfit import score_thresholds
from dpm3d.training.postfit.cascade_thresholds import learn_cascade
from dpm3d.training.postfit.interpolation_bias import with_bulge
from dpm3d.training.refiner.fitting import fit_refinement

SCANNED_MEGAPIXELS = 200
"""Of training pictures, whose candidates teach the refiner."""
_EVERYTHING = Wanted(-math.inf)
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Assessment:
    course: Course
    truth: Dataset
    """The labels as they were given, with a picture for each scene."""
    refiner: Kind | None
    memory: int

    def __call__(self, model: Model, workers: Workers) -> Model:
        held = [scene for scene in self.course.scenes if scene.held_out]
        model = with_bulge(model, self.course.scenes, workers)
        model = score_thresholds.with_floor(model, self.course.scenes, workers)
        searched = list(workers.map(partial(_search, Finder(model), self.refiner), held))
        result = self._score(
            held, [own[suppress(own.boxes, own.scores, model.suppression)] for own in searched]
        )
        rendered = any(scene.rendered for scene in held)
        model = replace(
            model,
            threshold=score_thresholds.best_threshold(
                result, *(score_thresholds.RAW_FROM_RENDERINGS if rendered else score_thresholds.RAW)
            ),
        )
        if self.refiner:
            candidates = {scene.number: own for scene, own in zip(held, searched, strict=True)}
            model, refined = self._refined(model, self.refiner, candidates, workers)
            result = self._score(held, refined)
            model = replace(
                model, threshold=score_thresholds.best_threshold(result, *score_thresholds.PROBABILITY)
            )
        return replace(model, card={"held_out": _summary(result, len(held), rendered)})

    def _score(self, held: Sequence[Scene], found: Sequence[Detections]) -> LabelResult | None:
        if not held:
            return None
        recipe = self.course.recipe
        truth = replace(self.truth, pictures=tuple(self.truth.pictures[scene.number] for scene in held))
        results = Dataset(
            tuple(replace(picture, objects=own) for picture, own in zip(truth, found, strict=True))
        )
        coarse = not any(scene.targets.exact_azimuths.any() for scene in held)
        return evaluate(
            truth, results, label=recipe.label, symmetry=recipe.symmetry, bins=4 if coarse else 8
        )[recipe.label]

    def _refined(
        self, model: Model, kind: Kind, candidates: dict[int, Detections], workers: Workers
    ) -> tuple[Model, list[Detections]]:
        recipe, scenes = self.course.recipe, self.course.scenes
        seen = self.course.available(with_held_out=False)
        pixels = sum(scene.pixels for scene in seen) * model.enlargement**2
        sample = seen[:: math.ceil(pixels / 1e6 / SCANNED_MEGAPIXELS)]
        quick = Finder(with_cascade(model, self.course, workers), fast=True)
        for scene, own in zip(sample, workers.map(partial(_search, quick, kind), sample), strict=True):
            candidates[scene.number] = own
        refinement, refined = fit_refinement(
            model,
            kind,
            _pictures(scenes),
            [candidates.get(scene.number) for scene in scenes],
            np.array([scene.held_out for scene in scenes]),
            mirror=recipe.mirror,
            seed=recipe.seed,
            workers=workers,
            memory=self.memory,
            overlap=usual_protocol(self.truth).overlap(recipe.label),
            rendered=all(scene.rendered for scene in scenes if len(scene.targets)),
        )
        return replace(model, refinement=refinement), refined


def with_cascade(model: Model, course: Course, workers: Workers) -> Model:
    photos = [scene for scene in course.scenes if not scene.rendered and len(scene.targets)]
    pictures = _pictures(photos or course.scenes)
    return replace(
        model, cascade=learn_cascade(model, Dataset(pictures), workers=workers, seed=course.recipe.seed)
    )


def _pictures(scenes: Sequence[Scene]) -> tuple[Picture, ...]:
    return tuple(Picture(str(scene.path), scene.path, scene.occupied, scene.size) for scene in scenes)


def _search(finder: Finder, refiner: Kind | None, scene: Scene) -> Detections:
    """The candidates that the refiner would get, or without one the detections."""
    raster = scene.raster()
    hits = finder.hits(raster, _EVERYTHING)
    if not refiner:
        return finder.finish(raster, hits, _EVERYTHING)
    found_boxes = predicted_boxes(finder.model, finder.scorer.stars, hits, scene.size)
    chosen = choose_candidates(found_boxes, hits["score"], refiner)
    return finder.describer.describe(hits.take(chosen), found_boxes[chosen])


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
