import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from dpm3d.geometry.camera import Camera
from dpm3d.geometry.materials import Material
from dpm3d.geometry.mesh import Mesh
from dpm3d.geometry.rasterizer import rasterise
from dpm3d.geometry.renderer import lay_over, render_depth, render_edges, render_shaded, to_light, to_picture

FRONT = Camera(0, 0, 3, 40, (32, 32), (64, 64))
RED, GREEN, BLUE, CLEAR = (255, 0, 0, 255), (0, 255, 0, 255), (0, 0, 255, 255), (0, 0, 0, 0)
PANE_UVS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


def pane(x=0.0):
    """A unit square that faces the front."""
    return trimesh.Trimesh(np.column_stack([np.full(4, x), PANE_UVS - 0.5]), [[0, 1, 2], [0, 2, 3]])


def material(rows, opacity=1.0):
    return Material("", np.array(rows, np.uint8), opacity)


def cast_rays(mesh, camera):
    """The depth buffer the slow way: solve for where each pixel's ray meets each triangle."""
    rows, columns = np.indices(camera.size[::-1]) + 0.5
    across = (np.dstack([columns, rows]) - camera.centre) / (camera.scale * camera.distance)
    rays = np.dstack([across, np.ones_like(rows)]) @ camera.axes
    depths = np.full(rows.shape, np.inf)
    for triangle in mesh.vertices[mesh.faces]:
        weights = rays @ np.linalg.inv(triangle - camera.position)
        depths = np.where((weights >= 0).all(axis=2), np.minimum(depths, 1 / weights.sum(axis=2)), depths)
    return depths


@given(st.integers(0, 1000))
def test_depth_equals_ray_casting(seed):
    rng = np.random.default_rng(seed)
    soup = Mesh("soup", rng.uniform(-0.5, 0.5, (30, 3)), np.arange(30).reshape(10, 3))
    camera = Camera(*rng.uniform((0, -90, 1, 20), (360, 90, 5, 80)), (15, 22), (41, 30), rng.uniform(-20, 20))
    assert np.allclose(render_depth(soup, camera), cast_rays(soup, camera), rtol=1e-5)


def test_surface_points_project_back_onto_their_pixels(mesh_of):
    camera = Camera.framing(30, 25, 48, distance=1.2)
    surface = rasterise(mesh_of(trimesh.creation.box()), camera).surface()
    rows, columns = np.divmod(surface.pixels, 48)
    assert np.allclose(camera.project(surface.points.T), np.column_stack([columns, rows]) + 0.5, atol=1e-3)


def test_a_shared_edge_through_pixel_centres_leaves_no_crack(mesh_of):
    assert np.isfinite(render_depth(mesh_of(pane()), FRONT)).sum() == 40 * 40


@pytest.mark.parametrize("reach", [3, 50, 1e12, 1e100])
def test_a_mesh_that_reaches_behind_the_camera_is_harmless(mesh_of, reach):
    shape = trimesh.Trimesh([[reach, 0, 0], [0, 9, 0], [0, 0, 9]], [[0, 1, 2]], process=False)
    assert np.isinf(render_depth(mesh_of(shape), FRONT)).all()


def test_coverage_is_antialiased(mesh_of):
    layer = render_shaded(mesh_of(pane()), Camera(0, 0, 3, 41, (32, 32), (64, 64)))
    assert layer[32, 10:13, 3].tolist() == [0, 0.5, 1]


@pytest.mark.parametrize("repeat", [0, -3])
def test_a_texture_stands_upright_and_its_alpha_cuts_holes(mesh_of, repeat):
    mesh = mesh_of(pane(), materials=[material([[RED, GREEN], [BLUE, CLEAR]])], uvs=PANE_UVS + repeat)
    layer = render_shaded(mesh, FRONT)
    assert [layer[place][:3].argmax() for place in ((22, 22), (22, 42), (42, 22))] == [0, 1, 2]
    assert layer[42, 42, 3] == 0
    assert np.isinf(render_depth(mesh, FRONT)[42, 42])


def test_glass_shows_what_lies_behind_it_and_hides_behind_what_is_solid(mesh_of):
    mesh = mesh_of(pane(0.2), pane(), materials=[material([[BLUE]], opacity=0.5), material([[RED]])])
    red, green, blue, coverage = render_shaded(mesh, FRONT)[32, 32]
    assert min(red, blue) > 5 * green
    assert coverage == pytest.approx(1)
    red, green, blue, _ = render_shaded(mesh, Camera.framing(180, 0, 64))[32, 32]
    assert red > 5 * blue == 5 * green


def test_winding_does_not_change_the_shading(mesh_of):
    ball = trimesh.creation.icosphere(1, 0.5)
    inside_out = trimesh.Trimesh(ball.vertices, ball.faces[:, ::-1])
    assert np.allclose(
        render_shaded(mesh_of(ball), FRONT), render_shaded(mesh_of(inside_out), FRONT), atol=1e-3
    )


def test_edges_follow_creases_and_not_triangles(mesh_of):
    box, camera = mesh_of(trimesh.creation.box()), Camera.framing(35, 25, 128)
    picture = render_edges(box, camera)
    places = camera.project([[0.5, 0.5, 0], [0.5, -0.5, 0], [0.5, 0, 0], [0, 0, 0.5]]).astype(int)
    crease, outline, front, top = (picture[y - 1 : y + 2, x - 1 : x + 2].min() for x, y in places)
    assert max(crease, outline) <= 128
    assert front == top == picture[0, 0, 0] == 255


def test_a_background_passes_through_an_empty_layer_unchanged():
    picture = np.arange(768).astype(np.uint8).reshape(16, 16, 3)
    assert np.array_equal(to_picture(lay_over(np.zeros((16, 16, 4)), to_light(picture))), picture)
