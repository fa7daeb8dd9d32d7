"""The colours of a crop's cells, which HOG cannot see: red lamps tell a car's rear from its front."""

import numpy as np

from dpm3d.arrays import Array, Floats
from dpm3d.features.planar_image import UNIT
from dpm3d.runtime.jit import kernel

COLOUR_CHANNELS = 4
_DARK = 40 * UNIT
"""Added to a brightness before dividing by it, because dark pixels have noisy hues."""
_GAINS = (0.5, 1.5, 1.0, 1.5)
"""These give the channels about the spread of HOG's leading components."""


@kernel
def cell_colours(samples: Array, cell: int, out: Floats) -> None:
    """For all but the outermost cells: relative brightness, redness, blueness and peak redness."""
    rows, columns, _ = out.shape
    area = np.float32(cell * cell)
    for row in range(rows):
        for column in range(columns):
            reds = greens = blues = peak = np.float32(0)
            for y in range((row + 1) * cell, (row + 2) * cell):
                for x in range((column + 1) * cell, (column + 2) * cell):
                    red, green, blue = (
                        np.float32(samples[0, y, x]),
                        np.float32(samples[1, y, x]),
                        np.float32(samples[2, y, x]),
                    )
                    reds, greens, blues = reds + red, greens + green, blues + blue
                    peak = max(peak, red - max(green, blue))
            light = (reds + greens + blues) / (3 * area) + _DARK
            out[row, column, 0] = _GAINS[0] * np.log(light)
            out[row, column, 1] = _GAINS[1] * (reds - greens) / (area * light)
            out[row, column, 2] = _GAINS[2] * (blues - greens) / (area * light)
            out[row, column, 3] = _GAINS[3] * peak / light
    out[:, :, 0] -= out[:, :, 0].mean()
