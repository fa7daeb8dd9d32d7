import numpy as np
import pytest

from dpm3d import Dataset
from dpm3d.features.patches import mirrored
from dpm3d.model.compiled import SIDE
from dpm3d.model.compiler import assemble
from dpm3d.model.interpolation import blends_of, own_blends
from dpm3d.training.data.training_image import Scene
from support.toys import write_mesh


@pytest.fixture
def flips(monkeypatch):
    """For each picture that training reads, whether it was flipped."""
    seen, plain = set(), Scene.raster
    monkeypatch.setattr(Scene, "raster", lambda scene: seen.add(scene.flipped) or plain(scene))
    return seen


def twins_of(model):
    """For each part, the one at its mirror image."""
    centres = model.shape.centres
    distances = np.linalg.norm(centres[:, None] - centres * (1, -1, 1), axis=2)
    assert distances.min(axis=1).max() < 1e-6
    return distances.argmin(axis=1)


def assert_mirror_images(parts, others, twins):
    others = others[[others["identity"].tolist().index(twin) for twin in twins[parts["identity"]]]]
    np.testing.assert_equal(others["x"], -parts["x"] - SIDE)
    np.testing.assert_equal(others["y"], parts["y"])
    np.testing.assert_allclose(others["spring"], parts["spring"] * (-1, 1, 1, 1, -1), atol=1e-5)
    return others


@pytest.mark.parametrize("method", ["3d-constraints", "3d2pm"])
def test_a_3d_part_shares_all_with_its_twin_in_the_mirrored_view(toys, method):
    model = toys.trained_by(method).model
    stars, twins = assemble(model, own_blends(model)), twins_of(model)
    assert (twins != np.arange(len(twins))).any()
    for view in range(1, len(stars) // 2):
        parts = stars.parts_of(view)
        others = assert_mirror_images(parts, stars.parts_of(-view), twins)
        assert len(parts) == len(stars.parts_of(-view)) > 0
        for part, other in zip(parts, others, strict=True):
            own, twin = (
                stars.part_filters[stars.terms["filter"][each["terms"][0]]] for each in (part, other)
            )
            np.testing.assert_equal(twin, mirrored(own, model.features.mirror_order))


def test_twins_are_mirror_images_between_the_support_views_too(toys):
    model = toys.trained_by("3d2pm").model
    stars = assemble(model, blends_of(model, 60))
    assert_mirror_images(stars.parts_of(1), stars.parts_of(-1), twins_of(model))


def test_flipped_pictures_teach_the_side_that_no_photo_shows(toys, flips):
    one_side = [picture for picture in toys.photos if not 225 < picture.objects.azimuths[0] < 315]
    assert 270 in toys.sides_found(toys.train(Dataset(tuple(one_side)), method="voc-vp"))
    assert flips == {False, True}


@pytest.mark.parametrize("method", ["hinge", "vdpm", "voc-vp"])
def test_without_mirroring_nothing_is_flipped(toys, flips, method):
    model = toys.train(toys.few, method=method, mirror=False).model
    assert flips == {False} and not any(view.mirrored for view in model.views)


def test_a_lopsided_mesh_turns_mirroring_off_for_the_refiner_too(toys, flips, tmp_path):
    model = toys.train(
        toys.few, cad=write_mesh(tmp_path / "crate.glb", lopsided=True), photos_only=True, refine="hog"
    ).model
    assert flips == {False} and not model.refinement.mirror
    assert not any(view.mirrored or any(part.flipped for part in view.parts) for view in model.views)
