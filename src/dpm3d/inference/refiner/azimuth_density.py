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
"""A confidence is the probability that the true phase lies this near."""
_LABEL_NOISE = 5.0
_TURNS = viewpoints.difference(PHASES[None], PHASES[:, None])
_WINDOWS = np.exp(-0.5 * np.minimum(np.abs(_TURNS) / 10, 6) ** 2).astype(np.float32)


def soft_targets(azimuths: Floats, tolerances: Floats, symmetry: int) -> Floats:
    """(N, phases): a bell round each label, which is wide for a coarse one."""
    widths = np.hypot(_LABEL_NOISE, symmetry * tolerances / 2)[:, None]
    strayed = viewpoints.distance(PHASES, symmetry * azimuths[:, None]) / widths
    allowed: Floats = np.exp(-0.5 * np.minimum(strayed, 8) ** 2)  # the floor keeps denormals away
    return allowed


def features(coefficients: Floats, views: Floats, symmetry: int) -> Floats:
    """(N, phases, AZIMUTH_FEATURES): the head's log density, and the nearness to the view and to its axis."""
    turns = np.radians(PHASES - symmetry * views[:, None])
    stacked: Floats = np.stack(
        [product(coefficients, FOURIER_BASIS), np.cos(turns), np.cos(2 * turns)], axis=2
    )
    return np.nan_to_num(stacked)  # a view without an azimuth says nothing


def estimate(log_densities: Floats, symmetry: int) -> tuple[Floats, Floats]:
    """The centre of each density's heaviest peak, and the mass near it."""
    densities = softmax(log_densities, axis=1) + 1e-12
    peaks = product(densities, _WINDOWS).argmax(axis=1)
    near = densities * (np.abs(_TURNS[peaks]) <= NEAR)
    mass = near.sum(axis=1)
    phases = PHASES[peaks] + (near * _TURNS[peaks]).sum(axis=1) / mass
    return viewpoints.wrap(phases) / symmetry, mass.clip(0, 1)
