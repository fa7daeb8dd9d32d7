import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag
from scipy.optimize import Bounds, LinearConstraint, minimize

from dpm3d.training.svm.blocks import SMALL
from dpm3d.training.svm.examples import BACKGROUND, Examples, SparseVector
from dpm3d.training.svm.solver import solve
from support.samples import seeds
from support.vectors import dense, hypotheses_of

LENGTHS = SMALL * np.array([1, 1, 1, 3])
"""The first two blocks are deformations."""
STARTS, SIZE = np.cumsum(LENGTHS) - LENGTHS, LENGTHS.sum()
USED = np.isin(np.arange(SIZE), [*range(4), *range(SMALL, SMALL + 4), *range(2 * SMALL, SIZE, 7)])
"""Few weights have features, so that a general solver is quick."""
LOWER = np.tile(np.r_[-np.inf, -np.inf, 0.1, 0.1, [-np.inf] * (SMALL - 4)], 2).astype(np.float32)


def random_features(rng):
    """Some blocks stand twice, and some not at all."""
    blocks = rng.integers(len(LENGTHS), size=4)
    values = np.concatenate(
        [rng.normal(size=LENGTHS[at]) * USED[STARTS[at] :][: LENGTHS[at]] for at in blocks]
    )
    return SparseVector(STARTS[blocks], LENGTHS[blocks], rng.uniform(0.3, 1, 4), values.astype(np.float32))


def random_examples(seed, count, cost=0.3):
    rng, groups = np.random.default_rng(seed), []
    for violators in rng.integers(-1, 4, count):
        truth, own_cost = random_features(rng), cost * rng.uniform(0.2, 1)
        hypotheses = [truth, BACKGROUND, *(random_features(rng) for _ in range(violators))]
        losses = [0, 1, *rng.random(len(hypotheses) - 2)]
        groups.append(
            Examples.negative(own_cost, truth)
            if violators < 0
            else Examples.single(own_cost, hypotheses, losses)
        )
    return Examples.joined(groups)


def constraints_of(examples):
    """For each example, the losses and feature differences of all hypotheses but the truth."""
    return [(losses[1:], features[0] - features[1:]) for losses, features in hypotheses_of(examples, SIZE)]


def solve_as_a_quadratic_program(examples):
    losses, differences = zip(*constraints_of(examples), strict=True)
    shared_slacks = block_diag(*(np.ones((len(own), 1)) for own in losses))
    margins = np.hstack([np.concatenate(differences)[:, USED], shared_slacks])
    lower = np.r_[np.pad(LOWER, (0, SIZE - len(LOWER)), constant_values=-np.inf)[USED], 0 * examples.costs]
    count = USED.sum()
    result = minimize(
        lambda x: (x[:count] @ x[:count] / 2 + examples.costs @ x[count:], np.r_[x[:count], examples.costs]),
        np.ones(len(lower)),
        jac=True,
        method="SLSQP",
        bounds=Bounds(lower),
        constraints=LinearConstraint(margins, np.concatenate(losses)),
        tol=1e-9,
    )
    assert result.success
    return result.x[:count], result.fun


@given(seeds, st.integers(1, 20), st.sampled_from([0.003, 0.05, 0.3]), st.sampled_from([1e-2, 1e-3]))
def test_the_solver_reaches_the_optimum_of_a_general_one(seed, count, cost, tolerance):
    examples = random_examples(seed, count, cost)
    weights, least = solve_as_a_quadratic_program(examples)
    solution = solve(examples, SIZE, LOWER, tolerance)
    assert solution.objective == pytest.approx(least, rel=1.1 * tolerance)
    # The objective is strongly convex, so its gap bounds the distance to the optimum.
    assert np.square(solution.weights[USED] - weights).sum() <= 2.2 * tolerance * least
    assert (solution.weights[: len(LOWER)] >= LOWER).all() and not solution.weights[~USED].any()


@given(seeds)
def test_violations_and_objective_are_those_of_the_weights_returned(seed):
    examples = random_examples(seed, 12)
    weights, violations, objective = solve(examples, SIZE, LOWER)
    due = np.array(
        [(losses - differences @ weights).max() for losses, differences in constraints_of(examples)]
    )
    np.testing.assert_allclose(violations, due, atol=1e-5)
    assert objective == pytest.approx(weights @ weights / 2 + examples.costs @ due.clip(0), rel=1e-4)


def test_a_violator_that_equals_the_truth_costs_its_loss_and_moves_no_weight():
    features = random_features(np.random.default_rng(0))
    solution = solve(Examples.single(2.0, [features, features], [0, 0.5]), SIZE, LOWER[:0])
    assert solution.objective == pytest.approx(1)
    np.testing.assert_allclose(solution.weights, 0, atol=1e-6)


@given(seeds, st.sampled_from([0, 1e-6, 1, 1e6]))
def test_packing_errs_by_half_a_level_of_each_block(seed, magnitude):
    values = np.random.default_rng(seed).normal(size=SIZE) * magnitude * np.repeat([1, 50, 0.01, 1], LENGTHS)
    features = SparseVector(STARTS, LENGTHS, np.array([0.3, 10, 1, 0.5]), values.astype(np.float32))
    [(_, [packed])] = hypotheses_of(Examples.single(1.0, [features], [0]), SIZE)
    exact = dense(features, SIZE)
    levels = np.maximum.reduceat(np.abs(exact), STARTS).repeat(LENGTHS) / 127
    assert (np.abs(packed - exact) <= 0.501 * levels).all()


@given(seeds, st.lists(st.booleans(), max_size=8))
def test_chosen_examples_stay_whole(seed, kept):
    examples, kept = random_examples(seed, len(kept)), np.array(kept, bool)
    every, chosen = hypotheses_of(examples, SIZE), examples.where(kept)
    np.testing.assert_equal(hypotheses_of(chosen, SIZE), [every[at] for at in np.flatnonzero(kept)])
    np.testing.assert_equal(chosen.costs, examples.costs[kept])
