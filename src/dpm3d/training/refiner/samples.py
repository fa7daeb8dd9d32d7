"""What the heads learn from: crops of jittered true boxes and of the search's candidates."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from dpm3d.arrays import Array, Floats
from dpm3d.features.planar_image import PlanarImage
from dpm3d.inference.refiner.crops import Cropper
from dpm3d.inference.refiner.heads import ELEVATION_UNIT, encode_deltas, mirrored_deltas
from dpm3d.io.images import read_image
from dpm3d.model.refiner_weights import CropPca
from dpm3d.structures import boxes
from dpm3d.structures.detections import Detections
from dpm3d.training.refiner.ground_truth import LOOSE_FIT, Truth

TARGET = np.dtype(
    [
        ("shifts", "f4", 4),
        ("fits", "f4", 2),
        ("elevation", "f4"),
        ("azimuth", "f4"),
        ("tolerance", "f4"),
        ("picture", "i4"),
    ]
)
"""NaN stands for what an example does not teach."""
_FIT_OVERLAPS = (LOOSE_FIT, 0.72)
_FIT_SOFTNESS = 0.04
_MOVABLE = 0.35
"""The least overlap from which a box learns to move to an object."""
_OBJECT_JITTER = (0.01, 0.2)
_CANDIDATE_JITTER = (0.0, 0.1)


class Study(NamedTuple):
    """A training picture."""

    path: Path
    truth: Truth
    candidates: Detections

    def planar(self) -> PlanarImage:
        return PlanarImage.of(read_image(self.path))


class Lesson(NamedTuple):
    """One picture's share of the examples."""

    picture: int
    study: Study
    around_objects: int
    around_candidates: int


def examples_of(encoding: CropPca, mirror: bool, seed: int, lesson: Lesson) -> tuple[Array, Array]:
    """The inputs and the targets."""
    random = np.random.default_rng([seed, lesson.picture])
    study, cropper = lesson.study, Cropper(lesson.study.planar())
    windows = np.vstack(
        [
            _jittered(study.truth.objects.boxes, lesson.around_objects, _OBJECT_JITTER, random),
            _jittered(study.candidates.boxes, lesson.around_candidates, _CANDIDATE_JITTER, random),
        ]
    )
    windows = boxes.clip(windows, *cropper.size)
    windows = windows[boxes.sizes(windows).min(axis=1) >= 1]
    flipped = mirror & (random.random(len(windows)) < 0.5)
    targets = _targets(study.truth, windows)
    targets["picture"] = lesson.picture
    targets["shifts"][flipped] = mirrored_deltas(targets["shifts"][flipped])
    targets["azimuth"][flipped] *= -1
    return cropper.inputs(encoding, windows, flipped[:, None]), targets


def _jittered(
    sources: Floats, count: int, spread: tuple[float, float], random: np.random.Generator
) -> Floats:
    """`count` boxes, from each source in turn."""
    windows = np.resize(sources, (count, 4))
    noise = random.normal(size=(count, 4)) * random.uniform(*spread, (count, 1))
    jittered: Floats = windows + noise * np.tile(boxes.sizes(windows), 2)
    return jittered


def _targets(truth: Truth, windows: Floats) -> Array:
    targets = np.full(len(windows), np.array((np.nan, np.nan, np.nan, np.nan, 0, 0), TARGET))
    partners, overlaps = truth.nearest(windows)
    movable, fitting = overlaps >= _MOVABLE, overlaps >= LOOSE_FIT
    judged = fitting | ~truth.excuses(windows)
    targets["fits"][judged] = expit((overlaps[judged, None] - _FIT_OVERLAPS) / _FIT_SOFTNESS)
    targets["shifts"][movable] = encode_deltas(windows[movable], truth.objects.boxes[partners[movable]])
    seen = truth.objects[partners[fitting]]
    targets["elevation"][fitting] = seen.elevations / ELEVATION_UNIT
    targets["azimuth"][fitting], targets["tolerance"][fitting] = seen.azimuths, seen.azimuth_tolerances
    return targets
