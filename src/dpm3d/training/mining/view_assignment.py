"""Which views each labelled object may take in a round, and which objects are also learned mirrored."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from dpm3d.arrays import Mask
from dpm3d.model.model import Model
from dpm3d.structures import boxes
from dpm3d.structures.objects import Objects
from dpm3d.training.config import TrainConfig
from dpm3d.training.data.training_image import TrainingImage
from dpm3d.training.init.components import nearest_few
from dpm3d.training.mining.latent_positives import Lesson
from dpm3d.training.svm.loss import allowed_views, view_distances

_TILTS = (1.0, 6.0)
_STRETCHES = (0.94, 1.06)


def first_lessons(config: TrainConfig, model: Model, images: list[TrainingImage]) -> list[Lesson]:
    """Views start from aspect ratio or from azimuth. A view that few labels name borrows the nearest."""
    if config.method.start == "aspect":
        return [
            Lesson(image, views_of_like_aspect(model, image.targets), np.ones(len(image.targets)))
            for image in images
        ]
    flips = config.mirror and config.method.pairs != "same azimuth"
    images = images + [image.mirrored() for image in images if flips]
    distances = view_distances(model, Objects.concatenate([image.targets for image in images]))
    spacing = 360 / config.symmetry / config.views
    reach = np.array([max(spacing / 2, nearest_few(column)) for column in distances.T])
    # A mirrored view learns from its twin's objects, and the flipped pictures bring it those.
    reach[[view.mirrored for view in model.views]] = -1
    lessons = []
    for image in images:
        rows, views = np.nonzero(view_distances(model, image.targets) <= reach)
        if len(rows):
            repeated = replace(image, targets=image.targets[rows])
            lessons.append(Lesson(repeated, np.eye(len(reach), dtype=bool)[views], np.full(len(rows), 0.5)))
    return lessons


def opposite_lessons(lessons: list[Lesson]) -> list[Lesson]:
    """The same objects as negatives of the view from the other side (López §3.2)."""
    return [
        lesson._replace(
            allowed=np.roll(lesson.allowed, lesson.allowed.shape[1] // 2, axis=1), as_negatives=True
        )
        for lesson in lessons
        if lesson.allowed.shape[1] > 1
    ]


def later_lessons(config: TrainConfig, model: Model, images: list[TrainingImage]) -> Iterator[Lesson]:
    uses = Counter(view.root for view in model.views)
    unpaired = np.array([uses[view.root] == 1 for view in model.views])
    for image in images:
        if not len(image.targets):
            continue
        allowed = _allowed(config, model, image.targets)
        # Where every allowed view has a twin, the mirror image would only repeat the example.
        twice = (allowed & unpaired).any(axis=1) & config.mirror & (not image.rendered)
        shares = np.where(twice, 0.5, 1.0)
        yield Lesson(image, allowed, shares)
        if twice.any():
            flipped = image.mirrored()
            yield Lesson(flipped, _allowed(config, model, flipped.targets) & twice[:, None], shares)


def with_distortions(config: TrainConfig, lessons: list[Lesson]) -> list[Lesson]:
    """A few objects teach more when they are also seen a little tilted and stretched."""
    rng, varied = np.random.default_rng(config.seed), []
    for lesson in lessons:
        images = [lesson.image]
        if not lesson.image.rendered:
            tilts = rng.uniform(*_TILTS, config.copies - 1) * np.resize(
                rng.permutation([1, -1]), config.copies - 1
            )
            images += [lesson.image.distorted(tilt, *rng.uniform(*_STRETCHES, 2)) for tilt in tilts]
        elif lesson.image.turntable is None and config.height_spread:
            images = [lesson.image.distorted(0, 1, 1 + config.height_spread * rng.uniform(-1, 1))]
        varied += [lesson._replace(image=image, shares=lesson.shares / len(images)) for image in images]
    return varied


def by_turntable(model: Model, lessons: list[Lesson]) -> list[list[Lesson]]:
    """Each lesson alone, except that a 3D model takes all renderings of one turntable together."""
    together = groupby(lessons, key=lambda lesson: lesson.image.turntable if model.geometry else None)
    groups: list[list[Lesson]] = []
    for turntable, members in together:
        groups += [[lesson] for lesson in members] if turntable is None else [list(members)]
    return groups


def views_of_like_aspect(model: Model, objects: Objects) -> Mask:
    """(objects, views): the views whose shape is nearest to each box's."""
    own, sizes = boxes.sizes(objects.boxes), np.array([view.size for view in model.views])
    misfits = np.abs(np.log(own[:, :1] / own[:, 1:] * sizes[:, 1] / sizes[:, 0]))
    nearest: Mask = misfits == misfits.min(axis=1, keepdims=True)
    return nearest


def _allowed(config: TrainConfig, model: Model, objects: Objects) -> Mask:
    if config.method.views_given:
        return allowed_views(model, objects)
    return np.ones((len(objects), len(model.views)), bool)
