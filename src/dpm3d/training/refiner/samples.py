"""The heads' training samples: crops of jittered ground-truth boxes and proposals."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from dpm3d.arrays import Array, Floats
from dpm3d.inference.refiner.crops import Cropper
from dpm3d.inference.refiner.heads import ELEVATION_UNIT, encode_deltas, mirrored_deltas
from dpm3d.model.refiner_weights import CropPca
from dpm3d.structures import boxes
from dpm3d.structures.detections import Detections
from dpm3d.training.config import RefinerConfig
from dpm3d.training.data.training_image import TrainingImage
from dpm3d.training.refiner.ground_truth import MATCH_IOU, GroundTruth

TARGET = np.dtype(
    [
        ("deltas", "f4", 4),
        ("iou_labels", "f4", 2),
        ("elevation", "f4"),
        ("azimuth", "f4"),
        ("tolerance", "f4"),
        ("image", "i4"),
    ]
)
"""A NaN target adds no loss."""
_IOU_THRESHOLDS = (MATCH_IOU, 0.72)
"""Each IoU logit has a soft label: whether the IoU is above its threshold."""
_IOU_SOFTNESS = 0.04


class RefinerImage(NamedTuple):
    image: TrainingImage
    found: Detections | None
    """The first stage's proposals, or None if the image was not scanned."""

    @property
    def proposals(self) -> Detections:
        return self.found or Detections()


class SamplingQuota(NamedTuple):
    """How many samples to draw from one image."""

    number: int
    source: RefinerImage
    around_objects: int
    around_proposals: int


def draw_samples(
    encoding: CropPca, config: RefinerConfig, mirror: bool, seed: int, quota: SamplingQuota
) -> tuple[Array, Array]:
    """The inputs and the targets."""
    random, image = np.random.default_rng([seed, quota.number]), quota.source.image
    windows = np.vstack(
        [
            _jittered(image.targets.boxes, quota.around_objects, config.object_jitter, random),
            _jittered(quota.source.proposals.boxes, quota.around_proposals, config.proposal_jitter, random),
        ]
    )
    windows = boxes.clip(windows, *image.size)
    windows = windows[boxes.sizes(windows).min(axis=1) >= 1]
    flipped = mirror & (random.random(len(windows)) < 0.5)
    targets = _targets(GroundTruth.of(image), windows, config.regression_iou)
    targets["image"] = quota.number
    targets["deltas"][flipped] = mirrored_deltas(targets["deltas"][flipped])
    targets["azimuth"][flipped] *= -1
    return Cropper(image.planar()).inputs(encoding, windows, flipped[:, None]), targets


def _jittered(
    sources: Floats, count: int, spread: tuple[float, float], random: np.random.Generator
) -> Floats:
    """`count` boxes, from each source in turn."""
    windows = np.resize(sources, (count, 4))
    noise = random.normal(size=(count, 4)) * random.uniform(*spread, (count, 1))
    jittered: Floats = windows + noise * np.tile(boxes.sizes(windows), 2)
    return jittered


def _targets(truth: GroundTruth, windows: Floats, regression_iou: float) -> Array:
    targets = np.full(len(windows), np.array((np.nan, np.nan, np.nan, np.nan, 0, 0), TARGET))
    matched, ious = truth.nearest(windows)
    movable, positive = ious >= regression_iou, ious >= MATCH_IOU
    counted = positive | ~truth.ignores(windows)
    targets["iou_labels"][counted] = expit((ious[counted, None] - _IOU_THRESHOLDS) / _IOU_SOFTNESS)
    targets["deltas"][movable] = encode_deltas(windows[movable], truth.objects.boxes[matched[movable]])
    seen = truth.objects[matched[positive]]
    targets["elevation"][positive] = seen.elevations / ELEVATION_UNIT
    targets["azimuth"][positive], targets["tolerance"][positive] = seen.azimuths, seen.azimuth_tolerances
    return targets
