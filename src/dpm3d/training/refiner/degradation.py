"""Augmentation of the second head's crops: they are partly hidden, badly exposed and blurred.

Labelled photos and renderings are mostly large and clear. A head that sees only those ties a poor picture to
whichever view happened to have one, and takes distant cars for rears.
"""

import cv2
import numpy as np
from numpy.random import Generator

from dpm3d.arrays import Floats, Pixels
from dpm3d.features.extractor import Extractor
from dpm3d.features.input_image import InputImage
from dpm3d.inference.refiner.crops import Cropper
from dpm3d.structures import boxes
from dpm3d.training.config import DegradationConfig

_MIN_SIDE = 8


class DegradingCropper(Cropper):
    def __init__(
        self, image: InputImage, features: Extractor, config: DegradationConfig, random: Generator
    ) -> None:
        super().__init__(image, features)
        self._config, self._random = config, random

    def network_input(self, crop: Pixels, roi: Floats) -> Pixels:
        config, random = self._config, self._random
        if random.random() >= config.share:
            return crop
        if random.random() < config.occluded_share:
            crop = _occluded(crop, random)
        gain, gamma, size = (
            np.exp(random.uniform(*np.log(each))) for each in (config.gain, config.gamma, config.object_size)
        )
        tones = 255 * (gain * np.linspace(0, 1, 256)).clip(max=1) ** gamma
        return _blurred(np.rint(tones).astype(np.uint8)[crop], roi, size)


def _occluded(crop: Pixels, random: Generator) -> Pixels:
    """A copy of the object stands in front of one side, as in a row of parked cars."""
    height, width, _ = crop.shape
    ys, xs = np.ogrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    x, y = random.integers(2) + random.uniform(-0.1, 0.1), random.uniform(0.5, 0.9)
    hidden = np.hypot((xs - x) / random.uniform(0.2, 0.45), (ys - y) / random.uniform(0.35, 0.6)) < 1
    return np.where(hidden[..., None], np.roll(crop, width // 2, axis=1), crop)


def _blurred(crop: Pixels, roi: Floats, size: float) -> Pixels:
    """As if the root of the box's area were `size` pixels, unless it is less already."""
    sides, full = np.maximum(boxes.sizes(roi), 1), crop.shape[1::-1]
    if (zoom := size / np.sqrt(sides.prod())) >= 1:
        return crop
    small = cv2.resize(
        crop, (zoom * sides).clip(_MIN_SIDE, full).astype(int).tolist(), interpolation=cv2.INTER_AREA
    )
    return np.asarray(cv2.resize(small, full), np.uint8)
