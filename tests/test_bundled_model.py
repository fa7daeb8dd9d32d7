"""The bundled model `all`, and its names."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import dpm3d
from dpm3d.model import bundled
from dpm3d.networks import dinov2, resnet
from dpm3d.structures import boxes, viewpoints

ROOT = Path(__file__).parents[1]
CARS = {"forest": 262, "highway": 22, "showroom": 38}
"""Model-labelled azimuths."""


def example(name):
    return ROOT / "examples" / f"{name}.jpg"


@pytest.fixture(scope="module")
def everything():
    return dpm3d.load("all")


def test_a_name_loads_just_its_classes(everything):
    assert everything.labels == list(bundled.CLASSES)
    assert dpm3d.load("Car").labels == ["car"]
    assert dpm3d.load("car, bus", "person-hog").labels == ["car", "bus", "person"]
    with pytest.raises(dpm3d.InputError, match=r"motorcycle: no such model file.*motorbike.*car-hog"):
        dpm3d.load("car,motorcycle")


def test_classes_that_are_loaded_together_share_their_refiner():
    car, bus = dpm3d.load("car,bus").models
    assert car.refiner_weights.second.hidden is bus.refiner_weights.second.hidden


def test_the_classes_have_their_shapes_lengths_and_terms(everything):
    models = {model.label: model for model in everything.models}
    assert [label for label, model in models.items() if not model.geometry] == ["person"]
    assert models["bottle"].is_round and models["diningtable"].symmetry == 2
    lengths = {label: model.length for label, model in models.items() if model.length}
    assert lengths == {"car": 4.3, "bicycle": 1.75, "motorbike": 2.1, "bus": 12, "sofa": 2}
    assert all("research use" in card["terms"] for card in everything.card["classes"])


def test_the_bundled_files_are_small():
    assets = bundled.ALL_PATH.parents[1]
    assert sum(path.stat().st_size for path in assets.rglob("*") if path.is_file()) < 25e6


@pytest.mark.usefixtures("networks")
@pytest.mark.parametrize("name", CARS)
def test_each_demo_car_faces_the_right_way(everything, name):
    found = everything.detect(example(name))
    largest = found[boxes.areas(found.boxes).argmax()]
    assert largest.labels[0] == "car" and viewpoints.distance(largest.azimuths[0], CARS[name]) < 20


@pytest.mark.usefixtures("networks")
def test_the_main_object_of_a_large_mirrored_photo_faces_the_other_way(everything, tmp_path):
    ImageOps.mirror(Image.open(example("forest"))).resize((3072, 3072)).save(tmp_path / "large.jpg")
    found = everything.detect(tmp_path / "large.jpg", main=True)
    assert list(found.labels) == ["car"] and viewpoints.distance(found.azimuths[0], -CARS["forest"]) < 20
    assert boxes.pairwise_iou(found.boxes, 6 * boxes.mirror(np.array([[62.0, 253, 433, 404]]), 512)) > 0.7


@pytest.mark.usefixtures("networks")
def test_the_recipe_in_the_docs_sorts_photos_by_view(tmp_path, monkeypatch):
    page = (ROOT / "docs" / "detecting.md").read_text(encoding="utf-8")
    [recipe] = [each for each in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "by-view" in each]
    monkeypatch.chdir(tmp_path)
    Path("listings").mkdir()
    for name in ("forest", "showroom"):
        shutil.copy(example(name), "listings")
    exec(recipe, {"os": os, "dpm3d": dpm3d, "Path": Path})
    sorted_photos = {path.as_posix() for path in Path().rglob("*.jpg")}
    assert sorted_photos == {"by-view/right/forest.jpg", "by-view/front-left/showroom.jpg"}


@pytest.fixture
def network_pixels(monkeypatch):
    """The area of each image that goes through the backbone."""
    areas, stage_maps = [], resnet.stage_maps
    monkeypatch.setattr(
        resnet, "stage_maps", lambda *given: areas.append(given[0][..., 0].size) or stage_maps(*given)
    )
    return areas


@pytest.mark.usefixtures("networks")
def test_a_given_box_costs_the_same_in_any_picture_and_beside_any_other(network_pixels):
    car, box = dpm3d.load("car"), np.array([62, 253, 433, 404]) * 6
    large = Image.open(example("forest")).resize((3072, 3072))
    alone = car.detect(large, boxes=[box])
    assert sum(network_pixels) < 128**2 and viewpoints.distance(alone.azimuths[0], CARS["forest"]) < 20
    among = car.detect(large, boxes=[[0, 0, 0, 0], box, [-900, 5000, -800, 5100]])
    assert among.azimuths[1] == alone.azimuths[0] and np.isfinite(among.azimuths).all()


@pytest.mark.usefixtures("networks")
@pytest.mark.parametrize("name", CARS)
def test_a_plain_photo_needs_few_costly_crops(name, monkeypatch):
    crops, tokens_of = [], dinov2.tokens_of
    monkeypatch.setattr(dinov2, "tokens_of", lambda *given: crops.append(1) or tokens_of(*given))
    found = dpm3d.load("car").detect(example(name))
    assert len(found) <= len(crops) <= 2 * len(found) + 2


@pytest.mark.usefixtures("networks")
def test_a_minimum_size_shrinks_what_the_network_sees(network_pixels):
    found = dpm3d.load("car").detect(Image.open(example("forest")).resize((2048, 2048)), min_size=500)
    assert sum(network_pixels) < 2048**2 / 10 and len(found) == 1
    assert boxes.pairwise_iou(found.boxes, 4 * np.array([[62.0, 253, 433, 404]])) > 0.7
