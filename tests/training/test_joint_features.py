"""The score that search reports is the weights times the features of the placement that it returns."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given

from dpm3d.features.pyramid import Window
from dpm3d.inference.searches import ExactSearch
from dpm3d.model.interpolation import interpolated_views, is_continuous
from dpm3d.training.methods import METHODS
from dpm3d.training.mining.miner import Miner
from dpm3d.training.svm.blocks import Blocks
from support.fences import FencedScratch
from support.models import KINDS, flat_models, random_model, solid_models
from support.samples import levels, random_level, windows
from support.vectors import dense, vector_of

SCRATCH = FencedScratch()


def assert_scores_are_products(model, level, window):
    """One hit of each component. The interpolation bias is no weight, and is fitted later."""
    views = [
        replace(view, bias=0.0) for view in interpolated_views(model, 50 if is_continuous(model) else None)
    ]
    vector = vector_of(model.weights)
    for view in views:
        miner = Miner(model, [view])
        hit = ExactSearch(miner.scorer)(level, window, -np.inf, SCRATCH)[0]
        assert dense(miner.features(level, hit), len(vector)) @ vector == pytest.approx(
            hit["score"], abs=1e-4
        )


@pytest.mark.parametrize("method", METHODS)
def test_each_method_scores_by_its_features(toys, method):
    assert_scores_are_products(toys.trained_by(method).model, random_level(0, small=True), Window(2, 3, 6, 5))


@given(flat_models, levels, windows)
def test_any_2d_model_scores_by_its_features(model, level, window):
    assert_scores_are_products(model, level, window)


@given(solid_models, levels, windows)
def test_any_3d_model_scores_by_its_features_between_its_views_too(model, level, window):
    assert_scores_are_products(model, level, window)


@pytest.mark.parametrize("kind", KINDS)
def test_weights_come_back_from_their_vector(kind):
    weights = random_model(kind).weights
    back = Blocks(weights).weights_of(vector_of(weights))
    for name in ("roots", "filters", "deformations", "biases"):
        for given_array, returned in zip(getattr(weights, name), getattr(back, name), strict=True):
            np.testing.assert_allclose(returned, given_array, rtol=1e-6)


@pytest.mark.parametrize("kind", ["2d", "linear"])
def test_only_stiffnesses_are_bounded_and_they_stay_positive(kind):
    blocks = Blocks(random_model(kind).weights)
    lower = blocks.lower_bounds()
    linear, quadratic = np.hsplit(
        blocks.weights_of(np.pad(lower, (0, blocks.size - len(lower)))).deformations, 2
    )
    assert (linear == -np.inf).all() and (quadratic > 0).all()
    assert np.isfinite(lower).sum() == quadratic.size
