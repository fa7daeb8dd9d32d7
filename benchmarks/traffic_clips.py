"""Short rendered clips of cars that turn, cross, hide and are driven past, with their true tracks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageOps

from dpm3d import Camera, Mesh, Objects, render_shaded
from dpm3d.arrays import Floats, Pixels
from dpm3d.geometry.renderer import lay_over, to_light, to_picture
from dpm3d.geometry.synthetic import bundled_backgrounds
from dpm3d.io.images import read_image
from dpm3d.structures import boxes, viewpoints

FPS, FRAMES = 10, 48
WIDTH, HEIGHT = 512, 224
_FOCAL_LENGTH, _HORIZON = 460, 70
_CAMERA_HEIGHT = 0.55
"""Lengths are in car lengths."""
_PROGRESS = np.linspace(0, 1, FRAMES)


class Scene(NamedTuple):
    paths: list[Floats]
    """For each car, (FRAMES, 3): x to the right, z ahead, and its heading in radians from x towards z."""
    wall: tuple[int, int] = (0, 0)
    """The columns of the picture that a wall hides."""


def _driven(x: float, z: float, heading: float, length: float, turns: Floats | float = 0.0) -> Floats:
    """The path of a car that passes (x, z) halfway. `turns` adds to its heading in each frame."""
    headings = heading + np.broadcast_to(turns, FRAMES)
    places = np.cumsum(np.column_stack([np.cos(headings), np.sin(headings)]), axis=0) * length / FRAMES
    return np.column_stack([places - places[FRAMES // 2] + (x, z), headings])


def turning(rng: Generator) -> Scene:
    """One car makes a U-turn, and one turns a corner within two seconds."""
    u_turn = rng.choice([-1, 1]) * np.pi * _PROGRESS
    corner = rng.choice([-1, 1]) * np.pi / 2 * np.clip((_PROGRESS - 0.3) / 0.4, 0, 1)
    starts = rng.uniform(0, 2 * np.pi, 2)
    return Scene([_driven(-0.8, 3.6, starts[0], 2, u_turn), _driven(1, 4, starts[1], 2, corner)])


def crossing(rng: Generator) -> Scene:
    """Two cars pass each other in front of a parked one."""
    slant = rng.uniform(-0.3, 0.3)
    parked = _driven(rng.uniform(-1.5, 1.5), 5.2, rng.uniform(0, 2 * np.pi), 0)
    return Scene([_driven(0, 3, slant, 3), _driven(0, 3.8, slant + np.pi, 3.6), parked])


def hidden(rng: Generator) -> Scene:
    """Two cars, one after the other, pass behind a wall that is wider than they are."""
    heading = rng.choice([0, np.pi]) + rng.uniform(-0.15, 0.15)
    return Scene([_driven(x, 4.4, heading, 6) for x in (-0.9, 0.9)], (196, 316))


def street(rng: Generator) -> Scene:
    """The camera drives at 35 km/h between parked cars."""
    paths = []
    for place, z in enumerate(np.arange(4, 15, 1.8) + rng.uniform(-0.3, 0.3, 7)):
        x, heading = (0.7, -1.2)[place % 2], rng.choice([-1, 1]) * np.pi / 2 + rng.normal(0, 0.05)
        paths.append(np.column_stack(np.broadcast_arrays(x, z - 10.5 * _PROGRESS, heading)))
    return Scene(paths)


SCENES: tuple[Callable[[Generator], Scene], ...] = (turning, crossing, hidden, street)


def render_clip(scene: Scene, meshes: Sequence[Mesh], rng: Generator) -> Iterator[tuple[Pixels, Objects]]:
    """Each frame with its cars. One that is cut off, over 30% hidden or under 25 pixels tall is difficult."""
    cars = [meshes[index] for index in np.resize(rng.permutation(len(meshes)), len(scene.paths))]
    photos = bundled_backgrounds()
    photo = Image.fromarray(read_image(photos[rng.integers(len(photos))]))
    backdrop = to_light(np.asarray(ImageOps.fit(photo, (WIDTH, HEIGHT))))
    backdrop[_HORIZON + 15 :] = 0.12 + 0.15 * backdrop[_HORIZON + 15 :]
    for poses in np.stack(scene.paths, axis=1):
        light, owners, shown = backdrop.copy(), np.full((HEIGHT, WIDTH), -1), []
        for track in np.argsort(-np.hypot(poses[:, 0], poses[:, 1])):
            x, z, _ = poses[track]
            if z > 1.2 and abs(x) - 0.5 < z * WIDTH / 2 / _FOCAL_LENGTH:
                camera = _camera(*poses[track])
                covered = _paint(light, cars[track], camera)
                owners[covered] = track
                shown.append((track, camera.box(cars[track].vertices), camera.azimuth, covered.sum()))
        light[:, slice(*scene.wall)], owners[:, slice(*scene.wall)] = (0.4, 0.3, 0.25), -1
        noisy = to_picture(light) + rng.normal(0, 4, light.shape)
        yield (
            noisy.clip(0, 255).astype(np.uint8),
            Objects.concatenate([_label(owners, *car) for car in shown]),
        )


def _camera(x: float, z: float, heading: float) -> Camera:
    drop, reach = _CAMERA_HEIGHT - 0.16, np.hypot(x, z)
    azimuth, elevation = np.degrees([np.arctan2(-z, -x) - heading, np.arctan2(drop, reach)])
    scale = _FOCAL_LENGTH / z
    centre = WIDTH / 2 + scale * x, _HORIZON + scale * drop
    return Camera(float(viewpoints.wrap(azimuth)), elevation, reach, scale, centre, (WIDTH, HEIGHT))


def _paint(light: Floats, mesh: Mesh, camera: Camera) -> np.ndarray:
    """Lay a car and its shadow over the picture, and return the mask of the car."""
    covered = np.zeros((HEIGHT, WIDTH), bool)
    box = boxes.clip(camera.box(mesh.vertices) + np.array([-8, -8, 8, 8]), WIDTH, HEIGHT)
    left, top, right, bottom = box.astype(int).tolist()
    if right > left and bottom > top:
        centre = camera.centre[0] - left, camera.centre[1] - top
        near, window = (
            replace(camera, centre=centre, size=(right - left, bottom - top)),
            np.s_[top:bottom, left:right],
        )
        footprint = near.project(mesh.vertices * (1, 1, 0) + (0, 0, mesh.vertices[:, 2].min()))
        shadow = np.zeros(light[window].shape, np.float32)
        cv2.fillConvexPoly(shadow, cv2.convexHull(footprint.astype(np.int32)), (0.9,) * 3)
        layer = render_shaded(mesh, near)
        light[window] = lay_over(layer, light[window] * (1 - cv2.GaussianBlur(shadow, (0, 0), 2)))
        covered[window] = layer[..., 3] > 0.3
    return covered


def _label(owners: np.ndarray, track: int, box: Floats, azimuth: float, area: int) -> Objects:
    inside = boxes.clip(box, WIDTH, HEIGHT)
    is_clear = (inside == box).all() and (owners == track).sum() >= 0.7 * area and box[3] - box[1] > 25
    return Objects(inside[None], "car", azimuths=azimuth, tracks=track, difficult=not is_clear)
