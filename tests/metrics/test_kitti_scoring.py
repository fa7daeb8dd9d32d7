import tarfile

import numpy as np
import pytest
from scenes import found, scene

from dpm3d.datasets import Dataset, Picture
from dpm3d.metrics import evaluate
from dpm3d.structures.objects import Objects


def test_the_reference_evaluators_curves(shared_data, tmp_path):
    with tarfile.open(shared_data / "kitti-evaluator-check.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    result = evaluate(tmp_path / "label_2", tmp_path / "detections", label="Car")["car"]
    for name, curve in (("detection", "precision"), ("orientation", "similarity")):
        ours = [getattr(level, curve) for level in result.levels.values()]
        np.testing.assert_allclose(ours, np.loadtxt(tmp_path / f"stats_car_{name}.txt"), rtol=0, atol=1e-5)
    assert (result.ap, result.aos) == pytest.approx((89.9154, 40.1411), abs=1e-3)


def test_similarity_and_both_samplings():
    places = range(80)
    result = evaluate(scene(places, azimuths=30), found(places[:40], azimuths=120), protocol="kitti")["car"]
    expected = {"ap_11": 600 / 11, "aos_11": 300 / 11, "ap_40": 50, "aos_40": 25}
    assert result.levels["moderate"].figures() == pytest.approx(expected)


def test_what_is_neutral():
    truth = scene(range(4), ["Car", "Van", "Car", "DontCare"], occlusions=[0, 0, 2, 0], crowd=[0, 0, 0, 1])
    small = Objects([[900, 0, 950, 24]], "car", -9)
    results = Objects.concatenate([found([0, 1, 1, 2, 3]).pictures[0].objects, small])
    levels = evaluate(truth, Dataset((Picture("a", None, results),)), protocol="kitti")["car"].levels
    assert levels["moderate"].matches.ignored.tolist() == [False, True, False, True, True, True]
    assert levels["hard"].matches.true.tolist() == [True, False, False, True, False, False]


def test_cars_need_more_overlap_unless_it_is_overridden():
    def recall(label, **settings):
        return evaluate(scene([0], label), found([0.1], label), protocol="kitti", **settings)[label].recall

    assert (recall("Car"), recall("Cyclist"), recall("Car", overlap=0.5)) == (0, 100, 100)
