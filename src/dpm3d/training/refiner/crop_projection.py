"""Narrowing a crop's cells to the channels that tell its azimuth, by reduced-rank ridge regression.

A network's principal components say mostly what a patch shows, and little of which way it faces.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import eigh

from dpm3d.arrays import Array, Floats, Ints
from dpm3d.inference.refiner.crops import QUANTIZATION_SCALE, quantised
from dpm3d.model.refiner_weights import CropPca

_PRINCIPAL, _FITTED = 16, 48
"""Channels. The strongest principal components stay, for the box and the score."""
_HARMONICS = np.arange(1, 4)
_RIDGE = 1.0
"""Relative to the channels' mean variance."""
_PCA_WEIGHT = 1e-9
"""Without azimuths, further principal components fill the channels."""
_BLOCK = 1000


def narrowed(encoding: CropPca, inputs: Array, targets: Array, rows: Ints) -> tuple[CropPca, Array]:
    """The encoding fitted to these rows, and all the inputs as it would have given them."""
    count, width = encoding.grid[0] * encoding.grid[1], encoding.axes.shape[1]
    cells, others = np.split(inputs, [count * width], axis=1)
    covariance = np.cov(cells[rows[:: len(rows) // _BLOCK + 1]].reshape(-1, width).T) + np.eye(width)
    weaker = covariance[:-_PRINCIPAL, :-_PRINCIPAL]
    cross = _azimuth_covariances(cells, targets, rows).reshape(-1, width)[:, :-_PRINCIPAL]
    explained = cross.T @ cross + _PCA_WEIGHT * weaker @ weaker
    fitted = eigh(explained, weaker + _RIDGE * weaker.trace() / len(weaker) * np.eye(len(weaker)))[1]
    groups = np.pad(fitted[:, -_FITTED:], ((0, _PRINCIPAL), (0, 0))), np.eye(width)[:, -_PRINCIPAL:]
    axes = np.hstack(
        [each / np.sqrt(np.diag(each.T @ covariance @ each).mean()) for each in groups], dtype=np.float32
    )
    blocks = [
        quantised(block.reshape(-1, width) @ axes).reshape(len(block), -1)
        for block in np.array_split(cells, len(cells) // _BLOCK + 1)
    ]
    return (
        replace(encoding, axes=encoding.axes @ axes * QUANTIZATION_SCALE),
        np.hstack([np.vstack(blocks), others]),
    )


def _azimuth_covariances(cells: Array, targets: Array, rows: Ints) -> Floats:
    """Of each input with the low harmonics of each class's azimuth."""
    posed = rows[np.isfinite(targets["phase"][rows])]
    covariances = [np.empty((0, cells.shape[1]))]
    for label in np.unique(targets["label"][posed]):
        own = posed[targets["label"][posed] == label]
        angles = np.radians(targets["phase"][own, None]) * _HARMONICS
        terms = np.hstack([np.cos(angles), np.sin(angles)], dtype=np.float32)
        terms = (terms - terms.mean(axis=0)) / len(own)
        blocks = np.array_split(np.arange(len(own)), len(own) // _BLOCK + 1)
        covariances.append(np.sum([terms[block].T @ cells[own[block]] for block in blocks], axis=0))
    return np.vstack(covariances)
