"""What a model keeps of its meshes: their hull, and a small copy of a single one."""

from collections.abc import Sequence

import numpy as np

from dpm3d.arrays import Floats, Ints
from dpm3d.geometry.mesh import Mesh
from dpm3d.geometry.rasterizer import colours_at
from dpm3d.model.shape import HULL_DIRECTIONS, StoredMesh
from dpm3d.structures.poses import rigid_transforms

MAX_FACES = 30_000
_FINEST_GRID = 256


def mean_hull(meshes: Sequence[Mesh]) -> Floats:
    """The meshes' mean outermost point in each of the `HULL_DIRECTIONS`."""
    outermost = [
        [mesh.vertices[(mesh.vertices @ way).argmax()] for way in HULL_DIRECTIONS] for mesh in meshes
    ]
    hull: Floats = np.mean(outermost, axis=0)
    return hull


def simplified(mesh: Mesh) -> StoredMesh:
    """At most `MAX_FACES` faces, each of one colour. A textured mesh is first cut into small ones."""
    sources, corners = np.arange(len(mesh.faces)), np.tile(np.eye(3), (len(mesh.faces), 1, 1))
    is_textured = len(mesh.atlas.texels) > len(mesh.materials)
    while is_textured and 4 * len(sources) <= MAX_FACES:
        midpoints = (corners + np.roll(corners, -1, axis=1)) / 2
        quarters = np.hstack([corners, midpoints])[:, [[0, 3, 5], [1, 4, 3], [2, 5, 4], [3, 4, 5]]]
        sources, corners = sources.repeat(4), quarters.reshape(-1, 3, 3)
    vertices, faces = mesh.vertices, mesh.faces
    if len(sources) > len(faces):
        vertices = (corners @ vertices[faces[sources]]).reshape(-1, 3)
        faces = np.arange(len(vertices)).reshape(-1, 3)
    vertices, faces, kept = _clustered(vertices, faces)
    colours = colours_at(mesh, sources[kept], corners[kept].mean(axis=1)).T
    return StoredMesh(
        vertices.astype(np.float32),
        faces.astype(np.int32),
        np.rint(255 * colours.clip(0, 1)).astype(np.uint8),
        rigid_transforms(mesh.file_axes, -mesh.file_axes @ mesh.file_centre / mesh.file_scale),
    )


def _clustered(vertices: Floats, faces: Ints) -> tuple[Floats, Ints, Ints]:
    """Vertex clustering on the finest grid that leaves few enough faces. Also gives which faces are left."""
    grid = _FINEST_GRID if len(faces) > MAX_FACES else 100_000
    while True:
        cells = np.ravel_multi_index(
            np.rint((vertices - vertices.min(axis=0)) * grid).astype(int).T, [2 * grid] * 3
        )
        cluster = np.unique(cells, return_inverse=True)[1]
        ordered = np.sort(cluster[faces], axis=1)
        whole = np.flatnonzero((np.diff(ordered, axis=1) > 0).all(axis=1))
        kept = np.sort(whole[np.unique(ordered[whole], axis=0, return_index=True)[1]])
        if len(kept) <= MAX_FACES:
            sums = np.column_stack([np.bincount(cluster, axis) for axis in vertices.T])
            return sums / np.bincount(cluster)[:, None], cluster[faces[kept]], kept
        grid = int(grid * min(0.9, np.sqrt(MAX_FACES / len(kept))))
