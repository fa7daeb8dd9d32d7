"""What the labels decide: a model's views, the scale to search at, and how close two objects may be."""

from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Floats
from dpm3d.limits import MAX_SCALE
from dpm3d.model.model import NmsConfig, View
from dpm3d.structures import boxes, viewpoints
from dpm3d.structures.objects import Objects
from dpm3d.training.config import TrainConfig
from dpm3d.training.data.training_image import TrainingImage

_AREAS = (40, 78)
"""The least and greatest box, in coarse cells."""
_SIDES = (3, 40)
_SMALL = 20
"""A template is the size of the object at this percentile."""
_USUAL_ENLARGEMENT = 2.0
_FEWEST_NEIGHBOURS = 8
_SURVIVING = 97
_OVERLAPS, _COVERAGE = (0.3, 0.5), 0.8
_ENOUGH_FOR_SCALE, _ENOUGH_FOR_SHAPE = 50, 200


class Templates(NamedTuple):
    views: tuple[View, ...]
    max_scale: float


def choose_templates(config: TrainConfig, images: list[TrainingImage], cell: int) -> Templates:
    """Photos know better than renderings how large objects are, and what shape if they show every side."""
    every = Objects.concatenate([image.targets for image in images])
    real = Objects.concatenate([image.targets for image in images if not image.rendered])
    max_scale = _enlargement(boxes.areas((real if len(real) >= _ENOUGH_FOR_SCALE else every).boxes) / cell**2)
    objects = real if real.exact_azimuths.sum() >= _ENOUGH_FOR_SHAPE else every
    sizes = boxes.sizes(objects.boxes) * max_scale / cell
    if config.method.start == "aspect":
        return Templates(_by_aspect(config, sizes), max_scale)
    return Templates(_by_viewpoint(config, objects, sizes), max_scale)


def choose_suppression(images: list[TrainingImage]) -> NmsConfig:
    """As strict as it can be while nearly all labelled objects would survive their neighbours."""
    own = (image.targets.boxes for image in images)
    overlaps = np.concatenate(
        [np.triu(boxes.pairwise_iou(each, each), 1).max(axis=1, initial=0) for each in own]
    )
    return NmsConfig(float(np.percentile(overlaps, _SURVIVING).clip(*_OVERLAPS)), _COVERAGE)


def _enlargement(areas: Floats) -> float:
    small, usual = np.sqrt(_AREAS[0] / np.percentile(areas, [_SMALL, 50])).tolist()
    if small > 1:
        return round(float(min(small, max(usual, _USUAL_ENLARGEMENT), MAX_SCALE)), 2)
    # Large objects are searched for down to about half the size of the small ones.
    return round(float(np.clip(2.5 * small, 0.02, 1)), 2)


def _by_aspect(config: TrainConfig, sizes: Floats) -> tuple[View, ...]:
    sides = (False, True) if config.mirror else (False,)
    count = min(max(config.views // len(sides), 1), len(sizes))
    groups = np.array_split(sizes[np.argsort(sizes[:, 0] / sizes[:, 1], kind="stable")], count)
    return tuple(View(root, side, _size_of(group)) for root, group in enumerate(groups) for side in sides)


def _by_viewpoint(config: TrainConfig, objects: Objects, sizes: Floats) -> tuple[View, ...]:
    spacing = 360 / config.symmetry / config.views
    pairs = config.method.pairs if config.mirror else "none"
    views: list[View] = []
    for index in range(config.views):
        azimuth, twin = index * spacing, -index % config.views
        if pairs == "mirror" and twin < index:
            views.append(View(twin, True, views[twin].size, azimuth))
            continue
        distances = viewpoints.distance(objects.azimuths, azimuth, config.symmetry)
        if config.mirror:
            distances = np.minimum(
                distances, viewpoints.distance(objects.azimuths, -azimuth, config.symmetry)
            )
        near = distances <= max(spacing / 2, nearest_few(distances))
        size = _size_of(sizes[near])
        views.append(
            View(index, False, _at_one_height(size, sizes) if config.method.is_3d else size, azimuth)
        )
    if pairs == "same azimuth":
        views += [View(view.root, True, view.size, view.azimuth) for view in views]
    return tuple(views)


def nearest_few(distances: Floats) -> float:
    """The distance within which a view finds enough labels to start from."""
    known = np.sort(distances[np.isfinite(distances)])
    return float(known[:_FEWEST_NEIGHBOURS][-1])


def _size_of(sizes: Floats) -> tuple[float, float]:
    aspect = np.exp(np.median(np.log(sizes[:, 0] / sizes[:, 1])))
    area = np.clip(np.percentile(sizes.prod(axis=1), _SMALL), *_AREAS)
    return _bounded(np.sqrt([area * aspect, area / aspect]))


def _at_one_height(size: tuple[float, float], sizes: Floats) -> tuple[float, float]:
    """The views of a 3D model share one scale, and turning an object hardly changes its height."""
    return _bounded(np.multiply(size, _size_of(sizes)[1] / size[1]))


def _bounded(size: Floats) -> tuple[float, float]:
    width, height = np.minimum(size * max(_SIDES[0] / size.min(), 1), _SIDES[1]).tolist()
    return width, height
