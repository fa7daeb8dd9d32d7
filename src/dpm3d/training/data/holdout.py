"""The validation split: images that are held out until the model has been measured."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.cluster.vq import vq
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from dpm3d.arrays import Floats, Ints, Mask
from dpm3d.io.images import read_image
from dpm3d.runtime.workers import Workers
from dpm3d.training.config import TrainConfig
from dpm3d.training.data.training_image import TrainingImage

_MIN_GROUPS = 24
_THUMBNAIL = (8, 6)
_MAX_CLUSTERED = 2000
"""Clustering is quadratic, so further pictures join the group of their nearest clustered one."""


def choose_held_out(images: Sequence[TrainingImage], config: TrainConfig, workers: Workers) -> Mask:
    """Whole instances, with about `config.holdout` of the objects. None if that would leave too little."""
    counts = np.array([len(image.targets) for image in images])
    held = np.zeros(len(images), bool)
    if counts.sum() < config.data.min_objects_for_holdout or config.holdout == 0:
        return held
    share = min(config.holdout, config.data.max_held_out_images / len(images))
    groups, rng = (
        _groups(images, max(_MIN_GROUPS, round(3 / share)), workers),
        np.random.default_rng(config.seed),
    )
    objects = np.bincount(groups, counts)
    # Groups with objects and groups without each give their share.
    for kind, amounts in ((objects > 0, objects), (objects == 0, np.bincount(groups))):
        held |= np.isin(groups, _fill(share, rng.permutation(np.flatnonzero(kind)), amounts))
    posed = np.array([np.isfinite(image.targets.azimuths).any() for image in images])
    leaves_azimuths = posed[~held].any() or not posed.any()
    return held & bool(counts[held].any() and leaves_azimuths)


def _fill(share: float, groups: Ints, amounts: Floats | Ints) -> list[int]:
    """The groups that fit in the share, taken in order, and then the smallest other if that comes nearer."""
    whole, taken, chosen, rest = amounts[groups].sum(), 0, [], []
    for group in groups.tolist():
        if taken + amounts[group] <= share * whole:
            chosen.append(group)
            taken += amounts[group]
        else:
            rest.append(group)
    if rest:
        smallest = min(rest, key=lambda group: amounts[group])
        nearer = not chosen or taken + amounts[smallest] / 2 <= share * whole
        if nearer and taken + amounts[smallest] <= whole / 2:
            chosen.append(smallest)
    return chosen


def _groups(images: Sequence[TrainingImage], count: int, workers: Workers) -> Ints:
    """Pictures that share an instance are in one group. Those that name none are grouped by look."""
    unnamed = [image.path for image in images if not any(image.targets.instances)]
    looks = dict(zip(unnamed, lookalike_groups(unnamed, count, workers).tolist(), strict=True))
    names: dict[object, int] = {}
    links = [
        (index, len(images) + names.setdefault(name, len(names)))
        for index, image in enumerate(images)
        for name in sorted(set(image.targets.instances) - {""}) or [looks[image.path]]
    ]
    graph = coo_array((np.ones(len(links)), tuple(np.transpose(links))), (len(images) + len(names),) * 2)
    groups: Ints = connected_components(graph, directed=False)[1][: len(images)]
    return groups


def lookalike_groups(paths: Sequence[Path], count: int, workers: Workers) -> Ints:
    """Clusters thumbnails into at most `count` groups, so that frames of one scene stay together.

    File names do not tell: KITTI's are shuffled.
    """
    if len(paths) <= count:
        return np.arange(len(paths))
    thumbnails = np.array(list(workers.map(_thumbnail, paths)))
    sample = thumbnails[:: -(-len(paths) // _MAX_CLUSTERED)]
    groups: Ints = fcluster(linkage(sample, "ward"), count, "maxclust")[vq(thumbnails, sample)[0]] - 1
    return groups


def _thumbnail(path: Path) -> Floats:
    return cv2.resize(read_image(path), _THUMBNAIL, interpolation=cv2.INTER_AREA).ravel().astype(float)
