"""Calibrating the refiner's heads on images that they have not seen.

One rule holds for every head: it is used only if it lowers its validation loss, against the first stage
alone, by more than a standard error. Weights that combine the two are MAP estimates under a Gaussian prior.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logsumexp

from dpm3d.arrays import Floats, Mask
from dpm3d.inference.nms import non_max_suppression
from dpm3d.inference.refiner import azimuth_density
from dpm3d.inference.refiner.heads import ELEVATION_UNIT
from dpm3d.inference.refiner.refiner import HeadOutputs
from dpm3d.model.model import Model, NmsConfig
from dpm3d.model.refiner_weights import ELEVATION, OUTPUTS, SCORE_FEATURES, HeadCalibration
from dpm3d.structures import boxes
from dpm3d.structures.detections import Detections
from dpm3d.structures.objects import Objects
from dpm3d.training.refiner.ground_truth import MATCH_IOU, GroundTruth

_MIN_CASES = 12
_SCORE_PRIOR = np.array([0.0, 3.0, 0.0, 0.0])
"""The prior's mean, with the raw score counted from the model's threshold."""
_SCORE_PRIOR_PRECISION = 0.3
_MIN_WEIGHT = 0.1
"""Of the raw score, and of an azimuth head that is used."""


class ValidationSample(NamedTuple):
    truth: GroundTruth
    outputs: HeadOutputs
    rendered: bool


def boxes_improve(samples: Sequence[ValidationSample]) -> bool:
    matched, objects = _best_matches(samples)
    before, after = (_paired_ious(each, objects.boxes) for each in (matched.found.boxes, matched.boxes))
    return _is_gain(after - before)


def calibrate_heads(
    samples: Sequence[ValidationSample],
    score_samples: Sequence[ValidationSample],
    model: Model,
    *,
    moves_boxes: bool,
    iou_threshold: float,
    elevations: Floats,
) -> HeadCalibration:
    """`score_samples` are those on which the raw scores are unbiased. `elevations` are all the labels'."""
    return HeadCalibration(
        moves_boxes,
        _score_weights(score_samples, model, iou_threshold),
        _azimuth_weights(samples, model),
        _elevation_line(samples, float(np.median(elevations))) if len(elevations) else None,
    )


def _is_gain(gains: Floats) -> bool:
    """Whether the mean is more than a standard error above zero."""
    enough = len(gains) >= _MIN_CASES
    return enough and bool(gains.mean() > gains.std(ddof=1) / np.sqrt(len(gains)))


def _paired_ious(first: Floats, second: Floats) -> Floats:
    return np.array([boxes.pairwise_iou(a[None], b[None]).item() for a, b in zip(first, second, strict=True)])


def _best_matches(samples: Sequence[ValidationSample]) -> tuple[HeadOutputs, Objects]:
    """For each object that was found, before or after moving, its proposal with the best raw score."""
    matched, objects = [HeadOutputs(Detections(), np.empty((0, 4)), np.empty((0, OUTPUTS)))], []
    for truth, outputs, _ in samples:
        order = np.argsort(-outputs.found.scores, kind="stable")
        halfway = (outputs.found.boxes + outputs.boxes) / 2  # favours neither
        indices = truth.match(halfway[order], MATCH_IOU)
        matched.append(outputs.take(order[indices >= 0]))
        objects.append(truth.objects[indices[indices >= 0]])
    found, placed, rows = zip(*matched, strict=True)
    joined = HeadOutputs(Detections.concatenate(found), np.vstack(placed), np.vstack(rows))
    return joined, Objects.concatenate(objects)


def _score_weights(samples: Sequence[ValidationSample], model: Model, iou_threshold: float) -> Floats:
    prior = _SCORE_PRIOR - (_SCORE_PRIOR[1] * model.threshold, 0, 0, 0)
    features, is_true = _survivors(samples, prior, model.nms, iou_threshold)
    raw_only = _logistic_fit(features, is_true, prior, with_heads=False)
    with_heads = _logistic_fit(features, is_true, prior, with_heads=True)
    signs = np.where(is_true, 1, -1)
    gains = log_expit(signs * (features @ with_heads)) - log_expit(signs * (features @ raw_only))
    if is_true.sum() < _MIN_CASES or not _is_gain(gains):
        return raw_only
    # New weights let other boxes survive, and it is those that must be calibrated.
    return _logistic_fit(*_survivors(samples, with_heads, model.nms, iou_threshold), prior, with_heads=True)


def _survivors(
    samples: Sequence[ValidationSample], weights: Floats, nms: NmsConfig, iou_threshold: float
) -> tuple[Floats, Mask]:
    """The features of the detections that survive NMS and are not ignored, and which are true positives."""
    features: list[Floats] = [np.empty((0, SCORE_FEATURES))]
    labels: list[Mask] = [np.empty(0, bool)]
    for truth, outputs, _ in samples:
        kept = non_max_suppression(outputs.boxes, outputs.score_features @ weights, nms)
        is_true = truth.match(outputs.boxes[kept], iou_threshold) >= 0
        counted = is_true | ~truth.ignores(outputs.boxes[kept])
        features.append(outputs.score_features[kept[counted]])
        labels.append(is_true[counted])
    return np.vstack(features), np.concatenate(labels)


def _logistic_fit(features: Floats, is_true: Mask, prior: Floats, with_heads: bool) -> Floats:
    def loss(weights: Floats) -> tuple[float, Floats]:
        logits, offset = features @ weights, weights - prior
        value = (
            _SCORE_PRIOR_PRECISION * offset @ offset / 2 - log_expit(np.where(is_true, logits, -logits)).sum()
        )
        return value, _SCORE_PRIOR_PRECISION * offset + (expit(logits) - is_true) @ features

    head = (0, None if with_heads else 0)
    bounds = [(None, None), (_MIN_WEIGHT, None), head, head]
    weights: Floats = minimize(loss, prior, jac=True, bounds=bounds).x
    return weights


def _azimuth_weights(samples: Sequence[ValidationSample], model: Model) -> Floats | None:
    """Weights of the head's log density, and of the cosines to the view and to its axis.

    The prior trusts head and view alike, and takes a view's axis to be right within half the views' spacing.
    A weight is fitted only to labels that can measure it: those of photos, and for the axis exact ones.
    """
    prior = np.array([1, 1, (len({view.azimuth for view in model.views}) / (2 * np.pi)) ** 2])
    photos = _posed_matches([sample for sample in samples if not sample.rendered])
    photo_nll = _azimuth_nll(*photos, model.symmetry)
    axis_bounds = (0, None) if photos[1].exact_azimuths.any() else (prior[2], prior[2])

    def fitted(head_bounds: tuple[float, float | None]) -> Floats:
        def loss(weights: Floats) -> float:
            return float(photo_nll(weights).sum() + ((weights - prior) ** 2).sum() / 2)

        weights: Floats = minimize(loss, prior, bounds=[head_bounds, (0, None), axis_bounds]).x
        return weights

    with_head, without_head = fitted((_MIN_WEIGHT, None)), fitted((0, 0))
    nll = _azimuth_nll(*_posed_matches(samples), model.symmetry)
    if _is_gain(nll(without_head) - nll(with_head)):
        return with_head
    return without_head if model.knows_azimuths else None


def _posed_matches(samples: Sequence[ValidationSample]) -> tuple[HeadOutputs, Objects]:
    matched, objects = _best_matches(samples)
    posed = np.flatnonzero(np.isfinite(objects.azimuths))
    return matched.take(posed), objects[posed]


def _azimuth_nll(matched: HeadOutputs, objects: Objects, symmetry: int) -> Callable[[Floats], Floats]:
    """Each label's negative log likelihood, as a function of the weights."""
    features = matched.azimuth_features(symmetry)
    log_targets = np.log(azimuth_density.soft_targets(objects.azimuths, objects.azimuth_tolerances, symmetry))

    def nll(weights: Floats) -> Floats:
        logits = features @ weights
        return np.asarray(logsumexp(logits, axis=1) - logsumexp(logits + log_targets, axis=1))

    return nll


def _elevation_line(samples: Sequence[ValidationSample], median: float) -> tuple[float, float]:
    """The slope and intercept from the head's output to degrees: the head itself, or else the median."""
    matched, objects = _best_matches(samples)
    known = np.isfinite(objects.elevations)
    true, estimates = objects.elevations[known], matched.outputs[known, ELEVATION] * ELEVATION_UNIT
    is_better = _is_gain(np.abs(true - median) - np.abs(true - estimates))
    return (ELEVATION_UNIT, 0.0) if is_better else (0.0, median)
