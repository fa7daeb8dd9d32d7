"""Self-occlusion: how much of each place on an object shows from each side (Pepik §3.4)."""

from collections.abc import Sequence

import numpy as np
import trimesh
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from dpm3d.arrays import Floats, Mask
from dpm3d.errors import InputError
from dpm3d.geometry.camera import Camera
from dpm3d.geometry.mesh import Mesh
from dpm3d.geometry.renderer import render_depth

_SAMPLES = 20_000
_BUFFER_SIDE = 256
_DEPTH_BIAS = 0.012
"""In object units, about two pixels of the buffer: a slanted surface must not hide itself."""
_ALL_ROUND = [
    *((azimuth, 15.0) for azimuth in range(0, 360, 45)),
    *((azimuth, 55.0) for azimuth in range(45, 360, 90)),
]


def cube_visibility(
    meshes: Sequence[Mesh], centres: ArrayLike, side: float, azimuths: ArrayLike, elevation: ArrayLike
) -> Floats:
    """(A, P): the share of the outer surface in each of P cubes that shows from each of A azimuths.

    `elevation` is one for all, or one for each.
    The share is averaged over the meshes, and is 0 for a mesh that has no surface in the cube.
    """
    centres = np.asarray(centres, float).reshape(-1, 3)
    if not (meshes and np.isfinite(centres).all() and side > 0):
        raise InputError("visibility needs a mesh, finite cube centres and a positive side")
    views = np.column_stack(np.broadcast_arrays(np.ravel(azimuths), elevation)).tolist()
    cubes = KDTree(centres)
    shares = np.zeros((len(views), len(centres)))
    for mesh in meshes:
        points = outer_points(mesh, np.random.default_rng(0))
        pairs = cubes.sparse_distance_matrix(KDTree(points), side / 2, p=np.inf, output_type="ndarray")
        contents = csr_array((np.ones(len(pairs)), (pairs["i"], pairs["j"])), (len(centres), len(points)))
        shares += (contents @ _visible(mesh, points, views).T).T / np.maximum(contents.sum(axis=1), 1)
    return shares / len(meshes)


def surface_points(meshes: Sequence[Mesh], count: int, seed: int = 0) -> Floats:
    """(count, 3) random points on the outer surfaces, from each mesh in turn."""
    if not meshes or count < 0:
        raise InputError("surface points need a mesh and a count of 0 or more")
    rng = np.random.default_rng(seed)
    points = np.empty((count, 3))
    for index, mesh in enumerate(meshes):
        rows, outer = points[index :: len(meshes)], outer_points(mesh, rng)
        rows[:] = rng.choice(outer, len(rows), replace=len(rows) > len(outer))
    return points


def outer_points(mesh: Mesh, rng: np.random.Generator) -> Floats:
    """Thousands of points spread evenly over what can be seen from around and above: no seats, no engine."""
    points: Floats = trimesh.sample.sample_surface(mesh.shape, _SAMPLES, seed=int(rng.integers(2**32)))[0]
    outer: Floats = points[_visible(mesh, points, _ALL_ROUND).any(axis=0)]
    return outer


def _visible(mesh: Mesh, points: Floats, views: Sequence[tuple[float, float]]) -> Mask:
    """(V, N): whether nothing in the depth buffer of each view lies in front of each point."""
    visible = np.empty((len(views), len(points)), bool)
    for row, (azimuth, elevation) in zip(visible, views, strict=True):
        camera = Camera.framing(azimuth, elevation, _BUFFER_SIDE)
        x, y = np.clip(camera.project(points), 0, _BUFFER_SIDE - 1).astype(int).T
        row[:] = camera.depths(points) < render_depth(mesh, camera)[y, x] + _DEPTH_BIAS
    return visible
