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
from dpm3d.training.class_setup import ClassSetup
from dpm3d.training.data.training_image import TrainingImage
from dpm3d.training.init.components import neighbourhood_radius, views_of_like_aspect
from dpm3d.training.mining.latent_positives import PositiveAssignment
from dpm3d.training.svm.loss import allowed_views, view_distances

_MIN_AREA_KEPT = 0.5
"""A tilt can carry an object out of its image. A copy that keeps less of its box is not learned."""


def initial_assignments(
    setup: ClassSetup, model: Model, images: list[TrainingImage]
) -> list[PositiveAssignment]:
    """By aspect ratio or by azimuth. A view with few labels in its bin also takes the nearest outside it."""
    if setup.method.init == "aspect":
        return [
            PositiveAssignment(image, views_of_like_aspect(model, image.targets), np.ones(len(image.targets)))
            for image in images
        ]
    flips = setup.mirror and setup.method.pairs != "added flips"
    images = images + [image.mirrored() for image in images if flips]
    distances = view_distances(model, Objects.concatenate([image.targets for image in images]))
    spacing = 360 / setup.symmetry / setup.views
    radius = np.array([max(spacing / 2, neighbourhood_radius(column)) for column in distances.T])
    # A mirrored view learns from its twin's objects, and the flipped pictures bring it those.
    radius[[view.mirrored for view in model.views]] = -1
    assignments = []
    for image in images:
        rows, views = np.nonzero(view_distances(model, image.targets) <= radius)
        if len(rows):
            repeated = replace(image, targets=image.targets[rows])
            assignments.append(
                PositiveAssignment(repeated, np.eye(len(radius), dtype=bool)[views], np.full(len(rows), 0.5))
            )
    return assignments


def opposite_assignments(assignments: list[PositiveAssignment]) -> list[PositiveAssignment]:
    """The same objects as negatives of the view from the other side (López §3.2)."""
    return [
        assignment._replace(
            allowed=np.roll(assignment.allowed, assignment.allowed.shape[1] // 2, axis=1), as_negatives=True
        )
        for assignment in assignments
        if assignment.allowed.shape[1] > 1
    ]


def latent_assignments(
    setup: ClassSetup, model: Model, images: list[TrainingImage]
) -> Iterator[PositiveAssignment]:
    """Each object may take any view that its label allows, and the latent search chooses."""
    uses = Counter(view.root for view in model.views)
    unpaired = np.array([uses[view.root] == 1 for view in model.views])
    for image in images:
        if not len(image.targets):
            continue
        allowed = _allowed(setup, model, image.targets)
        # Where every allowed view has a twin, the mirror image would only repeat the example.
        twice = (allowed & unpaired).any(axis=1) & setup.mirror & (not image.rendered)
        sample_weights = np.where(twice, 0.5, 1.0)
        yield PositiveAssignment(image, allowed, sample_weights)
        if twice.any():
            flipped = image.mirrored()
            yield PositiveAssignment(
                flipped, _allowed(setup, model, flipped.targets) & twice[:, None], sample_weights
            )


def augment(setup: ClassSetup, assignments: list[PositiveAssignment]) -> list[PositiveAssignment]:
    """Adds tilted and stretched copies of photos, which share an object's weight. Stretches renderings."""
    rng, ranges, extra = np.random.default_rng(setup.config.seed), setup.config.augmentation, setup.copies - 1
    augmented = []
    for original, allowed, sample_weights, as_negatives in assignments:
        images = [original]
        if not original.rendered:
            tilts = rng.uniform(*ranges.tilt, extra) * np.resize(rng.permutation([1, -1]), extra)
            images += [original.distorted(tilt, *rng.uniform(*ranges.stretch, 2)) for tilt in tilts]
        elif original.turntable is None and setup.height_spread:
            images = [original.distorted(0, 1, 1 + setup.height_spread * rng.uniform(-1, 1))]
        areas = np.array([boxes.areas(image.targets.boxes) / image.pixels for image in images])
        kept = areas >= _MIN_AREA_KEPT * areas[0]
        augmented += [
            PositiveAssignment(
                image, allowed & inside[:, None], sample_weights / kept.sum(axis=0), as_negatives
            )
            for image, inside in zip(images, kept, strict=True)
        ]
    return augmented


def by_turntable(model: Model, assignments: list[PositiveAssignment]) -> list[list[PositiveAssignment]]:
    """Each assignment alone, except that a 3D model takes all renderings of one turntable together."""
    together = groupby(
        assignments, key=lambda assignment: assignment.image.turntable if model.geometry else None
    )
    groups: list[list[PositiveAssignment]] = []
    for turntable, members in together:
        groups += [[assignment] for assignment in members] if turntable is None else [list(members)]
    return groups


def _allowed(setup: ClassSetup, model: Model, objects: Objects) -> Mask:
    if setup.method.views_given:
        return allowed_views(model, objects)
    return np.ones((len(objects), len(model.views)), bool)
