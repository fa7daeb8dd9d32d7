"""Which pictures are kept from the model until it has been measured."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from dpm3d.arrays import Ints, Mask
from dpm3d.runtime.workers import Workers
from dpm3d.training.data.lookalikes import lookalike_groups
from dpm3d.training.data.training_image import TrainingImage

_FEWEST_OBJECTS = 15
_FEWEST_GROUPS = 24
_MOST_PICTURES = 600


def choose_held_out(images: Sequence[TrainingImage], share: float, seed: int, workers: Workers) -> Mask:
    """Whole instances, with about this share of the objects. None if that would leave too little."""
    counts = np.array([len(image.targets) for image in images])
    held = np.zeros(len(images), bool)
    if counts.sum() < _FEWEST_OBJECTS or share == 0:
        return held
    share = min(share, _MOST_PICTURES / len(images))
    groups, rng = _groups(images, max(_FEWEST_GROUPS, round(3 / share)), workers), np.random.default_rng(seed)
    objects = np.bincount(groups, counts)
    # Groups with objects and groups without each give their share, unless one group is most of its kind.
    for kind, amounts in ((objects > 0, objects), (objects == 0, np.bincount(groups))):
        whole, taken = amounts[kind].sum(), 0
        for group in rng.permutation(np.flatnonzero(kind)):
            nearer = taken == 0 or taken + amounts[group] / 2 <= share * whole
            if nearer and taken + amounts[group] <= whole / 2:
                held |= groups == group
                taken += int(amounts[group])
    directed = np.array([np.isfinite(image.targets.azimuths).any() for image in images])
    leaves_azimuths = directed[~held].any() or not directed.any()
    return held & bool(counts[held].any() and leaves_azimuths)


def _groups(images: Sequence[TrainingImage], count: int, workers: Workers) -> Ints:
    """Pictures that share an instance are in one group. Those that name none go with their lookalikes."""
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
