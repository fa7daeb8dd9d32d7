"""Which views each labelled object may take in a round, and which objects are also learned mirrored."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from dpm3d.model.model import Model
from dpm3d.structures import boxes
from dpm3d.structures.arrays import Mask
from dpm3d.structures.objects import Objects
from dpm3d.training.config import Recipe
from dpm3d.training.data.training_image import Scene
from dpm3d.training.init.components import nearest_few
from dpm3d.training.mining.latent_positives import Lesson
from dpm3d.training.svm.loss import allowed_views, view_distances

_TILTS = (1.0, 6.0)
_STRETCHES = (0.94, 1.06)


def first_lessons(recipe: Recipe, model: Model, scenes: list[Scene]) -> list[Lesson]:
    """Views start from aspect ratio or from azimuth. A view that few labels name borrows the nearest."""
    if recipe.method.start == "aspect":
        return [
            Lesson(scene, views_of_like_aspect(model, scene.targets), np.ones(len(scene.targets)))
            for scene in scenes
        ]
    flips = recipe.mirror and recipe.method.pairs != "same azimuth"
    scenes = scenes + [scene.mirrored() for scene in scenes if flips]
    distances = view_distances(model, Objects.concatenate([scene.targets for scene in scenes]))
    spacing = 360 / recipe.symmetry / recipe.views
    reach = np.array([max(spacing / 2, nearest_few(column)) for column in distances.T])
    # A mirrored view learns from its twin's objects, and the flipped pictures bring it those.
    reach[[view.mirrored for view in model.views]] = -1
    lessons = []
    for scene in scenes:
        rows, views = np.nonzero(view_distances(model, scene.targets) <= reach)
        if len(rows):
            repeated = replace(scene, targets=scene.targets[rows])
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


def later_lessons(recipe: Recipe, model: Model, scenes: list[Scene]) -> Iterator[Lesson]:
    uses = Counter(view.root for view in model.views)
    unpaired = np.array([uses[view.root] == 1 for view in model.views])
    for scene in scenes:
        if not len(scene.targets):
            continue
        allowed = _allowed(recipe, model, scene.targets)
        # Where every allowed view has a twin, the mirror image would only repeat the example.
        twice = (allowed & unpaired).any(axis=1) & recipe.mirror & (not scene.rendered)
        shares = np.where(twice, 0.5, 1.0)
        yield Lesson(scene, allowed, shares)
        if twice.any():
            flipped = scene.mirrored()
            yield Lesson(flipped, _allowed(recipe, model, flipped.targets) & twice[:, None], shares)


def with_distortions(recipe: Recipe, lessons: list[Lesson]) -> list[Lesson]:
    """A few objects teach more when they are also seen a little tilted and stretched."""
    rng, varied = np.random.default_rng(recipe.seed), []
    for lesson in lessons:
        scenes = [lesson.scene]
        if not lesson.scene.rendered:
            tilts = rng.uniform(*_TILTS, recipe.copies - 1) * np.resize(
                rng.permutation([1, -1]), recipe.copies - 1
            )
            scenes += [lesson.scene.distorted(tilt, *rng.uniform(*_STRETCHES, 2)) for tilt in tilts]
        elif lesson.scene.turntable is None and recipe.height_spread:
            scenes = [lesson.scene.distorted(0, 1, 1 + recipe.height_spread * rng.uniform(-1, 1))]
        varied += [lesson._replace(scene=scene, shares=lesson.shares / len(scenes)) for scene in scenes]
    return varied


def by_turntable(model: Model, lessons: list[Lesson]) -> list[list[Lesson]]:
    """Each lesson alone, except that a 3D model takes all renderings of one turntable together."""
    together = groupby(lessons, key=lambda lesson: lesson.scene.turntable if model.shape else None)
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


def _allowed(recipe: Recipe, model: Model, objects: Objects) -> Mask:
    if recipe.method.views_given:
        return allowed_views(model, objects)
    return np.ones((len(objects), len(model.views)), bool)
