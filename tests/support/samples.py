"""Random pictures and feature levels."""

import numpy as np
from hypothesis import strategies as st
from PIL import Image

from dpm3d.features.pyramid import Grid, Level, Window

seeds = st.integers(0, 2**16)
windows = st.builds(
    Window, st.integers(-12, 12), st.integers(-12, 12), st.integers(1, 30), st.integers(1, 14)
)


def noise(seed, width, height):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def texture(seed, width, height):
    """Blotches of two sizes, so that every level of a pyramid has gradients."""
    layers = [
        Image.fromarray(noise(seed + side, width // side + 2, height // side + 2)).resize((width, height))
        for side in (3, 13)
    ]
    return np.asarray(Image.blend(*layers, 0.5))


def random_level(seed, columns=14, rows=11, depth=32, small=False):
    rng = np.random.default_rng(seed)

    def grid(fineness):
        cells = rng.uniform(0, 0.4, (fineness * rows, fineness * columns, depth)).astype(np.float32)
        cells[..., -1] = 0
        return Grid(cells, 1, 1)

    return Level(grid(1), grid(2), 8.0, small)


levels = st.builds(random_level, seeds, st.integers(0, 26), st.integers(0, 14), small=st.booleans())


class Colours:
    """A user's own features: the mean colour of the left and of the right half of each cell."""

    cell, channels, mirror = 4, 6, (3, 4, 5, 0, 1, 2)

    def __call__(self, picture):
        rows, columns = picture.shape[0] // 4, picture.shape[1] // 4
        halves = picture[: 4 * rows, : 4 * columns].reshape(rows, 4, columns, 2, 2, 3)
        return halves.mean(axis=(1, 4)).reshape(rows, columns, 6) / 255
