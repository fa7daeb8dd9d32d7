"""What the heads' outputs mean, and how they follow from the inputs."""

import numpy as np

from dpm3d.arrays import Array, Floats
from dpm3d.inference.refiner.crops import QUANTIZATION_SCALE
from dpm3d.model.refiner_weights import AZIMUTH, BOX_DELTAS, HARMONICS, Mlp
from dpm3d.runtime.simd.matmul import product
from dpm3d.structures import boxes

DELTA_UNIT = 0.1
"""Of the box's width or height."""
ELEVATION_UNIT = 15.0
_LARGEST_SHIFT = 0.45
"""So that a box cannot turn inside out."""


def outputs_of(heads: Mlp, inputs: Array) -> Floats:
    """(N, OUTPUTS) from 8-bit inputs."""
    units = np.maximum(product(inputs, heads.hidden[:-1]) / QUANTIZATION_SCALE + heads.hidden[-1], 0)
    outputs: Floats = product(units, heads.output[:-1]) + heads.output[-1]
    return outputs


def encode_deltas(windows: Floats, targets: Floats) -> Floats:
    return (targets - windows) / np.tile(boxes.sizes(windows), 2) / DELTA_UNIT


def apply_deltas(windows: Floats, shifts: Floats) -> Floats:
    shares = (shifts * DELTA_UNIT).clip(-_LARGEST_SHIFT, _LARGEST_SHIFT)
    moved: Floats = windows + shares * np.tile(boxes.sizes(windows), 2)
    return moved


def mirrored_deltas(shifts: Floats) -> Floats:
    return shifts[:, [2, 1, 0, 3]] * (-1, 1, -1, 1)


def mirrored(outputs: Floats) -> Floats:
    """What the outputs for mirrored crops say of the crops themselves."""
    turned = outputs.copy()
    turned[:, BOX_DELTAS] = mirrored_deltas(outputs[:, BOX_DELTAS])
    turned[:, AZIMUTH.stop - HARMONICS :] *= -1
    return turned
