"""A toy lorry to train on, as a mesh and in small labelled photos, and a short course of training."""

from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import trimesh
from PIL import Image

from dpm3d import Dataset, Objects, Picture
from dpm3d.geometry.camera import Camera
from dpm3d.geometry.mesh import load_meshes
from dpm3d.geometry.renderer import lay_over, render_shaded, to_light, to_picture
from dpm3d.learning.schedule import first_rounds
from support.samples import texture

LABEL = "lorry"
ELEVATION = 15
_RENDERINGS = 36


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


def write_photos(folder, mesh_file, azimuths, seed=0, size=(112, 96), scale=62):
    """A data set with a picture for each azimuth. None gives one of background alone."""
    folder.mkdir(parents=True, exist_ok=True)
    [mesh], rng, pictures = load_meshes(mesh_file), np.random.default_rng(seed), []
    for number, azimuth in enumerate(azimuths):
        pixels, objects = texture(int(rng.integers(2**16)), *size), Objects()
        if azimuth is not None:
            centre = tuple(np.divide(size, 2) + rng.uniform(-8, 8, 2))
            camera = Camera(azimuth, ELEVATION, 20.0, scale * rng.uniform(0.92, 1.08), centre, size)
            pixels = to_picture(lay_over(render_shaded(mesh, camera), to_light(pixels)))
            objects = Objects(camera.box(mesh.vertices)[None], LABEL, azimuths=azimuth)
        path = folder / f"{number:02d}.png"
        Image.fromarray(pixels).save(path)
        pictures.append(Picture(path.name, path, objects))
    return Dataset(tuple(pictures))


@contextmanager
def short_course(backgrounds):
    """No round is repeated, few pictures are rendered, and these stand in for the bundled backgrounds."""
    with (
        patch("dpm3d.training.steps.first_rounds", lambda recipe: list(dict.fromkeys(first_rounds(recipe)))),
        patch("dpm3d.training.plan.render_count", lambda _: _RENDERINGS),
        patch("dpm3d.training.renders._OBJECT_SIZE", (56, 72)),
        patch("dpm3d.geometry.synthetic.find_images", lambda _: list(backgrounds)),
    ):
        yield
