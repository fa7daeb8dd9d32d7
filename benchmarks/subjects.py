"""The pictures and the model that are timed."""

import math
from dataclasses import replace
from itertools import cycle

import numpy as np
from PIL import Image, ImageOps

from dpm3d import Dataset
from dpm3d.arrays import Pixels
from dpm3d.io.images import read_image
from dpm3d.model.model import Model, Weights

TILE = 500, 375


def mosaics(dataset: Dataset, width: int, height: int, count: int) -> list[Pixels]:
    """Pictures of any size with the detail of real ones: photos side by side, where enlarging would blur."""
    photos = (Image.fromarray(read_image(picture.path)) for picture in cycle(dataset))
    across, down = math.ceil(width / TILE[0]), math.ceil(height / TILE[1])

    def row() -> Pixels:
        return np.hstack([ImageOps.fit(next(photos), TILE) for _ in range(across)])

    return [np.vstack([row() for _ in range(down)])[:height, :width].copy() for _ in range(count)]


def widened(model: Model, views: int, parts: int) -> Model:
    """A 2D model with more views and parts, that scores pictures much as the original does.

    Views are repeated, and parts split into equal halves. Each gets a filter of its own, with some noise.
    """
    rng, old = np.random.default_rng(0), model.weights
    roots, biases, filters, deformations, made = [], [], [], [], []
    for index in range(views):
        view = model.views[index % len(model.views)]
        own = []
        for part_id in range(parts):
            part = view.parts[part_id % len(view.parts)]
            copies = len(range(part_id % len(view.parts), parts, len(view.parts)))
            own.append(replace(part, part_id=part_id, filter=len(filters), deformation=len(deformations)))
            filters.append(old.filters[part.filter] * rng.normal(1, 0.2, old.filters.shape[1:]) / copies)
            deformations.append(old.deformations[part.deformation] / copies)
        made.append(replace(view, root=index, parts=tuple(own)))
        roots.append(old.roots[view.root])
        biases.append(old.biases[view.root])
    weights = Weights(tuple(roots), np.array(filters, np.float32), np.array(deformations), np.array(biases))
    return replace(model, views=tuple(made), weights=weights, box_weights=None, cascade=None)
