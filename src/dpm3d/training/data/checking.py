"""The user's pictures, checked one by one and made into training images."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from dpm3d.arrays import Floats
from dpm3d.datasets.dataset import Picture
from dpm3d.datasets.fingerprints import fingerprint
from dpm3d.datasets.plausibility import label_warnings, require_stated_sizes
from dpm3d.datasets.usable import skip_reasons
from dpm3d.errors import InputError
from dpm3d.io.images import image_size, read_image
from dpm3d.metrics.kitti_levels import NEIGHBOURS
from dpm3d.runtime.workers import open_workers
from dpm3d.structures import boxes
from dpm3d.structures.objects import Objects
from dpm3d.training.data.sources import Sources
from dpm3d.training.data.training_image import TrainingImage
from dpm3d.training.memory import bytes_per_image, require_decodable, threads_within

_NAMED = 3
_NO_OBJECTS = Objects()
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CheckedData:
    sources: Sources
    pictures: list[Picture]
    """Of all data sets, and then the backgrounds. An image's `number` is its place here."""
    fingerprints: list[str]
    images: dict[str, list[TrainingImage]]
    """By label, the pictures that teach it."""
    skipped: dict[str, dict[str, int]]
    """By label, how many objects are not learned for each reason."""

    def objects(self, label: str) -> Objects:
        return Objects.concatenate([image.targets for image in self.images[label] if image.targets])


def check_data(
    sources: Sources, scale_for: Callable[[Floats], float], memory: int, threads: int, cluster: object
) -> CheckedData:
    """Every picture is decoded now, so that a bad one cannot end the run later.

    `scale_for` gives the largest scale at which such boxes are searched for.
    """
    for dataset in sources.datasets:
        if lost := next((picture for picture in dataset if picture.path is None), None):
            raise InputError(f"{dataset.source or 'the data'}: no picture file was found for '{lost.name}'")
        require_stated_sizes(dataset)
    for label in sources.labels:
        for warning in chain(*(label_warnings(dataset, label) for dataset in sources.teaching(label))):
            _log.warning("%s", warning)
    backgrounds = dict.fromkeys(path for paths in sources.backgrounds.values() for path in paths)
    listed = [*chain(*sources.datasets), *(Picture(str(path), path) for path in backgrounds)]
    paths = [picture.path for picture in listed if picture.path]
    largest = max((math.prod(image_size(path)) for path in paths), default=0)
    objects = Objects.concatenate([picture.objects for picture in listed])
    wanted = np.any([objects.labelled(label) for label in sources.labels], axis=0)
    usable = objects.boxes[wanted & (skip_reasons(objects, None) == "")]
    require_decodable(memory, largest, scale_for(usable) if len(usable) else 1)
    with open_workers(threads_within(memory, threads, bytes_per_image(largest)), cluster) as workers:
        inspected = list(workers.map(_inspect, paths))
    pictures = [replace(picture, size=size) for picture, (size, _) in zip(listed, inspected, strict=True)]
    images, skipped = {}, {}
    for label in sources.labels:
        images[label] = _images_for(label, sources, pictures)
        skipped[label] = _report_skipped(
            [pictures[each.number] for each in images[label] if each.targets is not _NO_OBJECTS], label
        )
        if (teaching := sources.teaching(label)) and not any(image.targets for image in images[label]):
            raise InputError(
                f"{teaching[0].source or 'the data'}: no '{label}' is usable ({', '.join(skipped[label])})"
            )
    return CheckedData(sources, pictures, [digest for _, digest in inspected], images, skipped)


def _images_for(label: str, sources: Sources, pictures: Sequence[Picture]) -> list[TrainingImage]:
    images, start, teaching = [], 0, set(map(id, sources.teaching(label)))
    for dataset in sources.datasets:
        if id(dataset) in teaching:
            neighbour = NEIGHBOURS.get(label.casefold()) if dataset.format == "kitti" else None
            numbers = range(start, start + len(dataset))
            images += [
                replace(training_image_of(pictures[at], label, neighbour), number=at) for at in numbers
            ]
        start += len(dataset)
    backgrounds = set(sources.backgrounds[label])
    return images + [
        replace(training_image_of(picture, label), number=at, is_negative=True)
        for at, picture in enumerate(pictures[start:], start)
        if picture.path in backgrounds
    ]


def training_image_of(picture: Picture, label: str, neighbour: str | None = None) -> TrainingImage:
    """The one place where training decides which labels to learn and which to ignore.

    Ignored, and so neither positive nor background, are the class's unusable objects, all crowd regions,
    and the objects of a `neighbour` class, such as KITTI's vans for cars.
    """
    assert picture.path and picture.size
    given = picture.objects
    is_own = given.labelled(label) | given.labelled(neighbour or label) | given.crowd
    is_finite = np.isfinite(given.boxes).all(axis=1)
    other_boxes = given.boxes[is_finite & ~is_own]
    if not is_own.any():
        return TrainingImage(picture.path, picture.size, _NO_OBJECTS, _NO_OBJECTS, other_boxes)
    objects = given[is_finite & is_own]
    usable = objects.labelled(label) & (skip_reasons(objects, picture.size) == "")
    ordered = np.sort(objects.boxes.reshape(-1, 2, 2), axis=1).reshape(-1, 4)
    marked: Objects = replace(
        objects, boxes=boxes.clip(ordered, *picture.size), labels=np.array(label), difficult=~usable
    )
    return TrainingImage(picture.path, picture.size, marked[usable], marked, other_boxes)


def _inspect(path: Path) -> tuple[tuple[int, int], str]:
    height, width, _ = read_image(path).shape
    return (width, height), fingerprint(path)


def _report_skipped(pictures: Sequence[Picture], label: str) -> dict[str, int]:
    skipped = defaultdict(list)
    for picture in pictures:
        for reason in filter(
            None, skip_reasons(picture.objects[picture.objects.labelled(label)], picture.size)
        ):
            skipped[reason].append(picture.name)
    for reason, names in skipped.items():
        distinct = list(dict.fromkeys(names))
        more = f" and {len(distinct) - _NAMED} more" if len(distinct) > _NAMED else ""
        _log.info(
            "Skipping %d × %s (%s): in %s%s.", len(names), label, reason, ", ".join(distinct[:_NAMED]), more
        )
    return {reason: len(names) for reason, names in skipped.items()}
