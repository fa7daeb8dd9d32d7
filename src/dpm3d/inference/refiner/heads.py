"""The MLP's forward pass, and the units of its outputs."""

from collections.abc import Sequence

import numpy as np

from dpm3d.arrays import Floats
from dpm3d.inference.refiner.crops import QUANTIZATION_SCALE, Cropper
from dpm3d.model.refiner_weights import AZIMUTH, BOX_DELTAS, HARMONICS, OUTPUTS, ROLL, Head
from dpm3d.runtime.simd.matmul import PANEL, product
from dpm3d.structures import boxes

DELTA_UNIT = 0.1
"""An output of 1 moves a side by this fraction of the box's width or height."""
ELEVATION_UNIT = 15.0
"""Degrees."""
_ROLL_RADIUS = 3.0
"""Of the circle on which rolls lie. It passes through the origin, which is upright."""
_MAX_DELTA = 0.45
"""So that opposite sides cannot cross."""


class SharedHead:
    """One head of several classes that were trained together. A crop goes through it once for them all."""

    def __init__(self, heads: Sequence[Head]) -> None:
        self._encodings = heads[0].encodings
        hidden, output = heads[0].hidden, np.hstack([head.output for head in heads], dtype=np.float32)
        idle = -hidden.shape[1] % PANEL  # or `product` would pad the matrix at every call
        self._hidden = np.pad(hidden.astype(np.float32), [(0, 0), (0, idle)])
        self._output = np.insert(output, [-1] * idle, 0, axis=0) if idle else output

    def __call__(self, cropper: Cropper, rois: Floats, flips: Sequence[bool] = (False,)) -> Floats:
        """(N, classes, OUTPUTS), averaged over the crop as each of `flips` mirrors it or not."""
        inputs = cropper.inputs(self._encodings, rois, np.tile(flips, (len(rois), 1)))
        units = np.maximum(product(inputs, self._hidden[:-1]) / QUANTIZATION_SCALE + self._hidden[-1], 0)
        outputs = product(units, self._output[:-1]) + self._output[-1]
        outputs = outputs.reshape(len(rois), len(flips), self._output.shape[1] // OUTPUTS, OUTPUTS)
        outputs[:, np.array(flips)] = mirrored_outputs(outputs[:, np.array(flips)])
        mean: Floats = outputs.mean(axis=1)
        return mean


def encode_deltas(rois: Floats, targets: Floats) -> Floats:
    """The box head's regression targets."""
    return boxes.deltas_between(rois, targets) / DELTA_UNIT


def decode_deltas(rois: Floats, outputs: Floats) -> Floats:
    return boxes.apply_deltas(rois, (outputs * DELTA_UNIT).clip(-_MAX_DELTA, _MAX_DELTA))


def encode_rolls(rolls: Floats) -> Floats:
    angles = np.radians(rolls)
    return np.column_stack([_ROLL_RADIUS * (np.cos(angles) - 1), _ROLL_RADIUS * np.sin(angles)])


def decode_rolls(outputs: Floats) -> Floats:
    rolls: Floats = np.degrees(np.arctan2(outputs[:, 1], outputs[:, 0] + _ROLL_RADIUS))
    return rolls


def mirrored_deltas(deltas: Floats) -> Floats:
    return deltas[..., [2, 1, 0, 3]] * (-1, 1, -1, 1)


def mirrored_outputs(outputs: Floats) -> Floats:
    """Outputs for mirrored crops, taken back to the original crops. Sine terms change sign."""
    result = outputs.copy()
    result[..., BOX_DELTAS] = mirrored_deltas(outputs[..., BOX_DELTAS])
    result[..., AZIMUTH.stop - HARMONICS : AZIMUTH.stop] *= -1
    result[..., ROLL.stop - 1] *= -1
    return result
