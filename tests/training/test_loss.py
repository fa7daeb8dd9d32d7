from dataclasses import replace

import numpy as np
import pytest

from dpm3d import Objects, TrainConfig
from dpm3d.training.class_setup import ClassSetup
from dpm3d.training.data.checking import training_image_of
from dpm3d.training.methods import METHODS
from dpm3d.training.mining.latent_positives import PositiveAssignment, mine_positives
from dpm3d.training.mining.miner import Miner
from dpm3d.training.svm.loss import allowed_views, structured_loss, view_losses
from support.models import random_3d_model
from support.toys import LABEL
from support.vectors import hypotheses_of, vector_of


def eight_views(symmetry=1):
    model = random_3d_model(views=8)
    views = tuple(replace(view, azimuth=view.azimuth / symmetry) for view in model.views)
    return replace(model, views=views, symmetry=symmetry)


def labelled(azimuth, tolerance=0):
    return Objects([[0, 0, 50, 50]], azimuths=azimuth, azimuth_tolerances=tolerance)


@pytest.mark.parametrize(
    ("azimuth", "tolerance", "symmetry", "allowed"),
    [
        (50, 0, 1, [45]),
        (350, 0, 1, [0]),
        (22.5, 0, 1, [0, 45]),
        (90, 45, 1, [45, 90, 135]),
        (0, 45, 1, [0, 45, 315]),
        (20, 5, 1, [0]),
        (np.nan, 0, 1, list(range(0, 360, 45))),
        (270, 0, 2, [90]),
        (355, 0, 2, [0]),
        (180, 45, 2, [0, 22.5, 45, 135, 157.5]),
    ],
)
def test_a_label_allows_its_views_and_each_other_costs_one(azimuth, tolerance, symmetry, allowed):
    model, objects = eight_views(symmetry), labelled(azimuth, tolerance)
    due = np.isin([view.azimuth for view in model.views], allowed)
    np.testing.assert_equal(allowed_views(model, objects), [due])
    np.testing.assert_equal(view_losses(METHODS["voc-vp"], model, objects), [1.0 * ~due])


@pytest.mark.parametrize(
    ("azimuth", "tolerance", "symmetry", "degrees"),
    [
        (0, 0, 1, [0, 45, 90, 135, 180, 135, 90, 45]),
        (10, 0, 1, [0, 35, 80, 125, 170, 145, 100, 55]),
        (90, 45, 1, [45, 0, 0, 0, 45, 90, 135, 90]),
        (np.nan, 0, 1, [0] * 8),
        (180, 0, 2, [0, 22.5, 45, 67.5, 90, 67.5, 45, 22.5]),
    ],
)
def test_the_angular_loss_is_a_share_of_the_greatest_error(azimuth, tolerance, symmetry, degrees):
    [losses] = view_losses(METHODS["3d2pm"], eight_views(symmetry), labelled(azimuth, tolerance))
    np.testing.assert_allclose(losses * 180 / symmetry, degrees)


def test_views_without_an_azimuth_are_never_wrong():
    model = eight_views()
    unnamed = replace(model, views=tuple(replace(view, azimuth=None) for view in model.views))
    assert not view_losses(METHODS["voc"], unnamed, labelled(90)).any()


@pytest.mark.parametrize(("gamma", "loss"), [(1, 0.2), (0.5, 0.6), (0, 1)])
def test_gamma_is_the_share_of_overlap(gamma, loss):
    assert structured_loss(gamma, np.array(0.8), np.array(1.0)) == pytest.approx(loss)


@pytest.mark.parametrize("structured", [False, True])
def test_a_positive_takes_its_given_view_and_a_better_wrong_one_violates_its_margin(toys, structured):
    model = toys.trained_by("hinge-vp").model
    left_side = toys.unseen.pictures[1]
    image = training_image_of(replace(left_side, objects=replace(left_side.objects, azimuths=270)), LABEL)
    setup = ClassSetup(
        LABEL, replace(METHODS["voc-vp"], gamma=0.0), 4, 2, config=TrainConfig(mining={"max_violators": 3})
    )
    assignment = PositiveAssignment(image, allowed_views(model, image.targets), np.ones(1))
    examples, structured_term, [match] = mine_positives(Miner(model), setup, structured, [assignment])
    vector = vector_of(model.weights)
    [(losses, features)] = hypotheses_of(examples, len(vector))
    truth, background = features @ vector
    assert model.views[match.view].azimuth == pytest.approx(270, abs=8)
    assert (losses.tolist(), background, len(structured_term)) == ([0, 1], 0, structured)
    for losses, features in hypotheses_of(structured_term, len(vector)):
        same, *violators = features @ vector
        np.testing.assert_allclose(losses, [0, 1, 1, 1])
        assert max(violators) > truth == pytest.approx(same)
