import http.server
import json
import pickle
import threading

import numpy as np
import pytest
import trimesh
from PIL import Image

from dpm3d.errors import InputError
from dpm3d.geometry import mesh_files
from dpm3d.geometry.mesh import Mesh, load_meshes

WEDGE = trimesh.Trimesh(
    [[0, 0, 0], [2, 0, 0], [0, 4, 0], [0, 0, 8]], [[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]]
)
TWO_TRIANGLES = "v 0 0 0\nv 1 0 0\nv 0 2 0\nf 1 2 3\nv 0 0 4\nv 1 0 4\nv 0 1 4\nf 4 5 6\n"
TEXTURED = "mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 0 1\nusemtl paint\nf 1/1 2/2 3/3\n"


def load_text(folder, text, name="a.obj"):
    (folder / name).write_bytes(text.encode())
    return load_meshes(folder / name, "y", "z")[0]


def load_textured(folder, texture):
    (folder / "a.mtl").write_text(f"newmtl paint\nKd 1 0 0\nd 0.5\nmap_Kd {texture}\n")
    return load_text(folder, TEXTURED).materials[0]


def corners(mesh):
    return set(map(tuple, mesh.vertices.round(6).tolist()))


@pytest.mark.parametrize("ending", ["obj", "off", "ply", "stl", "glb", "gltf", "STL"])
def test_every_format_lands_centred_in_the_object_frame(tmp_path, ending):
    WEDGE.export(tmp_path / f"wedge.{ending}", ending.lower())
    (mesh,) = load_meshes(tmp_path, up="y", front="z")
    assert mesh.name == "wedge"
    assert mesh.file_scale == 8
    assert np.allclose(mesh.extents, [1, 0.25, 0.5])
    assert corners(mesh) == {
        (-0.5, -0.125, -0.25),
        (-0.5, 0.125, -0.25),
        (-0.5, -0.125, 0.25),
        (0.5, -0.125, -0.25),
    }


@pytest.mark.parametrize(("up", "front"), [("z", "-y"), ("-z", "x"), ("+X", "y"), ("-y", "-z")])
def test_no_choice_of_axes_mirrors_a_mesh(tmp_path, up, front):
    WEDGE.export(tmp_path / "wedge.stl")
    assert load_meshes(tmp_path, up, front)[0].shape.volume == pytest.approx(WEDGE.volume / 8**3)


@pytest.mark.parametrize(
    ("name", "up", "front", "message"),
    [
        ("a.stl", None, None, "a.stl.*--mesh-up"),
        ("a.off", "z", None, "name both"),
        ("a.obj", "z", None, "different axes"),
        ("a.obj", "up", "x", "'up' is not an axis"),
    ],
)
def test_missing_or_clashing_axes_are_explained(tmp_path, name, up, front, message):
    WEDGE.export(tmp_path / name)
    with pytest.raises(InputError, match=message):
        load_meshes(tmp_path, up, front)


def test_a_scene_places_each_copy_of_its_shapes(tmp_path):
    scene = trimesh.Scene(trimesh.creation.box())
    scene.graph.update("copy", geometry="geometry_0", translation=[3, 0, 0])
    scene.export(tmp_path / "pair.glb")
    assert np.allclose(load_meshes(tmp_path)[0].extents, [0.25, 1, 0.25])


def test_meshes_with_one_file_name_get_different_names(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        load_text(tmp_path / folder, TWO_TRIANGLES, "model.obj")
    (tmp_path / "._model.obj").write_bytes(b"\0")
    assert [mesh.name[-11:] for mesh in load_meshes(tmp_path)] == ["a/model.obj", "b/model.obj"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TWO_TRIANGLES,
        TWO_TRIANGLES.replace("\n", "\r"),
        TWO_TRIANGLES.replace(" ", "\t"),
        TWO_TRIANGLES.replace("\n", " # note\n  "),
        TWO_TRIANGLES.replace("1 2 3", "-3 -2 -1").replace("4 5 6", "-3 -2 -1"),
        TWO_TRIANGLES + "v 90 90 90\n",
    ],
)
def test_other_spellings_of_an_obj_give_the_same_mesh(tmp_path, text):
    assert corners(load_text(tmp_path, text)) == corners(load_text(tmp_path, TWO_TRIANGLES))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *((f"a{ending}", text) for ending in mesh_files.MESH_EXTENSIONS for text in ("", "not a mesh")),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\n"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 9\n"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf -1 -2 -5\n"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 1 1\nf 0 1 2\n"),
        ("a.obj", "v 0 0 nan\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"),
        ("a.obj", "v 0 0 inf\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"),
        ("a.obj", "v 1 1 1\nv 1 1 1\nv 1 1 1\nf 1 2 3\n"),
        ("a.obj", "v 0 0\nv 1 0\nv 0 1\nf 1 2 3\n"),
        ("a.off", "OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 -1\n"),
        ("a.fbx", "anything"),
    ],
)
def test_a_broken_mesh_gets_one_line_that_names_it(tmp_path, name, text):
    with pytest.raises(InputError, match=rf"\A.*{name}: .+\Z"):
        load_text(tmp_path, text, name)


def test_a_missing_path_and_an_empty_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        load_meshes(tmp_path / "absent.obj")
    with pytest.raises(InputError, match="no mesh found"):
        load_meshes(tmp_path)


@pytest.mark.parametrize("ending", ["obj", "off", "ply", "stl", "glb"])
@pytest.mark.parametrize("limit", ["submesh.MAX_MESH_FACES", "MAX_MESH_BYTES"])
def test_limits_hold(tmp_path, monkeypatch, ending, limit):
    WEDGE.export(tmp_path / f"wedge.{ending}")
    monkeypatch.setattr(f"dpm3d.geometry.mesh_files.{limit}", 3)
    with pytest.raises(InputError, match="limit"):
        load_meshes(tmp_path, "y", "z")


def test_a_huge_stated_face_count_is_refused_before_parsing(tmp_path):
    with pytest.raises(InputError, match="9,000,000,000 faces"):
        load_text(tmp_path, "OFF\n3 9000000000 0\n", "a.off")


@pytest.mark.parametrize("name", ["skin.png", ".\\skin.png", "C:\\Users\\me\\skin.png", "-s 1 1 1 skin.png"])
def test_a_texture_is_found_beside_the_mesh(tmp_path, name):
    Image.new("RGBA", (600, 2), (0, 255, 0, 51)).save(tmp_path / "skin.png")
    material = load_textured(tmp_path, name)
    assert material.texture.shape == (2, 256, 4)
    assert (material.texture == (0, 255, 0, 51)).all()
    assert material.opacity == 0.5


def test_a_missing_texture_leaves_the_plain_colour_and_a_warning(tmp_path, caplog):
    assert load_textured(tmp_path, "absent.png").texture.tolist() == [[[255, 0, 0, 255]]]
    assert "absent.png" in caplog.text


def test_a_cut_off_texture_leaves_the_plain_colour(tmp_path):
    Image.effect_noise((64, 64), 50).save(tmp_path / "skin.png")
    (tmp_path / "skin.png").write_bytes((tmp_path / "skin.png").read_bytes()[:500])
    assert load_textured(tmp_path, "skin.png").texture.tolist() == [[[255, 0, 0, 255]]]


def test_gltf_keeps_textures_and_ply_keeps_vertex_colours(tmp_path):
    textured, coloured = WEDGE.copy(), WEDGE.copy()
    paint = trimesh.visual.material.PBRMaterial(baseColorTexture=Image.new("RGB", (2, 2), "blue"))
    textured.visual = trimesh.visual.TextureVisuals(np.zeros((4, 2)), paint)
    coloured.visual.vertex_colors = (255, 0, 0)
    textured.export(tmp_path / "a.glb")
    coloured.export(tmp_path / "b.ply")
    from_gltf, from_ply = load_meshes(tmp_path, "y", "z")
    assert (from_gltf.materials[0].texture == (0, 0, 255, 255)).all()
    assert (from_ply.vertex_colours == (1, 0, 0)).all()


def test_addresses_in_a_mesh_are_never_fetched(tmp_path):
    requests = []

    class Recorder(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        load_textured(tmp_path, f"{address}/skin.png")
        WEDGE.export(tmp_path / "a.gltf")
        gltf = json.loads((tmp_path / "a.gltf").read_text())
        gltf["buffers"][0]["uri"] = f"{address}/a.bin"
        with pytest.raises(InputError, match="missing"):
            load_text(tmp_path, json.dumps(gltf), "a.gltf")
        server.shutdown()
    assert not requests


@pytest.mark.parametrize(
    "fault",
    [
        {"faces": [[0, 1, 4]]},
        {"faces": [[0, 1, -1]]},
        {"faces": [[0, 1]]},
        {"face_materials": 1},
        {"uvs": np.nan},
    ],
)
def test_a_mesh_made_in_code_is_checked_too(fault):
    with pytest.raises(InputError):
        Mesh("wedge", **{"vertices": WEDGE.vertices, "faces": WEDGE.faces} | fault)


def test_normals_are_smooth_on_a_ball_and_sharp_on_a_box(mesh_of):
    ball, box = mesh_of(trimesh.creation.icosphere(2)), mesh_of(trimesh.creation.box())
    assert np.allclose(ball.corner_normals, ball.vertices[ball.faces], atol=0.02)
    assert np.allclose(box.corner_normals, box.shape.face_normals[:, None])


def test_a_mesh_survives_pickling(tmp_path):
    mesh = load_text(tmp_path, TWO_TRIANGLES)
    assert corners(pickle.loads(pickle.dumps(mesh))) == corners(mesh)


def test_real_cars_are_longest_from_front_to_rear(shared_meshes):
    assert np.allclose([mesh.extents[0] for mesh in shared_meshes["car"]], np.ones(10))
