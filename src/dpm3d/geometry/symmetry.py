"""Mirror symmetry, and rotational symmetry about the vertical axis."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from dpm3d.arrays import Floats
from dpm3d.errors import InputError
from dpm3d.geometry.mesh import Mesh
from dpm3d.geometry.rasterizer import colours_at
from dpm3d.geometry.visibility import outer_points
from dpm3d.structures.viewpoints import ROUND

_TOLERANCE = 0.02
"""In object units: a point this near to the surface lies on it."""
_COLOUR_TOLERANCE = 0.3
"""The distance in RGB, from 0 to 1, that counts as much."""
_MAX_MIRROR_OUTLIERS = 0.08
"""The share of the surface that may have no mirror image, such as a chain, an exhaust or a steering wheel."""
_MAX_ROTATION_OUTLIERS = 0.01
"""Stricter, because a handle is all that tells a cup's front."""
_SURFACE_SAMPLES = 60_000
_QUERY_POINTS = 2000


@dataclass(frozen=True)
class Symmetry:
    mirror: bool
    """Whether left and right are alike, so that a flipped picture shows the same object."""
    turns: int
    """The object is alike every 360 / turns degrees of azimuth."""


def find_symmetry(meshes: Sequence[Mesh], with_colours: bool = False) -> Symmetry:
    """The symmetry that all the meshes share. By default only shape counts."""
    if not meshes:
        raise InputError("symmetry needs at least one mesh")
    shapes = [_SampledSurface(mesh, with_colours) for mesh in meshes]
    mirror = all(shape.outlier_share(np.diag([1.0, -1.0, 1.0])) <= _MAX_MIRROR_OUTLIERS for shape in shapes)
    turns = next(n for n in range(ROUND, 0, -1) if all(shape.has_rotational_symmetry(n) for shape in shapes))
    return Symmetry(mirror, turns)


class _SampledSurface:
    def __init__(self, mesh: Mesh, with_colours: bool) -> None:
        shape = mesh.shape
        # Unlike the box's centre, the centroid lies on a tripod's axis, and a kickstand hardly moves it.
        centroid = shape.centroid
        points, faces = trimesh.sample.sample_surface(shape, _SURFACE_SAMPLES, seed=1)
        queries = outer_points(mesh, np.random.default_rng(0))[:_QUERY_POINTS]
        colours: Floats = np.empty((len(points), 0))
        if with_colours:
            weights = trimesh.triangles.points_to_barycentric(shape.triangles[faces], points)  # type: ignore[no-untyped-call]
            colours = colours_at(mesh, faces, np.nan_to_num(weights)).T * (_TOLERANCE / _COLOUR_TOLERANCE)
        self._surface, self._queries = KDTree(np.hstack([points - centroid, colours])), queries - centroid
        self._colours = colours[KDTree(points).query(queries)[1]] if with_colours else colours[: len(queries)]

    def outlier_share(self, transform: Floats) -> float:
        """The share of the outer surface that a (3, 3) transform carries away from the surface."""
        distances, _ = self._surface.query(
            np.hstack([self._queries @ transform.T, self._colours]), distance_upper_bound=_TOLERANCE
        )
        return float(np.isinf(distances).mean())

    def has_rotational_symmetry(self, turns: int) -> bool:
        """Every multiple is tried, because one small step hardly moves any shape."""
        angles = 2 * np.pi * np.arange(turns // 2, 0, -1) / turns
        return all(
            self.outlier_share(Rotation.from_euler("z", angle).as_matrix()) <= _MAX_ROTATION_OUTLIERS
            for angle in angles
        )
