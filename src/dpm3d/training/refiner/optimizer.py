"""The heads' MLP: its loss, backpropagation and AdamW."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from dpm3d.arrays import Array, Floats, Ints
from dpm3d.inference.refiner import azimuth_density
from dpm3d.inference.refiner.crops import QUANTIZATION_SCALE
from dpm3d.model.refiner_weights import AZIMUTH, BOX_DELTAS, ELEVATION, IOU_LOGITS, OUTPUTS, ROLL
from dpm3d.runtime.jit import kernel
from dpm3d.runtime.scratch import round_up
from dpm3d.training.config import HeadConfig

_UNIT_BLOCK = 32
"""Matrix products are quickest on multiples of this."""


class Mlp(NamedTuple):
    hidden: Floats
    output: Floats
    """(units + 1, (1 + classes) × OUTPUTS). A class's outputs are the first block's plus those of its own,
    so that what one class teaches of boxes and directions serves them all."""


def initial_mlp(inputs: int, classes: int, config: HeadConfig, random: np.random.Generator) -> Mlp:
    units = round_up(round(config.hidden_units * classes**0.25), _UNIT_BLOCK)
    hidden = random.standard_normal((inputs + 1, units), np.float32) * (0.3 / math.sqrt(inputs))
    return Mlp(hidden, np.zeros((units + 1, (1 + classes) * OUTPUTS), np.float32))


def output_layers(mlp: Mlp) -> list[Floats]:
    """Each class's."""
    shared, *own = np.split(mlp.output, mlp.output.shape[1] // OUTPUTS, axis=1)
    return [shared + block for block in own]


def fit_mlp(
    start: Mlp,
    rows: Ints,
    *,
    inputs: Array,
    targets: Array,
    config: HeadConfig,
    random: np.random.Generator,
    fine_tune: bool = False,
) -> Mlp:
    """AdamW on the given rows. The learning rate warms up for a tenth of the steps, then decays linearly."""
    mlp, batch_size = Mlp(start.hidden.copy(), start.output.copy()), config.batch_size
    epochs = config.epochs * (config.final_epochs_share if fine_tune else 1)
    peak_rate = config.learning_rate * (config.final_rate_share if fine_tune else 1)
    moments = [np.zeros((2, layer.size), np.float32) for layer in mlp]
    steps = math.ceil(epochs * len(rows) / batch_size)
    order = np.resize(
        np.concatenate([random.permutation(rows) for _ in range(math.ceil(epochs))]), (steps, batch_size)
    )
    kept = random.random((4 * batch_size, inputs.shape[1])) >= config.input_dropout
    masks = kept * np.float32(1 / (QUANTIZATION_SCALE * (1 - config.input_dropout)))
    for step, batch in enumerate(order):
        mask = masks[random.integers(3 * batch_size) :][:batch_size]
        rate = peak_rate * min((step + 1) / (0.1 * steps), (steps - step) / (0.9 * steps))
        by_layer = zip(
            mlp, gradients(mlp, inputs[batch] * mask, targets[batch], config), moments, strict=True
        )
        for layer, gradient, (means, squares) in by_layer:
            _adamw_step(layer.ravel(), gradient.ravel(), means, squares, rate, config.weight_decay, step + 1)
    return mlp


def gradients(mlp: Mlp, inputs: Floats, targets: Array, config: HeadConfig) -> Mlp:
    """Of the mean loss."""
    units = np.maximum(inputs @ mlp.hidden[:-1] + mlp.hidden[-1], 0)
    blocks = (units @ mlp.output[:-1] + mlp.output[-1]).reshape(len(inputs), -1, OUTPUTS)
    at_classes = _loss_gradient(blocks[:, :1] + blocks[:, 1:], targets, config) / len(inputs)
    at_outputs = np.hstack([at_classes.sum(axis=1), at_classes.reshape(len(inputs), -1)])
    at_units = (at_outputs @ mlp.output[:-1].T) * (units > 0)
    return Mlp(_layer_gradient(inputs, at_units), _layer_gradient(units, at_outputs))


def _layer_gradient(below: Floats, above: Floats) -> Floats:
    gradient = np.empty((below.shape[1] + 1, above.shape[1]), above.dtype)
    np.matmul(below.T, above, out=gradient[:-1])
    gradient[-1] = above.sum(axis=0)
    return gradient


def _loss_gradient(outputs: Floats, targets: Array, config: HeadConfig) -> Floats:
    """At (N, classes, OUTPUTS): Huber loss for box deltas, elevation and roll; else cross-entropy."""
    rows = np.arange(len(outputs))
    own, at_own = outputs[rows, targets["label"]], np.zeros((len(outputs), OUTPUTS), outputs.dtype)
    for columns, name in ((BOX_DELTAS, "deltas"), (ELEVATION, "elevation"), (ROLL, "roll")):
        at_own[:, columns] = ((own[:, columns] - targets[name]) / config.huber_delta).clip(-1, 1) / 2
    known = np.isfinite(targets["phase"])
    labels = targets[known]
    densities = softmax(own[known, AZIMUTH] @ azimuth_density.FOURIER_BASIS, axis=1)
    soft_targets = azimuth_density.soft_targets(labels["phase"], labels["tolerance"], 1)
    # Exact labels teach the angle, and a coarse one beside them need only pick the side.
    side = labels["side_only"]
    allowed = azimuth_density.likelihoods(labels["phase"][side], labels["tolerance"][side], 1)
    soft_targets[side] = allowed * (densities[side] + 1e-6)
    soft_targets /= soft_targets.sum(axis=1, keepdims=True)
    at_own[known, AZIMUTH] = (
        config.azimuth_loss_weight * (densities - soft_targets) @ azimuth_density.FOURIER_BASIS.T
    )
    gradient = np.zeros_like(outputs)
    gradient[rows, targets["label"]] = np.nan_to_num(at_own, copy=False)
    gradient[..., IOU_LOGITS] = np.nan_to_num(
        expit(outputs[..., IOU_LOGITS]) - targets["iou_labels"], copy=False
    )
    return gradient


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
