"""Models with random weights."""

from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from dpm3d.features.deep import DeepFeatures
from dpm3d.features.hog import Hog
from dpm3d.model.compiled import PART_SIZE
from dpm3d.model.model import Cascade, Geometry3D, Model, Part, View, Weights
from dpm3d.networks import resnet
from support.samples import seeds

HOG = Hog()
KINDS = ("2d", "3d-constraints", "discrete", "linear", "exp")


def random_deep_features(seed=0):
    projection = np.random.default_rng(seed).normal(0, 0.1, (sum(resnet.CHANNELS), 48)).astype(np.float32)
    return DeepFeatures(projection, np.arange(48), 32, 1.0)


def random_model(kind, seed=0):
    if kind == "2d":
        return random_2d_model(seed)
    if kind == "3d-constraints":
        return random_3d_model(seed, deformations_are_3d=False)
    return random_3d_model(seed, appearance=kind)


def random_2d_model(seed=0, pairs=2, parts=3, longest=8, features=HOG):
    """Views 2k and 2k + 1 are mirror images. Roots have 1 to `longest` cells a side."""
    rng = np.random.default_rng(seed)
    sizes, views = rng.integers(1, longest + 1, (pairs, 2)).tolist(), []
    for root, (columns, rows) in enumerate(sizes):
        anchors = rng.integers(-PART_SIZE, (2 * columns, 2 * rows), (parts, 2)).tolist()
        azimuth = 180 * (root + 0.5) / pairs
        for flip in (False, True):
            own = tuple(
                Part(
                    at,
                    root * parts + at,
                    root * parts + at,
                    flip,
                    (2 * columns - PART_SIZE - x if flip else x, y),
                )
                for at, (x, y) in enumerate(anchors)
            )
            views.append(View(root, flip, (columns, rows), 360 - azimuth if flip else azimuth, own))
    weights = _weights(rng, sizes, pairs * parts, _deformations(rng, pairs * parts, 2), features.depth)
    return Model("thing", tuple(views), weights, features, min_score=-10.0, threshold=-10.0)


def random_3d_model(seed=0, views=8, twins=2, appearance="linear", elevation=20.0, deformations_are_3d=True):
    """Parts 2k and 2k + 1 are mirror images, as are the views at a and 360 − a. Some parts are hidden."""
    rng = np.random.default_rng(seed)
    roots, parts = views // 2 + 1, 2 * twins
    sizes = (2 * rng.integers(2, 5, (roots, 2))).tolist()
    centres = rng.uniform(-5, 5, (twins, 3)).repeat(2, axis=0) * np.tile([[1, 1, 1], [1, -1, 1]], (twins, 1))
    anchors, shown = rng.integers(0, 5, (roots, parts, 2)).tolist(), rng.random((roots, parts)) < 0.75
    origins = rng.uniform(-1, 1, (roots, 2))

    def part(root, own, flip):
        part_id, (x, y) = own ^ flip, anchors[root][own]
        deformation = (part_id // 2, bool(part_id % 2)) if deformations_are_3d else (root * parts + own, flip)
        return Part(
            part_id, root * parts + own, *deformation, (2 * sizes[root][0] - PART_SIZE - x if flip else x, y)
        )

    def view(index):
        root, flip = min(index, views - index), index >= roots
        own = tuple(part(root, at, flip) for at in range(parts) if shown[root, at])
        return View(root, flip, tuple(sizes[root]), 360 * index / views, own, elevation)

    made = tuple(map(view, range(views)))
    origins = np.array([origins[each.root] * (-1 if each.mirrored else 1, 1) for each in made])
    extents = np.array([14.0, 10, 10])
    shape = Geometry3D(
        centres,
        extents,
        np.vstack([np.diag(extents), -np.diag(extents)]) / 2,
        origins,
        appearance if deformations_are_3d else "discrete",
    )
    deformations = (
        _deformations(rng, twins, 3) if deformations_are_3d else _deformations(rng, roots * parts, 2)
    )
    weights = _weights(rng, sizes, roots * parts, deformations, HOG.depth)
    return Model("solid", made, weights, geometry=shape, min_score=-10.0, threshold=-10.0)


def with_generous_cascade(model):
    priorities = np.random.default_rng(0).random(len(model.weights.filters))
    return replace(
        model, cascade=Cascade(np.full_like(priorities, 10.0), priorities, np.zeros(1 + model.part_count))
    )


def _deformations(rng, count, axes):
    return np.hstack([rng.uniform(-0.02, 0.02, (count, axes)), rng.uniform(0.003, 0.05, (count, axes))])


def _weights(rng, sizes, filters, deformations, depth):
    def cells(*shape):
        return rng.normal(0, 0.04, (*shape, depth)).astype(np.float32)

    roots = tuple(cells(rows, columns) for columns, rows in sizes)
    return Weights(
        roots, cells(filters, PART_SIZE, PART_SIZE), deformations, rng.normal(0, 0.2, (len(roots), 2))
    )


flat_models = st.builds(random_2d_model, seeds, st.integers(1, 3), st.integers(0, 5), st.integers(1, 14))
solid_models = st.builds(
    random_3d_model,
    seeds,
    views=st.integers(2, 6),
    twins=st.integers(0, 2),
    appearance=st.sampled_from(["discrete", "linear", "exp"]),
    elevation=st.floats(-60, 60),
    deformations_are_3d=st.booleans(),
)
