"""PLY, STL and OFF: formats that hold one surface and no scene."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from dpm3d.arrays import Array, Floats, Ints
from dpm3d.errors import InputError
from dpm3d.geometry.materials import WHITE, Material
from dpm3d.geometry.mesh_files.linked_files import read_texture
from dpm3d.geometry.mesh_files.submesh import Submesh, check_face_count
from dpm3d.geometry.mesh_files.triangulation import triangulate

_CUT_SHORT = "the file is cut short"
_PLY_COLOURS = (("red", "green", "blue"), ("diffuse_red", "diffuse_green", "diffuse_blue"))
_PLY_UVS = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"))


def read_stl(_: Path, content: bytes) -> list[Submesh]:
    check_face_count(content.count(b"endfacet") or len(content) // 50 - 1)
    solids = trimesh.load_scene(io.BytesIO(content), "stl", process=False).geometry.values()
    return [Submesh.of(solid.vertices, solid.faces, Material()) for solid in solids]


def read_off(_: Path, content: bytes) -> list[Submesh]:
    """trimesh's reader does not keep polygons."""
    text = re.sub(r"#[^\r\n]*", "", content.decode("utf-8-sig", "replace"))
    header = re.match(r"\s*(?:ST)?C?N?OFF\s*(\d+)\s+(\d+)[^\r\n]*", text)
    if not header:
        raise ValueError("it does not start with OFF and its numbers of vertices and faces")
    vertex_count, face_count = int(header[1]), int(header[2])
    check_face_count(face_count)
    lines = list(filter(str.strip, text[header.end() :].splitlines()))
    if len(lines) < vertex_count + face_count:
        raise InputError(_CUT_SHORT)
    if not vertex_count:
        return []
    vertices = np.loadtxt(lines[:vertex_count], usecols=(0, 1, 2), ndmin=2)
    sizes, words = [], []
    for line in lines[vertex_count : vertex_count + face_count]:
        size, *rest = line.split()
        sizes.append(int(size))
        words += rest[: sizes[-1]]  # a colour may follow
    if len(words) != sum(sizes):
        raise InputError("a face has fewer corners than it states")
    corners = np.array(words, np.int64)
    triangles, _polygons = triangulate(vertices, corners, np.array(sizes, np.int64))
    return [Submesh.of(vertices, corners[triangles], Material())]


def read_ply(path: Path, content: bytes) -> list[Submesh]:
    header = content.partition(b"end_header")[0].decode(errors="replace")
    if "element tristrips" in header:
        raise InputError("PLY triangle strips are not supported; export the mesh as triangles")
    stated = re.search(r"element face\s+(\d+)", header)
    if not stated or not int(stated[1]):
        return []
    check_face_count(int(stated[1]))
    vertex, face = _ply_elements(content, binary="format binary" in header)
    vertices = np.column_stack([vertex[axis] for axis in "xyz"]).astype(float)
    corners, sizes = _flattened(face["vertex_indices" if "vertex_indices" in face else "vertex_index"])
    corners = corners.astype(np.int64)
    triangles, _ = triangulate(vertices, corners, sizes)

    names = re.findall(r"(?i)comment TextureFile (.+)", header)
    if len(names) > 1:
        raise InputError("a PLY file with several textures is not supported; export it as OBJ or glTF")
    texture, uvs = read_texture(path, names[0]) if names else None, _columns(vertex, _PLY_UVS)
    if texture is not None and "texcoord" in face:
        corner_uvs = _flattened(face["texcoord"])[0].reshape(len(corners), 2)
        return [Submesh.of(vertices[corners], triangles, Material(texture=texture), corner_uvs)]
    if texture is not None and uvs is not None:
        return [Submesh.of(vertices, corners[triangles], Material(texture=texture), uvs)]
    if (colours := _colours(vertex)) is not None:
        return [Submesh.of(vertices, corners[triangles], Material(texture=WHITE), colours=colours)]
    if (colours := _colours(face)) is not None:
        corner_colours = np.repeat(colours, sizes, axis=0)
        return [Submesh.of(vertices[corners], triangles, Material(texture=WHITE), colours=corner_colours)]
    return [Submesh.of(vertices, corners[triangles], Material())]


def _ply_elements(content: bytes, binary: bool) -> list[dict[str, Any]]:
    """The properties of the vertices and of the faces as trimesh parsed them, before it triangulates."""
    try:
        loaded = trimesh.exchange.ply.load_ply(io.BytesIO(content), fix_texture=False, skip_materials=True)
    except ValueError as error:
        if not binary:
            raise
        raise InputError(
            f"{_CUT_SHORT}, or is a binary PLY with faces of several sizes, which is not supported; "
            "export it as triangles or as ASCII"
        ) from error
    elements = []
    for name in ("vertex", "face"):
        element = loaded["metadata"]["_ply_raw"][name]
        elements.append({key: element["data"][key] for key in element["properties"]})
        if any(len(values) != element["length"] for values in elements[-1].values()):
            raise InputError(_CUT_SHORT)
    return elements


def _flattened(lists: Array) -> tuple[Array, Ints]:
    """A list property's values one after another, and the length of each list."""
    if lists.dtype == object:
        return np.concatenate(list(lists)), np.array([len(each) for each in lists])
    rows = lists["f1"] if lists.dtype.names else lists
    return rows.ravel(), np.full(len(rows), rows.shape[1])


def _columns(element: dict[str, Any], spellings: tuple[tuple[str, ...], ...]) -> Array | None:
    names = next((names for names in spellings if element.keys() >= set(names)), None)
    return None if names is None else np.column_stack([element[name] for name in names])


def _colours(element: dict[str, Any]) -> Floats | None:
    colours = _columns(element, _PLY_COLOURS)
    if colours is None or (colours.dtype.kind == "f" and colours.max() <= 1):
        return colours
    return np.asarray(colours / (65535 if colours.max() > 255 else 255))
