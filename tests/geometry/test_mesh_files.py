import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation

from dpm3d.errors import InputError
from dpm3d.geometry.materials import Wrap
from dpm3d.geometry.mesh import load_meshes
from dpm3d.geometry.mesh_files.triangulation import triangulate

ARCH = [(0, 0, 0), (1, 0, 0), (1, 2, 0), (2, 2, 0), (2, 0, 0), (3, 0, 0), (3, 3, 0), (0, 3, 0)]
OUTLINE, BASE = list(range(8)), [0, 1, 2]
TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 0 1\n"


def rows(values, start=""):
    return "".join(start + " ".join(map(str, row)) + "\n" for row in values).encode()


def obj(faces):
    return rows(ARCH, "v ") + rows([np.add(face, 1) for face in faces], "f ")


def off(faces):
    return b"OFF\n8 %d 0\n" % len(faces) + rows(ARCH) + rows([len(face), *face] for face in faces)


def ply_header(form, faces, more=""):
    vertices = "element vertex 8\n" + "".join(f"property float {axis}\n" for axis in "xyz")
    lists = f"element face {len(faces)}\nproperty list uchar uchar vertex_indices\n"
    return f"ply\nformat {form} 1.0\n{vertices}{lists}{more}end_header\n".encode()


def ascii_ply(faces):
    return ply_header("ascii", faces) + rows(ARCH) + rows([len(face), *face] for face in faces)


def binary_ply(faces):
    lists = b"".join(bytes([len(face), *face]) for face in faces)
    return ply_header("binary_little_endian", faces) + np.array(ARCH, "<f4").tobytes() + lists


@pytest.fixture
def load(tmp_path):
    def load(name, content):
        (tmp_path / name).write_bytes(content)
        return load_meshes(tmp_path / name, "z", "x")[0]

    return load


@pytest.fixture
def painted(tmp_path, load):
    def painted(statements):
        (tmp_path / "a.mtl").write_text(f"newmtl paint\nKd 0 0 1\n{statements}\n")
        return load("a.obj", f"mtllib a.mtl\n{TRIANGLE}usemtl paint\nf 1/1 2/2 3/3\n".encode())

    return painted


@pytest.mark.parametrize(
    ("name", "content", "area"),
    [
        ("a.obj", obj([OUTLINE, BASE]), 8),
        ("a.obj", obj([[0, 2, 6, 7]]), 3),
        ("a.off", off([BASE, OUTLINE]), 8),
        ("a.ply", ascii_ply([OUTLINE]), 7),
        ("a.ply", ascii_ply([BASE, OUTLINE]), 8),
        ("a.ply", binary_ply([OUTLINE]), 7),
    ],
    ids=["OBJ", "OBJ quad", "OFF", "PLY", "mixed PLY", "binary PLY"],
)
def test_a_concave_face_keeps_its_opening(load, name, content, area):
    mesh = load(name, content)
    assert mesh.shape.area * mesh.file_scale**2 == pytest.approx(area)


@given(st.integers(4, 15), st.integers(0, 1000))
def test_triangles_cover_a_simple_polygon_in_any_plane_and_keep_its_winding(size, seed):
    rng = np.random.default_rng(seed)
    outline = rng.uniform(0.1, 1, size) * np.exp(2j * np.pi * np.arange(size) / size)
    rotation = Rotation.from_quat(rng.normal(size=4))
    points = rotation.apply(np.column_stack([outline.real, outline.imag, np.zeros(size)]))
    a, b, c = points[triangulate(points, np.arange(size), np.array([size]))[0].T]
    areas = np.cross(b - a, c - a) @ rotation.apply([0, 0, 1]) / 2
    assert areas.min() >= 0
    assert areas.sum() == pytest.approx((outline.conj() * np.roll(outline, -1)).imag.sum() / 2)


def test_face_colours_stay_with_their_polygons(load):
    colours = "".join(f"property uchar {name}\n" for name in ("red", "green", "blue"))
    faces = [[8, *OUTLINE, 255, 0, 0], [3, *BASE, 0, 0, 255]]
    mesh = load("a.ply", ply_header("ascii", faces, colours) + rows(ARCH) + rows(faces))
    areas = mesh.shape.area_faces * mesh.file_scale**2
    assert areas @ mesh.vertex_colours[mesh.faces[:, 0]] == pytest.approx([7, 0, 1])


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_a_ply_file_may_have_a_texture(tmp_path, load, newline):
    Image.new("RGB", (1, 1), "red").save(tmp_path / "skin.png")
    more = "property list uchar float texcoord\ncomment TextureFile skin.png\n"
    content = ply_header("ascii", [BASE] * 2, more) + rows(ARCH) + b"3 0 1 2 6 0 0 1 0 1 1\n" * 2
    mesh = load("a.ply", content.replace(b"\n", newline))
    assert mesh.materials[0].texture.tolist() == [[[255, 0, 0, 255]]]
    assert mesh.uvs.tolist() == [[0, 0], [1, 0], [1, 1]] * 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.off", off([BASE, BASE])[:-8], "cut short"),
        ("a.ply", ascii_ply([BASE, BASE])[:-8], "cut short"),
        ("a.ply", binary_ply([BASE, BASE])[:-4], "cut short"),
        ("a.ply", binary_ply([BASE, OUTLINE]), "faces of several sizes"),
        ("a.obj", obj([BASE]) + b"surf 0 1 0 1 1 2 3 4\n", "NURBS"),
    ],
    ids=["short OFF", "short PLY", "short binary PLY", "mixed binary PLY", "NURBS"],
)
def test_a_file_is_never_half_read(load, name, content, message):
    with pytest.raises(InputError, match=message):
        load(name, content)


@pytest.mark.parametrize(
    "name",
    [
        '"maps/my skin.png"',
        "Maps\\My Skin.PNG",
        "-s 2 2 -clamp off -bm 1.0 maps/my skin.png",
        "D:\\car\\maps\\my skin.png",
        "maps/my%20skin.png",
    ],
)
def test_a_texture_is_found_however_its_name_is_spelt(tmp_path, painted, name):
    (tmp_path / "maps").mkdir()
    Image.new("RGB", (1, 1), "red").save(tmp_path / "maps" / "my skin.png")
    assert painted(f"map_Kd {name}").materials[0].texture.tolist() == [[[255, 0, 0, 255]]]


def test_texture_options_and_the_alpha_map_apply(tmp_path, painted):
    Image.new("RGB", (1, 1), "red").save(tmp_path / "1.png")
    Image.fromarray(np.uint8([[0, 255]])).save(tmp_path / "mask.png")
    mesh = painted("map_Kd -s 2 3 1 -o 0.5 -clamp on 1.png\nmap_d mask.png")
    assert mesh.uvs.tolist() == [[0.5, 0], [2.5, 0], [0.5, 3]]
    assert mesh.materials[0].texture.tolist() == [[[255, 0, 0, 0], [255, 0, 0, 255]]]
    assert mesh.materials[0].wrap == (Wrap.CLAMP, Wrap.CLAMP)


@pytest.mark.parametrize(
    ("statements", "opacity"), [("Tr 0.75", 0.25), ("Tr 0", 1), ("Tr 1", 1), ("d 0.5\nTr 0", 0.5), ("", 1)]
)
def test_opacity_comes_from_d_or_else_tr(painted, statements, opacity):
    assert painted(statements).materials[0].opacity == opacity


@pytest.mark.parametrize("libraries", ["mtllib a.mtl b.mtl", "mtllib A.MTL\n# mtllib c.mtl\nmtllib b.mtl"])
def test_materials_come_from_every_library_and_keep_numbered_names(tmp_path, load, libraries):
    (tmp_path / "a.mtl").write_text("newmtl Material #1\nKd 1 0 0")
    (tmp_path / "b.mtl").write_text("newmtl Material #2\nKd 0.2")
    faces = "usemtl Material #1\nf 1 2 3\nusemtl Material #2\nf 1/1 2/2 \\\n3/3\n"
    mesh = load("a.obj", f"{libraries}\n{TRIANGLE}{faces}".encode())
    assert [each.texture[0, 0, :3].tolist() for each in mesh.materials] == [[255, 0, 0], [51, 51, 51]]


def test_obj_vertex_colours_take_the_place_of_the_plain_colour(load):
    mesh = load("a.obj", b"v 0 0 0 1 0 0\nv 1 0 0 0 1 0\nv 0 1 0 0 0 1\nf 1 2 3")
    assert np.array_equal(mesh.vertex_colours * mesh.materials[0].texture[0, 0, :3], 255 * np.eye(3))
