import numpy as np
import pytest
from scenes import found, scene

from dpm3d.metrics import evaluate


def views(true, predicted, tolerances=0, **settings):
    places = range(len(true))
    truth = scene(places, azimuths=true, azimuth_tolerances=tolerances)
    return evaluate(truth, found(places, azimuths=predicted), **settings)["car"]


def test_the_better_scored_of_two_has_the_wrong_view():
    result = views([0, 0], [180, 0])
    assert (result.ap, result.avp, result.peap, result.aos) == (100, 50, 25, 50)


def test_mppe_weighs_bins_and_accuracy_weighs_objects():
    result = views([0, 0, 0, 90], [10, 350, 0, 270], bins=4)
    assert (result.mppe, result.view_accuracy, result.median_error, result.mean_error) == (50, 75, 10, 50)
    assert (result.confusion[1].tolist(), result.bin_counts.tolist()) == ([0, 0, 0, 1], [3, 1, 0, 0])


@pytest.mark.parametrize(("bins", "edge"), [(4, 45), (8, 22.5), (24, 352.5)])
def test_an_edge_belongs_to_the_upper_bin(bins, edge):
    assert views([edge], [edge + 1], bins=bins).avp == 100
    assert views([edge], [edge - 1], bins=bins).avp == 0


def test_coarse_views_count_at_four_bins_and_never_as_angles():
    four, eight = (views([90, 0], [120, 90], 45, bins=bins) for bins in (4, 8))
    assert four.mppe == 50
    assert four.median_error is four.aos is eight.mppe is eight.avp is None


def test_objects_without_an_azimuth_count_only_for_boxes():
    result = views([np.nan, 90], [0, 90])
    assert (result.ap, result.avp, result.peap, result.mppe) == (100, 100, 100, 100)


def test_a_detector_without_views_has_no_view_figures_and_one_that_skips_some_loses_them():
    silent = views([0, 90], np.nan)
    assert silent.avp is silent.peap is silent.aos is silent.mppe is silent.mean_error is None
    assert views([0, 90], [0, np.nan]).mppe == 50


def test_a_symmetric_object_has_several_right_views():
    result = views([10, 100], [190, 285], symmetry=2, bins=4)
    assert (result.mppe, result.mean_error) == (100, 2.5)
