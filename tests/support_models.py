"""Small models of random weights, and pictures of noise. They find something everywhere, and quickly."""

from itertools import product

import numpy as np
from PIL import Image

from dpm3d.model.model import Model, Part, Shape, View, Weights


def random_model(label="thing", seed=0, **settings):
    """A 3D²PM of four views, with a part near each corner of its box. A view hides two of them."""
    rng = np.random.default_rng(seed)
    centres = np.array(list(product((-4.0, 4.0), (-2.0, 2.0), (-1.5, 1.5))))
    views = tuple(
        View(
            index,
            mirrored=False,
            size=(6 if index % 2 else 4, 4),
            azimuth=90.0 * index,
            parts=tuple(Part(at, 8 * index + at, at, False, (0, 0)) for at in range(8) if at % 4 != index),
        )
        for index in range(4)
    )
    weights = Weights(
        roots=tuple(rng.normal(0, 0.05, (4, 4, 6, 32)).astype(np.float32)),
        filters=rng.normal(0, 0.02, (32, 6, 6, 32)).astype(np.float32),
        springs=np.hstack([rng.normal(0, 0.01, (8, 3)), rng.uniform(0.01, 0.1, (8, 3))]),
        biases=np.zeros((4, 2)),
    )
    shape = Shape(centres, np.array([12.0, 7, 6]), 10.0, np.zeros((4, 2)), "linear")
    return Model(label, views, weights, shape=shape, **settings)


def write_noise(folder, count, size=(96, 72)):
    """Write `00.png` and so on, all different, and return their paths."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{number:02d}.png" for number in range(count)]
    for number, path in enumerate(paths):
        coarse = np.random.default_rng(number).integers(0, 256, (9, 12, 3), np.uint8)
        Image.fromarray(coarse).resize(size).save(path)
    return paths
