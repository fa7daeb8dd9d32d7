"""Triangle meshes in the object frame, centred on their bounding box, with largest extent 1."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import trimesh
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from dpm3d.arrays import Array, Floats, Ints
from dpm3d.errors import InputError
from dpm3d.geometry.axes import Axis, to_object_frame
from dpm3d.geometry.materials import Atlas, Material, pack_textures
from dpm3d.geometry.mesh_files import MESH_EXTENSIONS, read_submeshes
from dpm3d.io.files import PathLike

Unit = Literal["mm", "cm", "m", "in"]
METRES_PER_UNIT: dict[Unit, float] = {"mm": 0.001, "cm": 0.01, "m": 1.0, "in": 0.0254}

_CREASE_ANGLE = np.radians(35)
"""Faces that meet at a smaller angle are shaded as one smooth surface."""


@dataclass(frozen=True, eq=False)
class Mesh:
    """Checked on construction and read-only afterwards, so kernels may trust it."""

    name: str
    vertices: Floats = field(repr=False)
    """(V, 3)"""
    faces: Ints = field(repr=False)
    """(F, 3) indices of vertices."""
    materials: tuple[Material, ...] = field(default=(Material(),), repr=False)
    face_materials: Ints = field(default_factory=lambda: np.array(0), repr=False)
    """(F,) indices of materials."""
    uvs: Floats = field(default_factory=lambda: np.array(0.0), repr=False)
    """(V, 2) texture coordinates, from the bottom-left corner."""
    vertex_colours: Floats = field(default_factory=lambda: np.array(1.0), repr=False)
    """(V, 3) in 0..1. They multiply the texture."""
    file_scale: float = 1.0
    """The largest extent in the file's units. Multiply `vertices` or `extents` by it to get those units."""
    file_axes: Floats = field(default_factory=lambda: np.eye(3), repr=False)
    """Rows: the object's front, left and up in the file's coordinates."""
    file_centre: Floats = field(default_factory=lambda: np.zeros(3), repr=False)
    """The centre of its bounding box in those."""

    def __post_init__(self) -> None:
        vertex_count, face_count = len(self.vertices), len(self.faces)
        self._freeze("vertices", np.float64, (vertex_count, 3))
        self._freeze("uvs", np.float64, (vertex_count, 2))
        self._freeze("vertex_colours", np.float64, (vertex_count, 3))
        self._freeze("faces", np.int64, (face_count, 3), below=vertex_count)
        self._freeze("face_materials", np.int64, (face_count,), below=len(self.materials))
        if not self.shape.area > 0:
            raise InputError(f"{self.name}: the mesh has no face with any area")

    def _freeze(self, name: str, dtype: type, shape: tuple[int, ...], below: int | None = None) -> None:
        given = np.asarray(getattr(self, name))
        if given.shape not in ((), shape) or not np.isfinite(given).all():
            raise InputError(f"{self.name}: its {name} must be finite numbers of shape {shape}")
        if below is not None and ((given < 0) | (given >= below)).any():
            raise InputError(f"{self.name}: its {name} must be indices from 0 to {below - 1}")
        values: Array = np.array(np.broadcast_to(given, shape), dtype, order="C")
        values.flags.writeable = False
        object.__setattr__(self, name, values)

    @property
    def extents(self) -> Floats:
        """Length, width and height, (3,)."""
        extents: Floats = np.ptp(self.vertices, axis=0)
        return extents

    @property
    def shape(self) -> trimesh.Trimesh:
        """The bare geometry, for trimesh's algorithms."""
        return trimesh.Trimesh(self.vertices, self.faces, process=False)

    @property
    def is_coloured(self) -> bool:
        """Whether the file gives more than one plain colour, which would be a CAD program's default."""
        return bool(np.ptp(self.vertex_colours, axis=0).any() or np.ptp(self.atlas.texels, axis=0).any())

    @cached_property
    def atlas(self) -> Atlas:
        return pack_textures(self.materials)

    @cached_property
    def corner_normals(self) -> Floats:
        """(F, 3, 3): a normal at each corner of each face, smooth except across creases."""
        shape = self.shape
        shape.merge_vertices()
        smooth = shape.face_adjacency_angles < _CREASE_ANGLE
        pairs, ends = shape.face_adjacency[smooth], shape.face_adjacency_edges[smooth]
        # At both ends of a smooth edge, the corners of its two faces join one fan.
        at_end = shape.faces[pairs][:, :, None, :] == ends[:, None, :, None]
        corners = 3 * pairs[:, :, None] + at_end.argmax(axis=3)
        links = (np.ones(2 * len(pairs)), (corners[:, 0].ravel(), corners[:, 1].ravel()))
        fan_count, fans = connected_components(coo_array(links, (self.faces.size,) * 2), directed=False)
        sums = np.zeros((fan_count, 3))
        np.add.at(sums, fans, (shape.face_normals[:, None] * shape.face_angles[..., None]).reshape(-1, 3))
        normals: Floats = trimesh.unitize(sums)[fans].reshape(-1, 3, 3).astype(np.float32)
        return normals


def load_meshes(
    path: PathLike | Iterable[PathLike], up: Axis | None = None, front: Axis | None = None
) -> list[Mesh]:
    """Read a mesh file, every mesh in a folder and below it, or several of either.

    `up` and `front` name axes of the files, such as "y" or "-z". OBJ and glTF default to y up and z front;
    OFF, PLY and STL have no convention, so both must be given. A mesh is named after its file, or after its
    whole path where file names repeat.
    """
    sources = [path] if isinstance(path, str | os.PathLike) else path
    files = list(dict.fromkeys(file for source in sources for file in find_mesh_files(source)))
    rotations = [to_object_frame(file, up, front) for file in files]
    stems = Counter(file.stem for file in files)
    return [
        _load_mesh(file, rotation, file.stem if stems[file.stem] == 1 else file.as_posix())
        for file, rotation in zip(files, rotations, strict=True)
    ]


def find_mesh_files(source: PathLike) -> list[Path]:
    """The mesh file itself, or those in a folder and below it, sorted."""
    path = Path(source)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    candidates = sorted(path.rglob("[!.]*")) if path.is_dir() else [path]
    files = [file for file in candidates if file.suffix.lower() in MESH_EXTENSIONS and file.is_file()]
    if not files:
        raise InputError(f"{path}: no mesh found; the known extensions are {', '.join(MESH_EXTENSIONS)}")
    return files


def _load_mesh(path: Path, rotation: Floats, name: str) -> Mesh:
    vertices, faces, uvs, colours, materials = zip(*read_submeshes(path), strict=True)
    starts = np.cumsum([0, *map(len, vertices)])
    distinct = {material: index for index, material in enumerate(dict.fromkeys(materials))}
    normalised, scale, centre = _normalised(np.concatenate(vertices), rotation)
    mesh = Mesh(
        str(path),
        normalised,
        np.concatenate([indices + start for indices, start in zip(faces, starts, strict=False)]),
        tuple(distinct),
        np.repeat([distinct[material] for material in materials], list(map(len, faces))),
        np.concatenate(uvs),
        np.concatenate(colours),
        scale,
        rotation,
        centre,
    )
    return replace(mesh, name=name)  # until here, errors name the file


def _normalised(vertices: Floats, rotation: Floats) -> tuple[Floats, float, Floats]:
    """The vertices in the object frame, and the largest extent and the centre that they had."""
    with np.errstate(all="ignore"):  # Mesh refuses what is not finite
        low, high = vertices.min(axis=0), vertices.max(axis=0)
        scale, centre = float((high - low).max() or 1), (low + high) / 2
        return (vertices - centre) / scale @ rotation.T, scale, centre
