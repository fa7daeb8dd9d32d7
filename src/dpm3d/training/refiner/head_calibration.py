"""Deciding, on pictures that the heads have not seen, how far to trust each of them."""

from collections.abc import Sequence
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
from dpm3d.structures import boxes, viewpoints
from dpm3d.structures.detections import Detections
from dpm3d.structures.objects import Objects
from dpm3d.training.refiner.ground_truth import LOOSE_FIT, Truth

_LEAST_CASES = 12
_STANDARD_ERRORS = 1.0
_USUAL_SCORE_WEIGHTS = np.array([0.0, 3.0, 0.0, 0.0])
"""What holds without evidence, with the raw score counted from the model's threshold."""
_LEAST_RAW_WEIGHT = 0.1
_PRIOR = 0.3
_FIRM_AXIS = 30.0
"""A weight that holds the azimuth within about 5° of the view, or of its opposite."""
_FROM_RENDERINGS = np.array([1.0, 1.0, 3.0])
"""Renderings flatter the azimuth head. On photos it does best as the view's equal."""


class Trial(NamedTuple):
    truth: Truth
    sightings: HeadOutputs


def boxes_improve(trials: Sequence[Trial]) -> bool:
    seen, objects = _best_sightings(trials)
    before, after = (_paired_overlaps(each, objects.boxes) for each in (seen.found.boxes, seen.boxes))
    return _is_gain(after - before)


def judge(
    trials: Sequence[Trial],
    calibrating: Sequence[Trial],
    model: Model,
    *,
    moves_boxes: bool,
    overlap: float,
    elevations: Floats,
    rendered: bool,
) -> HeadCalibration:
    """`calibrating` are the trials whose raw scores can be believed. `elevations` are all the labels."""
    seen, objects = _best_sightings(trials)
    azimuth = _azimuth_weights(seen, objects, model)
    if rendered and model.knows_azimuths and azimuth is not None and azimuth[0]:
        azimuth = _FROM_RENDERINGS
    return HeadCalibration(
        moves_boxes,
        _score_weights(calibrating, model, overlap),
        azimuth,
        _elevation_line(seen, objects, float(np.median(elevations))) if len(elevations) else None,
    )


def _is_gain(gains: Floats) -> bool:
    """Whether the mean is clearly above zero."""
    enough = len(gains) >= _LEAST_CASES
    return enough and bool(gains.mean() > _STANDARD_ERRORS * gains.std(ddof=1) / np.sqrt(len(gains)))


def _paired_overlaps(first: Floats, second: Floats) -> Floats:
    return np.array([boxes.pairwise_iou(a[None], b[None]).item() for a, b in zip(first, second, strict=True)])


def _best_sightings(trials: Sequence[Trial]) -> tuple[HeadOutputs, Objects]:
    """For each object that was found, before or after moving, its sighting with the best raw score."""
    seen, objects = [HeadOutputs(Detections(), np.empty((0, 4)), np.empty((0, OUTPUTS)))], []
    for truth, sightings in trials:
        order = np.argsort(-sightings.found.scores, kind="stable")
        halfway = (sightings.found.boxes + sightings.boxes) / 2  # favours neither
        partners = truth.claims(halfway[order], LOOSE_FIT)
        seen.append(sightings.take(order[partners >= 0]))
        objects.append(truth.objects[partners[partners >= 0]])
    found, placed, outputs = zip(*seen, strict=True)
    return HeadOutputs(
        Detections.concatenate(found), np.vstack(placed), np.vstack(outputs)
    ), Objects.concatenate(objects)


def _score_weights(trials: Sequence[Trial], model: Model, overlap: float) -> Floats:
    usual = _USUAL_SCORE_WEIGHTS - (_USUAL_SCORE_WEIGHTS[1] * model.threshold, 0, 0, 0)
    plain_cues, plain_right = _survivors(trials, usual, model.nms, overlap)
    plain = _logistic_fit(plain_cues, plain_right, usual, with_heads=False)
    mixed = _logistic_fit(plain_cues, plain_right, usual, with_heads=True)
    signs = np.where(plain_right, 1, -1)
    gains = log_expit(signs * (plain_cues @ mixed)) - log_expit(signs * (plain_cues @ plain))
    if plain_right.sum() < _LEAST_CASES or not _is_gain(gains):
        return plain
    # New weights let other boxes survive, and it is those that must be calibrated.
    return _logistic_fit(*_survivors(trials, mixed, model.nms, overlap), usual, with_heads=True)


def _survivors(
    trials: Sequence[Trial], weights: Floats, rule: NmsConfig, overlap: float
) -> tuple[Floats, Mask]:
    """The cues of the detections that survive suppression and are not excused, and which are right."""
    cues: list[Floats] = [np.empty((0, SCORE_FEATURES))]
    rights: list[Mask] = [np.empty(0, bool)]
    for truth, sightings in trials:
        kept = non_max_suppression(sightings.boxes, sightings.score_features @ weights, rule)
        right = truth.claims(sightings.boxes[kept], overlap) >= 0
        counted = right | ~truth.excuses(sightings.boxes[kept])
        cues.append(sightings.score_features[kept[counted]])
        rights.append(right[counted])
    return np.vstack(cues), np.concatenate(rights)


def _logistic_fit(cues: Floats, right: Mask, usual: Floats, with_heads: bool) -> Floats:
    def loss(weights: Floats) -> tuple[float, Floats]:
        odds, strayed = cues @ weights, weights - usual
        value = _PRIOR * strayed @ strayed / 2 - log_expit(np.where(right, odds, -odds)).sum()
        return value, _PRIOR * strayed + (expit(odds) - right) @ cues

    head = (0, None if with_heads else 0)
    bounds = [(None, None), (_LEAST_RAW_WEIGHT, None), head, head]
    weights: Floats = minimize(loss, usual, jac=True, bounds=bounds).x
    return weights


def _azimuth_weights(seen: HeadOutputs, objects: Objects, model: Model) -> Floats | None:
    known = np.flatnonzero(np.isfinite(objects.azimuths))
    seen, objects, symmetry = seen.take(known), objects[known], model.symmetry
    cues = seen.azimuth_features(symmetry)
    allowed = np.log(azimuth_density.soft_targets(objects.azimuths, objects.azimuth_tolerances, symmetry))

    def surprises(weights: Floats) -> Floats:
        densities = cues @ weights
        nats: Floats = logsumexp(densities, axis=1) - logsumexp(densities + allowed, axis=1)
        return nats

    def fitted(usual: Floats) -> Floats:
        def loss(weights: Floats) -> float:
            return float(surprises(weights).sum() + ((weights - usual) ** 2).sum() / 2)

        axis = (_FIRM_AXIS, _FIRM_AXIS) if usual[2] == _FIRM_AXIS else (0, None)
        bounds = [(0.1, None) if usual[0] else (0, 0), (0, None), axis]
        weights: Floats = minimize(loss, usual, bounds=bounds).x
        return weights

    def errors(estimates: Floats) -> Floats:
        beyond = viewpoints.distance(estimates, objects.azimuths, symmetry) - objects.azimuth_tolerances / 2
        damped: Floats = np.sqrt(beyond.clip(0))  # or a few reversals would decide everything
        return damped

    # Coarse labels cannot vouch for the head's angle, only for its side. A 3D model's views are exact.
    only_side = model.geometry is not None and not objects.exact_azimuths.any()
    mixed = fitted(np.array([1.0, 0, _FIRM_AXIS if only_side else 0]))
    if not model.knows_azimuths:
        chance = errors(np.arange(0, 360.0, 5)[:, None]).mean(axis=0)
        return (
            mixed if _is_gain(chance - errors(azimuth_density.estimate(cues @ mixed, symmetry)[0])) else None
        )
    gains = errors(seen.found.azimuths) - errors(azimuth_density.estimate(cues @ mixed, symmetry)[0])
    # Reversals are too few to prove a gain, so there it is enough that the head knows when to doubt.
    doubts_well = only_side and _is_gain(surprises(fitted(np.array([0.0, 1, _FIRM_AXIS]))) - surprises(mixed))
    return mixed if doubts_well or _is_gain(gains) else fitted(np.array([0.0, 1, 2]))


def _elevation_line(seen: HeadOutputs, objects: Objects, usual: float) -> tuple[float, float]:
    known = np.isfinite(objects.elevations)
    true, estimates = objects.elevations[known], seen.outputs[known, ELEVATION] * ELEVATION_UNIT
    return (
        (ELEVATION_UNIT, 0.0) if _is_gain(np.abs(true - usual) - np.abs(true - estimates)) else (0.0, usual)
    )
