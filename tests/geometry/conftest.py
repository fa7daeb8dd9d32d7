import numpy as np
import pytest
import trimesh

from dpm3d.geometry.mesh import Mesh, load_meshes


@pytest.fixture(scope="session")
def mesh_of():
    """Join trimesh shapes, given in the object frame, into one mesh with a material each."""

    def join(*shapes, materials=None, **columns):
        whole = trimesh.util.concatenate(shapes)
        if materials:
            indices = np.repeat(np.arange(len(shapes)), [len(shape.faces) for shape in shapes])
            columns |= {"materials": tuple(materials), "face_materials": indices}
        return Mesh("shape", whole.vertices, whole.faces, **columns)

    return join


@pytest.fixture(scope="session")
def shared_meshes(shared_data):
    return {path.name: load_meshes(path) for path in (shared_data / "meshes").iterdir() if path.is_dir()}
