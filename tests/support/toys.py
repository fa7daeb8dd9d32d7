"""A toy lorry to train on, as a mesh and in small labelled photos, and a short training schedule.

Import the fixture `toys`.
"""

import hashlib
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

from dpm3d import Dataset, Objects, Picture, TrainConfig, save_dataset, train
from dpm3d.geometry.camera import Camera
from dpm3d.geometry.mesh import load_meshes
from dpm3d.geometry.renderer import lay_over, render_shaded, to_light, to_picture
from dpm3d.structures import boxes, viewpoints
from dpm3d.training.methods import METHODS
from support.samples import texture

LABEL = "lorry"
SIDES = (0, 90, 180, 270)
_ELEVATION = 10
_SIZE = (112, 96)
CONFIG_FILE = Path(__file__).with_name("toy_config.toml")
CONFIG = TrainConfig.read(CONFIG_FILE)
DEEP_CONFIG_FILE = CONFIG_FILE.with_name("toy_deep_config.toml")


class Toys:
    """`labels` lists the training `photos`. `few` and `unseen` show each of SIDES once."""

    def __init__(self, folder):
        self.mesh, self.labels = write_mesh(folder / "lorry.glb"), folder / "photos" / "labels.csv"
        self.photos = write_photos(folder / "photos", self.mesh, (SIDES * 4 + np.linspace(-8, 8, 16)) % 360)
        self.few = Dataset(self.photos.pictures[:4])
        self.unseen = write_photos(folder / "unseen", self.mesh, SIDES, seed=1)
        self.unseen_cameras = [camera_of(side, (1, number)) for number, side in enumerate(SIDES)]
        self.backgrounds = folder / "backgrounds"
        write_photos(self.backgrounds, self.mesh, [None] * 3, seed=2, size=(160, 120))
        self.options = ["--config", str(CONFIG_FILE), "--negatives", str(self.backgrounds)]
        save_dataset(self.photos, self.labels)
        self.trained_by = cache(lambda method: self.train(self.photos, **self.settings_of(method)))

    def train(self, data, **settings):
        small = {"label": LABEL, "views": 4, "parts": 2, "refine": "none", "threads": 1, "memory": "4GB"}
        return train(data, **(small | {"config": CONFIG, "negatives": self.backgrounds} | settings))

    def settings_of(self, method):
        solid = {"cad": self.mesh, "parts": 8, "views": 8} if METHODS[method].is_3d else {}
        return {"method": method, **solid}

    def sides_found(self, detector, symmetry=1):
        """The sides from which the best detection is the lorry, facing the right way."""
        sides = set()
        for side, picture in zip(SIDES, self.unseen, strict=True):
            best = detector.detect(picture.path, threads=1)[:1]
            on_it = (boxes.pairwise_iou(best.boxes, picture.objects.boxes) > 0.5).any()
            if on_it and viewpoints.distance(best.azimuths[0], side, symmetry) < 30:
                sides.add(side)
        return sides


@pytest.fixture(scope="session")
def toys(tmp_path_factory):
    return _toys_in(tmp_path_factory.getbasetemp() / "toys")


@cache
def _toys_in(folder):
    """pytest makes an imported fixture anew for each file, and trained models are worth sharing."""
    folder.mkdir()
    return Toys(folder)


def weights_of(detector):
    """A digest, for exact comparison."""
    weights = detector.model.weights
    arrays = *weights.roots, weights.filters, weights.deformations, weights.biases
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def write_mesh(path, lopsided=False):
    """A flat bed behind a tall cab. A lopsided one has a crate on its left."""

    def block(low, high, colour):
        shape = trimesh.creation.box(bounds=[low, high])
        shape.visual.vertex_colors = colour
        return shape

    blocks = [
        block((-5, -3, 1), (5, 3, 3), (220, 200, 60)),
        block((1, -3, 3), (5, 3, 7), (220, 200, 60)),
        block((2, -3.1, 4), (5.1, 3.1, 6), (10, 10, 30)),
        *(block((x - 1, -3.2, 0), (x + 1, 3.2, 2), (15, 15, 15)) for x in (-3, 3)),
        *[block((-5, 0.5, 3), (0, 3, 7), (200, 30, 30))] * lopsided,
    ]
    whole = trimesh.util.concatenate(blocks)
    whole.vertices = whole.vertices[:, [1, 2, 0]]  # glTF's axes
    whole.export(path)
    return path


def camera_of(azimuth, seed, size=_SIZE):
    """It makes the lorry about 62 pixels long."""
    rng = np.random.default_rng(seed)
    centre = tuple(np.divide(size, 2) + rng.uniform(-8, 8, 2))
    return Camera(azimuth, _ELEVATION, 20.0, rng.uniform(57, 67), centre, size)


def write_photos(folder, mesh_file, azimuths, seed=0, size=_SIZE, label=LABEL):
    """A data set with a picture for each azimuth. None gives one of background alone."""
    folder.mkdir(parents=True, exist_ok=True)
    [mesh], pictures = load_meshes(mesh_file), []
    for number, azimuth in enumerate(azimuths):
        pixels, objects = texture(1000 * seed + number, *size), Objects()
        if azimuth is not None:
            camera = camera_of(azimuth, (seed, number), size)
            pixels = to_picture(lay_over(render_shaded(mesh, camera), to_light(pixels)))
            objects = Objects(camera.box(mesh.vertices)[None], label, azimuths=azimuth)
        path = folder / f"{number:02d}.png"
        Image.fromarray(pixels).save(path)
        pictures.append(Picture(path.name, path, objects, size))
    return Dataset(tuple(pictures))
