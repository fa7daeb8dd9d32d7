import pickle

import numpy as np
import pytest
import trimesh
from PIL import Image

from dpm3d.errors import InputError
from dpm3d.geometry.synthetic import bundled_backgrounds, render_dataset
from dpm3d.io.images import read_image
from dpm3d.runtime.workers import open_workers
from dpm3d.structures import boxes, viewpoints
from dpm3d.structures.objects import Objects


@pytest.fixture(scope="module")
def meshes(mesh_of):
    return [mesh_of(trimesh.creation.box((1, 0.4, 0.3))), mesh_of(trimesh.creation.icosphere(1, 0.5))]


def render(meshes, folder, **settings):
    return render_dataset(
        meshes, folder, **{"label": "thing", "azimuths": 3, "object_size": (40, 60)} | settings
    )


def contents(renderings):
    return [picture.path.read_bytes() for picture in renderings.dataset]


def test_labels_and_cameras_agree_with_the_pixels(meshes, tmp_path):
    found = render(meshes, tmp_path, azimuths=[-30, 100], elevation=(10, 40), style="edges")
    assert [camera.azimuth for camera in found.cameras] == [330, 100, 330, 100]
    for picture, camera in zip(found.dataset, found.cameras, strict=True):
        pixels, objects = read_image(picture.path), picture.objects
        rows, columns = np.nonzero(pixels[..., 0] < 255)
        assert np.allclose(
            objects.boxes, [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], atol=1.5
        )
        assert picture.size == camera.size == pixels.shape[1::-1]
        assert (objects.labels[0], objects.instances[0], objects.azimuths[0]) == (
            "thing",
            "shape",
            camera.azimuth,
        )
        assert 10 <= objects.elevations[0] == camera.elevation <= 40


def test_counted_views_go_all_round_and_keep_their_size_and_context(meshes, tmp_path):
    dataset = render(meshes[:1], tmp_path, azimuths=np.int64(12)).dataset
    objects = Objects.concatenate([picture.objects for picture in dataset])
    assert viewpoints.bin_of(objects.azimuths - 15, 12).tolist() == list(range(12))
    sides = boxes.sizes(objects.boxes)
    assert (np.abs(sides.max(axis=1) - 50) <= 10).all()
    assert (objects.boxes[:, :2] >= sides / 4).all()
    assert (objects.boxes[:, 2:] + sides / 4 <= [picture.size for picture in dataset]).all()


def test_pictures_depend_on_the_seed_and_not_on_the_workers(meshes, tmp_path):
    class PicklingWorkers:
        def map(self, function, items):
            return (job(item) for job, item in pickle.loads(pickle.dumps([(function, i) for i in items])))

    alone = contents(render(meshes, tmp_path))
    with open_workers(3) as threads:
        assert contents(render(meshes, tmp_path, workers=threads)) == alone
    assert contents(render(meshes, tmp_path, workers=PicklingWorkers())) == alone
    assert not set(contents(render(meshes, tmp_path, seed=1))) & set(alone)


@pytest.mark.parametrize("elevation", [-90, 0, 90])
def test_own_backgrounds_show_at_any_elevation(meshes, tmp_path, elevation):
    Image.new("RGB", (1, 1), (0, 200, 0)).save(tmp_path / "lawn.png")
    found = render(meshes, tmp_path, backgrounds=[tmp_path / "lawn.png"], elevation=(elevation, elevation))
    corners = np.array([read_image(picture.path)[0, 0] for picture in found.dataset], int)
    assert (corners[:, 1] - corners[:, 0]).max() > 80


@pytest.mark.parametrize(
    "fault",
    [
        {"azimuths": 0},
        {"azimuths": 10**9},
        {"azimuths": [np.nan]},
        {"elevation": (30, 10)},
        {"elevation": (0, 91)},
        {"object_size": (1, 50)},
        {"style": "oil"},
        {"backgrounds": []},
        {"seed": -1},
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(meshes, tmp_path, fault):
    with pytest.raises(InputError):
        render(meshes, tmp_path, **fault)
    assert not list(tmp_path.iterdir())


def test_the_bundled_backgrounds_are_small_and_credited():
    paths = bundled_backgrounds()
    assert len(paths) >= 40
    assert sum(path.stat().st_size for path in paths) < 1_500_000
    assert "CC BY-SA 4.0" in paths[0].with_name("CREDITS.md").read_text()
