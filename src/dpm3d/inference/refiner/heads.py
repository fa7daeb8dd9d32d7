"""The MLP's forward pass, and the units of its outputs."""

import numpy as np

from dpm3d.arrays import Array, Floats
from dpm3d.inference.refiner.crops import QUANTIZATION_SCALE
from dpm3d.model.refiner_weights import AZIMUTH, BOX_DELTAS, HARMONICS, Mlp
from dpm3d.runtime.simd.matmul import product
from dpm3d.structures import boxes

DELTA_UNIT = 0.1
"""An output of 1 moves a side by this fraction of the box's width or height."""
ELEVATION_UNIT = 15.0
"""Degrees."""
_MAX_DELTA = 0.45
"""So that opposite sides cannot cross."""


def mlp_forward(heads: Mlp, inputs: Array) -> Floats:
    """(N, OUTPUTS) from 8-bit inputs."""
    hidden = np.maximum(product(inputs, heads.hidden[:-1]) / QUANTIZATION_SCALE + heads.hidden[-1], 0)
    outputs: Floats = product(hidden, heads.output[:-1]) + heads.output[-1]
    return outputs


def encode_deltas(rois: Floats, targets: Floats) -> Floats:
    """The box head's regression targets."""
    return boxes.deltas_between(rois, targets) / DELTA_UNIT


def decode_deltas(rois: Floats, outputs: Floats) -> Floats:
    return boxes.apply_deltas(rois, (outputs * DELTA_UNIT).clip(-_MAX_DELTA, _MAX_DELTA))


def mirrored_deltas(deltas: Floats) -> Floats:
    return deltas[:, [2, 1, 0, 3]] * (-1, 1, -1, 1)


def mirrored_outputs(outputs: Floats) -> Floats:
    """Outputs for mirrored crops, taken back to the original crops. The azimuth's sine terms change sign."""
    result = outputs.copy()
    result[:, BOX_DELTAS] = mirrored_deltas(outputs[:, BOX_DELTAS])
    result[:, AZIMUTH.stop - HARMONICS :] *= -1
    return result
