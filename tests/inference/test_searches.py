from dataclasses import replace

import numpy as np
import pytest

from dpm3d import Detector, InputError
from dpm3d.features.pyramid import Window
from dpm3d.inference.class_detector import ClassDetector
from dpm3d.inference.scorer import Scorer
from dpm3d.inference.searches import CascadeSearch
from dpm3d.model.compiler import compile_model
from dpm3d.model.interpolation import support_views
from dpm3d.runtime.scratch import Scratch
from support import oracles
from support.models import random_2d_model, random_3d_model, with_generous_cascade
from support.samples import random_level, texture

PICTURE = texture(1, 56, 44)
MANY_PARTS = [
    random_2d_model(pairs=3, parts=6),
    *(random_3d_model(twins=4, appearance=kind) for kind in ("discrete", "exp")),
]
"""With too many part filters for all to be in the first stage."""


@pytest.mark.parametrize("model", MANY_PARTS)
def test_a_cascade_gives_its_hits_their_exact_scores_and_displacements(model):
    level, window, compiled = (
        random_level(0),
        Window(-1, 0, 12, 9),
        compile_model(model, support_views(model)),
    )
    search, scorer, scratch = (
        CascadeSearch(compiled, with_generous_cascade(model).cascade, -10),
        Scorer(compiled),
        Scratch(),
    )
    hits = search(level, window, -10, scratch)
    assert len(hits) and len(search.first_stage.compiled.parts) and len(search.later_stages.compiled.parts)
    maps, placed = scorer.full_maps(level, window, scratch), hits.copy()
    placed["displacements"] = 0
    scorer.place_parts(maps, placed, scratch)
    np.testing.assert_allclose(
        hits["score"], maps.scores[hits["component"], hits["y"], hits["x"] + 1], atol=1e-4
    )
    np.testing.assert_array_equal(hits["displacements"], placed["displacements"])


def test_fast_search_agrees_with_exact_search_when_every_part_is_in_the_first_stage():
    detector = Detector(with_generous_cascade(random_2d_model()))
    exact, fast = detector.detect(PICTURE)[0], detector.detect(PICTURE, fast=True)[0]
    assert fast.scores == pytest.approx(exact.scores, abs=1e-4)
    np.testing.assert_array_equal(fast.parts, exact.parts)


def test_a_cascade_with_low_bounds_prunes_everything():
    model = with_generous_cascade(MANY_PARTS[0])
    strict = replace(model, cascade=replace(model.cascade, mean_part_scores=-model.cascade.mean_part_scores))
    assert not len(Detector(strict).detect(PICTURE, fast=True))


def test_fast_search_needs_a_cascade():
    with pytest.raises(InputError, match="no cascade"):
        Detector(random_2d_model()).detect(PICTURE, fast=True)


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("appearance", ["linear", "exp"])
def test_coarse_to_fine_turns_the_best_peak_of_twelve_views_to_the_best_view_near_it(appearance, fast):
    model, level, window = random_3d_model(7, 4, appearance=appearance), random_level(0), Window(0, 0, 12, 9)
    model = with_generous_cascade(replace(model, geometry=replace(model.geometry, interpolation_bias=0.5)))
    class_detector = ClassDetector(model, angle_step=5)
    exact = class_detector.scorer.full_maps(level, window, Scratch()).scores
    hits = class_detector.search(fast, coarse_to_fine=True)(level, window, model.min_score, Scratch())
    np.testing.assert_allclose(hits["score"], exact[hits["component"], hits["y"], hits["x"]], atol=1e-4)
    view, y, x = np.unravel_index(exact[::6].argmax(), exact[::6].shape)
    start, best = exact[6 * view, y, x], exact[:, y, x].take(6 * view + np.arange(-3, 4), mode="wrap").max()
    assert hits["score"][(hits["x"] == x) & (hits["y"] == y)].max() >= best - 1e-4 > start


@pytest.mark.parametrize("seed", range(4))
def test_coarse_to_fine_halves_its_step_and_keeps_the_better_side(seed):
    model, level, window = random_3d_model(seed, 36, twins=0), random_level(0), Window(0, 0, 12, 9)
    class_detector = ClassDetector(model, angle_step=2)
    exact = class_detector.scorer.full_maps(level, window, Scratch()).scores
    hits = class_detector.search(False, coarse_to_fine=True)(level, window, model.min_score, Scratch())
    coarse, y, x = np.unravel_index(exact[::15].argmax(), exact[::15].shape)
    view = 15 * coarse
    for step in (4, 2, 1, 1):
        view = max(np.array([view, view - step, view + step]) % 180, key=lambda each: exact[each, y, x])
    assert hits["component"][(hits["x"] == x) & (hits["y"] == y)].tolist() == [view]


def test_coarse_to_fine_keeps_every_peak_of_twelve_views():
    model, level, window = random_3d_model(2, 4), random_level(0), Window(0, 0, 12, 9)
    class_detector = ClassDetector(model, angle_step=5)
    search = class_detector.search(fast=False, coarse_to_fine=True)
    coarse = class_detector.scorer.full_maps(level, window, Scratch()).scores[::6]
    hits = np.sort(search(level, window, model.min_score, Scratch()), order=["y", "x"])
    peaks = np.array(sorted(oracles.peaks(coarse, model.min_score).tolist(), key=lambda peak: peak[1:]))
    np.testing.assert_array_equal([hits["y"], hits["x"]], peaks.T[1:])
    assert (hits["score"] >= coarse[*peaks.T] - 1e-4).all()


def test_coarse_to_fine_needs_azimuths():
    model = random_2d_model()
    blind = replace(model, views=tuple(replace(view, azimuth=None) for view in model.views))
    with pytest.raises(InputError, match="no azimuths"):
        Detector(blind).detect(PICTURE, coarse_to_fine=True)
