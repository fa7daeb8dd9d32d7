"""Mesh files as pieces of one material each. trimesh parses; this module guards and translates."""

import io
import logging
import re
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import trimesh
from PIL import Image
from trimesh.visual.material import PBRMaterial

from dpm3d.arrays import Array, Floats, Ints
from dpm3d.errors import InputError
from dpm3d.geometry.materials import Material
from dpm3d.io.files import check_size
from dpm3d.limits import MAX_MESH_BYTES, MAX_MESH_FACES

MESH_ENDINGS = (".obj", ".off", ".ply", ".stl", ".gltf", ".glb")

_TEXTURE_SIDE = 256
"""Larger textures are reduced, which stands in for mipmaps at the sizes that we render."""
_log = logging.getLogger(__name__)


class Piece(NamedTuple):
    vertices: Floats
    faces: Ints
    uvs: Floats
    tints: Floats
    material: Material


def read_pieces(path: Path) -> list[Piece]:
    """The triangles of a file in its own coordinates, with the transforms of its scene applied."""
    ending = path.suffix.lower()
    check_size(path, MAX_MESH_BYTES, "a mesh")
    content = path.read_bytes()
    if not content:
        raise InputError(f"{path}: the file is empty")
    if ending in _FACE_COUNTERS:
        _check_face_count(path, _FACE_COUNTERS[ending](content))
    try:
        if ending in (".obj", ".off"):
            content = _with_absolute_indices(_plain_text(content))
            if re.search(rb"\nf (.* )?0\b", content):
                raise ValueError("a face refers to a vertex before the first, which is number 1")
        with np.errstate(all="ignore"):
            scene = trimesh.load_scene(io.BytesIO(content), ending[1:], _Neighbours(path), process=False)
            return _pieces(path, scene)
    except InputError:
        raise
    except Exception as error:  # trimesh's parsers raise whatever a broken file happens to cause
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(f"{path}: not a readable {ending[1:].upper()} mesh: {reason}") from error


def _number_after(pattern: bytes) -> Callable[[bytes], int]:
    return lambda content: int(found[1]) if (found := re.search(pattern, content[:4096])) else 0


_FACE_COUNTERS: dict[str, Callable[[bytes], int]] = {
    ".obj": lambda content: content.count(b"\nf "),
    ".off": _number_after(rb"OFF\s*\d+\s+(\d+)"),
    ".ply": _number_after(rb"element face (\d+)"),
    ".stl": lambda content: content.count(b"endfacet") or len(content) // 50 - 1,
}
"""Counts that need no parsing, so that a mesh over the limit is refused at once."""


def _check_face_count(path: Path, count: int) -> None:
    if count > MAX_MESH_FACES:
        raise InputError(
            f"{path}: {count:,} faces are over the limit of {MAX_MESH_FACES:,}; simplify the mesh"
        )


def _plain_text(content: bytes) -> bytes:
    """trimesh silently skips lines that are indented, spaced by tabs or behind a byte order mark."""
    lines = content.decode("utf-8-sig", "replace").splitlines()
    return "\n".join(" ".join(line.split(" #")[0].split()) for line in lines).encode()


def _with_absolute_indices(text: bytes) -> bytes:
    """A negative OBJ index counts back from its own line, where trimesh counts from the end of the file."""
    if b"\nf -" not in text:
        return text
    seen = {b"v": 0, b"vt": 0, b"vn": 0}

    def absolute(corner: bytes) -> bytes:
        indices = zip(corner.split(b"/"), seen.values(), strict=False)
        return b"/".join(
            b"%d" % max(count + 1 + int(own), 0) if b"-" in own else own for own, count in indices
        )

    lines = []
    for line in text.split(b"\n"):
        key, *values = line.split(b" ")
        if key in seen:
            seen[key] += 1
        lines.append(b" ".join([key, *map(absolute, values)]) if key == b"f" else line)
    return b"\n".join(lines)


class _Neighbours(trimesh.resolvers.FilePathResolver):
    """Finds the files that a mesh names by relative paths alone, so never at a network address."""

    def __init__(self, mesh_path: Path) -> None:
        super().__init__(str(mesh_path))
        self.mesh_path = mesh_path

    def get(self, name: str) -> bytes:
        named = PureWindowsPath(name.strip())  # this flavour takes both kinds of slash
        # The last word is the name where MTL options such as `-s 1 1 1` come first.
        candidates = [named.as_posix(), named.name, named.as_posix().rpartition(" ")[2]]
        for candidate in (*candidates, *map(unquote, candidates)):
            path = self.mesh_path.parent / candidate
            if not PureWindowsPath(candidate).anchor and path.is_file():
                check_size(path, MAX_MESH_BYTES, "a part of a mesh")
                return _plain_text(path.read_bytes()) if path.suffix.lower() == ".mtl" else path.read_bytes()
        _log.warning("%s: cannot find %s, which it refers to", self.mesh_path, name)
        raise FileNotFoundError(f"{name} is missing")


def _pieces(path: Path, scene: trimesh.Scene) -> list[Piece]:
    nodes = [scene.graph[node] for node in sorted(scene.graph.nodes_geometry, key=str)]
    placed = [
        (transform, shape)
        for transform, name in nodes
        if isinstance(shape := scene.geometry[name], trimesh.Trimesh) and len(shape.faces)
    ]
    _check_face_count(path, sum(len(shape.faces) for _, shape in placed))
    materials = {id(shape): _material(path, shape.visual) for _, shape in placed}
    return [_piece(path, shape, transform, materials[id(shape)]) for transform, shape in placed]


def _piece(path: Path, shape: trimesh.Trimesh, transform: Floats, material: Material) -> Piece:
    if shape.faces.min() < 0 or shape.faces.max() >= len(shape.vertices):
        raise InputError(f"{path}: a face refers to a vertex that the file does not have")
    used, faces = np.unique(shape.faces, return_inverse=True)
    visual: Any = shape.visual
    uvs, tints = np.zeros((len(used), 2)), np.ones((len(used), 3))
    if visual.kind == "texture" and visual.uv is not None:
        uvs = np.nan_to_num(visual.uv[used, :2], posinf=0, neginf=0)
    elif visual.kind in ("vertex", "face"):
        tints = visual.vertex_colors[used, :3] / 255
    vertices = trimesh.transform_points(shape.vertices[used], transform)
    return Piece(vertices, faces.reshape(-1, 3), uvs, tints, material)


def _material(path: Path, visual: Any) -> Material:
    if visual.kind != "texture":
        return Material() if visual.kind is None else Material(texture=np.full((1, 1, 4), 255, np.uint8))
    source = visual.material
    if isinstance(source, PBRMaterial):
        colour = np.full(4, 255) if source.baseColorFactor is None else source.baseColorFactor
        image, texture_tint, has_holes = (
            source.baseColorTexture,
            colour[:3] / 255,
            source.alphaMode in ("MASK", "BLEND"),
        )
        opacity = colour[3] / 255 if source.alphaMode == "BLEND" else 1.0
    else:  # in an MTL file a texture takes the place of the colour
        colour, image, texture_tint, has_holes = source.diffuse, source.image, np.ones(3), True
        opacity = float(source.kwargs.get("d", [1])[-1])
    texture = None if image is None or visual.uv is None else _texture(path, image)
    if texture is None:
        texture = np.array([[[*colour[:3], 255]]], np.uint8)
    else:
        texture[..., :3] = texture[..., :3] * texture_tint
        texture[..., 3] |= 0 if has_holes else 255
    return Material(source.name or "", texture, max(0.0, min(1.0, float(opacity))))


def _texture(path: Path, image: Image.Image) -> Array | None:
    width, height = (min(side, _TEXTURE_SIDE) for side in image.size)
    try:
        return np.array(image.convert("RGBA").resize((width, height), Image.Resampling.BOX))
    except (OSError, ValueError, SyntaxError) as error:
        _log.warning("%s: cannot read a texture: %s", path, error)
        return None
