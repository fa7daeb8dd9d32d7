"""What every mesh reader returns, and the checks that they share."""

from typing import NamedTuple, Self

import numpy as np

from dpm3d.arrays import Floats, Ints
from dpm3d.errors import InputError
from dpm3d.geometry.materials import Material
from dpm3d.limits import MAX_MESH_FACES


class Submesh(NamedTuple):
    """Triangles of one material. The fields are those of `Mesh`."""

    vertices: Floats
    faces: Ints
    uvs: Floats
    vertex_colours: Floats
    material: Material

    @classmethod
    def of(
        cls,
        vertices: Floats,
        faces: Ints,
        material: Material,
        uvs: Floats | None = None,
        colours: Floats | None = None,
    ) -> Self:
        """Drops the vertices that no face uses, which would otherwise stretch the bounding box."""
        check_indices(faces, len(vertices))
        used, faces = np.unique(faces, return_inverse=True)
        return cls(
            np.asarray(vertices[used], float),
            faces.reshape(-1, 3),
            np.zeros((len(used), 2)) if uvs is None else np.nan_to_num(uvs[used], posinf=0, neginf=0),
            np.ones((len(used), 3)) if colours is None else np.clip(colours[used], 0, 1),
            material,
        )


def check_indices(indices: Ints, count: int, kind: str = "vertex") -> None:
    if indices.size and not 0 <= indices.min() <= indices.max() < count:
        raise InputError(f"a face refers to a {kind} that the file does not have")


def check_face_count(count: int) -> None:
    """Readers call this before parsing, with whatever count is cheap to get."""
    if count > MAX_MESH_FACES:
        raise InputError(f"{count:,} faces are over the limit of {MAX_MESH_FACES:,}; simplify the mesh")
