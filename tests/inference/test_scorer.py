from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpm3d import limits
from dpm3d.features.custom import CustomFeatures
from dpm3d.features.pyramid import Window
from dpm3d.inference.hits import no_hits
from dpm3d.inference.scorer import Scorer
from dpm3d.model.compiled import MAX_DISPLACEMENT
from dpm3d.model.compiler import compile_model
from dpm3d.model.interpolation import interpolated_views, is_continuous
from dpm3d.model.validation import validate_model
from support import oracles
from support.fences import FencedScratch
from support.models import flat_models, random_2d_model, solid_models
from support.samples import Colours, levels, random_level, seeds, windows

SCRATCH = FencedScratch()


def scorer_of(model):
    validate_model(model)
    return Scorer(compile_model(model, interpolated_views(model, 72 if is_continuous(model) else None)))


def random_hits(seed, scorer, window, count=4):
    hits, rng = no_hits(count), np.random.default_rng(seed)
    hits["component"] = rng.integers(len(scorer.compiled), size=count)
    hits["x"] = window.x + rng.integers(window.width, size=count)
    hits["y"] = window.y + rng.integers(window.height, size=count)
    return hits


def assert_maps(maps, oracle, scorer, level, window):
    due = [oracle(scorer.compiled, component, level, window) for component in range(len(scorer.compiled))]
    np.testing.assert_allclose(maps.scores, due, atol=1e-4)


def assert_best_placed(scorer, hits, level):
    for hit in hits:
        best = oracles.component_scores(
            scorer.compiled, hit["component"], level, (hit["x"], hit["y"], 1, 1)
        ).item()
        assert hit["score"] == pytest.approx(best, abs=1e-4)
        assert oracles.placement_score(scorer.compiled, hit, level) == pytest.approx(best, abs=1e-4)


def assert_every_kernel_is_right(scorer, level, window, seed=0):
    maps = scorer.full_maps(level, window, SCRATCH)
    assert_maps(maps, oracles.component_scores, scorer, level, window)
    dense, sparse = random_hits(seed, scorer, window), random_hits(seed, scorer, window)
    dense["score"] = maps.scores[dense["component"], dense["y"] - window.y, dense["x"] - window.x]
    scorer.place_parts(maps, dense, SCRATCH)
    assert_best_placed(scorer, dense, level)
    scorer.score_roots_at(level, sparse, SCRATCH)
    scorer.add_parts_at(level, sparse, SCRATCH)
    assert_best_placed(scorer, sparse, level)


scorers = (flat_models | solid_models).map(scorer_of)


@given(scorers, levels, windows)
def test_root_maps_are_the_bias_plus_a_correlation(scorer, level, window):
    assert_maps(scorer.root_maps(level, window, SCRATCH), oracles.root_scores, scorer, level, window)


@settings(max_examples=40)
@given(scorers, levels, windows, seeds)
def test_dense_and_sparse_scoring_put_each_part_at_its_best_displacement(scorer, level, window, seed):
    assert_every_kernel_is_right(scorer, level, window, seed)


def test_a_window_of_many_tiles():
    assert_every_kernel_is_right(
        scorer_of(random_2d_model(1, 1, 2)), random_level(0, 70, 40), Window(-2, -2, 75, 45)
    )


def test_features_of_another_depth():
    features = CustomFeatures(Colours())
    scorer = scorer_of(random_2d_model(features=features))
    assert_every_kernel_is_right(scorer, random_level(0, depth=features.depth), Window(0, 0, 15, 12))


@pytest.mark.parametrize("window", [Window(0, 0, 1, 1), Window(-64, -64, 9, 5), Window(40, 3, 17, 9)])
def test_the_largest_root_with_the_most_parts_at_the_farthest_anchors(window):
    model, side = random_2d_model(pairs=1, parts=limits.MAX_PARTS), limits.MAX_FILTER_SIDE
    ends = (-side, 2 * side)
    parts = [
        replace(part, anchor=(ends[at % 2], ends[at // 2 % 2]))
        for at, part in enumerate(model.views[0].parts)
    ]
    root = np.random.default_rng(0).normal(0, 0.005, (side, side, 32)).astype(np.float32)
    views, weights = (replace(model.views[0], parts=tuple(parts)),), replace(model.weights, roots=(root,))
    assert_every_kernel_is_right(
        scorer_of(replace(model, views=views, weights=weights)), random_level(0), window
    )


@given(
    scorers,
    levels,
    windows,
    st.integers(0, MAX_DISPLACEMENT),
    st.integers(-MAX_DISPLACEMENT, MAX_DISPLACEMENT),
)
def test_sparse_scoring_keeps_within_its_radius_and_returns_each_parts_score(
    scorer, level, window, radius, du
):
    hits, centre = (
        random_hits(0, scorer, window, 1),
        MAX_DISPLACEMENT + np.clip(du, radius - MAX_DISPLACEMENT, MAX_DISPLACEMENT - radius),
    )
    hits["displacements"][..., 0] = du
    down, across = (
        slice(MAX_DISPLACEMENT - radius, MAX_DISPLACEMENT + radius + 1),
        slice(centre - radius, centre + radius + 1),
    )
    [part_scores], [hit] = scorer.add_parts_at(level, hits, SCRATCH, radius=radius), hits
    assert hit["score"] == pytest.approx(part_scores.sum(), abs=1e-4)
    for part in scorer.compiled.parts_of(hit["component"]):
        scores = oracles.part_scores(scorer.compiled, part, level, (hit["x"], hit["y"], 1, 1))[0, 0]
        assert part_scores[part["part_id"]] == pytest.approx(scores[down, across].max(), abs=1e-4)
        assert part_scores[part["part_id"]] == pytest.approx(
            scores[*MAX_DISPLACEMENT + hit["displacements"][part["part_id"], ::-1]], abs=1e-4
        )


def test_a_hit_under_a_stage_threshold_is_pruned():
    scorer, hits = scorer_of(random_2d_model()), no_hits(2)
    hits["score"] = -100, 100
    scorer.add_parts_at(random_level(0), hits, SCRATCH, stage_thresholds=np.zeros(len(scorer.compiled.parts)))
    assert hits["score"][0] == -np.inf and hits["score"][1] > 90


@given(scorers, levels, windows, st.floats(-2, 1), st.booleans())
def test_peaks_are_the_local_maxima_above_the_minimum_score(scorer, level, window, min_score, per_component):
    maps = scorer.full_maps(level, window, SCRATCH)
    hits = scorer.peaks(maps, min_score, SCRATCH, per_component)
    places = np.stack([hits["component"], hits["y"] - window.y, hits["x"] - window.x], axis=1)
    groups = maps.scores[:, None] if per_component else maps.scores[None]
    due = [oracles.peaks(scores, min_score) + np.array([first, 0, 0]) for first, scores in enumerate(groups)]
    assert sorted(places.tolist()) == np.concatenate(due).tolist()
    np.testing.assert_array_equal(hits["score"], maps.scores[*places.T])
    assert (hits["stride"] == level.stride).all()
