"""An azimuth head that is refitted at each answer, and chooses the next questions (active learning).

It is Gaussian-process regression, with a linear kernel, from the DINOv2 tokens of a crop and of its mirror
image to the first harmonics of its azimuth. Mirroring swaps the two, keeps the cosines and negates the sines.
So learning from mirror images too is two regressions of half the size: cosines on the sum of the two sets of
tokens, and sines on their difference.
"""

from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Floats, Ints, Pixels
from dpm3d.features.hog import Hog
from dpm3d.features.input_image import InputImage
from dpm3d.inference.refiner import azimuth_density
from dpm3d.inference.refiner.crops import Cropper
from dpm3d.networks import dinov2

_GRID, _POOLED_GRID = 8, 4
_LAST_LAYER = slice(-dinov2.CHANNELS // 3, None)
_HARMONIC_WEIGHTS = 3 * np.array([1, 1, 0.5, 0.3])
"""Of the regression's outputs in the log density."""
_BASES = azimuth_density.FOURIER_BASIS.reshape(2, -1, len(azimuth_density.PHASES))[
    :, : len(_HARMONIC_WEIGHTS)
]
_NOISE = 0.05
_BIAS_VARIANCES = (0.1, 0.0)
"""Of the cosines and the sines. Mirroring makes the mean of the sines 0."""
_CANDIDATES = 256
_QUESTIONS = 8


def load_network() -> None:
    dinov2.NETWORKS["int8"].load()
    dinov2.POSITIONS.load()


def crop_features(pixels: Pixels, boxes: Floats) -> Floats:
    """(N, 2, features): the sum and the difference of the pooled tokens of each crop and its mirror image."""
    flipped = np.tile([False, True], (len(boxes), 1))
    tokens = Cropper(InputImage.of(pixels), Hog()).cells("dinov2 int8", (_GRID, _GRID), boxes, flipped)
    step = _GRID // _POOLED_GRID
    blocks = tokens[..., _LAST_LAYER].reshape(len(boxes), 2, _POOLED_GRID, step, _POOLED_GRID, step, -1)
    plain, mirrored = blocks.mean(axis=(3, 5)).reshape(len(boxes), 2, -1).swapaxes(0, 1)
    return np.stack([plain + mirrored, plain - mirrored], axis=1)


class Prediction(NamedTuple):
    azimuths: Floats
    """For every crop. An answered crop's is made without its own answer."""
    questions: Ints
    """The crops without an answer, the most useful first."""


def fit_and_predict(features: Floats, azimuths: Floats, tolerances: Floats) -> Prediction:
    """`features` are from `crop_features`, and `azimuths` are NaN for the crops that have no answer."""
    answered, unanswered = np.flatnonzero(np.isfinite(azimuths)), np.flatnonzero(np.isnan(azimuths))
    targets = azimuth_density.soft_targets(azimuths[answered], tolerances[answered], 1)
    targets /= targets.sum(axis=1, keepdims=True)
    parts = zip(_normalised(features), _BIAS_VARIANCES, strict=True)
    regressions = [_Regression(inputs, bias_variance, answered) for inputs, bias_variance in parts]
    log_densities = sum(
        (regression.predict(targets @ basis.T) * _HARMONIC_WEIGHTS) @ basis
        for regression, basis in zip(regressions, _BASES, strict=True)
    )
    predicted, confidences = azimuth_density.estimate(np.asarray(log_densities, np.float32), 1)
    by_doubt = unanswered[np.argsort(confidences[unanswered], kind="stable")]
    candidates = by_doubt[:_CANDIDATES]
    covariances = np.stack([regression.covariance(candidates) for regression in regressions])
    first = candidates[_most_informative(covariances, 1 - confidences[candidates])]
    questions = np.concatenate([first, by_doubt[~np.isin(by_doubt, first)]])
    return Prediction(predicted, questions)


def _normalised(features: Floats) -> Floats:
    """(2, N, features), as if all crops and their mirror images were centred and scaled to unit length."""
    parts = features.swapaxes(0, 1).copy()
    parts[0] -= parts[0].mean(axis=0)
    parts /= np.sqrt(np.einsum("pnf,pnf->n", parts, parts) + 1e-6)[:, None]
    return parts


class _Regression:
    def __init__(self, inputs: Floats, bias_variance: float, answered: Ints) -> None:
        self._inputs, self._bias_variance, self._answered = inputs, bias_variance, answered
        self._known = inputs[answered]
        kernel = (self._known @ self._known.T).astype(float) + bias_variance
        self._precision = np.linalg.inv(kernel + _NOISE * np.eye(len(answered)))

    def predict(self, targets: Floats) -> Floats:
        """The posterior mean at every input, and the leave-one-out mean at the answered ones."""
        duals = self._precision @ targets
        weights = self._known.T @ duals.astype(np.float32)
        means: Floats = self._inputs @ weights + self._bias_variance * duals.sum(axis=0)
        means[self._answered] = targets - duals / np.diag(self._precision)[:, None]
        return means

    def covariance(self, rows: Ints) -> Floats:
        inputs = self._inputs[rows]
        cross = inputs @ self._known.T + self._bias_variance
        posterior: Floats = inputs @ inputs.T + self._bias_variance - cross @ self._precision @ cross.T
        return posterior


def _most_informative(covariances: Floats, doubts: Floats) -> Ints:
    """Greedily, the doubtful crops whose answers would remove the most variance from all.

    Doubt alone favours odd crops, which teach nothing about the others. Variances do not depend on the
    answers, so the later questions already allow for the earlier ones.
    """
    chosen: list[int] = []
    for _ in range(min(_QUESTIONS, len(doubts))):
        variances = np.einsum("pii->pi", covariances) + _NOISE
        gains = doubts * ((covariances**2).sum(axis=2) / variances).sum(axis=0)
        gains[chosen] = -np.inf
        chosen.append(best := int(gains.argmax()))
        column = covariances[:, best] / np.sqrt(variances[:, best, None])
        covariances = covariances - column[:, :, None] * column[:, None, :]
    return np.array(chosen, int)
