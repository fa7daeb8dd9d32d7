"""Shading: diffuse light, a Fresnel reflection and a specular highlight. All colours here are linear."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from dpm3d.arrays import Floats
from dpm3d.geometry.camera import Camera
from dpm3d.geometry.mesh import Mesh
from dpm3d.geometry.rasterizer import Surface

GAMMA = 2.2
_DARKEST_ALBEDO = 0.008
"""Mesh files have pure black, which shows no shape. Nothing real does."""


@dataclass(frozen=True)
class Lighting:
    sun: Floats
    """(3,) unit vector towards the sun."""
    sunlight: float = 0.7
    skylight: float = 0.6
    environment: Floats = field(default_factory=lambda: np.full((1, 1, 3), 0.5, np.float32))
    """(H, W, 3): the environment map. Rows run from straight up to straight down, and columns once round."""
    occlusion_strength: float = 0.7
    """The share of light that is lost at full ambient occlusion, as in a wheel arch."""

    @classmethod
    def from_above(cls, camera: Camera) -> Self:
        """An even light from over the camera's left shoulder."""
        return cls(np.array([-0.36, -0.8, -0.48]) @ camera.axes)


@dataclass(frozen=True)
class MaterialParameters:
    """The shading parameters of a mesh's M materials."""

    gains: Floats
    """(M, 3) multiplies the material's own colour."""
    gloss: Floats
    """(M,) 0 is matt, and 1 is like lacquer or glass."""
    opacities: Floats
    """(M,)"""

    @classmethod
    def as_modelled(cls, mesh: Mesh) -> Self:
        opacities = np.array([material.opacity for material in mesh.materials])
        return cls(np.ones((len(opacities), 3)), np.where(opacities < 1, 1.0, 0.3), opacities)


def albedo(colours: Floats) -> Floats:
    """The diffuse reflectance of a surface with the given gamma-encoded colour."""
    return colours**GAMMA + _DARKEST_ALBEDO


def shade(
    surface: Surface, camera: Camera, lighting: Lighting, parameters: MaterialParameters, occlusion: Floats
) -> Floats:
    """Premultiplied RGBA: (4, N)."""
    normals, sun = surface.normals, lighting.sun.astype(np.float32)
    properties = np.vstack([parameters.gains.T, parameters.gloss, parameters.opacities], dtype=np.float32)
    *gains, gloss, opacity = properties.take(surface.materials, axis=1)

    sky_share = 0.62 + 0.38 * normals[2]
    diffuse = lighting.skylight * sky_share + lighting.sunlight * np.maximum(sun @ normals, 0)
    matt = np.minimum(albedo(surface.colours) * gains, 1) * (diffuse * opacity)

    view = camera.position.astype(np.float32)[:, None] - surface.points
    view /= np.linalg.norm(view, axis=0)
    facing = np.clip((view * normals).sum(axis=0), 0, 1)
    mirrored = 2 * facing * normals - view
    reflectance = np.minimum(gloss * (0.06 + 0.6 * (1 - facing) ** 4), 1)  # after Schlick: most when grazing
    highlight = 12 * lighting.sunlight * np.exp(80 * np.maximum(sun @ mirrored - 1, -0.5))
    reflected = reflectance * (_sample_environment(lighting.environment, mirrored) + highlight)

    light = (matt * (1 - reflectance) + reflected) * (1 - lighting.occlusion_strength * occlusion)
    return np.vstack([light, opacity + (1 - opacity) * reflectance], dtype=np.float32)


def _sample_environment(environment: Floats, directions: Floats) -> Floats:
    height, width, _ = environment.shape
    rows = np.clip((1 - directions[2]) * (height / 2), 0, height - 1).astype(np.int32)
    columns = ((np.arctan2(directions[1], directions[0]) + np.pi) * (width / (2 * np.pi))).astype(np.int32)
    seen: Floats = environment.reshape(-1, 3).T.take(rows * width + columns % width, axis=1)
    return seen
