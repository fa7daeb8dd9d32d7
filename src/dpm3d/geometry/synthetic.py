"""Labelled data sets rendered from meshes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal, get_args

import numpy as np
from numpy.random import Generator
from PIL import Image

from dpm3d.arrays import Floats, Pixels
from dpm3d.datasets.dataset import Dataset, Picture
from dpm3d.errors import InputError
from dpm3d.geometry.camera import Camera
from dpm3d.geometry.domain_randomization import DomainRandomizer
from dpm3d.geometry.mesh import Mesh
from dpm3d.geometry.renderer import render_edges
from dpm3d.io.files import PathLike, atomic_write
from dpm3d.io.images import find_images, read_image
from dpm3d.runtime.workers import Workers
from dpm3d.structures import boxes, viewpoints
from dpm3d.structures.objects import Objects

Style = Literal["photo", "edges"]

DEFAULT_ELEVATION = (0.0, 20.0)
DEFAULT_OBJECT_SIZE = (100, 180)
_OBJECT_SIZE_LIMITS = (16, 1500)
_MAX_PICTURES = 1_000_000
_DISTANCES = (1.5, 6.0)
"""In object lengths: for a car, from across the street to the far end of a car park."""
_ONE_OBJECT_DISTANCES = (2.0, 20.0)
_CLUTTER_SIZE, _CLUTTER_COUNT = (400, 300), 10
_CONTEXT = (0.25, 0.4)
"""The margin on each side of the object, as a share of its size."""
_PICTURES_PER_JOB = 12
"""Each job sends its mesh to a worker, and this spreads that cost."""


@dataclass(frozen=True)
class Renderings:
    """Pictures with one object each, mesh by mesh and in the order of the azimuths."""

    dataset: Dataset
    cameras: tuple[Camera, ...]


def bundled_backgrounds() -> list[Path]:
    """The openly licensed photos that ship with dpm3d. None shows a car, a bicycle or a person."""
    return find_images(Path(__file__).parents[1] / "assets" / "backgrounds")


def render_dataset(
    meshes: Sequence[Mesh],
    folder: PathLike,
    *,
    label: str,
    azimuths: int | Sequence[float] | Floats,
    elevation: tuple[float, float] = DEFAULT_ELEVATION,
    roll: float = 0.0,
    one_object: bool = False,
    style: Style = "photo",
    backgrounds: Sequence[PathLike] | None = None,
    object_size: tuple[float, float] = DEFAULT_OBJECT_SIZE,
    seed: int = 0,
    workers: Workers = Workers(),  # noqa: B008 (it is immutable)
) -> Renderings:
    """Write pictures of the meshes into a folder. The same seed gives the same pictures on any workers.

    `azimuths` lists the views of every mesh, or counts random ones that are spread evenly round each.
    `elevation`, in degrees, and `object_size`, the longer side of the box in pixels, are ranges to draw from.
    `roll` is the most that an object is tilted either way. For `one_object`, see `DomainRandomizer`.
    """
    _check_settings(len(meshes), azimuths, elevation, style, object_size, seed)
    if not 0 <= roll <= 180:
        raise InputError(f"the roll must be from 0 to 180, not {roll:g}")
    distances = _ONE_OBJECT_DISTANCES if one_object else _DISTANCES
    photos = tuple(bundled_backgrounds() if backgrounds is None else backgrounds)
    if style == "photo" and not photos:
        raise InputError("there are no background pictures to render over")

    shots: list[_Shot] = []
    jobs: list[_Job] = []
    for index, mesh in enumerate(meshes):
        rng = np.random.default_rng([seed, index])
        mesh_shots = []
        for number, azimuth in enumerate(_azimuths(azimuths, rng)):
            camera = _random_camera(mesh, azimuth, elevation, roll, distances, object_size, style, rng)
            path = Path(folder, f"{style}-{index:03d}-{number:04d}{'.jpg' if style == 'photo' else '.png'}")
            mesh_shots.append(_Shot(index, camera, path, int(rng.integers(2**63))))
        shots += mesh_shots
        randomizer = DomainRandomizer(mesh, one_object) if style == "photo" else None
        starts = range(0, len(mesh_shots), _PICTURES_PER_JOB)
        jobs += [
            _Job(mesh, randomizer, photos, mesh_shots[start : start + _PICTURES_PER_JOB]) for start in starts
        ]
    for _ in workers.map(_Job.run, jobs):
        pass

    return Renderings(
        Dataset(tuple(shot.picture(meshes[shot.mesh_index], label) for shot in shots), source=str(folder)),
        tuple(shot.camera for shot in shots),
    )


def render_negatives(
    mesh: Mesh, backgrounds: Sequence[Path], folder: Path, count: int, seed: int, workers: Workers
) -> list[Picture]:
    """Write pictures of the distractors of a mesh that is the object itself."""
    rng = np.random.default_rng(seed)
    paths = [folder / f"clutter-{number:04d}.jpg" for number in range(count)]
    jobs = [
        (path, backgrounds[int(rng.integers(len(backgrounds)))], int(rng.integers(2**63))) for path in paths
    ]
    return list(workers.map(partial(_write_clutter, DomainRandomizer(mesh, one_object=True)), jobs))


def _write_clutter(randomizer: DomainRandomizer, job: tuple[Path, Path, int]) -> Picture:
    path, background, seed = job
    rng = np.random.default_rng(seed)
    _save(randomizer.render_clutter(read_image(background), _CLUTTER_SIZE, _CLUTTER_COUNT, rng), path, rng)
    return Picture(path.name, path, size=_CLUTTER_SIZE)


def _save(pixels: Pixels, path: Path, rng: Generator) -> None:
    with atomic_write(path) as scratch:
        Image.fromarray(pixels).save(scratch, quality=int(rng.integers(75, 96)))


@dataclass(frozen=True)
class _Shot:
    mesh_index: int
    camera: Camera
    path: Path
    seed: int

    def picture(self, mesh: Mesh, label: str) -> Picture:
        objects = Objects(
            boxes=self.camera.box(mesh.vertices)[None],
            labels=np.array([label]),
            azimuths=np.array([self.camera.azimuth]),
            elevations=np.array([self.camera.elevation]),
            rolls=np.array([self.camera.roll]),
            instances=np.array([mesh.name]),
        )
        return Picture(self.path.name, self.path, objects, self.camera.size)


@dataclass(frozen=True)
class _Job:
    mesh: Mesh
    randomizer: DomainRandomizer | None
    """None for line drawings."""
    backgrounds: tuple[PathLike, ...]
    shots: list[_Shot]

    def run(self) -> None:
        for shot in self.shots:
            rng = np.random.default_rng(shot.seed)
            if self.randomizer is None:
                pixels = render_edges(self.mesh, shot.camera)
            else:
                background = read_image(self.backgrounds[rng.integers(len(self.backgrounds))])
                pixels = self.randomizer.render(shot.camera, background, rng)
            _save(pixels, shot.path, rng)


def _check_settings(
    mesh_count: int,
    azimuths: int | Sequence[float] | Floats,
    elevation: tuple[float, float],
    style: Style,
    object_size: tuple[float, float],
    seed: int,
) -> None:
    count = mesh_count * (azimuths if isinstance(azimuths, int | np.integer) else len(azimuths))
    if not 0 < count <= _MAX_PICTURES:
        raise InputError(f"meshes and azimuths must make 1 to {_MAX_PICTURES:,} pictures, not {count:,}")
    for name, (low, high), (least, most) in (
        ("elevation", elevation, (-90, 90)),
        ("object size", object_size, _OBJECT_SIZE_LIMITS),
    ):
        if not least <= low <= high <= most:
            raise InputError(f"the {name} must be a range within {least}:{most}, not {low:g}:{high:g}")
    if style not in get_args(Style):
        raise InputError(f"'{style}' is not a style; choose from {', '.join(get_args(Style))}")
    if seed < 0:
        raise InputError(f"the seed must not be negative, not {seed}")


def _azimuths(asked: int | Sequence[float] | Floats, rng: Generator) -> list[float]:
    if isinstance(asked, int | np.integer):
        asked = (np.arange(asked) + rng.random(asked)) * 360 / asked
    return [float(azimuth) for azimuth in viewpoints.wrap(asked)]


def _random_camera(
    mesh: Mesh,
    azimuth: float,
    elevation: tuple[float, float],
    max_roll: float,
    distances: tuple[float, float],
    object_size: tuple[float, float],
    style: Style,
    rng: Generator,
) -> Camera:
    distance = 1 / rng.uniform(1 / distances[1], 1 / distances[0])  # even in the strength of perspective
    roll = rng.uniform(-max_roll, max_roll) if max_roll else rng.normal(0, 1.5) if style == "photo" else 0.0
    unit = Camera(azimuth, rng.uniform(*elevation), distance, 1.0, (0.0, 0.0), (1, 1), roll)
    box = unit.box(mesh.vertices)
    scale = float(np.exp(rng.uniform(*np.log(object_size))) / boxes.sizes(box).max())
    sides = scale * boxes.sizes(box)
    before, after = rng.uniform(*_CONTEXT, (2, 2)) * np.maximum(sides, sides.max() / 2)
    (x, y), (width, height) = (before - scale * box[:2]).tolist(), np.ceil(before + sides + after)
    return replace(unit, scale=scale, centre=(x, y), size=(int(width), int(height)))
