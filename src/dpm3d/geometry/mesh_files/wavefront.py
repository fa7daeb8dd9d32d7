"""OBJ and MTL files. trimesh's reader does not keep polygons, a second MTL file or texture options."""

import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from dpm3d.arrays import Array, Floats, Ints
from dpm3d.errors import InputError
from dpm3d.geometry.materials import WHITE, Material, Wrap, plain_texture
from dpm3d.geometry.mesh_files.linked_files import find_linked, read_texture, warn_missing
from dpm3d.geometry.mesh_files.submesh import Submesh, check_face_count, check_indices
from dpm3d.geometry.mesh_files.triangulation import triangulate

_COMMENT = re.compile(r"#(?:(?<![^\n]#)|(?<=\s#)(?!\S)).*")
"""Within a line, only a lone # starts one: 3ds Max has names such as `Material #25`."""
_MAP_OPTION = re.compile(r"-(?:([sot]|mm)((?: [-+.\de]+(?= )){1,3})|(\w+) (\S+)) ")


@dataclass
class _Polygons:
    """The faces of one material. Indices count from 1, and a corner without a uv has 0."""

    sizes: array[int] = field(default_factory=lambda: array("q"))
    corners: array[int] = field(default_factory=lambda: array("q"))
    """A vertex index and a uv index for each."""

    def add(self, words: list[str], vertex_count: int, uv_count: int) -> None:
        self.sizes.append(len(words))
        for word in words:
            indices = word.split("/")
            vertex, uv = int(indices[0]), int(indices[1] or 0) if len(indices) > 1 else 0
            # A negative index counts back from its own line.
            self.corners.append(vertex if vertex >= 0 else vertex_count + 1 + vertex)
            self.corners.append(uv if uv >= 0 else uv_count + 1 + uv)


def read_obj(path: Path, content: bytes) -> list[Submesh]:
    check_face_count(content.count(b"\nf "))
    vertices, uvs = array("d"), array("d", [0, 0])
    library: dict[str, _MtlEntry] = {}
    groups = {"": (polygons := _Polygons())}
    no_colour = [np.nan] * 3
    for key, rest in _statements(content):
        words = rest.partition("#")[0].split()
        if key == "f":
            polygons.add(words, len(vertices) // 6, len(uvs) // 2 - 1)
        elif key == "v":
            x, y, z, *colour = map(float, words)
            vertices.extend([x, y, z, *(colour[:3] if len(colour) >= 3 else no_colour)])
        elif key == "vt":
            uvs.extend(map(float, [*words, "0", "0"][:2]))
        elif key == "usemtl":
            polygons = groups.setdefault(rest.strip(), _Polygons())
        elif key == "mtllib":
            library |= _read_libraries(path, rest.strip())
        elif key == "surf":
            raise InputError("free-form (NURBS) surfaces are not supported; export the mesh as polygons")
    submeshes = []
    for name, polygons in groups.items():
        if polygons.sizes:
            if name and library and name not in library:
                warn_missing(path, f"the material '{name}'")
            entry = library.get(name, _MtlEntry(path, name))
            submeshes.append(
                _submesh(np.reshape(vertices, (-1, 6)), np.reshape(uvs, (-1, 2)), polygons, entry)
            )
    return submeshes


def _statements(content: bytes) -> Iterator[tuple[str, str]]:
    """Each line's keyword, in lower case, and the rest of it."""
    text = "\n".join(content.decode("utf-8-sig", "replace").splitlines())
    for line in _COMMENT.sub("", text).replace("\\\n", " ").split("\n"):
        if len(split := line.split(None, 1)) == 2:
            yield split[0].lower(), split[1]


def _submesh(vertices: Floats, uvs: Floats, polygons: _Polygons, entry: _MtlEntry) -> Submesh:
    """`vertices` is (V, 6): a position, and a colour or NaN."""
    vertex_indices, uv_indices = np.reshape(polygons.corners, (-1, 2)).T - [[1], [0]]
    triangles, _ = triangulate(vertices[:, :3], vertex_indices, np.array(polygons.sizes))
    material = entry.textured() if len(uvs) > 1 and uv_indices.any() else None
    if material is None:
        uv_indices[:] = 0
    check_indices(uv_indices, len(uvs), "texture coordinate")
    pairs, corners = np.unique(vertex_indices * len(uvs) + uv_indices, return_inverse=True)
    used: Ints = pairs // len(uvs)
    positions, colours, faces = vertices[used, :3], vertices[used, 3:], corners[triangles]
    if material is not None:
        return Submesh.of(positions, faces, material, entry.transformed(uvs[pairs % len(uvs)]))
    if np.isnan(colours).any():
        return Submesh.of(positions, faces, entry.plain())
    full_scale = 255 if np.nanmax(vertices[:, 3:]) > 2 else 1
    return Submesh.of(positions, faces, replace(entry.plain(), texture=WHITE), colours=colours / full_scale)


def _read_libraries(path: Path, names: str) -> dict[str, _MtlEntry]:
    """`names` is one file, perhaps with spaces in its name, or several."""
    whole = find_linked(path, names)
    files = [whole] if whole else [find_linked(path, name) for name in re.findall(r'"[^"]+"|\S+', names)]
    if not all(files):
        warn_missing(path, names)
    library: dict[str, _MtlEntry] = {}
    for file in filter(None, files):
        entry = _MtlEntry(file, "")
        for key, rest in _statements(file.read_bytes()):
            if key == "newmtl":
                entry = library[rest.strip()] = _MtlEntry(file, rest.strip())
            entry.statements[key] = " ".join(rest.split())
    return library


@dataclass
class _MtlEntry:
    file: Path
    name: str
    statements: dict[str, str] = field(default_factory=dict)

    def plain(self) -> Material:
        colour, dissolve, transparency = map(self._numbers, ("kd", "d", "tr"))
        # MeshLab writes `Tr 1` for opaque, and nobody models what cannot be seen.
        opacity = dissolve[0] if dissolve else 1 - transparency[0] % 1 if transparency else 1
        texture = plain_texture(np.resize(colour, 3)) if colour else Material().texture
        return Material(self.name, texture, float(np.clip(opacity, 0, 1)))

    def textured(self) -> Material | None:
        """A texture takes the place of the colour. None if there is none to read."""
        texture, mask = self._texture("map_kd"), self._texture("map_d")
        if mask is not None:
            alpha = mask[..., 3] if mask[..., 3].min() < 255 else mask[..., 1]
            texture = self.plain().texture if texture is None else texture
            height, width = np.maximum(texture.shape[:2], alpha.shape).tolist()
            texture = np.dstack([cv2.resize(each, (width, height)) for each in (texture[..., :3], alpha)])
        if texture is None:
            return None
        wrap = Wrap.CLAMP if self._map("map_kd")[1].get("clamp") == ["on"] else Wrap.REPEAT
        return replace(self.plain(), texture=texture, wrap=(wrap, wrap))

    def transformed(self, uvs: Floats) -> Floats:
        options = self._map("map_kd")[1]
        scale, offset = [*options.get("s", []), 1, 1][:2], [*options.get("o", []), 0, 0][:2]
        moved: Floats = uvs * np.array(scale, float) + np.array(offset, float)
        return moved

    def _numbers(self, key: str) -> list[float]:
        text = self.statements.get(key, "")
        try:
            return [float(word) for word in text.partition("#")[0].split() if word != "-halo"]
        except ValueError:
            raise InputError(
                f"material '{self.name}': '{key} {text}' is not supported; give numbers"
            ) from None

    def _texture(self, key: str) -> Array | None:
        name = self._map(key)[0]
        return read_texture(self.file, name) if name else None

    def _map(self, key: str) -> tuple[str, dict[str, list[str]]]:
        """A texture statement's file name, and the options before it, such as `-s 2 2 1`."""
        text, options = self.statements.get(key, ""), {}
        while found := _MAP_OPTION.match(text):
            options[found[1] or found[3]] = (found[2] or found[4]).split()
            text = text[found.end() :]
        return text, options
