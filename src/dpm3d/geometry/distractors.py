"""Random solids. Rendered like the object, they keep a model from learning the look of a rendering."""

import numpy as np
import trimesh
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from dpm3d.geometry.materials import Material, plain_texture
from dpm3d.geometry.mesh import Mesh
from dpm3d.model.shape import normalised


def random_solid(rng: Generator) -> Mesh:
    """A few stretched boxes, cylinders, rings and balls that are stuck together, in one or two greys."""
    kinds = (
        trimesh.creation.box,
        lambda: trimesh.creation.cylinder(0.5, 1, sections=16),
        lambda: trimesh.creation.torus(0.4, 0.12, 16, 12),
        lambda: trimesh.creation.icosphere(2, 0.5),
        lambda: trimesh.creation.icosphere(2, 0.6),
    )
    pieces = [kinds[kind]() for kind in rng.integers(len(kinds), size=rng.integers(1, 7))]
    for number, piece in enumerate(pieces):
        turn = Rotation.from_rotvec(rng.normal(0, rng.choice([0.0, 1.0]), 3))
        piece.vertices = turn.apply(piece.vertices * rng.uniform(0.25, 1, 3)) + rng.normal(0, 0.22, 3) * (
            number > 0
        )
    whole: trimesh.Trimesh = sum(pieces[1:], pieces[0])
    materials = Material(), Material(texture=plain_texture(np.full(3, rng.random())))
    face_materials = np.repeat(rng.random(len(pieces)) < 0.25, [len(piece.faces) for piece in pieces])
    return Mesh("distractor", normalised(whole.vertices), whole.faces, materials, face_materials.astype(int))
