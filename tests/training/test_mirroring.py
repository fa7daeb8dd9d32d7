import numpy as np
import pytest

from dpm3d import Dataset
from dpm3d.features.patches import mirrored
from dpm3d.io.images import read_image
from dpm3d.model.compiled import PART_SIZE
from dpm3d.model.compiler import compile_model
from dpm3d.model.interpolation import interpolated_views, support_views
from dpm3d.structures import viewpoints
from dpm3d.training.data.training_image import TrainingImage
from support.toys import write_mesh


@pytest.fixture
def flips(monkeypatch):
    """For each picture that training reads, whether it was flipped."""
    seen, plain = set(), TrainingImage.load
    monkeypatch.setattr(TrainingImage, "load", lambda image: seen.add(image.flipped) or plain(image))
    return seen


def twins_of(model):
    """For each part, the one at its mirror image."""
    centres = model.geometry.centres
    distances = np.linalg.norm(centres[:, None] - centres * (1, -1, 1), axis=2)
    assert distances.min(axis=1).max() < 1e-6
    return distances.argmin(axis=1)


def assert_mirror_images(parts, others, twins):
    others = others[[others["part_id"].tolist().index(twin) for twin in twins[parts["part_id"]]]]
    np.testing.assert_equal(others["x"], -parts["x"] - PART_SIZE)
    np.testing.assert_equal(others["y"], parts["y"])
    np.testing.assert_allclose(others["deformation"], parts["deformation"] * (-1, 1, 1, 1, -1), atol=1e-5)
    return others


@pytest.mark.parametrize("method", ["3d-constraints", "3d2pm"])
def test_a_3d_part_shares_all_with_its_twin_in_the_mirrored_view(toys, method):
    model = toys.trained_by(method).model
    compiled, twins = compile_model(model, support_views(model)), twins_of(model)
    assert (twins != np.arange(len(twins))).any()
    for view in range(1, len(compiled) // 2):
        parts = compiled.parts_of(view)
        others = assert_mirror_images(parts, compiled.parts_of(-view), twins)
        assert len(parts) == len(compiled.parts_of(-view)) > 0
        for part, other in zip(parts, others, strict=True):
            own, twin = (
                compiled.part_filters[compiled.terms["filter"][each["terms"][0]]] for each in (part, other)
            )
            np.testing.assert_equal(twin, mirrored(own, model.features.mirror_order))


def test_twins_are_mirror_images_between_the_support_views_too(toys):
    model = toys.trained_by("3d2pm").model
    compiled = compile_model(model, interpolated_views(model, 60))
    assert_mirror_images(compiled.parts_of(1), compiled.parts_of(-1), twins_of(model))


def test_flipped_pictures_teach_the_side_that_no_photo_shows(toys, flips):
    one_side = [picture for picture in toys.photos if not 225 < picture.objects.azimuths[0] < 315]
    assert 270 in toys.sides_found(toys.train(Dataset(tuple(one_side)), method="voc-vp"))
    assert flips == {False, True}


def test_vdpm_has_two_views_at_each_azimuth_and_tells_left_from_right_in_a_mirror(toys):
    detector = toys.trained_by("vdpm")
    own, flips = np.split(np.array([view.azimuth for view in detector.model.views]), 2)
    np.testing.assert_allclose(viewpoints.distance(flips, -own), 0, atol=0.02)
    for picture in toys.unseen.pictures[1::2]:
        found = detector.detect(read_image(picture.path)[:, ::-1])
        assert viewpoints.distance(found.azimuths[0], -picture.objects.azimuths[0]) < 30


@pytest.mark.parametrize("method", ["hinge", "vdpm", "voc-vp"])
def test_without_mirroring_nothing_is_flipped(toys, flips, method):
    model = toys.train(toys.few, method=method, mirror=False).model
    assert flips == {False} and not any(view.mirrored for view in model.views)


def test_a_lopsided_mesh_turns_mirroring_off_for_the_refiner_too(toys, flips, tmp_path):
    model = toys.train(
        toys.few, cad=write_mesh(tmp_path / "crate.glb", lopsided=True), photos_only=True, refine="hog"
    ).model
    assert flips == {False} and not model.refiner_weights.mirror
    assert not any(view.mirrored or any(part.flipped for part in view.parts) for view in model.views)
