from dataclasses import replace

import pytest
import trimesh

import dpm3d
from dpm3d import Dataset, InputError
from dpm3d.datasets import fingerprints
from dpm3d.training.methods import METHODS
from support.samples import Colours
from support.toys import SIDES, weights_of, write_photos


@pytest.mark.parametrize("method", METHODS)
def test_each_method_finds_the_object_and_its_direction(toys, method):
    """Latent views may take front for rear."""
    detector = toys.trained_by(method)
    sure = SIDES if METHODS[method].views_given else (90, 270)
    assert toys.sides_found(detector) >= set(sure) and toys.sides_found(detector, symmetry=2) == set(SIDES)
    assert detector.card["method"] == method


def test_the_default_has_a_refiner_and_a_card_that_names_its_data(toys, tmp_path):
    trained = toys.train(toys.labels, refine=None, output=tmp_path / "new" / "lorry.safetensors")
    assert [path.name for path in tmp_path.rglob("*")] == ["new", "lorry.safetensors"]
    loaded = dpm3d.load(tmp_path / "new" / "lorry.safetensors")
    assert weights_of(loaded) == weights_of(trained) and toys.sides_found(loaded) == set(SIDES)
    card = loaded.card
    assert (card["method"], card["settings"]["refine"]) == ("voc-vp", "hog")
    assert (card["training_data"]["source"], card["training_data"]["objects"]) == ("labels.csv", 16)
    assert card["held_out"]["ap"] > 90 and str(toys.labels.parent) not in str(card)
    assert fingerprints.count_trained_on([card], Dataset((*toys.photos, *toys.unseen))) == 16


def test_meshes_alone_teach_the_photos(toys):
    detector = toys.train(None, cad=toys.mesh, parts=8, views=8)
    assert detector.card["method"] == "3d2pm" and toys.sides_found(detector) >= {90, 270}


@pytest.mark.parametrize("appearance", ["discrete", "exp"])
def test_appearance_from_photos_alone(toys, appearance):
    detector = toys.train(toys.photos, cad=toys.mesh, photos_only=True, appearance=appearance, parts=4)
    assert "renderings" not in detector.card["training_data"]
    assert detector.model.geometry.appearance == appearance and toys.sides_found(detector) == set(SIDES)


def test_a_symmetry_is_found_from_the_mesh_and_the_views_fill_one_period(toys, tmp_path):
    trimesh.creation.box((2, 2, 5)).export(tmp_path / "beam.glb")
    detector = toys.train(None, cad=tmp_path / "beam.glb", views=2, parts=4)
    assert (detector.model.symmetry, [view.azimuth for view in detector.model.views]) == (2, [0, 90])
    [picture] = write_photos(tmp_path, tmp_path / "beam.glb", [270])
    assert detector.detect(picture.path, boxes=picture.objects.boxes).azimuths[0] == pytest.approx(90, abs=30)


def test_labels_half_a_turn_apart_teach_one_view_of_a_symmetric_object(toys):
    turned = [
        replace(each, objects=replace(each.objects, azimuths=each.objects.azimuths + 180))
        for each in toys.few
    ]
    first, second = (
        toys.train(data, method="voc-vp", symmetry=2, views=2) for data in (toys.few, Dataset(tuple(turned)))
    )
    assert weights_of(first) == weights_of(second) and toys.sides_found(first, symmetry=2) == set(SIDES)


def test_the_users_own_features(toys, tmp_path):
    toys.train(toys.few, features=Colours(), output=tmp_path / "lorry.safetensors")
    detector = dpm3d.load(tmp_path / "lorry.safetensors", features=Colours())
    assert detector.card["settings"]["features"] == "Colours" and toys.sides_found(detector) >= {90, 270}
    with pytest.raises(InputError, match="Colours"):
        dpm3d.load(tmp_path / "lorry.safetensors")
