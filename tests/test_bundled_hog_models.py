from pathlib import Path

import numpy as np
import pytest

import dpm3d
from dpm3d.batch import detect_dataset
from dpm3d.structures import boxes, viewpoints

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize("name", ["bicycle", "car", "person"])
def test_a_card_gives_data_terms_and_command(name):
    card = dpm3d.load(f"{name}-hog").card
    assert card["label"] == name and card["training_data"]["source"] == "VOC2007"
    assert "Flickr" in card["terms"]
    assert card["command"].startswith(f"dpm3d train VOC2007 --label {name}")


@pytest.mark.parametrize(
    ("name", "ap", "right_side"), [("bicycle", 59, 80), ("car", 58, 60), ("person", 47, 50)]
)
def test_accuracy_on_voc_photos_that_the_model_never_saw(shared_data, name, ap, right_side):
    test = dpm3d.load_dataset(shared_data / "voc2007-sample" / "VOC2007", "test")
    test = dpm3d.Dataset(test.pictures[:100])
    found = detect_dataset(dpm3d.load(f"{name}-hog"), test, threshold=-np.inf)
    result = dpm3d.evaluate(test, found, label=name, bins=4)[name]
    assert result.ap > ap and result.view_accuracy > right_side


def test_the_car_in_the_forest_faces_right_and_is_all_that_is_found():
    found = dpm3d.load("car-hog,bicycle-hog,person-hog").detect(EXAMPLES / "forest.jpg")
    assert list(found.labels) == ["car"] and viewpoints.distance(found.azimuths[0], 270) < 20
    assert boxes.pairwise_iou(found.boxes, np.array([[62.0, 253, 433, 404]])) > 0.8


@pytest.mark.parametrize("photo", ["forest", "highway", "showroom"])
def test_the_3d_box_faces_the_way_of_the_refined_azimuth(photo):
    found = dpm3d.load("car-hog").detect(EXAMPLES / f"{photo}.jpg", threshold=-np.inf)
    rightwards = (found.cuboids[:, 4:, 0] - found.cuboids[:, :4, 0]).mean(axis=1)
    sines = np.sin(np.radians(found.azimuths))
    sideways = np.abs(sines) > 0.6
    assert sideways.any() and (np.sign(rightwards) == -np.sign(sines))[sideways].all()
