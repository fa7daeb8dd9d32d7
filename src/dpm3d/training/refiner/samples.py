"""The heads' training samples: crops of jittered ground-truth boxes and proposals."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from dpm3d.arrays import Array, Floats, Mask
from dpm3d.features.extractor import Extractor
from dpm3d.inference.refiner.heads import ELEVATION_UNIT, encode_deltas, encode_rolls, mirrored_deltas
from dpm3d.inference.refiner.proposals import Proposals
from dpm3d.model.refiner_weights import CropPca, input_count
from dpm3d.runtime.workers import Workers
from dpm3d.structures import boxes
from dpm3d.structures.objects import Objects
from dpm3d.training.config import DegradationConfig, HeadConfig
from dpm3d.training.data.training_image import TrainingImage
from dpm3d.training.data.training_set import merged
from dpm3d.training.refiner.degradation import DegradingCropper
from dpm3d.training.refiner.ground_truth import MATCH_IOU, GroundTruth

_IOU_THRESHOLDS = (MATCH_IOU, 0.72)
"""Each IoU logit has a soft label: whether the IoU is above its threshold."""
_IOU_SOFTNESS = 0.04


def target_dtype(classes: int) -> np.dtype[np.void]:
    """A NaN target adds no loss. All but the IoU labels are of the nearest object, whose class is `label`.

    `phase` and `tolerance` are the azimuth's, times the class's symmetry. With `side_only`, the label is
    coarse where others of its class are exact.
    """
    numbers = [(name, "f4") for name in ("elevation", "phase", "tolerance")]
    return np.dtype(
        [
            ("deltas", "f4", 4),
            ("roll", "f4", 2),
            ("iou_labels", "f4", (classes, 2)),
            *numbers,
            ("side_only", "?"),
            ("label", "i4"),
            ("image", "i4"),
        ]
    )


class RefinerImage(NamedTuple):
    image: TrainingImage
    """With the objects of all classes."""
    truths: tuple[GroundTruth | None, ...]
    """For each class, or None if the image is not labelled for it."""
    proposals: Proposals | None
    """None if the image was not scanned."""


def refiner_images(
    images_by_class: Sequence[Sequence[TrainingImage]], proposals: Mapping[int, Proposals]
) -> list[RefinerImage]:
    """`proposals` are by image number. A rendering of one class is a negative for the others."""
    truths = [{image.number: GroundTruth.of(image) for image in images} for images in images_by_class]
    return [
        RefinerImage(
            image,
            tuple(own.get(image.number, _NOTHING if image.rendered else None) for own in truths),
            proposals.get(image.number),
        )
        for image in merged(images_by_class)
    ]


_NOTHING = GroundTruth(Objects(), Objects())


class _Quota(NamedTuple):
    position: int
    source: RefinerImage
    negatives: Floats
    around_objects: int
    around_negatives: int


@dataclass(frozen=True)
class Sampler:
    encodings: tuple[CropPca, ...]
    features: Extractor
    symmetries: tuple[int, ...]
    config: HeadConfig
    degradation: DegradationConfig
    mirror: bool
    seed: int

    def draw(
        self, images: Sequence[RefinerImage], negatives: Sequence[Floats], memory: int, workers: Workers
    ) -> tuple[Array, Array]:
        """The inputs and targets. `negatives` holds each image's boxes from the stage before, best first."""
        dtype, width = target_dtype(len(self.symmetries)), input_count(self.encodings)
        counts = np.array([[len(truth.objects) if truth else 0 for truth in each.truths] for each in images])
        weights = counts.sum(axis=0).clip(1) ** -self.config.class_balance
        total = min(self.config.samples * math.sqrt(counts.sum()), memory // (width + dtype.itemsize))
        by_image = np.array([self._object_weights(weights, each).sum() for each in images])
        around_objects = _apportion(by_image, (1 - self.config.proposal_share) * total)
        around_negatives = _apportion(np.array([*map(len, negatives)]), self.config.proposal_share * total)
        quotas = map(
            _Quota, range(len(images)), images, negatives, around_objects, around_negatives, strict=True
        )
        inputs, targets, count = np.empty((int(total), width), np.int8), np.empty(int(total), dtype), 0
        wanted = (quota for quota in quotas if quota.around_objects + quota.around_negatives)
        for new_inputs, new_targets in workers.map(partial(self._from_image, weights), wanted):
            rows = slice(count, count + len(new_inputs))
            inputs[rows], targets[rows], count = new_inputs, new_targets, rows.stop
        targets = targets[:count]
        exact = np.isfinite(targets["phase"]) & (targets["tolerance"] == 0)
        targets["side_only"] = np.isin(targets["label"], targets["label"][exact]) & ~exact
        return inputs[:count], targets

    def _from_image(self, class_weights: Floats, quota: _Quota) -> tuple[Array, Array]:
        random, (image, truths, _) = np.random.default_rng([self.seed, quota.position]), quota.source
        objects = np.vstack([np.empty((0, 4)), *(truth.objects.boxes for truth in truths if truth)])
        weights = self._object_weights(class_weights, quota.source)
        repeats = _apportion(weights, quota.around_objects, random.random())
        windows = np.vstack(
            [
                _jittered(objects.repeat(repeats, axis=0), self.config.object_jitter, random),
                _jittered(
                    np.resize(quota.negatives, (quota.around_negatives, 4)),
                    self.config.proposal_jitter,
                    random,
                ),
            ]
        )
        windows = boxes.clip(windows, *image.size)
        windows = windows[boxes.sizes(windows).min(axis=1) >= 1]
        flipped: Mask = self.mirror & (random.random(len(windows)) < 0.5)
        targets = self._targets(truths, windows)
        targets["image"] = quota.position
        targets["deltas"][flipped] = mirrored_deltas(targets["deltas"][flipped])
        targets["phase"][flipped] *= -1
        targets["roll"][flipped, 1] *= -1
        cropper = DegradingCropper(image.load(), self.features, self.degradation, random)
        return cropper.inputs(self.encodings, windows, flipped[:, None]), targets

    def _targets(self, truths: Sequence[GroundTruth | None], windows: Floats) -> Array:
        targets, best = np.zeros(len(windows), target_dtype(len(truths))), np.zeros(len(windows))
        for name in ("deltas", "iou_labels", "elevation", "roll", "phase"):
            targets[name] = np.nan
        for label, truth in enumerate(truths):
            if truth is None:
                continue
            if not (truth.objects or truth.ignored):
                targets["iou_labels"][:, label] = 0
                continue
            matched, ious = truth.nearest(windows)
            counted = (ious >= MATCH_IOU) | ~truth.ignores(windows)
            targets["iou_labels"][counted, label] = expit(
                (ious[counted, None] - _IOU_THRESHOLDS) / _IOU_SOFTNESS
            )
            rows = np.flatnonzero((ious >= self.config.regression_iou) & (ious > best))
            nearest, on_it = truth.objects[matched[rows]], np.where(ious[rows] >= MATCH_IOU, 1, np.nan)
            best[rows], targets["label"][rows] = ious[rows], label
            targets["deltas"][rows] = encode_deltas(windows[rows], nearest.boxes)
            targets["elevation"][rows] = on_it * nearest.elevations / ELEVATION_UNIT
            targets["roll"][rows] = encode_rolls(on_it * nearest.rolls)
            targets["phase"][rows] = on_it * nearest.azimuths * self.symmetries[label]
            targets["tolerance"][rows] = nearest.azimuth_tolerances * self.symmetries[label]
        return targets

    def _object_weights(self, class_weights: Floats, source: RefinerImage) -> Floats:
        """How often each object is sampled. Photos with an azimuth are the scarcest teachers."""
        weights, (coarse, exact) = [np.empty(0)], self.config.posed_weight
        for weight, truth in zip(class_weights, source.truths, strict=True):
            if truth:
                is_posed = np.isfinite(truth.objects.azimuths) & (not source.image.rendered)
                weights.append(
                    weight * np.where(is_posed, np.where(truth.objects.exact_azimuths, exact, coarse), 1)
                )
        return np.concatenate(weights)


def _apportion(weights: Floats, total: float, offset: float = 0.5) -> list[int]:
    """Whole numbers in proportion to the weights, by systematic sampling."""
    ends = np.floor(np.cumsum([0, *weights]) / (weights.sum() or 1) * int(total) + min(offset, 0.999))
    shares: list[int] = np.diff(ends).astype(int).tolist()
    return shares


def _jittered(windows: Floats, spread: tuple[float, float], random: np.random.Generator) -> Floats:
    noise = random.normal(size=windows.shape) * random.uniform(*spread, (len(windows), 1))
    jittered: Floats = windows + noise * np.tile(boxes.sizes(windows), 2)
    return jittered
