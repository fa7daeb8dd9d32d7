"""The first model: roots alone, with just enough in their filters to break ties."""

from dataclasses import replace
from functools import partial

import numpy as np

from dpm3d.arrays import Floats
from dpm3d.features.patches import mirrored
from dpm3d.model.compiled import PART_SIZE
from dpm3d.model.model import Model, Weights
from dpm3d.runtime.scratch import borrowed_scratch
from dpm3d.runtime.workers import Workers
from dpm3d.structures import boxes
from dpm3d.training.data.training_image import TrainingImage
from dpm3d.training.data.training_set import TrainingSet
from dpm3d.training.init.components import choose_suppression, choose_templates
from dpm3d.training.mining.view_assignment import views_of_like_aspect

_NOISE = 1e-5
"""The peaks of a random filter are random windows, which make the first negatives."""
_CONTEXT = 1.0
"""Cells by which a root is wider and taller than its box, so that it sees the outline from both sides."""
_MOST_SCENES = 1500


def first_model(training_set: TrainingSet, workers: Workers) -> Model:
    config, depth, rng = (
        training_set.config,
        training_set.features.depth,
        np.random.default_rng(training_set.config.seed),
    )
    images = training_set.starting_scenes()
    views, max_scale = choose_templates(config, images, training_set.features.cell)
    # Blended roots must have one centre, so the sides of a 3D model's are all even.
    unit = 2 if config.method.is_3d else 1
    shapes = {
        view.root: [unit * round((side + _CONTEXT) / unit) for side in view.size[::-1]] for view in views
    }
    roots = tuple(rng.normal(0, _NOISE, (*shape, depth)).astype(np.float32) for shape in shapes.values())
    weights = Weights(
        roots,
        np.zeros((0, PART_SIZE, PART_SIZE, depth), np.float32),
        np.zeros((0, 4)),
        np.zeros((len(roots), 2)),
    )
    model = Model(config.label, views, weights, training_set.features, max_scale, symmetry=config.symmetry)
    model = replace(model, nms=choose_suppression(training_set.available(with_held_out=True)))
    if config.method.start == "aspect" and config.mirror:
        sampled = images[:: len(images) // _MOST_SCENES + 1]
        found = [each for group in workers.map(partial(_asymmetries, model), sampled) for each in group]
        for index, root in enumerate(roots):
            own = np.reshape([cells for owner, cells in found if owner == index], (-1, root.size))
            root += 100 * _NOISE * _main_direction(own, root.ravel()).reshape(root.shape)
    return model


def _asymmetries(model: Model, image: TrainingImage) -> list[tuple[int, Floats]]:
    """For each object, its root, and how its features differ from those of its mirror image."""
    planar, features = image.planar(), model.features
    nearest = views_of_like_aspect(model, image.targets).argmax(axis=1).tolist()
    found: list[tuple[int, Floats]] = []
    with borrowed_scratch() as scratch:
        for box, index in zip(image.targets.boxes, nearest, strict=True):
            view = model.views[index]
            rows, columns, _ = model.weights.roots[view.root].shape
            padded = np.array([columns + 2, rows + 2])
            frame = boxes.from_centres(boxes.centres(box), boxes.sizes(box) * padded / view.size)
            cells = features.grid(planar.resampled(frame, *(padded * features.cell).tolist()), scratch)
            found.append((view.root, (cells - mirrored(cells, features.mirror_order)).ravel()))
    return found


def _main_direction(rows: Floats, guess: Floats) -> Floats:
    """By power iteration. Among asymmetries, it tells objects that face left from those that face right."""
    for _ in range(30):
        guess = rows @ guess @ rows
        guess = guess / max(float(np.linalg.norm(guess)), 1e-30)
    return guess
