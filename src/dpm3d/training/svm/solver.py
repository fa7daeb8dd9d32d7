"""The convex step of Pepik eq. 4 and 5, by coordinate ascent on the dual.

It minimises ½‖w‖² + Σᵢ Cᵢ maxₕ (Δᵢₕ + w·ψᵢₕ − w·ψᵢ₀) subject to lower bounds on w, where hypothesis 0 is the
correct one. Each hypothesis has a dual variable αᵢₕ ≥ 0 with Σₕ αᵢₕ = Cᵢ, and w = Σ αᵢₕ (ψᵢ₀ − ψᵢₕ), clipped
to its bounds. An update moves α between two hypotheses of one example, as in SMO.
"""

from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Array, Floats, Ints
from dpm3d.runtime.jit import kernel, subroutine
from dpm3d.runtime.simd import LANES, cursor, fma, load, maximum, splat, store, total
from dpm3d.training.svm.examples import Examples

_MAX_SWEEPS = 60
_PASSES_PER_SWEEP = 4


class Solution(NamedTuple):
    weights: Floats
    violations: Floats
    """For each example, how far its worst hypothesis is inside its margin. Negative where all are outside."""
    objective: float


class _Tables(NamedTuple):
    """The examples, with counts turned into bounds."""

    hypotheses: Ints
    blocks: Ints
    positions: Ints
    starts: Ints
    scales: Floats
    values: Array
    losses: Floats


def solve(examples: Examples, size: int, lower: Floats, tolerance: float = 0.01) -> Solution:
    """Stops when the duality gap is this share of the objective. `lower` bounds the leading weights."""
    counts = examples.hypothesis_counts, examples.block_counts, examples.lengths
    bounds = [np.concatenate([[0], np.cumsum(count)]) for count in counts]
    tables = _Tables(*bounds, examples.starts, examples.scales, examples.values, examples.losses)  # type: ignore[call-arg]
    alpha = np.zeros(len(examples.losses))
    alpha[tables.hypotheses[:-1]] = examples.costs
    unbounded, rng = np.zeros(size, np.float32), np.random.default_rng(0)
    violations, gaps = np.zeros((2, len(examples)))
    state = tuple(tables), lower, alpha, unbounded, violations, gaps
    _sweep(*state, rng.permutation(len(examples)), True)
    for _ in range(_MAX_SWEEPS):
        _sweep(*state, np.arange(len(examples)), False)
        weights = np.concatenate([np.maximum(unbounded[: len(lower)], lower), unbounded[len(lower) :]])
        objective = np.square(weights, dtype=float).sum() / 2 + (examples.costs * violations.clip(0)).sum()
        if gaps.sum() <= tolerance * objective:
            break
        # Shrinking: examples well clear of their margin stay so for a while, and are skipped.
        active = np.flatnonzero((gaps > 0) | (np.abs(violations) < 0.1))
        for _ in range(_PASSES_PER_SWEEP):
            _sweep(*state, rng.permutation(active), True)
    return Solution(weights, violations, float(objective))


@kernel
def _sweep(
    columns: tuple[Array, ...],
    lower: Floats,
    alpha: Floats,
    unbounded: Floats,
    violations: Floats,
    gaps: Floats,
    order: Ints,
    improve: bool,
) -> None:
    """Record each example's violation and duality gap. To `improve`, move α to its worst violator."""
    tables = _Tables(*columns)
    for example in order:
        correct, stop = tables.hypotheses[example], tables.hypotheses[example + 1]
        target = source = correct
        highest, lowest, worst_wrong, correct_value, cost, weighted = -np.inf, np.inf, -np.inf, 0.0, 0.0, 0.0
        for hypothesis in range(correct, stop):
            value = tables.losses[hypothesis] + _score(tables, hypothesis, unbounded, lower)
            if hypothesis == correct:
                correct_value = value
            else:
                worst_wrong = max(worst_wrong, value)
            if value > highest:
                target, highest = hypothesis, value
            if value < lowest and alpha[hypothesis] > 0:
                source, lowest = hypothesis, value
            cost, weighted = cost + alpha[hypothesis], weighted + alpha[hypothesis] * value
        violations[example], gaps[example] = worst_wrong - correct_value, cost * highest - weighted
        if improve and highest > lowest:
            distance = _product(tables, source, source) + _product(tables, target, target)
            distance -= 2 * _product(tables, source, target)
            moved = min(alpha[source], (highest - lowest) / max(distance, 1e-9))
            alpha[source] -= moved
            alpha[target] += moved
            _add(tables, source, moved, unbounded)
            _add(tables, target, -moved, unbounded)


@subroutine
def _score(tables: _Tables, hypothesis: int, unbounded: Floats, lower: Floats) -> float:
    sums = splat(0)
    for block in range(tables.blocks[hypothesis], tables.blocks[hypothesis + 1]):
        start, length = tables.starts[block], tables.positions[block + 1] - tables.positions[block]
        values, weights = cursor(tables.values) + tables.positions[block], cursor(unbounded) + start
        if start < len(lower):
            bounded = maximum(load(weights), load(cursor(lower) + start))
            sums += load(values) * bounded * tables.scales[block]  # a deformation fits one vector
            continue
        # Two sums hide the latency of an addition.
        even = odd = splat(0)
        for at in range(0, length - LANES, 2 * LANES):
            even = fma(load(values + at), load(weights + at), even)
            odd = fma(load(values + at + LANES), load(weights + at + LANES), odd)
        if length // LANES % 2:
            even += load(values + (length - LANES)) * load(weights + (length - LANES))
        sums += (even + odd) * tables.scales[block]
    return float(total(sums))


@subroutine
def _product(tables: _Tables, first: int, second: int) -> float:
    product = 0.0
    for one in range(tables.blocks[first], tables.blocks[first + 1]):
        for other in range(tables.blocks[second], tables.blocks[second + 1]):
            if tables.starts[one] == tables.starts[other]:
                left = cursor(tables.values) + tables.positions[one]
                right, sums = cursor(tables.values) + tables.positions[other], splat(0)
                for at in range(0, tables.positions[one + 1] - tables.positions[one], LANES):
                    sums = fma(load(left + at), load(right + at), sums)
                product += total(sums) * tables.scales[one] * tables.scales[other]
    return product


@subroutine
def _add(tables: _Tables, hypothesis: int, amount: float, unbounded: Floats) -> None:
    for block in range(tables.blocks[hypothesis], tables.blocks[hypothesis + 1]):
        values, weights = (
            cursor(tables.values) + tables.positions[block],
            cursor(unbounded) + tables.starts[block],
        )
        factor = splat(amount * tables.scales[block])
        for at in range(0, tables.positions[block + 1] - tables.positions[block], LANES):
            store(weights + at, fma(load(values + at), factor, load(weights + at)))
