"""A track's position over time, by local linear regression, which does not lag at a constant velocity."""

import numpy as np

from dpm3d.arrays import Floats, Ints

_BANDWIDTH_SECONDS = 0.4
_MIN_BANDWIDTH_STEPS = 1.0


class PositionSmoother:
    """Keeps one track's recent positions. `rate` is the number of steps in a second."""

    def __init__(self, rate: float) -> None:
        self._bandwidth = max(_BANDWIDTH_SECONDS * rate, _MIN_BANDWIDTH_STEPS)
        self._steps: Ints = np.empty(0, int)
        self._positions: Floats = np.empty((0, 3))

    def advance(self, steps: Ints, positions: Floats, count: int) -> Floats:
        """The first `count` of the next positions, smoothed. The others are only looked at."""
        now = steps[:count]
        steps, positions = np.concatenate([self._steps, steps]), np.vstack([self._positions, positions])
        recent = (steps <= now[-1]) & (steps > now[-1] - 4 * self._bandwidth)
        self._steps, self._positions = steps[recent], positions[recent]

        lags = (steps - now[:, None]) / self._bandwidth
        weights = np.exp(-0.5 * lags**2) * (np.abs(lags) < 4)
        weights /= weights.sum(axis=1, keepdims=True)
        mean_lags = (weights * lags).sum(axis=1, keepdims=True)
        centred = lags - mean_lags
        variances = (weights * centred**2).sum(axis=1, keepdims=True)
        smoothed: Floats = weights * (1 - mean_lags * centred / (variances + 1e-12)) @ positions
        return smoothed
