"""Domain randomization: renderings whose HOG features resemble those of photos.

A template learns whatever gradients its examples share. So what photos share is put in (dark glass, a shadow
on the ground, a mirrored horizon), and everything else varies from picture to picture.
"""

import colorsys
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from dpm3d.arrays import Array, Floats, Pixels
from dpm3d.geometry.camera import Camera
from dpm3d.geometry.distractors import random_solid
from dpm3d.geometry.mesh import Mesh
from dpm3d.geometry.rasterizer import rasterise
from dpm3d.geometry.renderer import lay_over, render_shaded, to_light, to_picture
from dpm3d.geometry.shading import Lighting, MaterialParameters, albedo
from dpm3d.structures import boxes
from dpm3d.structures.viewpoints import camera_axes

_WINDOW_SHARE = 0.03
"""Glass that makes up more of what is seen is a window. Less is the cover of a lamp."""
_MAX_HIDDEN = 0.35
"""The share of the object that a distractor may cover."""
_REPAINTED_SHARE = 0.25


class DomainRandomizer:
    """Renders one mesh with random paint, lighting, ground and photometric augmentation."""

    def __init__(self, mesh: Mesh, one_object: bool = False) -> None:
        """With `one_object`, the mesh is the object itself: it keeps its colours and stands in clutter."""
        self.mesh, self._one_object = mesh, one_object
        self._keeps_colours = one_object and mesh.is_coloured
        self._modelled = MaterialParameters.as_modelled(mesh)
        shares, self._albedos = _material_statistics(mesh)
        self._is_glass = self._modelled.opacities < 1
        self._is_window = self._is_glass & (shares > _WINDOW_SHARE)
        # The body is the solid material that shows most. Brightness counts, or it would be a bicycle's tyres.
        self._body = int(np.argmax(~self._is_glass * shares * self._albedos.max(axis=1) ** 0.25))

    def render(self, camera: Camera, background: Pixels, rng: Generator) -> Pixels:
        lighting = _random_lighting(background, rng)
        scene = to_light(_random_crop(background, camera.size, rng))
        if rng.random() < (0.4 if self._one_object else 0.8):
            scene = self._with_ground(scene, camera, rng)
        shadows = self._shadow_factors(camera, lighting, rng)[..., None]
        scene *= 1 - rng.random() * (1 - shadows) if self._one_object else shadows
        layer = render_shaded(self.mesh, camera, lighting, self._random_materials(rng))
        detail = _surface_detail(layer, _random_crop(background, camera.size, rng), rng)[..., None]
        layer[..., :3] *= detail ** rng.random() if self._one_object else detail
        if self._keeps_colours:  # scanners and cameras differ most in saturation
            grey = layer[..., :3].mean(axis=2, keepdims=True)
            layer[..., :3] = np.maximum(grey + rng.uniform(0.7, 1.7) * (layer[..., :3] - grey), 0)
        if self._one_object:
            scene, layer = self._with_neighbours(scene, layer, camera, lighting, rng)
        return _photometric_augmentation(lay_over(layer, scene), rng)

    def _distractor(self, camera: Camera, lighting: Lighting, rng: Generator) -> Floats:
        """A random solid or, where the mesh's colours count, sometimes the mesh in a hue far from its own."""
        camera = replace(camera, azimuth=rng.uniform(0, 360))
        if self._keeps_colours and rng.random() < _REPAINTED_SHARE:
            own = self._albedos[self._body]
            hue = colorsys.rgb_to_hsv(*own)[0] + rng.uniform(0.2, 0.8)
            paint = albedo(
                np.array(colorsys.hsv_to_rgb(hue % 1, rng.uniform(0.5, 0.95), rng.uniform(0.3, 0.95)))
            )
            materials = self._random_materials(rng)
            materials.gains[:] = paint / self._albedos
            return render_shaded(self.mesh, camera, lighting, materials)
        paints = np.array([_random_paint(rng), _random_paint(rng)]) / albedo(np.array(0.7))
        parameters = MaterialParameters(paints, rng.uniform(0, 1, 2), np.ones(2))
        return render_shaded(random_solid(rng), camera, lighting, parameters)

    def render_clutter(self, background: Pixels, size: tuple[int, int], count: int, rng: Generator) -> Pixels:
        """A picture of so many distractors, and no object."""
        lighting, scene = _random_lighting(background, rng), to_light(_random_crop(background, size, rng))
        for side in (min(size) * rng.uniform(0.2, 0.6, count)).astype(int).tolist():
            left, top = rng.integers(np.subtract(size, side))
            tile = scene[top : top + side, left : left + side]
            tile[:] = lay_over(
                self._distractor(Camera.framing(0, rng.uniform(0, 70), side), lighting, rng), tile
            )
        return _photometric_augmentation(scene, rng)

    def _with_neighbours(
        self, scene: Floats, layer: Floats, camera: Camera, lighting: Lighting, rng: Generator
    ) -> tuple[Floats, Floats]:
        """Distractors go behind the object into the scene, or in front of it into its layer."""
        box, alpha = camera.box(self.mesh.vertices), layer[..., 3]
        for _ in range(rng.integers(3)):
            away = np.exp(2j * np.pi * rng.random()) * rng.uniform(0.5, 0.9)
            x, y = boxes.centres(box) + boxes.sizes(box) * (away.real, away.imag)
            place = replace(camera, centre=(x, y), scale=camera.scale * rng.uniform(0.5, 1.1))
            other = self._distractor(place, lighting, rng)
            if rng.random() < 0.6 and (other[..., 3] * alpha).sum() < _MAX_HIDDEN * alpha.sum():
                layer = other + (1 - other[..., 3:]) * layer
            else:
                scene = lay_over(other, scene)
        return scene, layer

    def _random_materials(self, rng: Generator) -> MaterialParameters:
        count = len(self.mesh.materials)
        gains = np.repeat(rng.lognormal(0, 0.5, (count, 1)), 3, axis=1)
        gloss = np.where(self._is_glass, 1.0, rng.uniform(0, 0.4, count))
        gloss[self._body] = rng.uniform(0.3, 1.5)
        if self._keeps_colours:
            gains, gloss = gains**0.6 * rng.lognormal(0, 0.12, 3), gloss * rng.random()
        elif rng.random() < 0.85:
            gains[self._body] = _random_paint(rng) / self._albedos[self._body]
        gains[self._is_window] = rng.uniform(0.005, 0.04) / self._albedos[self._is_window]
        gloss[self._is_window] = rng.uniform(0.1, 0.9)
        return MaterialParameters(
            gains, gloss, np.where(self._is_window, rng.uniform(0.4, 0.98), self._modelled.opacities)
        )

    def _with_ground(self, scene: Floats, camera: Camera, rng: Generator) -> Floats:
        """Objects seldom float in clutter: they stand on a fairly plain road or floor."""
        width, height = camera.size
        _, top, _, bottom = camera.box(self.mesh.vertices)
        far_edge = bottom - (bottom - top) * rng.uniform(0.15, 0.7 + max(camera.elevation, 0) / 25)
        below = np.arange(height)[:, None] - far_edge - rng.normal(0, 0.1) * (np.arange(width) - width / 2)
        patches = cv2.resize(
            rng.standard_normal((rng.integers(3, 30), rng.integers(2, 10)), np.float32),
            camera.size,
            interpolation=cv2.INTER_CUBIC,
        )
        grain = rng.standard_normal((height, width), np.float32)
        pattern = np.exp(rng.uniform(0.03, 0.25) * patches + rng.uniform(0, 0.12) * grain)
        colour = (rng.uniform(0.08, 0.45) * rng.lognormal(0, 0.08, 3)).astype(np.float32)
        cover = np.clip(below / 2, 0, 1).astype(np.float32)[..., None]
        grounded: Floats = scene + cover * (pattern[..., None] * colour - scene)
        return grounded

    def _shadow_factors(self, camera: Camera, lighting: Lighting, rng: Generator) -> Floats:
        """(H, W): the share of light that is left by the soft shadow below the object, and by the sun's."""
        under = self._shadow(camera, np.array([0.0, 0.0, 1.0]), blur=rng.uniform(0.006, 0.02))
        cast = self._shadow(camera, lighting.sun, blur=rng.uniform(0.002, 0.015))
        sun_share = lighting.sunlight / (lighting.sunlight + lighting.skylight)
        left: Floats = (1 - np.minimum(1.3 * under, rng.uniform(0.8, 0.98))) * (1 - sun_share * cast)
        return left

    def _shadow(self, camera: Camera, towards_light: Floats, blur: float) -> Floats:
        vertices = self.mesh.vertices
        heights = vertices[:, 2:] - vertices[:, 2].min()
        flattened = vertices - heights * (towards_light / towards_light[2])
        shadow = rasterise(self.mesh, camera, moved=flattened).faces >= 0
        return _blurred(shadow, blur * camera.scale)


def _material_statistics(mesh: Mesh) -> tuple[Floats, Floats]:
    """Each material's share of what is seen from all round, (M,), and its usual albedo, (M, 3)."""
    surfaces = [rasterise(mesh, Camera.framing(azimuth, 20, 128)).surface() for azimuth in range(30, 360, 60)]
    materials = np.concatenate([surface.materials for surface in surfaces])
    colours = np.hstack([surface.colours for surface in surfaces])
    counts = np.bincount(materials, minlength=len(mesh.materials))
    usual = np.ones((len(counts), 3))
    for material in np.flatnonzero(counts):
        usual[material] = np.median(colours[:, materials == material], axis=1)
    return counts / max(len(materials), 1), albedo(usual)


def _random_paint(rng: Generator) -> Floats:
    """As on the roads, about half are black, grey or white."""
    saturation = rng.uniform(0, 0.1) if rng.random() < 0.5 else rng.uniform(0.4, 0.95)
    return albedo(np.array(colorsys.hsv_to_rgb(rng.random(), saturation, rng.uniform(0.1, 0.95))))


def _random_lighting(background: Pixels, rng: Generator) -> Lighting:
    sun = -camera_axes(rng.uniform(0, 360), rng.uniform(30, 80))[2]
    sunlight = rng.uniform(0.5, 1.4) if rng.random() < 0.5 else rng.uniform(0, 0.3)
    environment = _random_environment(background, rng)
    return Lighting(
        sun, sunlight, rng.uniform(0.6, 1.2) - 0.3 * sunlight, environment, rng.uniform(0.5, 0.95)
    )


def _random_environment(background: Pixels, rng: Generator) -> Floats:
    """The background all round, between dim ground and a bright sky with a ragged skyline."""
    width, height = 192, 96
    scenery = to_light(_random_crop(background, (width, height), rng))
    ups = np.linspace(1, -1, height)[:, None, None]
    steps = rng.integers(4, 30)
    skyline = np.interp(np.linspace(0, steps - 1, width), np.arange(steps), rng.random(steps))[:, None]
    sky = rng.uniform(1.5, 5) * np.array([rng.uniform(0.6, 1), 0.9, 1]) * (0.8 + 0.5 * scenery)
    environment = np.where(ups > rng.uniform(0.1, 0.8) * skyline, sky, rng.uniform(0.5, 3) * scenery)
    environment = np.where(ups < -0.08, rng.uniform(0.1, 0.6) + 0.4 * scenery, environment)
    return _blurred(environment, rng.uniform(0.5, 1.5))


def _surface_detail(layer: Floats, pattern: Pixels, rng: Generator) -> Floats:
    """(H, W) factors for what meshes lack: dark seams between pieces, and dirt and reflections on panels."""
    brightness = layer[..., 1] + 0.01
    seams = np.minimum(brightness / _blurred(brightness, 2), 1) ** rng.uniform(0, 1.5)
    mottling = np.exp(rng.uniform(0, 2.2) * (pattern[..., 1].astype(np.float32) / 255 - 0.5))
    factors: Floats = seams * mottling
    return factors


def _random_crop(picture: Pixels, size: tuple[int, int], rng: Generator) -> Pixels:
    """A piece of the picture, perhaps mirrored, resized to the given width and height."""
    available = np.array(picture.shape[1::-1])
    zoom = (available / size).min() * rng.uniform(0.5, 1)
    width, height = wanted = np.maximum(zoom * np.array(size), 1).astype(int)
    left, top = rng.integers(available - wanted + 1)
    piece = picture[top : top + height, left : left + width]
    resized = cv2.resize(piece, size, interpolation=cv2.INTER_AREA if zoom > 1.5 else cv2.INTER_LINEAR)
    return np.asarray(resized[:, :: rng.choice([-1, 1])], np.uint8)


def _photometric_augmentation(light: Floats, rng: Generator) -> Pixels:
    """Exposure, haze, colour cast, contrast, blur and sensor noise."""
    exposure = (rng.lognormal(0.1, 0.3) * rng.lognormal(0, 0.05, 3)).astype(np.float32)
    exposed = (light * exposure + rng.uniform(0, 0.012)) ** rng.uniform(0.85, 1.25)
    blurred = _blurred(to_picture(exposed), rng.uniform(0.3, 0.9))
    noise = rng.uniform(0.5, 5) * rng.standard_normal((*blurred.shape[:2], 1), np.float32)
    picture: Pixels = np.clip(blurred + noise + 0.5, 0, 255).astype(np.uint8)
    return picture


def _blurred(picture: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(picture.astype(np.float32), (0, 0), sigma)
