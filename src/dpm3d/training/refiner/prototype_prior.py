"""For a class that was only rendered: a penalty on crops whose features lie far from its mean.

Renderings differ from background photos in so many ways that a head takes any shiny lump for the object.
The line from the negatives' mean to the objects' mean keeps to what they show.

A mesh that is the object itself gets no penalty: its renderings hold distractors, and in a cluttered photo
the mean says little.
"""

from collections.abc import Iterable

import numpy as np

from dpm3d.arrays import Array, Mask
from dpm3d.inference.refiner.crops import QUANTIZATION_SCALE
from dpm3d.model.refiner_weights import BOX_FEATURES, IOU_LOGITS, OUTPUTS
from dpm3d.networks import dinov2
from dpm3d.training.config import RefinerConfig
from dpm3d.training.refiner.optimizer import Mlp

_LAST_LAYER_MEAN = slice(-BOX_FEATURES - dinov2.WIDTH, -BOX_FEATURES)
"""Among the inputs."""


def with_prototype_prior(
    mlp: Mlp, inputs: Array, targets: Array, rendered: Mask, labels: Iterable[int], config: RefinerConfig
) -> Mlp:
    """Adds a hidden unit for each such class among `labels`. `rendered` marks the samples of renderings."""
    features, (hidden, output) = inputs[:, _LAST_LAYER_MEAN], mlp
    for label in labels:
        iou_labels = targets["iou_labels"][:, label, 0]
        positives, negatives = iou_labels > 0.9, (iou_labels < 0.1) & ~rendered
        if not (positives.any() and negatives.any() and rendered[positives].all()):
            continue
        start, end = (features[rows].mean(axis=0) / QUANTIZATION_SCALE for rows in (negatives, positives))
        axis = (end - start) / np.sum((end - start) ** 2)
        unit, penalty = np.zeros(len(hidden)), np.zeros((output.shape[1] // OUTPUTS, OUTPUTS))
        unit[:-1][_LAST_LAYER_MEAN], unit[-1] = -axis, start @ axis + config.prototype_margin
        penalty[1 + label, IOU_LOGITS] = -config.prototype_weight
        hidden, output = np.column_stack([hidden, unit]), np.insert(output, -1, penalty.ravel(), axis=0)
    return Mlp(hidden, output)
