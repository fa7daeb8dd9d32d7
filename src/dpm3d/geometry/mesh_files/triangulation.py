"""Polygonal faces as triangles. Convex ones become fans, and concave ones go through ear clipping."""

import numpy as np
from mapbox_earcut import triangulate_float64

from dpm3d.arrays import Floats, Ints
from dpm3d.geometry.mesh_files.submesh import check_face_count, check_indices


def triangulate(vertices: Floats, corners: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """Triangles as (T, 3) indices into `corners`, and the polygon that each comes from, (T,).

    `corners` lists the vertex indices of one polygon after another, and `sizes` how many each has.
    """
    check_indices(corners, len(vertices))
    check_face_count(int(np.maximum(sizes - 2, 0).sum()))
    ends = np.cumsum(sizes)
    triangles: list[Ints] = [np.empty((0, 3), np.int64)]
    for size in np.unique(sizes[sizes >= 3]):
        polygons = ends[sizes == size, None] + np.arange(-size, 0)
        triangles += [polygons] if size == 3 else _split(polygons, vertices[corners[polygons]])
    joined = np.concatenate(triangles)
    return joined, np.searchsorted(ends, joined[:, 0], side="right")


def fan(size: int) -> Ints:
    """(size − 2, 3): the triangles that share the first of `size` corners."""
    second = np.arange(1, size - 1)
    return np.column_stack([np.zeros_like(second), second, second + 1])


def _split(polygons: Ints, points: Floats) -> list[Ints]:
    """Triangles of N polygons of one size, (N, size), whose corners lie at `points`, (N, size, 3)."""
    spokes = points[:, 1:] - points[:, :1]
    fan_normals = np.cross(spokes[:, :-1], spokes[:, 1:])
    normals = fan_normals.sum(axis=1)
    # A fan covers its polygon exactly unless one of its triangles faces backwards.
    concave = (np.einsum("ntk,nk->nt", fan_normals, normals) < 0).any(axis=1)
    clipped = zip(polygons[concave], points[concave], normals[concave], strict=True)
    return [
        polygons[~concave][:, fan(polygons.shape[1])].reshape(-1, 3),
        *(polygon[_clip_ears(outline, normal)] for polygon, outline, normal in clipped),
    ]


def _clip_ears(outline: Floats, normal: Floats) -> Ints:
    axis = int(np.abs(normal).argmax())
    plane = [(axis + 1) % 3, (axis + 2) % 3]
    # Earcut's triangles run anticlockwise, so the polygon is seen from the side where it does too.
    flat = np.ascontiguousarray(outline[:, plane if normal[axis] > 0 else plane[::-1]], np.float64)
    return triangulate_float64(flat, np.array([len(flat)], np.uint32)).reshape(-1, 3).astype(np.int64)
