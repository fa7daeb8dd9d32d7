"""Training the heads together, by stochastic gradient descent."""

import math

import numpy as np
from scipy.special import expit, softmax

from dpm3d.arrays import Array, Floats, Ints
from dpm3d.inference.refiner import azimuth_density
from dpm3d.inference.refiner.crops import QUANTIZATION_SCALE
from dpm3d.model.refiner_weights import AZIMUTH, BOX_DELTAS, ELEVATION, IOU_LOGITS, OUTPUTS, Mlp
from dpm3d.runtime.jit import kernel

_UNITS = 224
_BATCH = 256
_RATE = 1e-3
_DECAY = 3.0
_INPUT_DROPOUT = 0.5
_KNEE = 0.3
"""Errors in shift and elevation cost their square up to here, and their size beyond."""
_AZIMUTH_WEIGHT = 0.5


def initial_heads(inputs: int, random: np.random.Generator) -> Mlp:
    hidden = random.standard_normal((inputs + 1, _UNITS), np.float32) * (0.3 / math.sqrt(inputs))
    return Mlp(hidden, np.zeros((_UNITS + 1, OUTPUTS), np.float32))


def trained(
    start: Mlp,
    inputs: Array,
    targets: Array,
    rows: Ints,
    *,
    epochs: float,
    pace: float,
    symmetry: int,
    random: np.random.Generator,
) -> Mlp:
    """AdamW on the given rows. The rate rises briefly to `pace` times the usual one, and falls to nothing."""
    heads = Mlp(start.hidden.copy(), start.output.copy())
    moments = [np.zeros((2, layer.size), np.float32) for layer in (heads.hidden, heads.output)]
    steps = math.ceil(epochs * len(rows) / _BATCH)
    order = np.resize(
        np.concatenate([random.permutation(rows) for _ in range(math.ceil(epochs))]), (steps, _BATCH)
    )
    kept = random.random((4 * _BATCH, inputs.shape[1])) >= _INPUT_DROPOUT
    masks = kept * np.float32(1 / (QUANTIZATION_SCALE * (1 - _INPUT_DROPOUT)))
    for step, batch in enumerate(order):
        mask = masks[random.integers(3 * _BATCH) :][:_BATCH]
        slopes = gradients(heads, inputs[batch] * mask, targets[batch], symmetry)
        rate = pace * _RATE * min((step + 1) / (0.1 * steps), (steps - step) / (0.9 * steps))
        for layer, slope, moment in zip((heads.hidden, heads.output), slopes, moments, strict=True):
            _adam(layer.reshape(-1), slope.reshape(-1), moment[0], moment[1], rate, _DECAY, step + 1)
    return heads


def gradients(heads: Mlp, inputs: Floats, targets: Array, symmetry: int) -> tuple[Floats, Floats]:
    """Of the mean loss, for the hidden and the output layer."""
    units = np.maximum(inputs @ heads.hidden[:-1] + heads.hidden[-1], 0)
    at_outputs = _loss_slopes(units @ heads.output[:-1] + heads.output[-1], targets, symmetry) / len(inputs)
    at_units = (at_outputs @ heads.output[:-1].T) * (units > 0)
    return _layer_gradient(inputs, at_units), _layer_gradient(units, at_outputs)


def _layer_gradient(below: Floats, above: Floats) -> Floats:
    gradient = np.empty((below.shape[1] + 1, above.shape[1]), above.dtype)
    np.matmul(below.T, above, out=gradient[:-1])
    gradient[-1] = above.sum(axis=0)
    return gradient


def _loss_slopes(outputs: Floats, targets: Array, symmetry: int) -> Floats:
    """Huber's loss for shifts and elevation, and the log likelihood for fits and azimuth."""
    slopes = np.zeros_like(outputs)
    slopes[:, BOX_DELTAS] = ((outputs[:, BOX_DELTAS] - targets["shifts"]) / _KNEE).clip(-1, 1) / 2
    slopes[:, ELEVATION] = ((outputs[:, ELEVATION] - targets["elevation"]) / _KNEE).clip(-1, 1) / 2
    slopes[:, IOU_LOGITS] = expit(outputs[:, IOU_LOGITS]) - targets["fits"]
    known = np.isfinite(targets["azimuth"])
    labels = targets[known]
    densities = softmax(outputs[known, AZIMUTH] @ azimuth_density.FOURIER_BASIS, axis=1)
    wanted = azimuth_density.soft_targets(labels["azimuth"], labels["tolerance"], symmetry)
    coarse = labels["tolerance"] > 0
    if not coarse.all():  # exact labels teach the angle, and a coarse one need only pick the side
        wanted[coarse] *= densities[coarse] + 1e-6
    wanted /= wanted.sum(axis=1, keepdims=True)
    slopes[known, AZIMUTH] = _AZIMUTH_WEIGHT * (densities - wanted) @ azimuth_density.FOURIER_BASIS.T
    return np.nan_to_num(slopes, copy=False)


@kernel
def _adam(
    weights: Floats, slopes: Floats, means: Floats, squares: Floats, rate: float, decay: float, step: int
) -> None:
    fast, slow, tiny = np.float32(0.1), np.float32(0.01), np.float32(1e-16)
    stride = np.float32(rate * math.sqrt(1 - 0.99**step) / (1 - 0.9**step))
    keep = np.float32(1 - rate * decay)
    for at in range(len(weights)):
        # `tiny` also keeps the moments of idle weights from becoming denormal, which is slow.
        means[at] += fast * (slopes[at] + tiny - means[at])
        squares[at] += slow * (slopes[at] * slopes[at] + tiny - squares[at])
        weights[at] = keep * weights[at] - stride * means[at] / np.sqrt(squares[at])
