"""Fitting deep features: the projection from the network's channels to the few that the classes need.

It is reduced-rank ridge regression from a cell's features to which object the cell lies on, where on it, and
which way that object faces. Principal components fill the channels that this leaves over.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.linalg import eigh

from dpm3d.arrays import Floats, Ints, Mask
from dpm3d.features.deep import DeepFeatures, hypercolumns
from dpm3d.networks import resnet
from dpm3d.runtime.workers import Workers
from dpm3d.structures import boxes
from dpm3d.training.config import DeepConfig
from dpm3d.training.data.training_image import TrainingImage

_CELLS_PER_OBJECT, _BACKGROUND_CELLS, _MAX_OBJECTS = 40, 60, 8
_MIN_IMAGES, _IMAGES_PER_CLASS = 80, 24
_ODD_TARGETS = np.array([False, False, False, False, False, False, True, True, True])
"""Which of `_targets` change sign in a mirrored image."""


def fit_deep_features(
    images_by_class: Sequence[Sequence[TrainingImage]], max_scale: float, config: DeepConfig, workers: Workers
) -> DeepFeatures:
    """`max_scale` is the pyramid's."""
    scale = config.network_scale(max_scale)
    count = max(_IMAGES_PER_CLASS, _MIN_IMAGES // len(images_by_class))
    moments = []
    for images in images_by_class:
        shown = [image for image in images if image.targets and not image.held_out]
        empty = [image for image in images if not image.non_background and not image.held_out]
        sample = [*_spread(shown, count), *_spread(empty, max(count // 4 - len(images_by_class), 0))]
        cells, targets = map(np.vstack, zip(*workers.map(partial(_sample_cells, scale), sample), strict=True))
        targets -= targets.mean(axis=0)
        moments.append((cells.T @ cells / len(cells), cells.T @ targets / len(cells)))
    covariance = np.mean([each for each, _ in moments], axis=0, dtype=float)
    cross = np.stack([each for _, each in moments], axis=1)
    depth = config.depth_for(len(images_by_class))
    return DeepFeatures(*_projection(covariance, cross, depth, config), depth, scale)


def _spread(images: Sequence[TrainingImage], count: int) -> list[TrainingImage]:
    return [images[at] for at in np.linspace(0, len(images) - 1, min(count, len(images))).astype(int)]


def _sample_cells(scale: float, image: TrainingImage) -> tuple[Floats, Floats]:
    """Random cells on and around the objects and anywhere else, with their targets."""
    pixels, rng = image.load().pixels(scale), np.random.default_rng(image.number)
    stages = hypercolumns(resnet.stage_maps(pixels, image.is_excerpt), (pixels.shape[1], pixels.shape[0]))
    near = image.targets.boxes[:_MAX_OBJECTS].repeat(_CELLS_PER_OBJECT, axis=0)
    around = boxes.centres(near) + boxes.sizes(near) * rng.uniform(-0.7, 0.7, (len(near), 2))
    grid = np.array(stages[0].shape[1::-1])
    places = np.vstack([around / image.size, rng.random((_BACKGROUND_CELLS, 2))])
    x, y = (places * grid).astype(int).clip(0, grid - 1).T
    points = (np.column_stack([x, y]) + 0.5) / grid * image.size
    return np.hstack([cells[y, x] for cells in stages]), _targets(image, points)


def _targets(image: TrainingImage, points: Floats) -> Floats:
    """For points on an object: 1, then terms of their place (u, v) in its box and of its azimuth."""
    objects, targets = image.targets, np.zeros((len(points), len(_ODD_TARGETS)), np.float32)
    for index in np.argsort(-boxes.areas(objects.boxes)):  # small objects are usually in front
        box, azimuth = objects.boxes[index], np.radians(objects.azimuths[index])
        u, v = (2 * (points - boxes.centres(box)) / boxes.sizes(box)).T
        facing = (
            np.nan_to_num([np.cos(azimuth), np.cos(2 * azimuth), np.sin(azimuth), np.sin(2 * azimuth)]) / 2
        )
        terms = np.broadcast_arrays(1, v, 1 - u**2, 1 - v**2, *facing[:2], u, *facing[2:])
        inside = (np.abs(u) < 1) & (np.abs(v) < 1)
        targets[inside] = np.column_stack(terms)[inside]
    return targets


def _projection(covariance: Floats, cross: Floats, depth: int, config: DeepConfig) -> tuple[Floats, Ints]:
    """The projection and its mirror order. `cross` is (network channels, classes, targets)."""
    odd = resnet.odd_channels()
    even_axes, odd_axes = (
        _axes(covariance, cross[..., side == _ODD_TARGETS], odd == side, config) for side in (0, 1)
    )
    columns, order = [], list[int]()
    for size, spare in ((depth, 1), (config.map_channels - depth, 0)):
        pairs = round(config.odd_share * size)
        even, even_axes = np.split(even_axes, [size - spare - pairs])
        negated, odd_axes = np.split(odd_axes, [pairs])
        # The sum and the difference of an even and an odd channel swap places in a mirrored image.
        sums, differences = (even[:pairs] + negated) / 2**0.5, (even[:pairs] - negated) / 2**0.5
        columns += [sums, differences, even[pairs:], np.zeros((spare, len(covariance)))]
        order += (len(order) + np.r_[pairs : 2 * pairs, :pairs, 2 * pairs : size]).tolist()
    projection = np.vstack(columns).T
    energy = np.trace(projection[:, :depth].T @ covariance @ projection[:, :depth])
    return np.ascontiguousarray(projection / np.sqrt(energy), np.float32), np.array(order)


def _axes(covariance: Floats, cross: Floats, channels: Mask, config: DeepConfig) -> Floats:
    """Rows: directions among some channels, those that explain most of the targets first."""
    own = covariance[np.ix_(channels, channels)]
    related = cross[channels].reshape(len(own), -1)
    explained = related @ related.T / cross.shape[1] + config.pca_weight * own @ own / np.linalg.norm(own, 2)
    values, vectors = eigh(explained, own + config.ridge * np.trace(own) / len(own) * np.eye(len(own)))
    axes = np.zeros((len(own), len(covariance)))
    axes[:, channels] = (vectors * np.abs(values) ** config.spectrum_power).T[::-1]
    return axes
