"""A model's two score thresholds: `min_score`, which comes before NMS, and the default for its output."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dpm3d.arrays import Floats
from dpm3d.inference.class_detector import DetectionFilter
from dpm3d.inference.pipeline import Pipeline
from dpm3d.metrics.results import LabelResult
from dpm3d.model.model import Model
from dpm3d.runtime.workers import Workers
from dpm3d.training.config import TrainConfig
from dpm3d.training.data.training_image import TrainingImage

_SAMPLED_MEGAPIXELS = 4


def with_min_score(
    model: Model, images: Sequence[TrainingImage], config: TrainConfig, workers: Workers
) -> Model:
    """The one that lets through enough hits for high recall, and no more, as each one costs time."""
    photos, postfit = [image for image in images if not image.rendered], config.postfit
    areas = np.array([image.pixels for image in photos]) * model.max_scale**2 / 1e6
    stride = int(np.clip(areas.sum() / _SAMPLED_MEGAPIXELS, 1, max(len(photos) // 5, 1)))
    lenient = replace(model, min_score=postfit.min_score[0])
    pipeline = Pipeline([lenient], awaits_refiner=bool(config.refiner_kind))
    scores = np.sort(
        np.concatenate([postfit.min_score[:1], *workers.map(partial(_scores, pipeline), photos[::stride])])
    )
    wanted = max(round(postfit.hits_per_megapixel * areas[::stride].sum()), 1)
    return replace(model, min_score=min(float(scores[-wanted:][0]), postfit.min_score[1]))


def best_threshold(result: LabelResult | None, least: float, most: float) -> float:
    """The one with the best F1, kept within a sensible range, since a few pictures can mislead."""
    if result is None or not result.matches.true.any():
        return (least + most) / 2
    true, false = np.cumsum(result.matches.true), np.cumsum(result.matches.false)
    last = int((true / (true + false + result.objects)).argmax())
    scores = np.append(result.matches.scores, least)
    return float(np.clip(scores[last : last + 2].mean(), least, most))


def _scores(pipeline: Pipeline, image: TrainingImage) -> Floats:
    return pipeline.hits(image.load(), DetectionFilter(-np.inf))[0]["score"].copy()
