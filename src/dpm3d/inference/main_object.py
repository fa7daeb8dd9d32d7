"""A picture's main object: the one that is both likely and large. A small copy of the picture shows it."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from dpm3d.arrays import Floats, Ints
from dpm3d.model.model import Model
from dpm3d.structures import boxes
from dpm3d.structures.detections import Detections

_LEAST_SIDE = 384
_SMALLEST_SHARE = 1 / 8
"""Of the picture's longer side: the size of the smallest object that must still be found."""
_MAX_CANDIDATES = 3
_MIN_RELATIVE_PROMINENCE = 0.3
_MARGIN_SHARPNESS = 4
"""Turns the score of a model without a refiner, less its threshold, into a logit."""


def search_side(models: Sequence[Model]) -> int:
    """The longer side to shrink a picture to. A model that finds only large objects is given more pixels."""
    sizes = (
        np.median([math.sqrt(math.prod(view.size)) for view in model.views])
        * model.features.cell
        / model.max_scale
        for model in models
    )
    return max(_LEAST_SIDE, round(max(sizes) / _SMALLEST_SHARE))


def candidates(found_boxes: Floats, probabilities: Floats) -> Ints:
    """The few rows that may be the main object, the most prominent first."""
    prominences = probabilities * np.sqrt(boxes.areas(found_boxes).clip(1))
    rows = np.argsort(-prominences, kind="stable")[:_MAX_CANDIDATES]
    return rows.compress(prominences[rows] >= _MIN_RELATIVE_PROMINENCE * prominences.max(initial=0))


def most_prominent(found: Detections, models: Sequence[Model]) -> Detections:
    probabilities = found.scores.copy()
    for model in models:
        if not model.refiner_weights:
            own = found.labels == model.label
            probabilities[own] = expit(_MARGIN_SHARPNESS * (found.scores[own] - model.threshold))
    return found[candidates(found.boxes, probabilities)[:1]]


def enlarged(found: Detections, searched: tuple[int, int], full: tuple[int, int]) -> Detections:
    """From the pixels of the copy to those of the picture."""
    zoom = np.divide(full, searched)
    return replace(
        found,
        boxes=boxes.clip(found.boxes * np.tile(zoom, 2), *full),
        parts=found.parts * np.tile(zoom, 2),
        cuboids=found.cuboids * zoom,
    )
