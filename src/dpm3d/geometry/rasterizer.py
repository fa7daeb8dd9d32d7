"""The z-buffer: which face each pixel of a camera sees, and what the surface is like there."""

from dataclasses import dataclass

import numpy as np

from dpm3d.arrays import Floats, Ints, Mask
from dpm3d.geometry.camera import Camera
from dpm3d.geometry.materials import Atlas, Wrap
from dpm3d.geometry.mesh import Mesh
from dpm3d.runtime.jit import inlined, kernel

_NEAR_PLANE = 0.01
_ALPHA_THRESHOLDS = np.array([[32, 160], [224, 96]], np.uint8)
"""Texture alpha is dithered over 2 x 2 pixels, which antialiasing then averages back into a coverage."""


type _Corners = tuple[int, int, int]
type _Weights = tuple[float, float, float]


@dataclass(frozen=True)
class Surface:
    """What the N covered pixels see. Channels come first, which suits NumPy's loops."""

    pixels: Ints
    """(N,) flat indices into the picture."""
    materials: Ints
    points: Floats
    """(3, N)"""
    normals: Floats
    """(3, N), of unit length, on the camera's side of the surface."""
    colours: Floats
    """(3, N) in 0..1."""


@dataclass(frozen=True)
class Fragments:
    mesh: Mesh
    camera: Camera
    depths: Floats
    """(H, W), infinite where there is nothing."""
    faces: Ints
    """(H, W), -1 where there is nothing."""
    weights: Floats
    """(H, W, 3) barycentric coordinates in the face, corrected for perspective."""

    def surface(self, where: Mask | bool = True) -> Surface:
        mesh = self.mesh
        pixels = np.flatnonzero((self.faces >= 0) & where)
        faces, weights = self.faces.ravel()[pixels], self.weights.reshape(-1, 3).take(pixels, axis=0)
        points, normals = np.zeros((2, 3, len(pixels)), np.float32)
        _interpolate_geometry(mesh.vertices, mesh.faces, mesh.corner_normals, faces, weights, points, normals)
        towards_camera = self.camera.position.astype(np.float32)[:, None] - points
        side = np.sign((normals * towards_camera).sum(axis=0))  # meshes are rarely wound consistently
        normals *= side / np.maximum(np.linalg.norm(normals, axis=0), 1e-6)
        return Surface(pixels, mesh.face_materials[faces], points, normals, colours_at(mesh, faces, weights))


def colours_at(mesh: Mesh, faces: Ints, weights: Floats) -> Floats:
    """(3, N) in 0..1, at barycentric coordinates (N, 3) in the faces (N,)."""
    colours = np.zeros((3, len(faces)), np.float32)
    seen = faces.astype(np.int32, copy=False), weights.astype(np.float32, copy=False)
    _interpolate_colours(
        mesh.faces, mesh.face_materials, mesh.uvs, mesh.vertex_colours, mesh.atlas, *seen, colours
    )
    return colours


def rasterise(
    mesh: Mesh, camera: Camera, materials: Mask | bool = True, moved: Floats | None = None
) -> Fragments:
    """Draw the faces of the chosen materials, from both sides. `moved` replaces the vertex positions."""
    vertices = mesh.vertices if moved is None else np.broadcast_to(moved, mesh.vertices.shape)
    width, height = camera.size
    fragments = Fragments(
        mesh,
        camera,
        np.full((height, width), np.inf, np.float32),
        np.full((height, width), -1, np.int32),
        np.empty((height, width, 3), np.float32),
    )
    drawn = np.flatnonzero(np.broadcast_to(materials, len(mesh.materials))[mesh.face_materials])
    with np.errstate(divide="ignore", invalid="ignore"):  # the kernel skips what is not in front
        pixels, depths = camera.project(vertices), camera.depths(vertices)
    buffers = fragments.depths, fragments.faces, fragments.weights
    _draw_faces(pixels, depths, mesh.faces, drawn, mesh.face_materials, mesh.uvs, mesh.atlas, *buffers)
    return fragments


@kernel
def _draw_faces(
    pixels: Floats,
    depths: Floats,
    faces: Ints,
    drawn: Ints,
    face_materials: Ints,
    uvs: Floats,
    atlas: Atlas,
    depth_buffer: Floats,
    face_buffer: Ints,
    weight_buffer: Floats,
) -> None:
    height, width = depth_buffer.shape
    texels, layout, has_holes = atlas
    for face in drawn:
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, ay, bx, by, cx, cy = (
            pixels[a, 0],
            pixels[a, 1],
            pixels[b, 0],
            pixels[b, 1],
            pixels[c, 0],
            pixels[c, 1],
        )
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        if not (0 < abs(area) < np.inf and min(depths[a], depths[b], depths[c]) > _NEAR_PLANE):
            continue
        material = face_materials[face]
        (top, bottom), (left, right) = _pixel_span(ay, by, cy, height), _pixel_span(ax, bx, cx, width)
        for row in range(top, bottom):
            y = row + 0.5
            for column in range(left, right):
                x = column + 0.5
                wa = (bx - x) * (cy - y) - (by - y) * (cx - x)
                wb = (cx - x) * (ay - y) - (cy - y) * (ax - x)
                wc = (ax - x) * (by - y) - (ay - y) * (bx - x)
                if min(wa * area, wb * area, wc * area) < -1e-9 * area * area:  # the tolerance closes cracks
                    continue
                wa, wb, wc = wa / (area * depths[a]), wb / (area * depths[b]), wc / (area * depths[c])
                depth = 1 / (wa + wb + wc)
                if not depth < depth_buffer[row, column]:
                    continue
                weights = wa * depth, wb * depth, wc * depth
                if has_holes[material]:
                    texel = _texel(layout, material, uvs, (a, b, c), weights)
                    if texels[texel, 3] < _ALPHA_THRESHOLDS[row % 2, column % 2]:
                        continue
                depth_buffer[row, column] = depth
                face_buffer[row, column] = face
                for corner in range(3):
                    weight_buffer[row, column, corner] = weights[corner]


@inlined
def _pixel_span(a: float, b: float, c: float, size: int) -> tuple[int, int]:
    """The pixels whose centres lie between three coordinates, as a range within the picture."""
    first, end = np.ceil(min(a, b, c) - 0.5), np.floor(max(a, b, c) + 0.5)
    return int(min(max(first, 0), size)), int(min(max(end, 0), size))


@inlined
def _interpolate(values: Floats, channel: int, corners: _Corners, weights: _Weights) -> float:
    (a, b, c), (wa, wb, wc) = corners, weights
    value: float = wa * values[a, channel] + wb * values[b, channel] + wc * values[c, channel]
    return value


@inlined
def _texel(layout: Ints, material: int, uvs: Floats, corners: _Corners, weights: _Weights) -> int:
    """The index of the nearest texel."""
    first, height, width = layout[material, 0], layout[material, 1], layout[material, 2]
    wrap_u, wrap_v = layout[material, 3], layout[material, 4]
    u, v = _interpolate(uvs, 0, corners, weights), _interpolate(uvs, 1, corners, weights)
    row = _wrapped(int(np.floor(-v * height)) + height, height, wrap_v)
    return int(first + row * width + _wrapped(int(np.floor(u * width)), width, wrap_u))


@inlined
def _wrapped(index: int, size: int, mode: int) -> int:
    if size == 1 or mode == Wrap.CLAMP.value:
        return min(max(index, 0), size - 1)
    if mode == Wrap.MIRROR.value:
        return min(index % (2 * size), (-1 - index) % (2 * size))
    return index % size


@kernel
def _interpolate_geometry(
    vertices: Floats,
    faces: Ints,
    corner_normals: Floats,
    seen: Ints,
    weights: Floats,
    points: Floats,
    normals: Floats,
) -> None:
    all_normals = corner_normals.reshape(-1, 3)
    for index, face in enumerate(seen):
        corners = faces[face, 0], faces[face, 1], faces[face, 2]
        barycentric = weights[index, 0], weights[index, 1], weights[index, 2]
        for axis in range(3):
            points[axis, index] = _interpolate(vertices, axis, corners, barycentric)
            normals[axis, index] = _interpolate(
                all_normals, axis, (3 * face, 3 * face + 1, 3 * face + 2), barycentric
            )


@kernel
def _interpolate_colours(
    faces: Ints,
    face_materials: Ints,
    uvs: Floats,
    vertex_colours: Floats,
    atlas: Atlas,
    seen: Ints,
    weights: Floats,
    colours: Floats,
) -> None:
    texels, layout, _ = atlas
    for index, face in enumerate(seen):
        corners = faces[face, 0], faces[face, 1], faces[face, 2]
        barycentric = weights[index, 0], weights[index, 1], weights[index, 2]
        texel = _texel(layout, face_materials[face], uvs, corners, barycentric)
        for channel in range(3):
            colours[channel, index] = (
                texels[texel, channel] / 255 * _interpolate(vertex_colours, channel, corners, barycentric)
            )
