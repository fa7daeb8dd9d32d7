"""What the labels' statistics decide: the mixture components, the largest scale and the NMS thresholds."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from dpm3d.arrays import Floats, Mask
from dpm3d.geometry.mesh import Mesh
from dpm3d.geometry.simplification import mean_hull
from dpm3d.limits import MAX_SCALE
from dpm3d.model.model import Model, NmsConfig, View
from dpm3d.model.projection import image_axes
from dpm3d.structures import boxes, viewpoints
from dpm3d.structures.objects import Objects
from dpm3d.training.class_setup import ClassSetup
from dpm3d.training.config import InitConfig
from dpm3d.training.data.training_image import TrainingImage
from dpm3d.training.svm.loss import OTHER_BAND, in_bands

_SIDE_RANGE = (3, 40)
"""Of a view's box, in cells."""
_MIN_NEIGHBOURS = 8
_NMS_PERCENTILE = 97
_MIN_PHOTOS_FOR_SCALE, _MIN_PHOTOS_FOR_SHAPE = 50, 200


def max_scale_for(setup: ClassSetup, images: list[TrainingImage], cell: int) -> float:
    """From the photos' objects, if there are enough."""
    real, every = _real_and_all_objects(images)
    return choose_max_scale(
        setup.config.init, cell, (real if len(real) >= _MIN_PHOTOS_FOR_SCALE else every).boxes
    )


def choose_views(setup: ClassSetup, images: list[TrainingImage], cells_per_pixel: float) -> tuple[View, ...]:
    """Shapes come from the photos, if enough have exact azimuths."""
    real, every = _real_and_all_objects(images)
    objects = real if real.exact_azimuths.sum() >= _MIN_PHOTOS_FOR_SHAPE else every
    sizes = boxes.sizes(objects.boxes) * cells_per_pixel
    return _by_aspect(setup, sizes) if setup.method.init == "aspect" else _by_viewpoint(setup, objects, sizes)


def _real_and_all_objects(images: list[TrainingImage]) -> tuple[Objects, Objects]:
    real = Objects.concatenate([image.targets for image in images if not image.rendered])
    return real, Objects.concatenate([image.targets for image in images])


def choose_nms(init: InitConfig, images: list[TrainingImage]) -> NmsConfig:
    """The lowest IoU threshold at which nearly all ground-truth boxes would survive their neighbours."""
    per_image = (image.targets.boxes for image in images)
    ious = np.concatenate(
        [np.triu(boxes.pairwise_iou(each, each), 1).max(axis=1, initial=0) for each in per_image]
    )
    return NmsConfig(float(np.percentile(ious, _NMS_PERCENTILE).clip(*init.nms_iou)), init.nms_ioa)


def choose_max_scale(init: InitConfig, cell: int, object_boxes: Floats) -> float:
    """The scale of the pyramid's first level, at which the small objects fill the smallest root."""
    areas = boxes.areas(object_boxes) / cell**2
    small, usual = np.sqrt(init.root_area[0] / np.percentile(areas, [init.size_percentile, 50])).tolist()
    if small > 1:
        return round(float(min(small, max(usual, init.upscale), MAX_SCALE)), 2)
    # Large objects are searched for down to about half the size of the small ones.
    return round(float(np.clip(2.5 * small, 0.02, 1)), 2)


def views_of_like_aspect(model: Model, objects: Objects) -> Mask:
    """(objects, views): the views whose shape is nearest to each box's."""
    box_sizes, sizes = boxes.sizes(objects.boxes), np.array([view.size for view in model.views])
    log_ratios = np.abs(np.log(box_sizes[:, :1] / box_sizes[:, 1:] * sizes[:, 1] / sizes[:, 0]))
    nearest: Mask = log_ratios == log_ratios.min(axis=1, keepdims=True)
    return nearest


def _by_aspect(setup: ClassSetup, sizes: Floats) -> tuple[View, ...]:
    sides = (False, True) if setup.mirror else (False,)
    count = min(max(setup.views // len(sides), 1), len(sizes))
    groups = np.array_split(sizes[np.argsort(sizes[:, 0] / sizes[:, 1], kind="stable")], count)
    return tuple(
        View(root, side, _size_of(setup.config.init, group), elevation=setup.elevations[0])
        for root, group in enumerate(groups)
        for side in sides
    )


def _by_viewpoint(setup: ClassSetup, objects: Objects, sizes: Floats) -> tuple[View, ...]:
    spacing = 360 / setup.symmetry / setup.views
    pairs = setup.method.pairs if setup.mirror else "none"
    views: list[View] = []
    bands, usual = len(setup.elevations), _size_of(setup.config.init, sizes)
    # Opposite views lie half the list apart, and those with their own filters come first.
    for step, band in product(range(setup.views), range(bands)):
        azimuth, twin, elevation = step * spacing, -step % setup.views * bands + band, setup.elevations[band]
        if pairs == "mirror" and twin < len(views):
            views.append(View(twin, True, views[twin].size, azimuth, elevation=elevation))
            continue
        distances = viewpoints.distance(objects.azimuths, azimuth, setup.symmetry)
        if setup.mirror:
            distances = np.minimum(distances, viewpoints.distance(objects.azimuths, -azimuth, setup.symmetry))
        in_band = in_bands(objects, np.array(setup.elevations, float))[:, band]
        distances = distances + np.where(in_band, 0, OTHER_BAND)
        size = _size_of(
            setup.config.init, sizes[distances <= max(spacing / 2, neighbourhood_radius(distances))]
        )
        if setup.method.is_3d and bands == 1:
            size = _at_height(size, usual[1])
        views.append(View(len(views), False, size, azimuth, elevation=elevation))
    if pairs == "added flips":
        period = 360 / setup.symmetry
        views += [replace(view, mirrored=True, azimuth=-(view.azimuth or 0) % period) for view in views]
    return tuple(views)


def at_one_scale(views: Sequence[View], meshes: Sequence[Mesh]) -> tuple[View, ...]:
    """For a 3D model with several elevations, whose views differ in height. The meshes give their areas."""
    hull = mean_hull(meshes)
    seen = np.array([np.ptp(hull @ image_axes(view).T, axis=0).clip(0.05).prod() for view in views])
    shares = seen / np.prod([view.size for view in views], axis=1)
    growths = np.sqrt(shares / np.median(shares))[[view.root for view in views]]
    return tuple(
        replace(view, size=_bounded(np.multiply(view.size, by)))
        for view, by in zip(views, growths, strict=True)
    )


def neighbourhood_radius(distances: Floats) -> float:
    """The distance within which a view finds enough labels to be initialised."""
    known = np.sort(distances[np.isfinite(distances)])
    return float(known[:_MIN_NEIGHBOURS][-1])


def _size_of(init: InitConfig, sizes: Floats) -> tuple[float, float]:
    aspect = np.exp(np.median(np.log(sizes[:, 0] / sizes[:, 1])))
    area = np.clip(np.percentile(sizes.prod(axis=1), init.size_percentile), *init.root_area)
    return _bounded(np.sqrt([area * aspect, area / aspect]))


def _at_height(size: tuple[float, float], height: float) -> tuple[float, float]:
    """The views of a 3D model share one scale, and turning an object hardly changes its height."""
    return _bounded(np.multiply(size, height / size[1]))


def _bounded(size: Floats) -> tuple[float, float]:
    width, height = np.minimum(size * max(_SIDE_RANGE[0] / float(size.min()), 1), _SIDE_RANGE[1]).tolist()
    return width, height
