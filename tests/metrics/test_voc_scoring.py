import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import found, scene

from dpm3d.datasets import Dataset, Picture
from dpm3d.errors import InputError
from dpm3d.metrics import evaluate
from dpm3d.structures import boxes
from dpm3d.structures.detections import Detections
from dpm3d.structures.objects import Objects


def car(truth, results, **settings):
    return evaluate(truth, results, **settings)["car"]


def test_both_rules():
    result = car(scene([0, 1, 2, 3]), found([0, 9, 1]), protocol="voc07")
    assert result.ap == result.ap_voc07 == pytest.approx(100 * (3 + 3 * 2 / 3) / 11)
    assert (result.ap_voc12, result.recall) == pytest.approx((100 * (1 + 2 / 3) / 4, 50))


def test_a_recall_of_exactly_three_tenths_counts():
    assert car(scene(range(10)), found([0, 1, 2])).ap_voc07 == pytest.approx(400 / 11)


def test_difficult_objects_are_neutral_but_pascal3d_deletes_them():
    truth, results = scene([0, 1], difficult=[True, False]), found([0, 0, 1])
    assert car(truth, results).ap == 100
    assert car(truth, results, protocol="pascal3d").ap == pytest.approx(100 / 3)


def test_a_crowd_forgives_only_its_own_label():
    for crowd_label, ap in (("car", 100), ("DontCare", 100), ("bus", 50)):
        assert car(scene([0, 1], [crowd_label, "car"], crowd=[True, False]), found([0, 1])).ap == ap


def test_matches_lead_back_to_pictures_and_rows():
    truth = Dataset((Picture("empty"), *scene([0, 1, 2], ["bus", "car", "car"], azimuths=[0, 350, 0])))
    results = scene([0, 1, 1], ["bus", "CAR", "Car"], scores=[9, 1, 2], azimuths=10)
    matches = car(truth, results).matches
    assert (matches.found.pictures.tolist(), matches.found.rows.tolist()) == ([1, 1], [2, 1])
    assert (matches.true.tolist(), matches.false.tolist()) == ([True, False], [False, True])
    assert (matches.of_matched_gt(matches.truth.rows, -1).tolist(), matches.missed.rows.tolist()) == (
        [1, -1],
        [2],
    )
    np.testing.assert_array_equal(matches.angular_errors, [20, np.nan])


def test_a_detectors_own_output_is_scored():
    own = Detections([[0, 0, 50, 50]], "car", 1, parts=np.zeros((1, 3, 4)))
    assert car(scene([0]), Dataset((Picture("a", None, own),))).ap == 100


@pytest.mark.parametrize("protocol", ["voc07", "voc12", "pascal3d", "kitti"])
def test_no_detections_score_zero(protocol):
    evaluation = evaluate(scene([0], azimuths=0), Dataset(()), protocol=protocol)
    figures = json.loads(evaluation.to_json())["car"]
    assert [figures[name] for name in ("ap", "avp", "peap", "aos", "recall")] == [0] * 5
    assert figures["mppe"] is figures["median_error"] is None
    assert figures["protocol"] == protocol and protocol in evaluation.table()


@pytest.mark.parametrize(
    ("format", "source", "protocol"),
    [("voc", "VOC2007", "voc07"), ("voc", "VOC2012", "voc12"), ("kitti", "", "kitti"), ("csv", "", "voc12")],
)
def test_the_protocol_follows_the_truth(format, source, protocol):
    assert evaluate(Dataset(scene([0]).pictures, source, format), found([0])).protocol == protocol


@pytest.mark.parametrize(
    "setting", [{"protocol": "coco"}, {"bins": 0}, {"symmetry": 0}, {"overlap": 50}, {"label": "bus"}]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        evaluate(scene([0]), found([0]), **setting)


def plain_outcomes(truth, results):
    used = set()
    for overlaps in boxes.pairwise_iou(results.boxes, truth.boxes):
        nearest = overlaps.argmax()
        if overlaps[nearest] < 0.5 or nearest in used:
            yield "false"
        elif truth.difficult[nearest]:
            yield "neutral"
        else:
            used.add(nearest)
            yield "true"


@given(st.integers(0, 10**6))
def test_matching_agrees_with_the_plain_loop(seed):
    random = np.random.default_rng(seed)
    corners = random.integers(0, 4, (20, 4)) + np.array([0, 0, 5, 5])
    truth = Objects(corners[:6], "car", difficult=random.random(6) < 0.3)
    results = Objects(corners[6:], "car", 1)
    matches = car(*(Dataset((Picture("a", None, own),)) for own in (truth, results))).matches
    outcomes = np.select([matches.true, matches.false], ["true", "false"], "neutral")
    assert outcomes.tolist() == list(plain_outcomes(truth, results))
