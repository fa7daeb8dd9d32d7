"""A track's azimuth over time: a hidden Markov model whose state is a phase and its rate of turning.

A rate may be anything up to 45° a step, but seldom changes much. No step turns an object round, so all its
frames vote on which end is the front. Phases are those of `azimuth_density`.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from dpm3d.arrays import Floats, Ints
from dpm3d.inference.refiner.azimuth_density import NEAR, PHASES, estimate
from dpm3d.structures import viewpoints

_SPEEDS = np.array([0.5, 1, 1.5, 2.2, 3, 4, 5.5, 7.5, 10, 13, 16, 19, 22.5, 26, 30, 35, 40, 45])
_RATES = np.concatenate([-_SPEEDS[::-1], [0], _SPEEDS])
"""Degrees a step."""
_WIDTHS = np.gradient(_RATES)[:, None]
_USUAL_RATE = 2.0
_RATE_CHANGE, _RATE_CHANGE_SHARE = 0.2, 0.05
"""The usual change of a rate in one step is the first plus this share of the rate."""
_NEW_RATE = 0.02
"""The probability that any rate at all comes next, as when a turn starts or ends at once."""
_JITTER = 0.05
"""The probability of moving to each neighbouring phase, besides the turn."""
_REVERSED, _UNRELATED = 0.2, 0.02
"""The probabilities that a frame's density is turned round, and that it says nothing of the object."""
_TEMPERING = 0.5
"""The power to which densities are raised, as neighbouring frames repeat each other's errors."""
_ODDS_TO_REVERSE = 5.0
"""Above what one frame can give, which is under (1 − `_REVERSED`) / `_REVERSED`."""
_MAX_GAP = 50
"""Steps, after which nothing is left to know of a phase."""


def _rate_probabilities(means: Floats, scales: Floats, power: float) -> Floats:
    """(rates, means): Student's t distribution about each mean."""
    weights = _WIDTHS / (1 + np.square((_RATES[:, None] - means) / scales)) ** power
    probabilities: Floats = weights / weights.sum(axis=0)
    return probabilities


def _turn(rate: float) -> Floats:
    """(phases, phases): from each column's phase to each row's in one step."""
    step = PHASES[1]
    misses = viewpoints.difference(PHASES[:, None], PHASES + rate) / step
    shares = {-1: _JITTER, 0: 1 - 2 * _JITTER, 1: _JITTER}
    moves = [share * np.maximum(1 - np.abs(misses - by), 0) for by, share in shares.items()]
    probabilities: Floats = np.sum(moves, axis=0)
    return probabilities


_PRIOR = _rate_probabilities(np.zeros(1), np.array(_USUAL_RATE), 1) * np.ones(len(PHASES))
_NEXT_RATES = _rate_probabilities(_RATES, _RATE_CHANGE + _RATE_CHANGE_SHARE * np.abs(_RATES), 2)
_NEXT_RATES = (1 - _NEW_RATE) * _NEXT_RATES + _NEW_RATE * _WIDTHS / _WIDTHS.sum()
_TURNS = sparse.block_diag([sparse.csr_array(_turn(rate)) for rate in _RATES], "csr")
_TURNS_BACK = _TURNS.T.tocsr()


class HeadingFilter:
    """What one track's frames so far say of its heading."""

    def __init__(self) -> None:
        self._belief: Floats = _PRIOR
        self._step: int | None = None
        self._phase = np.nan

    def advance(self, steps: Ints, densities: Floats, count: int) -> tuple[Floats, Floats]:
        """Phases and confidences for the first `count` of the next frames. The others are only looked at.

        This is the forward-backward algorithm.
        """
        likelihoods = _likelihoods(densities)
        gaps = np.diff(steps, prepend=steps[0] if self._step is None else self._step).clip(max=_MAX_GAP)
        phases, confidences = np.empty(count), np.empty(count)
        for at, future in enumerate(_futures(likelihoods, gaps)[:count]):
            for _ in range(gaps[at]):
                self._belief = (_TURNS @ (_NEXT_RATES @ self._belief).ravel()).reshape(_PRIOR.shape)
            self._belief = _normalised(self._belief * likelihoods[at])
            posterior = _normalised((self._belief * future).sum(axis=0))
            far_side = viewpoints.distance(PHASES, self._phase) > 90
            favoured = np.where(far_side, posterior / _ODDS_TO_REVERSE, posterior)
            self._phase = phases[at] = estimate(np.log(favoured[None] + 1e-30), 1)[0][0]
            confidences[at] = posterior[viewpoints.distance(PHASES, self._phase) <= NEAR].sum()
        self._step = steps[count - 1]
        return phases, confidences.clip(0, 1)


def _likelihoods(densities: Floats) -> Floats:
    densities = densities.astype(float) ** _TEMPERING
    densities = densities / densities.sum(axis=1, keepdims=True)
    opposite = np.roll(densities, len(PHASES) // 2, axis=1)
    likelihoods: Floats = (1 - _REVERSED) * densities + _REVERSED * opposite + _UNRELATED / len(PHASES)
    return likelihoods


def _futures(likelihoods: Floats, gaps: Ints) -> Sequence[Floats]:
    """For each frame, the likelihood of the later ones in each state."""
    futures: list[Floats] = [np.ones(_PRIOR.shape)]
    for likelihood, gap in zip(likelihoods[:0:-1], gaps[:0:-1], strict=True):
        future = futures[-1] * likelihood
        for _ in range(gap):
            future = _NEXT_RATES.T @ (_TURNS_BACK @ future.ravel()).reshape(_PRIOR.shape)
        futures.append(_normalised(future))
    return futures[::-1]


def _normalised(weights: Floats) -> Floats:
    normalised: Floats = weights / weights.sum()
    return normalised
