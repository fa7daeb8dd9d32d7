"""The default scene of a glTF file, in its rest pose.

trimesh's reader drops triangle fans, sparse accessors, skins, instances and uv transforms without a word.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from dpm3d.arrays import Floats, Ints
from dpm3d.errors import InputError
from dpm3d.geometry.mesh_files.gltf_document import GltfDocument, Json, extension
from dpm3d.geometry.mesh_files.gltf_materials import GltfMaterials
from dpm3d.geometry.mesh_files.submesh import Submesh, check_face_count
from dpm3d.geometry.mesh_files.triangulation import fan

_TRIANGLES, _STRIP, _FAN = 4, 5, 6
_DRACO = "KHR_draco_mesh_compression"
_COMPRESSIONS = {_DRACO: "Draco", "EXT_meshopt_compression": "Meshopt", "KHR_meshopt_compression": "Meshopt"}
_ACCEPTED_EXTENSIONS = (
    "EXT_mesh_gpu_instancing",
    "EXT_texture_webp",
    "KHR_mesh_quantization",
    "KHR_node_visibility",
    "KHR_texture_transform",
    # Lighting and gloss are the renderer's own.
    "KHR_lights_",
    "KHR_materials_",
)


def read_gltf(path: Path, content: bytes) -> list[Submesh]:
    document = GltfDocument(path, content)
    for name in document.json.get("extensionsRequired", []):
        if not name.startswith(_ACCEPTED_EXTENSIONS):
            raise _unsupported(name)
    return _GltfScene(document).submeshes()


def _unsupported(name: str) -> InputError:
    feature = f"{_COMPRESSIONS[name]} compression ({name})" if name in _COMPRESSIONS else name
    return InputError(f"{feature} is not supported; export the mesh without it")


class _GltfScene:
    def __init__(self, document: GltfDocument) -> None:
        self._document, self._json = document, document.json
        self._nodes: list[Json] = self._json.get("nodes", [])
        self._materials = GltfMaterials(document)
        children = [child for node in self._nodes for child in node.get("children", [])]
        if len(children) != len(set(children)):
            raise ValueError("a node has two parents")
        self._roots = sorted(set(range(len(self._nodes))) - set(children))
        self._world: dict[int, Floats] = {}
        pending = [(root, np.eye(4)) for root in self._roots]
        for index, parent in pending:
            self._world[index] = world = parent @ _local_transform(self._nodes[index])
            pending += [(child, world) for child in self._nodes[index].get("children", [])]
        if len(self._world) < len(self._nodes):
            raise ValueError("a node is its own ancestor")

    def submeshes(self) -> list[Submesh]:
        drawn = [
            (index, primitive, self._instances(self._nodes[index]))
            for index in self._visible_nodes()
            if "mesh" in self._nodes[index]
            for primitive in self._json["meshes"][self._nodes[index]["mesh"]]["primitives"]
            if primitive.get("mode", _TRIANGLES) >= _TRIANGLES and "POSITION" in primitive["attributes"]
        ]
        check_face_count(sum(self._face_count(primitive) * len(copies) for _, primitive, copies in drawn))
        return [self._submesh(*each) for each in drawn]

    def _visible_nodes(self) -> Iterator[int]:
        scenes = self._json.get("scenes")
        pending = list(scenes[self._json.get("scene", 0)].get("nodes", []) if scenes else self._roots)
        for index in pending:
            if extension(self._nodes[index], "KHR_node_visibility").get("visible", True):
                yield index
                pending += self._nodes[index].get("children", [])

    def _face_count(self, primitive: Json) -> int:
        count = self._json["accessors"][primitive.get("indices", primitive["attributes"]["POSITION"])][
            "count"
        ]
        return int(count // 3 if primitive.get("mode", _TRIANGLES) == _TRIANGLES else count - 2)

    def _instances(self, node: Json) -> Floats:
        """(N, 4, 4): where the copies of a node's mesh lie within the node."""
        attributes = extension(node, "EXT_mesh_gpu_instancing").get("attributes", {})
        return _trs_matrices({name.lower(): self._document.accessor(at) for name, at in attributes.items()})

    def _submesh(self, index: int, primitive: Json, instances: Floats) -> Submesh:
        node, attributes = self._nodes[index], primitive["attributes"]
        if (
            extension(primitive, _DRACO)
            and "bufferView" not in self._json["accessors"][attributes["POSITION"]]
        ):
            raise _unsupported(_DRACO)
        vertices, world = self._morphed(node, primitive), self._world[index]
        if "skin" in node and "JOINTS_0" in attributes:  # the joints alone place a skinned mesh
            vertices, world = (
                self._skinned(vertices, self._json["skins"][node["skin"]], attributes),
                np.eye(4),
            )
        indices = self._document.accessor(primitive["indices"]) if "indices" in primitive else None
        corners = np.arange(len(vertices)) if indices is None else indices.ravel()
        faces = corners[_triangles(primitive.get("mode", _TRIANGLES), len(corners))]
        one = Submesh.of(vertices, faces, *self._materials.shading_of(primitive))
        starts = len(one.vertices) * np.arange(len(instances))
        return Submesh(
            _transformed(one.vertices, (world @ instances)[:, None]).reshape(-1, 3),
            (one.faces + starts[:, None, None]).reshape(-1, 3),
            np.tile(one.uvs, (len(instances), 1)),
            np.tile(one.vertex_colours, (len(instances), 1)),
            one.material,
        )

    def _morphed(self, node: Json, primitive: Json) -> Floats:
        vertices: Floats = self._document.accessor(primitive["attributes"]["POSITION"])
        weights = node.get("weights", self._json["meshes"][node["mesh"]].get("weights", []))
        for weight, target in zip(weights, primitive.get("targets", []), strict=False):
            if weight and "POSITION" in target:
                vertices = vertices + weight * self._document.accessor(target["POSITION"])
        return vertices

    def _skinned(self, vertices: Floats, skin: Json, attributes: Json) -> Floats:
        """Linear blend skinning."""
        read = self._document.accessor
        matrices = np.array([self._world[joint] for joint in skin["joints"]])
        if "inverseBindMatrices" in skin:
            matrices = matrices @ read(skin["inverseBindMatrices"]).reshape(-1, 4, 4)[: len(matrices)].mT
        sets = [name.removeprefix("JOINTS_") for name in attributes if name.startswith("JOINTS_")]
        joints, weights = (
            np.hstack([read(attributes[f"{kind}_{number}"]) for number in sets])
            for kind in ("JOINTS", "WEIGHTS")
        )
        blended = np.zeros(vertices.shape)
        for joint, weight in zip(joints.T, weights.T, strict=True):
            blended += weight[:, None] * _transformed(vertices, matrices[joint])
        totals = weights.sum(axis=1, keepdims=True)
        return np.where(totals > 0, blended / totals, vertices)


def _triangles(mode: int, corner_count: int) -> Ints:
    if mode == _FAN:
        return fan(corner_count)
    if mode == _STRIP:
        first = np.arange(corner_count - 2)
        return np.column_stack([first, first + 1 + first % 2, first + 2 - first % 2])
    return np.arange(corner_count).reshape(-1, 3)


def _local_transform(node: Json) -> Floats:
    return np.reshape(node["matrix"], (4, 4)).T if "matrix" in node else _trs_matrices(node)[0]


def _trs_matrices(given: Json) -> Floats:
    """(N, 4, 4) from one or N each of `translation`, `rotation` and `scale`, all optional."""
    rotations = Rotation.from_quat(given.get("rotation", [0, 0, 0, 1])).as_matrix()
    linear = rotations * np.reshape(given.get("scale", [1, 1, 1]), (-1, 1, 3))
    translations = np.reshape(given.get("translation", [0, 0, 0]), (-1, 3))
    matrices = np.tile(np.eye(4), (max(len(linear), len(translations)), 1, 1))
    matrices[:, :3, :3], matrices[:, :3, 3] = linear, translations
    return matrices


def _transformed(points: Floats, matrices: Floats) -> Floats:
    moved: Floats = np.einsum("...ij,...j->...i", matrices[..., :3, :3], points) + matrices[..., :3, 3]
    return moved
