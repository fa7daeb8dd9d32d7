"""The base colour, texture mapping and transparency of glTF materials."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Array, Floats
from dpm3d.errors import InputError
from dpm3d.geometry.materials import WHITE, Material, Wrap
from dpm3d.geometry.mesh_files.gltf_document import GltfDocument, Json, extension
from dpm3d.geometry.mesh_files.linked_files import read_texture

_WRAPS = {33071: Wrap.CLAMP, 33648: Wrap.MIRROR}
_UNSIGNED_BYTE = 5121


class Shading(NamedTuple):
    material: Material
    uvs: Floats | None
    colours: Floats | None


class GltfMaterials:
    """Reads each material once, however many primitives share it."""

    def __init__(self, document: GltfDocument) -> None:
        self._document = document
        self._read: dict[tuple[int, bool], Material] = {}

    def shading_of(self, primitive: Json) -> Shading:
        attributes, index = primitive["attributes"], primitive.get("material")
        colours = self._vertex_colours(attributes["COLOR_0"]) if "COLOR_0" in attributes else None
        if index is None:
            return Shading(Material() if colours is None else Material(texture=WHITE), None, colours)
        source = self._document.json["materials"][index]
        uvs = self._uvs(_base_colour(source)[1], attributes)
        key = index, uvs is not None
        if key not in self._read:
            self._read[key] = self._material(source, textured=uvs is not None)
        return Shading(self._read[key], uvs, colours)

    def _vertex_colours(self, accessor: int) -> Floats:
        colours = self._document.accessor(accessor)[:, :3]
        # The standard says linear, but bytes come from tools that copy a scan's sRGB values unchanged.
        is_srgb = self._document.json["accessors"][accessor]["componentType"] == _UNSIGNED_BYTE
        return colours if is_srgb else _to_srgb(colours)

    def _uvs(self, reference: Json, attributes: Json) -> Floats | None:
        transform = extension(reference, "KHR_texture_transform")
        name = f"TEXCOORD_{transform.get('texCoord', reference.get('texCoord', 0))}"
        if not reference or name not in attributes:
            return None
        cos, sin = np.cos(transform.get("rotation", 0)), np.sin(transform.get("rotation", 0))
        scaled = self._document.accessor(attributes[name]) * transform.get("scale", 1)
        u, v = (scaled @ [[cos, -sin], [sin, cos]] + transform.get("offset", 0)).T
        return np.column_stack([u, 1 - v])

    def _material(self, source: Json, textured: bool) -> Material:
        (*colour, alpha), reference = _base_colour(source)
        mode = source.get("alphaMode", "OPAQUE")
        cutoff = {"BLEND": None, "MASK": source.get("alphaCutoff", 0.5) / max(alpha, 1e-6)}.get(mode, 0)
        opacity = alpha if mode == "BLEND" else 1
        opacity *= 1 - extension(source, "KHR_materials_transmission").get("transmissionFactor", 0)
        material = Material(source.get("name", ""), WHITE, float(np.clip(opacity, 0, 1)))
        if textured:
            material = self._with_texture(
                material, self._document.json["textures"][reference["index"]], cutoff
            )
        texels = material.texture.copy()
        texels[..., :3] = np.rint(255 * _to_srgb(_to_linear(texels[..., :3] / 255) * colour))
        if cutoff is not None and cutoff > 1:
            texels[..., 3] = 0
        return replace(material, texture=texels)

    def _with_texture(self, material: Material, texture: Json, cutoff: float | None) -> Material:
        document = self._document
        choices = (texture, extension(texture, "EXT_texture_webp"))
        image = next((each["source"] for each in choices if "source" in each), None)
        if image is None and texture.get("extensions"):
            raise InputError(f"{', '.join(texture['extensions'])} is not supported; use PNG or JPEG textures")
        texels = None if image is None else read_texture(document.path, document.image(image), cutoff)
        if texels is None:
            return material
        sampler = document.json["samplers"][texture["sampler"]] if "sampler" in texture else {}
        across, down = (_WRAPS.get(sampler.get(key, 0), Wrap.REPEAT) for key in ("wrapS", "wrapT"))
        return replace(material, texture=texels, wrap=(across, down))


def _base_colour(material: Json) -> tuple[list[float], Json]:
    """The linear RGBA factor, and the reference to the texture that it multiplies."""
    if older := extension(material, "KHR_materials_pbrSpecularGlossiness"):
        return older.get("diffuseFactor", [1] * 4), older.get("diffuseTexture", {})
    usual = material.get("pbrMetallicRoughness", {})
    return usual.get("baseColorFactor", [1] * 4), usual.get("baseColorTexture", {})


def _to_linear(srgb: Array) -> Floats:
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


def _to_srgb(linear: Array) -> Floats:
    linear = np.clip(linear, 0, 1)
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
