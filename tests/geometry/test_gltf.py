import base64
import io
import json

import numpy as np
import pytest
import trimesh
from PIL import Image

from dpm3d.errors import InputError
from dpm3d.geometry.camera import Camera
from dpm3d.geometry.mesh import load_meshes
from dpm3d.geometry.rasterizer import rasterise

SQUARE = np.float32([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)
COMPONENT_TYPES = {"uint8": 5121, "int16": 5122, "uint16": 5123, "float32": 5126}


def data_uri(content):
    return "data:application/octet-stream;base64," + base64.b64encode(content).decode()


class Gltf:
    """A file of one unit square, for a test to alter."""

    def __init__(self, path):
        self.path, self.node, self.attributes = path, {"mesh": 0}, {}
        self.json = {"asset": {"version": "2.0"}, "buffers": [], "bufferViews": [], "accessors": []}
        self.attributes["POSITION"] = self.add(SQUARE)
        self.primitive = {"attributes": self.attributes, "indices": self.add(np.uint8([0, 1, 2, 0, 2, 3]))}
        self.json |= {"nodes": [self.node], "meshes": [{"primitives": [self.primitive]}]}

    def add(self, values, **fields):
        index, width = len(self.json["accessors"]), values[0].size
        self.json["buffers"].append({"uri": data_uri(values.tobytes()), "byteLength": values.nbytes})
        self.json["bufferViews"].append({"buffer": index, "byteLength": values.nbytes})
        kind = {1: "SCALAR", 16: "MAT4"}.get(width, f"VEC{width}")
        layout = {"componentType": COMPONENT_TYPES[values.dtype.name], "count": len(values), "type": kind}
        self.json["accessors"].append({"bufferView": index, **layout, **fields})
        return index

    def paint(self, **material):
        self.json["materials"], self.primitive["material"] = [material], 0

    def texture(self, uv, alpha=255, name="TEXCOORD_0"):
        """Red and green above blue and white, sampled at one place."""
        image, stream = Image.fromarray(np.uint8([[RED, GREEN], [BLUE, WHITE]])), io.BytesIO()
        image.putalpha(alpha)
        image.save(stream, "png")
        self.json |= {"images": [{"uri": data_uri(stream.getvalue())}], "textures": [{"source": 0}]}
        self.attributes[name] = self.add(np.float32([uv] * 4))
        self.paint(pbrMetallicRoughness={"baseColorTexture": (reference := {"index": 0})})
        return reference

    def load(self):
        self.path.write_text(json.dumps(self.json))
        return load_meshes(self.path, up="z", front="x")[0]

    def measures(self):
        """Extents along x, y and z, and area, in the file's units."""
        mesh = self.load()
        return pytest.approx(
            [*mesh.extents * mesh.file_scale, mesh.shape.area * mesh.file_scale**2], abs=1e-4
        )

    def colours(self):
        surface = rasterise(self.load(), Camera.framing(0, 90, 8)).surface()
        return set(map(tuple, np.rint(255 * surface.colours.T).tolist()))


@pytest.fixture
def gltf(tmp_path):
    return Gltf(tmp_path / "a.gltf")


@pytest.mark.parametrize(("mode", "order"), [(4, [0, 1, 2, 0, 2, 3]), (5, [0, 1, 3, 2]), (6, [0, 1, 2, 3])])
def test_triangles_strips_and_fans_need_no_indices(gltf, mode, order):
    gltf.primitive["mode"], gltf.attributes["POSITION"] = mode, gltf.add(SQUARE[order])
    del gltf.primitive["indices"]
    assert gltf.measures() == [1, 1, 0, 1]
    assert np.allclose(gltf.load().shape.face_normals, [0, 0, 1])


def test_sparse_values_replace_the_stored_ones(gltf):
    rows, values = gltf.add(np.uint8([1, 2])), gltf.add(np.float32([[2, 0, 0], [2, 1, 0]]))
    indices = {"bufferView": rows, "componentType": 5121}
    gltf.json["accessors"][0]["sparse"] = {"count": 2, "indices": indices, "values": {"bufferView": values}}
    assert gltf.measures() == [2, 1, 0, 2]


def test_quantised_positions_are_normalised_and_may_be_interleaved(gltf):
    padded = np.int16(np.column_stack([np.full(4, 9), 32767 * SQUARE]))
    gltf.attributes["POSITION"] = gltf.add(padded, type="VEC3", normalized=True, byteOffset=2)
    gltf.json["bufferViews"][-1]["byteStride"] = 8
    assert gltf.measures() == [1, 1, 0, 1]


def test_instances_lie_within_their_node(gltf):
    attributes = {"TRANSLATION": gltf.add(np.float32([[0, 0, 0], [2, 0, 0]]))}
    gltf.node |= {"scale": [2, 1, 1], "extensions": {"EXT_mesh_gpu_instancing": {"attributes": attributes}}}
    assert gltf.measures() == [6, 1, 0, 4]


def test_joints_alone_place_a_skinned_mesh(gltf):
    inverse_bind = np.float32([np.eye(4), np.eye(4)])
    inverse_bind[1, 3, 0] = -1
    gltf.json["skins"] = [{"joints": [1, 2], "inverseBindMatrices": gltf.add(inverse_bind)}]
    gltf.json["nodes"] += [{"children": [2]}, {"translation": [5, 0, 0]}]
    gltf.node |= {"skin": 0, "scale": [9, 9, 9]}
    gltf.attributes["JOINTS_0"] = gltf.add(np.uint8([[0, 1, 0, 0]] * 4))
    gltf.attributes["WEIGHTS_0"] = gltf.add(np.float32([[1 - x / 2, x / 2, 0, 0] for x in SQUARE[:, 0]]))
    assert gltf.measures() == [3, 1, 0, 3]


def test_default_morph_weights_apply(gltf):
    gltf.primitive["targets"], gltf.json["meshes"][0]["weights"] = [{"POSITION": 0}], [0.5]
    assert gltf.measures() == [1.5, 1.5, 0, 2.25]


def test_only_the_default_scene_is_read(gltf):
    gltf.json["nodes"].append({"mesh": 0, "scale": [2, 1, 1], "rotation": [0, 0, 0.5**0.5, 0.5**0.5]})
    gltf.json |= {"scenes": [{"nodes": [0]}, {"nodes": [1]}], "scene": 1}
    assert gltf.measures() == [1, 2, 0, 2]


def test_nested_transforms_agree_with_trimesh(tmp_path):
    rng, scene = np.random.default_rng(0), trimesh.Scene()
    for parent, name in [(None, "a"), ("a", "b"), ("b", "c")]:
        transform = np.vstack([rng.normal(size=(3, 4)), [0, 0, 0, 1]])
        scene.add_geometry(trimesh.creation.box(), name, parent_node_name=parent, transform=transform)
    scene.export(tmp_path / "a.glb")
    (mesh,) = load_meshes(tmp_path, up="z", front="x")
    assert np.allclose(mesh.extents * mesh.file_scale, scene.to_mesh().extents)


@pytest.mark.parametrize(
    ("uv", "transform", "wrap", "colour"),
    [
        ((0.25, 0.25), {}, 10497, RED),
        ((0.25, 0.75), {}, 10497, BLUE),
        ((0.25, 0.25), {"offset": [0.5, 0]}, 10497, GREEN),
        ((0.25, 0.25), {"scale": [1, 3]}, 10497, BLUE),
        ((0.25, 0.25), {"rotation": np.pi / 2}, 10497, BLUE),
        ((1.25, 1.25), {}, 10497, RED),
        ((1.25, -0.25), {}, 33071, GREEN),
        ((1.25, 1.75), {}, 33648, GREEN),
    ],
)
def test_texture_transforms_and_wrap_modes(gltf, uv, transform, wrap, colour):
    gltf.texture(uv)["extensions"] = {"KHR_texture_transform": transform}
    gltf.json["samplers"], gltf.json["textures"][0]["sampler"] = [{"wrapS": wrap, "wrapT": wrap}], 0
    assert gltf.colours() == {colour}


def test_a_texture_uses_the_uv_set_that_it_names(gltf):
    gltf.texture((0.25, 0.25))
    gltf.texture((0.25, 0.75), name="TEXCOORD_1")["texCoord"] = 1
    assert gltf.colours() == {BLUE}


def test_specular_glossiness_gives_its_diffuse_texture(gltf):
    reference = gltf.texture((0.25, 0.25))
    gltf.paint(extensions={"KHR_materials_pbrSpecularGlossiness": {"diffuseTexture": reference}})
    assert gltf.colours() == {RED}


def test_linear_vertex_colours_multiply_the_linear_base_colour(gltf):
    gltf.paint(pbrMetallicRoughness={"baseColorFactor": [0.216, 1, 1, 1]})
    gltf.attributes["COLOR_0"] = gltf.add(np.float32([[1, 0.0513, 0]] * 4))
    assert gltf.colours() == {(128, 64, 0)}


@pytest.mark.parametrize(
    ("alpha", "settings", "colours"),
    [
        (0, {}, {RED}),
        (100, {"alphaMode": "MASK"}, set()),
        (20, {"alphaMode": "MASK", "alphaCutoff": 0.05}, {RED}),
    ],
)
def test_the_alpha_mode_decides_what_is_a_hole(gltf, alpha, settings, colours):
    gltf.texture((0.25, 0.25), alpha)
    gltf.json["materials"][0] |= settings
    assert gltf.colours() == colours


def test_transmission_is_glass(gltf):
    gltf.paint(extensions={"KHR_materials_transmission": {"transmissionFactor": 0.75}})
    assert gltf.load().materials[0].opacity == 0.25


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"extensionsRequired": ["KHR_draco_mesh_compression"]}, "Draco compression"),
        ({"extensionsRequired": ["EXT_meshopt_compression"]}, "Meshopt compression"),
        ({"extensionsRequired": ["KHR_texture_basisu"]}, "KHR_texture_basisu is not supported"),
        ({"asset": {"version": "1.0"}}, "glTF 1.0 is not supported"),
        ({"nodes": [{"mesh": 0, "children": [0]}]}, "its own ancestor"),
        ({"buffers": [{"uri": data_uri(b"abc")}]}, "cut short"),
    ],
)
def test_what_cannot_be_read_whole_is_refused_by_name(gltf, change, message):
    gltf.json |= change
    with pytest.raises(InputError, match=rf"a\.gltf: .*{message}"):
        gltf.load()
