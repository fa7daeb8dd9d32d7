"""Mesh files as submeshes of one material each. A file is read whole or refused."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from dpm3d.errors import InputError
from dpm3d.geometry.mesh_files.gltf import read_gltf
from dpm3d.geometry.mesh_files.plain_formats import read_off, read_ply, read_stl
from dpm3d.geometry.mesh_files.submesh import Submesh, check_face_count
from dpm3d.geometry.mesh_files.wavefront import read_obj
from dpm3d.io.files import check_size
from dpm3d.limits import MAX_MESH_BYTES

_READERS: dict[str, Callable[[Path, bytes], list[Submesh]]] = {
    ".obj": read_obj,
    ".off": read_off,
    ".ply": read_ply,
    ".stl": read_stl,
    ".gltf": read_gltf,
    ".glb": read_gltf,
}
MESH_EXTENSIONS = tuple(_READERS)


def read_submeshes(path: Path) -> list[Submesh]:
    """The triangles of a file in its own coordinates, with the transforms of its scene applied."""
    extension = path.suffix.lower()
    check_size(path, MAX_MESH_BYTES, "a mesh")
    content = path.read_bytes()
    if not content:
        raise InputError(f"{path}: the file is empty")
    try:
        with np.errstate(all="ignore"):  # Mesh refuses what is not finite
            submeshes = [each for each in _READERS[extension](path, content) if len(each.faces)]
        check_face_count(sum(len(each.faces) for each in submeshes))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Exception as error:  # a broken file can make a parser raise nearly anything
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        missing = " is missing" if isinstance(error, KeyError) else ""
        raise InputError(f"{path}: not a readable {extension[1:].upper()} mesh: {reason}{missing}") from error
    if not submeshes:
        raise InputError(f"{path}: the mesh has no faces")
    return submeshes
