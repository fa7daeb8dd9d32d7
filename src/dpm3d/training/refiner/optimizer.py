"""The heads' MLP: its loss, backpropagation and AdamW."""

import math

import numpy as np
from scipy.special import expit, softmax

from dpm3d.arrays import Array, Floats, Ints
from dpm3d.inference.refiner import azimuth_density
from dpm3d.inference.refiner.crops import QUANTIZATION_SCALE
from dpm3d.model.refiner_weights import AZIMUTH, BOX_DELTAS, ELEVATION, IOU_LOGITS, OUTPUTS, Mlp
from dpm3d.runtime.jit import kernel
from dpm3d.training.config import RefinerConfig


def initial_heads(inputs: int, hidden_units: int, random: np.random.Generator) -> Mlp:
    hidden = random.standard_normal((inputs + 1, hidden_units), np.float32) * (0.3 / math.sqrt(inputs))
    return Mlp(hidden, np.zeros((hidden_units + 1, OUTPUTS), np.float32))


def fit_mlp(
    start: Mlp,
    inputs: Array,
    targets: Array,
    rows: Ints,
    config: RefinerConfig,
    *,
    epochs: float,
    lr_scale: float,
    symmetry: int,
    random: np.random.Generator,
) -> Mlp:
    """AdamW on the given rows. The learning rate warms up for a tenth of the steps, then decays linearly."""
    heads, batch_size = Mlp(start.hidden.copy(), start.output.copy()), config.batch_size
    moments = [np.zeros((2, layer.size), np.float32) for layer in (heads.hidden, heads.output)]
    steps = math.ceil(epochs * len(rows) / batch_size)
    order = np.resize(
        np.concatenate([random.permutation(rows) for _ in range(math.ceil(epochs))]), (steps, batch_size)
    )
    kept = random.random((4 * batch_size, inputs.shape[1])) >= config.input_dropout
    masks = kept * np.float32(1 / (QUANTIZATION_SCALE * (1 - config.input_dropout)))
    for step, batch in enumerate(order):
        mask = masks[random.integers(3 * batch_size) :][:batch_size]
        gradient = gradients(heads, inputs[batch] * mask, targets[batch], symmetry, config)
        rate = (
            lr_scale * config.learning_rate * min((step + 1) / (0.1 * steps), (steps - step) / (0.9 * steps))
        )
        for layer, layer_gradient, moment in zip(
            (heads.hidden, heads.output), gradient, moments, strict=True
        ):
            _adamw_step(
                layer.reshape(-1),
                layer_gradient.reshape(-1),
                moment[0],
                moment[1],
                rate,
                config.weight_decay,
                step + 1,
            )
    return heads


def gradients(
    heads: Mlp, inputs: Floats, targets: Array, symmetry: int, config: RefinerConfig
) -> tuple[Floats, Floats]:
    """Of the mean loss, for the hidden and the output layer."""
    units = np.maximum(inputs @ heads.hidden[:-1] + heads.hidden[-1], 0)
    outputs = units @ heads.output[:-1] + heads.output[-1]
    at_outputs = _loss_gradient(outputs, targets, symmetry, config) / len(inputs)
    at_units = (at_outputs @ heads.output[:-1].T) * (units > 0)
    return _layer_gradient(inputs, at_units), _layer_gradient(units, at_outputs)


def _layer_gradient(below: Floats, above: Floats) -> Floats:
    gradient = np.empty((below.shape[1] + 1, above.shape[1]), above.dtype)
    np.matmul(below.T, above, out=gradient[:-1])
    gradient[-1] = above.sum(axis=0)
    return gradient


def _loss_gradient(outputs: Floats, targets: Array, symmetry: int, config: RefinerConfig) -> Floats:
    """Huber loss for box deltas and elevation, and cross-entropy for the IoU logits and the azimuth."""
    gradient = np.zeros_like(outputs)
    gradient[:, BOX_DELTAS] = ((outputs[:, BOX_DELTAS] - targets["deltas"]) / config.huber_delta).clip(
        -1, 1
    ) / 2
    gradient[:, ELEVATION] = ((outputs[:, ELEVATION] - targets["elevation"]) / config.huber_delta).clip(
        -1, 1
    ) / 2
    gradient[:, IOU_LOGITS] = expit(outputs[:, IOU_LOGITS]) - targets["iou_labels"]
    known = np.isfinite(targets["azimuth"])
    labels = targets[known]
    densities = softmax(outputs[known, AZIMUTH] @ azimuth_density.FOURIER_BASIS, axis=1)
    soft_targets = azimuth_density.soft_targets(labels["azimuth"], labels["tolerance"], symmetry)
    coarse = labels["tolerance"] > 0
    if not coarse.all():  # exact labels teach the angle, and a coarse one need only pick the side
        soft_targets[coarse] *= densities[coarse] + 1e-6
    soft_targets /= soft_targets.sum(axis=1, keepdims=True)
    gradient[known, AZIMUTH] = (
        config.azimuth_loss_weight * (densities - soft_targets) @ azimuth_density.FOURIER_BASIS.T
    )
    return np.nan_to_num(gradient, copy=False)


@kernel
def _adamw_step(
    weights: Floats, gradient: Floats, means: Floats, squares: Floats, rate: float, decay: float, step: int
) -> None:
    fast, slow, tiny = np.float32(0.1), np.float32(0.01), np.float32(1e-16)
    step_size = np.float32(rate * math.sqrt(1 - 0.99**step) / (1 - 0.9**step))
    keep = np.float32(1 - rate * decay)
    for at in range(len(weights)):
        # `tiny` also keeps the moments of idle weights from becoming denormal, which is slow.
        means[at] += fast * (gradient[at] + tiny - means[at])
        squares[at] += slow * (gradient[at] * gradient[at] + tiny - squares[at])
        weights[at] = keep * weights[at] - step_size * means[at] / np.sqrt(squares[at])
