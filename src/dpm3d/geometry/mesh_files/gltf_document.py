"""The JSON, buffers and accessors of a glTF 2.0 or GLB file."""

import base64
import json
import struct
from pathlib import Path
from typing import Any

import numpy as np

from dpm3d.arrays import Array
from dpm3d.errors import InputError
from dpm3d.geometry.mesh_files.linked_files import find_linked
from dpm3d.limits import MAX_MESH_FACES

type Json = dict[str, Any]

_COMPONENT_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_COMPONENT_COUNTS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


def extension(owner: Json, name: str) -> Json:
    """An object's settings for an extension, empty if it has none."""
    settings: Json = owner.get("extensions", {}).get(name, {})
    return settings


class GltfDocument:
    def __init__(self, path: Path, content: bytes) -> None:
        self.path = path
        text, self._binary_chunk = _glb_chunks(content) if content.startswith(b"glTF") else (content, b"")
        self.json: Json = json.loads(text)
        _check_version(str(self.json["asset"]["version"]))
        self._buffers: dict[int, bytes] = {}

    def accessor(self, index: int) -> Array:
        """(count, components), with sparse values applied and normalised integers as floats."""
        accessor = self.json["accessors"][index]
        count, width = accessor["count"], _COMPONENT_COUNTS[accessor["type"]]
        if count > 3 * MAX_MESH_FACES:
            raise InputError(f"{count:,} vertices are over the limit of {3 * MAX_MESH_FACES:,}")
        dtype = np.dtype(_COMPONENT_TYPES[accessor["componentType"]])
        stored = "bufferView" in accessor
        values = self._array(accessor, (count, width), dtype) if stored else np.zeros((count, width), dtype)
        if sparse := accessor.get("sparse"):
            index_type = np.dtype(_COMPONENT_TYPES[sparse["indices"]["componentType"]])
            rows = self._array(sparse["indices"], (sparse["count"], 1), index_type)[:, 0]
            values[rows] = self._array(sparse["values"], (sparse["count"], width), dtype)
        if accessor.get("normalized") and dtype.kind != "f":
            return np.asarray(np.maximum(values / np.iinfo(dtype).max, -1))
        return values.astype(float if dtype.kind == "f" else np.int64)

    def image(self, index: int) -> str | bytes:
        """The name of its file, or its content if it is embedded."""
        image = self.json["images"][index]
        return _resolved(image["uri"]) if "uri" in image else bytes(self._view(image["bufferView"]))

    def _array(self, place: Json, shape: tuple[int, int], dtype: np.dtype[Any]) -> Array:
        stride = self.json["bufferViews"][place["bufferView"]].get("byteStride") or shape[1] * dtype.itemsize
        view = self._view(place["bufferView"])
        return np.ndarray(shape, dtype, view, place.get("byteOffset", 0), (stride, dtype.itemsize)).copy()

    def _view(self, index: int) -> memoryview:
        view = self.json["bufferViews"][index]
        start, length = view.get("byteOffset", 0), view["byteLength"]
        content = memoryview(self._buffer(view["buffer"]))[start : start + length]
        if len(content) < length:
            raise InputError("one of its buffers is cut short")
        return content

    def _buffer(self, index: int) -> bytes:
        if index not in self._buffers:
            uri = self.json["buffers"][index].get("uri")
            source = self._binary_chunk if uri is None else _resolved(uri)
            if isinstance(source, str):
                file = find_linked(self.path, source)
                if file is None:
                    raise InputError(f"its buffer {source} is missing")
                source = file.read_bytes()
            self._buffers[index] = source
        return self._buffers[index]


def _resolved(uri: str) -> str | bytes:
    return base64.b64decode(uri.partition(",")[2]) if uri.startswith("data:") else uri


def _glb_chunks(content: bytes) -> tuple[bytes, bytes]:
    version, _, json_length = struct.unpack_from("<3I", content, 4)
    _check_version(str(version))
    json_end = 20 + json_length
    return content[20:json_end], content[json_end + 8 :]


def _check_version(version: str) -> None:
    if version.partition(".")[0] != "2":
        raise InputError(f"glTF {version} is not supported; export the mesh as glTF 2.0")
