"""The trainer's packed and sparse vectors, written out in full."""

import numpy as np

from dpm3d.training.svm.blocks import BIAS_GAIN, DEFORMATION_GAINS, Blocks


def dense(sparse, size):
    starts, lengths, gains, values = sparse
    vector = np.zeros(size)
    for start, gain, block in zip(starts, gains, np.split(values, np.cumsum(lengths)), strict=False):
        vector[start : start + len(block)] += gain * block.astype(float)
    return vector


def hypotheses_of(examples, size):
    """For each example, its hypotheses' losses (H,) and features (H, size)."""
    blocks = np.split(examples.values, np.cumsum(examples.lengths))
    features = np.zeros((len(examples.losses), size))
    owners = np.arange(len(features)).repeat(examples.block_counts)
    for owner, start, scale, block in zip(owners, examples.starts, examples.scales, blocks, strict=False):
        features[owner, start : start + len(block)] += scale * block.astype(float)
    ends = np.cumsum(examples.hypothesis_counts)
    return list(zip(np.split(examples.losses, ends)[:-1], np.split(features, ends)[:-1], strict=True))


def vector_of(weights):
    """The inverse of `Blocks.weights_of`."""
    blocks = Blocks(weights)
    vector = np.zeros(blocks.size)
    for starts, arrays in (
        (blocks.deformations, weights.deformations / DEFORMATION_GAINS[weights.deformations.shape[1]]),
        (blocks.biases, weights.biases[:, 0] / BIAS_GAIN),
        (blocks.priors, weights.biases[:, 1]),
        (blocks.roots, weights.roots),
        (blocks.filters, weights.filters),
    ):
        for start, array in zip(starts, arrays, strict=True):
            vector[start : start + array.size] = array.ravel()
    return vector
