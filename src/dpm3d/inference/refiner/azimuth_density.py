"""Azimuths as densities over one period of the object's symmetry, whose logarithm is a Fourier series."""

import numpy as np
from scipy.special import softmax

from dpm3d.arrays import Floats
from dpm3d.model.refiner_weights import HARMONICS
from dpm3d.runtime.simd.matmul import product
from dpm3d.structures import viewpoints

PHASES = np.arange(0.0, 360, 3)
"""Where densities are sampled. A phase is an azimuth times the symmetry."""
_ORDERS = np.radians(np.outer(np.arange(1, HARMONICS + 1), PHASES))
FOURIER_BASIS = (np.vstack([np.cos(_ORDERS), np.sin(_ORDERS)])).astype(np.float32)
"""(2 × HARMONICS, phases)."""
NEAR = 22.5
"""Degrees. A confidence is the probability that the true phase lies this near the estimate."""
_LABEL_NOISE = 5.0
_DIFFERENCES = viewpoints.difference(PHASES[None], PHASES[:, None])
_SMOOTHING = np.exp(-0.5 * np.minimum(np.abs(_DIFFERENCES) / 10, 6) ** 2).astype(np.float32)


def soft_targets(azimuths: Floats, tolerances: Floats, symmetry: int) -> Floats:
    """(N, phases): an unnormalised Gaussian around each label, wider for a coarse label."""
    widths = np.hypot(_LABEL_NOISE, symmetry * tolerances / 2)[:, None]
    return _gaussian(viewpoints.distance(PHASES, symmetry * azimuths[:, None]) / widths)


def likelihoods(azimuths: Floats, tolerances: Floats, symmetry: int) -> Floats:
    """(N, phases): how well each phase fits each label. It is flat within a coarse label's tolerance.

    A peak there would reward a density for collapsing on the label's centre.
    """
    excess = viewpoints.distance(PHASES, symmetry * azimuths[:, None]) - symmetry * tolerances[:, None]
    return _gaussian(excess.clip(0) / _LABEL_NOISE)


def _gaussian(deviations: Floats) -> Floats:
    values: Floats = np.exp(-0.5 * np.minimum(deviations, 8) ** 2)  # the cap avoids denormals
    return values


def features(coefficients: Floats, views: Floats, symmetry: int) -> Floats:
    """(N, phases, AZIMUTH_FEATURES): terms of the log density, to be weighted by the calibration.

    They are the head's Fourier series, then cos(d) and cos(2d), where d is the angle from the DPM's view.
    The last favours that view and its opposite alike.
    """
    angles = np.radians(PHASES - symmetry * views[:, None])
    stacked: Floats = np.stack(
        [product(coefficients, FOURIER_BASIS), np.cos(angles), np.cos(2 * angles)], axis=2
    )
    return np.nan_to_num(stacked)  # a view without an azimuth adds no term


def estimate(log_densities: Floats, symmetry: int) -> tuple[Floats, Floats]:
    """The mean azimuth near each smoothed density's mode, and the probability mass there."""
    densities = softmax(log_densities, axis=1) + 1e-12
    peaks = product(densities, _SMOOTHING).argmax(axis=1)
    near = densities * (np.abs(_DIFFERENCES[peaks]) <= NEAR)
    mass = near.sum(axis=1)
    phases = PHASES[peaks] + (near * _DIFFERENCES[peaks]).sum(axis=1) / mass
    return viewpoints.wrap(phases) / symmetry, mass.clip(0, 1)
