from dataclasses import replace

import numpy as np
import pytest

from dpm3d import Dataset, Detector, InputError, Objects, TrainConfig, load, load_dataset, load_meshes, train
from dpm3d.features.hog import Hog
from dpm3d.geometry import simplification
from dpm3d.geometry.camera import Camera
from dpm3d.geometry.mesh import Mesh
from dpm3d.geometry.rasterizer import rasterise
from dpm3d.model.interpolation import interpolated_views
from dpm3d.model.projection import image_axes
from dpm3d.model.shape import Shape
from dpm3d.structures.viewpoints import camera_axes
from dpm3d.training.class_setup import resolve_setup
from dpm3d.training.data.checking import training_image_of
from dpm3d.training.data.training_set import TrainingSet
from dpm3d.training.object_shape import shape_and_length
from dpm3d.training.svm.loss import allowed_views
from support.models import random_3d_model
from support.toys import write_mesh

CONFIG = TrainConfig(mirror=True, symmetry=1)


@pytest.fixture(scope="module")
def lorry(tmp_path_factory):
    return load_meshes(write_mesh(tmp_path_factory.mktemp("mesh") / "lorry.glb"))[0]


def two_bands():
    model = random_3d_model(views=4)
    views = tuple(replace(view, elevation=each) for view in model.views for each in (20.0, 60.0))
    return replace(
        model, views=views, geometry=replace(model.geometry, origins=model.geometry.origins.repeat(2, 0))
    )


@pytest.mark.parametrize(("span", "elevations"), [((0, 20), [10]), ((0, 40), [20]), ((0, 90), [15, 45, 75])])
def test_only_a_wide_range_of_renderings_gets_several_elevations(lorry, span, elevations):
    assert (
        list(resolve_setup(CONFIG.replace(elevation=span), "a", Objects(), [lorry]).elevations) == elevations
    )


@pytest.mark.parametrize(("count", "bands"), [(50, 1), (500, 2)])
def test_photos_get_several_elevations_only_if_they_can_fill_them(count, bands):
    objects = Objects(np.ones((count, 4)), azimuths=10, elevations=np.linspace(0, 80, count))
    assert len(resolve_setup(CONFIG, "a", objects, []).elevations) == bands


def test_a_label_takes_the_view_of_its_elevation_or_any_without_one():
    objects = Objects(np.ones((3, 4)), azimuths=95, elevations=[35, 45, np.nan])
    assert [np.flatnonzero(row).tolist() for row in allowed_views(two_bands(), objects)] == [[2], [3], [2, 3]]


def test_views_are_mixed_and_projected_within_their_own_elevation():
    model = two_bands()
    views = interpolated_views(model, 30)
    assert len(views) == 24
    for view in views:
        assert {model.views[index].elevation for index, _ in view.weights} == {view.elevation}
        np.testing.assert_allclose(image_axes(view), camera_axes(view.azimuth, view.elevation)[:2])


@pytest.mark.parametrize(
    ("unit", "stated", "length"),
    [(None, None, None), ("cm", None, 0.101), ("in", None, 0.25654), ("cm", 7.0, 7.0)],
)
def test_a_size_comes_from_the_meshs_unit_unless_it_is_stated(lorry, unit, stated, length):
    setup = resolve_setup(CONFIG.replace(mesh_unit=unit), "a", Objects(), [lorry], stated)
    shape, found = shape_and_length(TrainingSet(setup, Hog(), (), (lorry,)))
    assert found == pytest.approx(length)
    np.testing.assert_allclose(shape.extents, lorry.extents)


def test_kittis_labels_give_a_cars_size_and_say_that_its_box_is_a_projected_cuboid(shared_data):
    pictures = [
        replace(each, size=(1242, 375)) for each in load_dataset(shared_data / "kitti", "train").pictures[::8]
    ]
    images = tuple(replace(training_image_of(each, "car"), number=at) for at, each in enumerate(pictures))
    setup = resolve_setup(CONFIG, "car", Objects(), [])
    shape, length = shape_and_length(TrainingSet(setup, Hog(), images, (), Dataset(tuple(pictures))))
    np.testing.assert_allclose(shape.extents * length, [3.9, 1.63, 1.52], atol=0.15)
    assert np.abs(shape.hull).sum(axis=1).max() == pytest.approx(shape.extents.sum() / 2)


def test_a_unit_without_meshes_is_refused():
    with pytest.raises(InputError, match="a mesh unit needs meshes"):
        train("labels.csv", label="a", mesh_unit="mm")


@pytest.mark.parametrize("name", ["bicycle", "car"])
def test_a_simplified_mesh_looks_like_the_original(shared_data, monkeypatch, name):
    monkeypatch.setattr(simplification, "MAX_FACES", 8000)
    camera = Camera.framing(50, 20, 96)
    for mesh in load_meshes(shared_data / "meshes" / name)[:2]:
        small = simplification.simplified(mesh)
        original, faces = (
            rasterise(mesh, camera).surface(),
            rasterise(Mesh("", small.vertices, small.faces), camera).faces,
        )
        seen = faces.ravel()[original.pixels]
        assert len(small.faces) <= 8000 and (seen >= 0).mean() > 0.9
        assert np.median(np.abs(small.colours[seen] / 255 - original.colours.T)) < 0.02


def test_the_file_keeps_the_shape_and_refuses_a_damaged_mesh(lorry, tmp_path):
    shape = Shape(simplification.mean_hull([lorry]), 0.0, simplification.simplified(lorry))
    Detector(replace(two_bands(), shape=shape, length=0.1)).save(tmp_path / "a.safetensors")
    model = load(tmp_path / "a.safetensors").model
    assert (model.length, model.elevations) == (0.1, [20, 60])
    np.testing.assert_equal(vars(model.shape.mesh), vars(shape.mesh))
    with pytest.raises(InputError, match="its mesh is damaged"):
        Detector(
            replace(model, shape=replace(shape, mesh=replace(shape.mesh, faces=shape.mesh.faces + 9999)))
        )
