"""Training examples, packed at one byte a value.

An example is a group of hypotheses that share a slack. The first is the correct one, which should
outscore each other by that one's loss. The background is a hypothesis with ψ = 0, and so with a score of 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

from dpm3d.arrays import Array, Floats, Ints, Mask
from dpm3d.runtime.jit import kernel
from dpm3d.runtime.simd import LANES, cursor, load, maximum, splat, store, where


class SparseVector(NamedTuple):
    """Whole blocks of the weight vector's layout. A block may stand twice, and then counts as the sum."""

    starts: Ints
    lengths: Ints
    gains: Floats
    """What each block's values are multiplied by."""
    values: Floats


BACKGROUND = SparseVector(np.empty(0, int), np.empty(0, int), np.empty(0), np.empty(0, np.float32))


@dataclass(frozen=True, eq=False)
class Examples:
    costs: Floats
    """Each example's C. Mining gives a sample weight here, which is multiplied by the view's C to solve."""
    hypothesis_counts: Ints
    losses: Floats
    """For each hypothesis."""
    block_counts: Ints
    starts: Ints
    """For each block of a hypothesis, its place in the weight vector."""
    lengths: Ints
    scales: Floats
    values: Array
    """int8, block after block."""

    @classmethod
    def single(cls, cost: float, hypotheses: Sequence[SparseVector], losses: Sequence[float]) -> Self:
        starts, lengths, gains, values = map(np.concatenate, zip(*hypotheses, strict=True))
        packed = np.empty(len(values), np.int8)
        scales = (gains * _quantise(values, lengths, packed)).astype(np.float32)
        counts = np.array([len(hypothesis.starts) for hypothesis in hypotheses])
        return cls(
            np.array([cost]),
            np.array([len(counts)]),
            np.array(losses, float),
            counts,
            starts,
            lengths,
            scales,
            packed,
        )

    @classmethod
    def negative(cls, cost: float, features: SparseVector) -> Self:
        return cls.single(cost, [BACKGROUND, features], [0, 1])

    @classmethod
    def joined(cls, groups: Sequence[Self]) -> Self:
        groups = groups or [cls.single(0.0, [BACKGROUND], [0]).where(np.array([False]))]
        return cls(*(np.concatenate([getattr(group, spec.name) for group in groups]) for spec in fields(cls)))

    def __len__(self) -> int:
        return len(self.costs)

    def where(self, kept: Mask) -> Self:
        hypotheses = kept.repeat(self.hypothesis_counts)
        blocks = hypotheses.repeat(self.block_counts)
        vectors = blocks.repeat(self.lengths // LANES)
        return type(self)(
            self.costs[kept],
            self.hypothesis_counts[kept],
            self.losses[hypotheses],
            self.block_counts[hypotheses],
            self.starts[blocks],
            self.lengths[blocks],
            self.scales[blocks],
            self.values.view(f"V{LANES}")[vectors].view(np.int8),
        )


@kernel
def _quantise(values: Floats, lengths: Ints, packed: Array) -> Floats:
    """Round each block to 255 levels, and return the size of a level in each."""
    steps, lanes, start = np.empty(len(lengths)), np.empty(LANES, np.float32), 0
    for block, length in enumerate(lengths):
        largest = splat(1e-12)
        for at in range(start, start + length, LANES):
            largest = maximum(largest, maximum(load(cursor(values) + at), 0 - load(cursor(values) + at)))
        store(cursor(lanes), largest)
        steps[block] = lanes.max() / 127
        for at in range(start, start + length, LANES):
            levels = load(cursor(values) + at) * (1 / steps[block])
            store(cursor(packed) + at, levels + where(levels < 0, splat(-0.5), splat(0.5)))
        start += length
    return steps
