"""Calibrating the refiner's heads on images that they have not seen.

One rule holds for every head: it is used only if it lowers its validation loss, against the first stage
alone, by more than a standard error. Weights that combine the two are MAP estimates under a Gaussian prior.
Classes that share the heads share these weights too, since each alone may have few held-out objects.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logsumexp

from dpm3d.arrays import Floats, Mask
from dpm3d.inference.nms import non_max_suppression
from dpm3d.inference.refiner import azimuth_density
from dpm3d.inference.refiner.heads import ELEVATION_UNIT, decode_rolls
from dpm3d.inference.refiner.refiner import HeadOutputs
from dpm3d.model.model import Model
from dpm3d.model.refiner_weights import AZIMUTH_FEATURES, ELEVATION, ROLL, SCORE_FEATURES, HeadCalibration
from dpm3d.structures import boxes, viewpoints
from dpm3d.structures.objects import Objects
from dpm3d.training.config import TrainConfig
from dpm3d.training.refiner.ground_truth import MATCH_IOU, GroundTruth

_MIN_CASES = 12
_SCORE_PRIORS = {"hog": np.array([0.0, 3.0, 0.0, 0.0]), "deep": np.array([-1.0, 1.0, 0.7, 0.5])}
"""The prior's mean, with the raw score counted from the model's threshold. Photos give about these."""
_SCORE_PRIOR_PRECISION = 0.3
_MIN_WEIGHT = 0.1
"""Of the raw score, and of an azimuth head that is used."""
_MIN_UNCHECKED_LABELS, _MIN_ANGLE_SPREAD = 100, 4.0


class ValidationSample(NamedTuple):
    """One class in one image."""

    model: Model
    iou_threshold: float
    truth: GroundTruth
    outputs: HeadOutputs
    rendered: bool


def boxes_improve(samples: Sequence[ValidationSample]) -> bool:
    matched, objects = _best_matches(samples)
    before, after = (_paired_ious(each, objects.boxes) for each in (matched.proposals.boxes, matched.boxes))
    return _is_gain(after - before)


def calibrate_heads(
    samples: Sequence[ValidationSample],
    score_samples: Sequence[ValidationSample],
    models: Sequence[Model],
    objects: Sequence[Objects],
    config: TrainConfig,
    *,
    moves_boxes: bool,
) -> list[HeadCalibration]:
    """For each class. `score_samples` are those with unbiased raw scores. `objects` are all of each class."""
    has_photos = any(sample.truth.objects and not sample.rendered for sample in samples)
    prior = _SCORE_PRIORS[config.refiner_kind or "hog"]
    score = prior - (prior[1] * np.mean([model.threshold for model in models]), 0, 0, 0)
    if has_photos or config.refiner_kind != "deep":  # on renderings, the search alone seems all but perfect
        score = _score_weights(score_samples, score)
    azimuth, without_head = _azimuth_weights(samples, _azimuth_prior(has_photos, models, config))
    calibrations = []
    for model, labelled, tilt in zip(models, objects, _tilts(samples, models, objects), strict=True):
        posed = azimuth is not None and np.isfinite(labelled.azimuths).any()
        calibrations.append(
            HeadCalibration(
                moves_boxes,
                score,
                azimuth if posed else without_head if model.knows_azimuths else None,
                *tilt,
            )
        )
    return calibrations


def _is_gain(gains: Floats) -> bool:
    """Whether the mean is more than a standard error above zero."""
    enough = len(gains) >= _MIN_CASES
    return enough and bool(gains.mean() > gains.std(ddof=1) / np.sqrt(len(gains)))


def _paired_ious(first: Floats, second: Floats) -> Floats:
    return np.array([boxes.pairwise_iou(a[None], b[None]).item() for a, b in zip(first, second, strict=True)])


def _best_matches(samples: Sequence[ValidationSample]) -> tuple[HeadOutputs, Objects]:
    """For each object that was found, before or after moving, its proposal with the best raw score."""
    matched, objects = [], []
    for _, _, truth, outputs, _ in samples:
        if truth.objects:
            order = np.argsort(-outputs.proposals.scores, kind="stable")
            halfway = (outputs.proposals.boxes + outputs.boxes) / 2  # favours neither
            indices = truth.match(halfway[order], MATCH_IOU)
            matched.append(outputs.take(order[indices >= 0]))
            objects.append(truth.objects[indices[indices >= 0]])
    return HeadOutputs.joined(matched), Objects.concatenate(objects)


def _score_weights(samples: Sequence[ValidationSample], prior: Floats) -> Floats:
    features, is_true = _survivors(samples, prior)
    raw_only = _logistic_fit(features, is_true, prior, with_heads=False)
    with_heads = _logistic_fit(features, is_true, prior, with_heads=True)
    signs = np.where(is_true, 1, -1)
    gains = log_expit(signs * (features @ with_heads)) - log_expit(signs * (features @ raw_only))
    if is_true.sum() < _MIN_CASES or not _is_gain(gains):
        return raw_only
    # New weights let other boxes survive, and it is those that must be calibrated.
    return _logistic_fit(*_survivors(samples, with_heads), prior, with_heads=True)


def _survivors(samples: Sequence[ValidationSample], weights: Floats) -> tuple[Floats, Mask]:
    """The features of the detections that survive NMS and are not ignored, and which are true positives."""
    features: list[Floats] = [np.empty((0, SCORE_FEATURES))]
    labels: list[Mask] = [np.empty(0, bool)]
    for model, iou_threshold, truth, outputs, _ in samples:
        kept = non_max_suppression(outputs.boxes, outputs.score_features @ weights, model.nms)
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


def _azimuth_prior(has_photos: bool, models: Sequence[Model], config: TrainConfig) -> Floats:
    """Weights of the head's log density, and of the cosines to the view and to its axis.

    A head on HOG is trusted like the view, whose axis is taken to be right within half the views' spacing.
    A deep head is trusted alone, but less if it has seen only renderings, which make it overconfident.
    """
    if config.refiner_kind == "deep":
        return np.array([1.0 if has_photos else config.refiner.rendered_azimuth_weight, 0, 0])
    views = min(len({view.azimuth for view in model.views}) for model in models)
    return np.array([1, 1, (views / (2 * np.pi)) ** 2])


def _azimuth_weights(samples: Sequence[ValidationSample], prior: Floats) -> tuple[Floats | None, Floats]:
    """With the head, or None if that is no gain; and without it.

    A weight is fitted only to labels that can measure it: those of photos, and for the axis exact ones.
    """
    photos = [sample for sample in samples if not sample.rendered]
    photo_nll = _azimuth_nll(photos)
    axis_bounds = (0, None) if _best_matches(photos)[1].exact_azimuths.any() else (prior[2], prior[2])

    def fitted(mean: Floats, head_bounds: tuple[float, float | None]) -> Floats:
        def loss(weights: Floats) -> float:
            return float(photo_nll(weights).sum() + ((weights - mean) ** 2).sum() / 2)

        weights: Floats = minimize(loss, mean, bounds=[head_bounds, (0, None), axis_bounds]).x
        return weights

    with_head, without_head = fitted(prior, (_MIN_WEIGHT, None)), fitted(np.array([0, 1, prior[2]]), (0, 0))
    nll = _azimuth_nll(samples)
    return with_head if _is_gain(nll(without_head) - nll(with_head)) else None, without_head


def _azimuth_nll(samples: Sequence[ValidationSample]) -> Callable[[Floats], Floats]:
    """Each label's negative log likelihood, as a function of the weights."""
    phases = len(azimuth_density.PHASES)
    by_symmetry: list[tuple[Floats, Floats]] = [
        (np.empty((0, phases, AZIMUTH_FEATURES)), np.empty((0, phases)))
    ]
    for symmetry in sorted({sample.model.symmetry for sample in samples}):
        matched, objects = _best_matches([sample for sample in samples if sample.model.symmetry == symmetry])
        posed = np.isfinite(objects.azimuths)
        targets = azimuth_density.likelihoods(
            objects.azimuths[posed], objects.azimuth_tolerances[posed], symmetry
        )
        by_symmetry.append((matched.take(posed).azimuth_features(symmetry), np.log(targets)))
    features, log_targets = map(np.concatenate, zip(*by_symmetry, strict=True))

    def nll(weights: Floats) -> Floats:
        logits = features @ weights
        return np.asarray(logsumexp(logits, axis=1) - logsumexp(logits + log_targets, axis=1))

    return nll


def _tilts(
    samples: Sequence[ValidationSample], models: Sequence[Model], objects: Sequence[Objects]
) -> list[tuple[tuple[float, float] | None, bool]]:
    """For each class, the line from the head's output to its elevation, and whether its roll is measured."""
    matches = [_best_matches([each for each in samples if each.model is model]) for model in models]
    elevations = _angle_shares(
        [each.elevations for each in objects],
        [(truth.elevations, found.outputs[:, ELEVATION] * ELEVATION_UNIT) for found, truth in matches],
        shares=np.linspace(1.3, 0.3, 11),
    )
    rolls = _angle_shares(
        [each.rolls for each in objects],
        [(truth.rolls, decode_rolls(found.outputs[:, ROLL])) for found, truth in matches],
        shares=np.ones(1),
    )
    return [
        ((share * ELEVATION_UNIT, (1 - share) * usual) if share else None, roll_share > 0)
        for (share, usual), (roll_share, _) in zip(elevations, rolls, strict=True)
    ]


def _angle_shares(
    labels: Sequence[Floats], checks: Sequence[tuple[Floats, Floats]], shares: Floats
) -> list[tuple[float, float]]:
    """For each class, the best of the head's `shares` beside the median label, or 0; and that median.

    `checks` holds true and estimated angles. Where those are too few, as when only renderings have the
    angle, the head is used if many labels of varied angle taught it.
    """
    labels = [each[np.isfinite(each)] for each in labels]
    medians = [float(np.median(each)) if len(each) else np.nan for each in labels]
    offsets = np.hstack([viewpoints.difference(*pair) for pair in zip(checks, medians, strict=True)])
    true, estimated = offsets[:, np.isfinite(offsets[0])]
    if len(true) < _MIN_CASES:
        used = [
            float(len(each) >= _MIN_UNCHECKED_LABELS and each.std() > _MIN_ANGLE_SPREAD) for each in labels
        ]
    else:
        errors = viewpoints.distance(true, shares[:, None] * estimated)
        best = errors.mean(axis=1).argmin()
        share = float(shares[best]) * _is_gain(np.abs(true) - errors[best])
        used = [share if len(each) and np.ptp(each) > 1 else 0.0 for each in labels]
    return list(zip(used, medians, strict=True))
