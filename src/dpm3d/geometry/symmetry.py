"""Which mirror images and turns of an object have its own shape."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from dpm3d.arrays import Floats
from dpm3d.errors import InputError
from dpm3d.geometry.mesh import Mesh
from dpm3d.geometry.visibility import outer_points

MAX_TURNS = 36
"""What a round object gets."""

_TOLERANCE = 0.02
"""In object units: a point this near to the surface lies on it."""
_MIRROR_STRAYS = 0.08
"""The share of the surface that may lack a twin, such as a chain, an exhaust or a steering wheel."""
_TURN_STRAYS = 0.01
"""Stricter, because a handle is all that tells a cup's front."""
_SURFACE_SAMPLES = 60_000
_PROBES = 2000


@dataclass(frozen=True)
class Symmetry:
    mirror: bool
    """Whether left and right are alike, so that a flipped picture shows the same object."""
    turns: int
    """The object is alike every 360 / turns degrees of azimuth."""


def find_symmetry(meshes: Sequence[Mesh]) -> Symmetry:
    """The symmetry that all the meshes share. Only shape counts, not colour or texture."""
    if not meshes:
        raise InputError("symmetry needs at least one mesh")
    shapes = [_Shape(mesh) for mesh in meshes]
    mirror = all(shape.strays(np.diag([1.0, -1.0, 1.0])) <= _MIRROR_STRAYS for shape in shapes)
    turns = next(n for n in range(MAX_TURNS, 0, -1) if all(shape.repeats(n) for shape in shapes))
    return Symmetry(mirror, turns)


class _Shape:
    def __init__(self, mesh: Mesh) -> None:
        shape = mesh.shape
        # Unlike the box's centre, the centroid lies on a tripod's axis, and a kickstand hardly moves it.
        centroid = shape.centroid
        self._surface = KDTree(trimesh.sample.sample_surface(shape, _SURFACE_SAMPLES, seed=1)[0] - centroid)
        self._probes = outer_points(mesh, np.random.default_rng(0))[:_PROBES] - centroid

    def strays(self, transform: Floats) -> float:
        """The share of the outer surface that a (3, 3) transform carries away from the surface."""
        distances, _ = self._surface.query(self._probes @ transform.T, distance_upper_bound=_TOLERANCE)
        return float(np.isinf(distances).mean())

    def repeats(self, turns: int) -> bool:
        """Every multiple is tried, because one small step hardly moves any shape."""
        angles = 2 * np.pi * np.arange(turns // 2, 0, -1) / turns
        return all(
            self.strays(Rotation.from_euler("z", angle).as_matrix()) <= _TURN_STRAYS for angle in angles
        )
