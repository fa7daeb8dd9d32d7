"""Pictures of a mesh, made on the CPU: depth, line drawings and shaded colour."""

import cv2
import numpy as np

from dpm3d.arrays import Array, Floats, Pixels
from dpm3d.geometry.camera import Camera
from dpm3d.geometry.mesh import Mesh
from dpm3d.geometry.rasterizer import rasterise
from dpm3d.geometry.shading import GAMMA, Lighting, MaterialParameters, shade

_SUPERSAMPLING = 2
_OCCLUSION_RADIUS = 0.025
_OCCLUSION_DEPTH = 0.035
"""In object units: a point this far behind its neighbourhood is fully occluded."""
_EDGE_COSINE = np.cos(np.radians(35))
_EDGE_STEP = 4.0
"""A break in depth of this many pixel widths is an occluding edge."""


def render_depth(mesh: Mesh, camera: Camera) -> Floats:
    """(H, W) depths along the optical axis, infinite where there is nothing. Glass counts as solid."""
    return rasterise(mesh, camera).depths


def render_edges(mesh: Mesh, camera: Camera) -> Pixels:
    """Pepik's wireframe-like style: black on white at outlines, creases and material borders."""
    fine = camera.enlarged(_SUPERSAMPLING)
    fragments = rasterise(mesh, fine)
    surface = fragments.surface()
    normals = np.zeros((3, *fragments.depths.shape), np.float32)
    normals.reshape(3, -1)[:, surface.pixels] = surface.normals
    materials = np.where(fragments.faces < 0, -1, mesh.face_materials[fragments.faces])
    depths = np.where(fragments.faces < 0, 0, fragments.depths) * fine.scale

    edges = np.zeros(depths.shape, bool)
    for here, beside in ((np.s_[..., 1:], np.s_[..., :-1]), (np.s_[..., 1:, :], np.s_[..., :-1, :])):
        creased = (normals[here] * normals[beside]).sum(axis=0) < _EDGE_COSINE
        stepped = np.abs(depths[here] - depths[beside]) > _EDGE_STEP * _SUPERSAMPLING
        differs = (materials[here] != materials[beside]) | ((materials[here] >= 0) & (creased | stepped))
        edges[here] |= differs
        edges[beside] |= differs
    grey = _downsampled(np.where(edges, 0, 255).astype(np.uint8), camera)
    return np.repeat(grey[..., None], 3, axis=2)


def render_shaded(
    mesh: Mesh, camera: Camera, lighting: Lighting | None = None, parameters: MaterialParameters | None = None
) -> Floats:
    """(H, W, 4): linear, premultiplied RGBA. `lay_over` makes a picture of it."""
    lighting, parameters = (
        lighting or Lighting.from_above(camera),
        parameters or MaterialParameters.as_modelled(mesh),
    )
    fine = camera.enlarged(_SUPERSAMPLING)
    is_glass = parameters.opacities < 1
    solid, glass = rasterise(mesh, fine, ~is_glass), rasterise(mesh, fine, is_glass)
    occlusion = _ambient_occlusion(np.minimum(solid.depths, glass.depths), fine).ravel()

    layer = np.zeros((solid.depths.size, 4), np.float32)
    behind, in_front = solid.surface(), glass.surface(where=glass.depths < solid.depths)
    layer[behind.pixels] = shade(behind, fine, lighting, parameters, occlusion[behind.pixels]).T
    pane = shade(in_front, fine, lighting, parameters, occlusion[in_front.pixels]).T
    layer[in_front.pixels] = pane + (1 - pane[:, 3:]) * layer[in_front.pixels]
    return _downsampled(layer.reshape(*solid.depths.shape, 4), camera)


def lay_over(layer: Floats, background: Floats | float) -> Floats:
    """Alpha-composite a shaded layer over a background, in linear RGB: (H, W, 3)."""
    return layer[..., :3] + (1 - layer[..., 3:]) * background


def to_light(picture: Pixels) -> Floats:
    """Gamma-encoded bytes as linear RGB."""
    return (np.linspace(0, 1, 256, dtype=np.float32) ** GAMMA).take(picture)


def to_picture(light: Floats) -> Pixels:
    """Linear RGB as gamma-encoded bytes."""
    picture: Pixels = (255 * np.clip(light, 0, 1) ** (1 / GAMMA) + 0.5).astype(np.uint8)
    return picture


def _ambient_occlusion(depths: Floats, camera: Camera) -> Floats:
    """From 0 to 1, screen-space ambient occlusion: how far each pixel lies behind its neighbours."""
    covered = np.isfinite(depths)
    depths = np.where(covered, depths, 0)
    window = (2 * round(_OCCLUSION_RADIUS * camera.scale) + 1,) * 2
    around = cv2.blur(depths, window) / np.maximum(cv2.blur(covered.astype(np.float32), window), 1e-6)
    occlusion: Floats = np.clip((depths - around) / _OCCLUSION_DEPTH, 0, 1)
    return occlusion


def _downsampled(fine: Array, camera: Camera) -> Array:
    return cv2.resize(fine, camera.size, interpolation=cv2.INTER_AREA)
