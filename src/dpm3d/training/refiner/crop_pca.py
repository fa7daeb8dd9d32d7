"""The grid of a head's crops, and the PCA that reduces their cells."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Floats
from dpm3d.features.extractor import Extractor
from dpm3d.inference.refiner.crops import Cropper
from dpm3d.model.refiner_weights import CropPca, CropSource
from dpm3d.runtime.workers import Workers
from dpm3d.structures import boxes
from dpm3d.training.data.training_image import TrainingImage


class _Layout(NamedTuple):
    cells: int
    kept: int
    """Channels of a cell after projection."""


_LAYOUTS = {"hog": _Layout(120, 16), "pyramid": _Layout(42, 48), "dinov2 int8": _Layout(48, 256)}
"""`crop_projection.py` narrows the last."""
_IMAGES = 150
_WHITENING = 0.25
"""Each principal component is divided by its variance to this power. Full whitening would be 0.5."""


def fit_crop_pca(
    source: CropSource, features: Extractor, images: Sequence[TrainingImage], workers: Workers
) -> CropPca:
    """From the crops of a sample of the objects, on a grid that suits their median aspect ratio."""
    shown, layout = [image for image in images if image.targets], _LAYOUTS[source]
    aspect = np.median(np.divide(*boxes.sizes(np.vstack([image.targets.boxes for image in shown])).T))
    columns = round(math.sqrt(layout.cells * aspect.clip(1 / 2, 2)))
    grid, sample = (columns, round(layout.cells / columns)), shown[:: math.ceil(len(shown) / _IMAGES)]
    cells = np.vstack(list(workers.map(partial(_cells, source, features, grid), sample)))
    variances, axes = np.linalg.eigh(np.cov(cells.T))
    variances = np.maximum(variances[-layout.kept :], 1e-6)
    gains = variances**-_WHITENING
    axes = axes[:, -layout.kept :] * gains / np.sqrt(np.mean(variances * gains**2))
    scales = np.full(cells.shape[1], 1 / max(np.sqrt(cells.var(axis=0).mean()), 1e-3))
    return CropPca(source, grid, *(array.astype(np.float32) for array in (cells.mean(axis=0), axes, scales)))


def _cells(source: CropSource, features: Extractor, grid: tuple[int, int], image: TrainingImage) -> Floats:
    objects = image.targets.boxes[:2]
    flipped = np.arange(len(objects))[:, None] % 2 != image.number % 2
    cells = Cropper(image.load(), features).cells(source, grid, objects, flipped)
    return cells.reshape(-1, cells.shape[2])
