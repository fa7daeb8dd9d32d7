"""Hidden units that are fitted in closed form to a crop's mean token, and added to the second head.

The MLP leans on where things lie in the crop. The mean token says what the crop shows, wherever it lies.
"""

from collections.abc import Iterable

import numpy as np

from dpm3d.arrays import Array, Floats, Ints, Mask
from dpm3d.inference.refiner.crops import QUANTIZATION_SCALE
from dpm3d.model.refiner_weights import AZIMUTH, BOX_FEATURES, IOU_LOGITS, OUTPUTS
from dpm3d.networks import dinov2
from dpm3d.training.config import RefinerConfig
from dpm3d.training.refiner.optimizer import Mlp

_MEAN = slice(-BOX_FEATURES - dinov2.CHANNELS, -BOX_FEATURES)
_LAST_LAYER_MEAN = slice(-BOX_FEATURES - dinov2.WIDTH, -BOX_FEATURES)
"""Among the inputs."""
_OFFSET = 4.0
"""Keeps a unit above the ReLU's bend, so that it is linear."""


def with_front_rear_terms(
    mlp: Mlp, inputs: Array, targets: Array, rows: Ints, labels: Iterable[int], config: RefinerConfig
) -> Mlp:
    """Adds a ridge regression of the azimuth's cosine to each class's log density, as fitted to these rows.

    A front and a rear have much the same outline, and differ in what they carry, such as a grille.
    """
    posed = rows[np.isfinite(targets["phase"][rows])]
    for label in labels:
        if len(own := posed[targets["label"][posed] == label]) < 2:
            continue
        features = inputs[own, _MEAN] / np.float32(QUANTIZATION_SCALE)
        mean, cosines = features.mean(axis=0), np.cos(np.radians(targets["phase"][own]))
        features -= mean
        scatter = features.T @ features
        scatter += (config.front_rear_ridge * scatter.trace() / len(scatter) + 1e-6) * np.eye(len(scatter))
        axis = np.linalg.solve(scatter, cosines @ features)
        mlp = _with_unit(mlp, _MEAN, axis, _OFFSET - float(mean @ axis))
        column = (1 + label) * OUTPUTS + AZIMUTH.start
        mlp.output[-2:, column] += config.front_rear_weight * np.array([1, -_OFFSET])
    return mlp


def with_prototype_prior(
    mlp: Mlp, inputs: Array, targets: Array, rendered: Mask, labels: Iterable[int], config: RefinerConfig
) -> Mlp:
    """For each class that was only rendered, adds a penalty on crops that lie far from its mean.

    Renderings differ from background photos in so many ways that a head takes any shiny lump for the object.
    The line from the negatives' mean to the objects' mean keeps to what they show. `rendered` marks the
    samples of renderings.
    """
    features = inputs[:, _LAST_LAYER_MEAN]
    for label in labels:
        iou_labels = targets["iou_labels"][:, label, 0]
        positives, negatives = iou_labels > 0.9, (iou_labels < 0.1) & ~rendered
        if not (positives.any() and negatives.any() and rendered[positives].all()):
            continue
        start, end = (features[rows].mean(axis=0) / QUANTIZATION_SCALE for rows in (negatives, positives))
        axis = (end - start) / np.sum((end - start) ** 2)
        mlp = _with_unit(mlp, _LAST_LAYER_MEAN, -axis, float(start @ axis) + config.prototype_margin)
        mlp.output[-2, (1 + label) * OUTPUTS :][IOU_LOGITS] = -config.prototype_weight
    return mlp


def _with_unit(mlp: Mlp, inputs: slice, weights: Floats, bias: float) -> Mlp:
    """A copy with one more unit, the last, which feeds no output yet."""
    unit = np.zeros(len(mlp.hidden), mlp.hidden.dtype)
    unit[:-1][inputs], unit[-1] = weights, bias
    return Mlp(np.column_stack([mlp.hidden, unit]), np.insert(mlp.output, -1, 0, axis=0))
