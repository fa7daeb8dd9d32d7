from dataclasses import replace

import numpy as np
import pytest

from dpm3d import Detector, InputError
from dpm3d.model.model import Suppression
from support.models import KINDS, random_2d_model, random_3d_model, random_model, with_generous_cascade
from support.samples import texture

PICTURE = texture(1, 120, 90)


def keeping_everything(model):
    return replace(model, suppression=Suppression(1.0, 1.0))


def among(found, others):
    """Which detections are also among the others, with the same box, view and score."""
    ours, theirs = (np.column_stack([each.boxes, each.azimuths, each.scores]) for each in (found, others))
    return (np.abs(ours[:, None] - theirs).max(axis=2) < 1e-4).any(axis=1)


@pytest.mark.parametrize("kind", KINDS)
def test_a_generous_cascade_finds_what_exact_search_does(kind):
    # A small picture, because each window keeps only so many of the roots that the cascade lets through.
    detector, picture = (
        Detector(with_generous_cascade(keeping_everything(random_model(kind)))),
        PICTURE[:44, :56],
    )
    exact, fast = detector.detect(picture), detector.detect(picture, fast=True)
    assert len(exact) > 2 and among(exact, fast).all()
    assert fast.scores[0] == pytest.approx(exact.scores[0], abs=1e-4)
    np.testing.assert_array_equal(fast.parts[0], exact.parts[0])


def test_a_cascade_without_hope_gives_everything_up():
    model = with_generous_cascade(random_2d_model())
    hopeless = replace(model, cascade=replace(model.cascade, gains=-model.cascade.gains))
    assert not len(Detector(hopeless).detect(PICTURE, fast=True))


def test_fast_search_needs_a_cascade():
    with pytest.raises(InputError, match="no cascade"):
        Detector(random_2d_model()).detect(PICTURE, fast=True)


@pytest.mark.parametrize(("appearance", "fast"), [("linear", False), ("exp", False), ("exp", True)])
def test_coarse_to_fine_reaches_the_best_of_all_views(appearance, fast):
    model = random_3d_model(2, views=4, appearance=appearance)
    model = replace(model, shape=replace(model.shape, bulge=2.0))
    detector = Detector(with_generous_cascade(keeping_everything(model)))
    exact = detector.detect(PICTURE[:70, :90], angle_step=5)
    refined = detector.detect(PICTURE[:70, :90], angle_step=5, coarse_to_fine=True, fast=fast)
    assert among(exact[:10], refined).sum() >= 8 and (exact.azimuths[:10] % 30).any()
    assert refined.scores[0] == pytest.approx(exact.scores[0], abs=1e-4)


def test_coarse_to_fine_needs_azimuths():
    model = random_2d_model()
    blind = replace(model, views=tuple(replace(view, azimuth=None) for view in model.views))
    with pytest.raises(InputError, match="no azimuths"):
        Detector(blind).detect(PICTURE, coarse_to_fine=True)
