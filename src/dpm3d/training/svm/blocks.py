"""A model's weights as the solver's one vector, in blocks that mirrored views share."""

import numpy as np

from dpm3d.arrays import Floats
from dpm3d.model.model import Weights
from dpm3d.runtime.simd import MOST_LANES

SMALL = MOST_LANES
"""The length of a deformation's or a bias's block: one SIMD vector on any CPU of a cluster."""
BIAS_GAIN = 10.0
"""A feature is multiplied by its gain, which regularises its weight by 1 / gain²."""
DEFORMATION_GAINS = {4: np.full(4, 0.3), 6: np.repeat([0.05, 0.3], 3)}
_MIN_QUADRATIC_COST = {4: 0.001, 6: 0.015}
"""Both by the number of coefficients: 4 in 2D, and 6 in 3D. A weak 3D deformation cost, or a large linear
term, lets a part drift along the line of sight and gain score, which the cached examples cannot show."""


class Blocks:
    """Where each block starts. Deformations come first, as only they are bounded."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        deformations, roots = len(weights.deformations), len(weights.roots)
        sizes = [SMALL] * (deformations + 2 * roots) + [
            cells.size for cells in (*weights.roots, *weights.filters)
        ]
        starts = np.cumsum([0, *sizes])
        self.deformations, self.biases, self.priors, self.roots, self.filters = np.split(
            starts[:-1], deformations + roots * np.arange(4)
        )
        self.size = int(starts[-1])

    def lower_bounds(self) -> Floats:
        """For the vector's leading entries."""
        count, length = self._weights.deformations.shape
        bounds = np.full((count, SMALL), -np.inf, np.float32)
        bounds[:, length // 2 : length] = _MIN_QUADRATIC_COST[length] / DEFORMATION_GAINS[length][-1]
        return bounds.ravel()

    def weights_of(self, vector: Floats) -> Weights:
        old = self._weights
        length = old.deformations.shape[1]
        deformations = vector[self.deformations[:, None] + np.arange(length)] * DEFORMATION_GAINS[length]
        return Weights(
            roots=tuple(
                vector[start : start + root.size].reshape(root.shape)
                for start, root in zip(self.roots, old.roots, strict=True)
            ),
            filters=vector[self.size - old.filters.size :].reshape(old.filters.shape),
            deformations=deformations,
            biases=np.stack([vector[self.biases] * BIAS_GAIN, vector[self.priors]], axis=1),
        )
