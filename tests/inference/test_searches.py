from dataclasses import replace

import numpy as np
import pytest

from dpm3d import Detector, InputError
from dpm3d.features.pyramid import Window
from dpm3d.model.model import Suppression
from dpm3d.simd.memory import Scratch
from support import oracles
from support.models import KINDS, random_2d_model, random_3d_model, random_model, with_generous_cascade
from support.samples import random_level, texture

PICTURE = texture(1, 56, 44)
"""Small, because a window keeps only so many of the roots that a cascade lets through."""


def among(found, others):
    """Which detections are also among the others, with the same box, view and score."""
    ours, theirs = (np.column_stack([each.boxes, each.azimuths, each.scores]) for each in (found, others))
    return (np.abs(ours[:, None] - theirs).max(axis=2) < 1e-4).any(axis=1)


@pytest.mark.parametrize("kind", KINDS)
def test_a_generous_cascade_finds_what_exact_search_does(kind):
    detector = Detector(with_generous_cascade(replace(random_model(kind), suppression=Suppression(1.0, 1.0))))
    exact, fast = detector.detect(PICTURE), detector.detect(PICTURE, fast=True)
    assert len(exact) and among(exact, fast).all()
    assert fast.scores[0] == pytest.approx(exact.scores[0], abs=1e-4)
    np.testing.assert_array_equal(fast.parts[0], exact.parts[0])


def test_a_cascade_without_hope_gives_everything_up():
    model = with_generous_cascade(random_2d_model())
    hopeless = replace(model, cascade=replace(model.cascade, gains=-model.cascade.gains))
    assert not len(Detector(hopeless).detect(PICTURE, fast=True))


def test_fast_search_needs_a_cascade():
    with pytest.raises(InputError, match="no cascade"):
        Detector(random_2d_model()).detect(PICTURE, fast=True)


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("appearance", ["linear", "exp"])
def test_coarse_to_fine_climbs_from_each_peak_of_twelve_views_to_the_best_view_near_it(appearance, fast):
    model, level, window = random_3d_model(2, 4, appearance=appearance), random_level(0), Window(0, 0, 12, 9)
    model = with_generous_cascade(replace(model, shape=replace(model.shape, bulge=0.5)))
    [finder] = Detector(model).finders(fast, angle_step=5, coarse_to_fine=True)
    exact = finder.scorer.full_maps(level, window, Scratch()).scores
    hits = finder.search(level, window, model.floor, Scratch())
    np.testing.assert_allclose(hits["score"], exact[hits["star"], hits["y"], hits["x"]], atol=1e-4)
    assert (hits["star"] % 6).any()
    for view, y, x in oracles.peaks(exact[::6], model.floor, 0):
        near = exact[:, y, x].take(6 * view + np.arange(-3, 4), mode="wrap")
        assert hits["score"][(hits["x"] == x) & (hits["y"] == y)].max() >= near.max() - 1e-4


def test_coarse_to_fine_needs_azimuths():
    model = random_2d_model()
    blind = replace(model, views=tuple(replace(view, azimuth=None) for view in model.views))
    with pytest.raises(InputError, match="no azimuths"):
        Detector(blind).detect(PICTURE, coarse_to_fine=True)
