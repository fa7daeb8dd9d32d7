"""The initial model: root filters alone, near zero, with just enough in them to break ties."""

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
from dpm3d.training.init.components import at_one_scale, choose_nms, choose_views, views_of_like_aspect

_NOISE = 1e-5
"""The peaks of a random filter are random windows, which make the first negatives."""
_MAX_SAMPLED_IMAGES = 1500


def initial_model(training_set: TrainingSet, max_scale: float, workers: Workers) -> Model:
    setup, depth = training_set.setup, training_set.features.depth
    rng = np.random.default_rng(setup.config.seed)
    images = training_set.initial_images()
    views = choose_views(setup, images, max_scale / training_set.features.cell)
    if setup.method.is_3d and len(setup.elevations) > 1:
        views = at_one_scale(views, training_set.meshes)
    # Interpolated roots must have one centre, so the sides of a 3D model's are all even.
    unit = 2 if setup.method.is_3d else 1
    shapes = {
        view.root: [unit * round((side + setup.config.init.root_context) / unit) for side in view.size[::-1]]
        for view in views
    }
    roots = tuple(rng.normal(0, _NOISE, (*shape, depth)).astype(np.float32) for shape in shapes.values())
    weights = Weights(
        roots,
        np.zeros((0, PART_SIZE, PART_SIZE, depth), np.float32),
        np.zeros((0, 4)),
        np.zeros((len(roots), 2)),
    )
    model = Model(setup.label, views, weights, training_set.features, max_scale, symmetry=setup.symmetry)
    model = replace(model, nms=choose_nms(setup.config.init, training_set.available(use_held_out=True)))
    if setup.method.init == "aspect" and setup.mirror:
        sampled = images[:: len(images) // _MAX_SAMPLED_IMAGES + 1]
        found = [each for group in workers.map(partial(_asymmetries, model), sampled) for each in group]
        for index, root in enumerate(roots):
            asymmetries = np.reshape([cells for owner, cells in found if owner == index], (-1, root.size))
            root += 100 * _NOISE * _principal_component(asymmetries, root.ravel()).reshape(root.shape)
    return model


def _asymmetries(model: Model, image: TrainingImage) -> list[tuple[int, Floats]]:
    """For each object, its root, and how its features differ from those of its mirror image."""
    loaded, features = image.load(), model.features
    nearest = views_of_like_aspect(model, image.targets).argmax(axis=1).tolist()
    found: list[tuple[int, Floats]] = []
    with borrowed_scratch() as scratch:
        for box, index in zip(image.targets.boxes, nearest, strict=True):
            view = model.views[index]
            rows, columns, _ = model.weights.roots[view.root].shape
            frame = boxes.from_centres(boxes.centres(box), boxes.sizes(box) * (columns, rows) / view.size)
            cells = features.warped(loaded, frame, columns, rows, scratch)
            found.append((view.root, (cells - mirrored(cells, features.mirror_order)).ravel()))
    return found


def _principal_component(rows: Floats, guess: Floats) -> Floats:
    """By power iteration. Among asymmetries, it tells objects that face left from those that face right."""
    for _ in range(30):
        guess = rows @ guess @ rows
        guess = guess / max(float(np.linalg.norm(guess)), 1e-30)
    return guess
