from dataclasses import asdict

import numpy as np
import pytest

from dpm3d import Dataset, Detector, Objects, Picture, calibrate, load, save_dataset
from support.models import random_2d_model, random_deep_features


@pytest.fixture(autouse=True)
def labels(tmp_path, thing, photos):
    pictures = (Picture(path.name, path, Objects([[20, 10, 70, 60]], "Thing")) for path in photos)
    save_dataset(Dataset(tuple(pictures)), tmp_path / "labels.csv")
    Detector(random_2d_model(features=random_deep_features())).save(tmp_path / "deep.safetensors")


def test_a_calibrated_model_searches_fast_and_is_otherwise_the_same(command, thing):
    assert command("calibrate thing.safetensors labels.csv -o quick.safetensors").status == 0
    before, after = asdict(thing.model), asdict(load("quick.safetensors").model)
    np.testing.assert_equal(after, before | {"cascade": asdict(calibrate(thing, "labels.csv").model.cascade)})
    assert command("detect quick.safetensors photos --fast").output.count(",thing,") >= 4


def test_of_several_classes_those_on_hog_get_a_cascade(command):
    assert command("calibrate deep.safetensors,thing.safetensors labels.csv -o quick.safetensors").status == 0
    assert [model.cascade is None for model in load("quick.safetensors").models] == [True, False]


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        ("thing.safetensors labels.csv -o thing.safetensors", "also an input"),
        ("thing.safetensors labels.csv -o labels.csv", "end the model's name"),
        ("thing.safetensors labels.csv -o quick.mat", "safetensors"),
        ("thing.safetensors labels.csv --split val -o quick.safetensors", "no split"),
        ("deep.safetensors labels.csv -o quick.safetensors", "fast without a cascade"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(command, tmp_path, arguments, fault):
    status, _, [message] = command(f"calibrate {arguments}")
    assert status == 1 and fault in message
    assert not list(tmp_path.glob("quick.*"))
