import numpy as np
import pytest
from trimesh.creation import box, icosphere

from dpm3d.errors import InputError
from dpm3d.geometry.visibility import cube_visibility, surface_points


def test_a_patch_of_a_ball_shows_when_it_faces_the_camera(mesh_of):
    turns = np.arange(0, 360, 45)
    centres = 0.5 * np.column_stack([np.cos(np.radians(turns)), np.sin(np.radians(turns)), np.zeros(8)])
    shares = cube_visibility([mesh_of(icosphere(3, 0.5))], centres, 0.1, turns, 0)
    facing = np.cos(np.radians(turns[:, None] - turns))
    assert (shares[facing > 0.5] > 0.99).all()
    assert (shares[facing < -0.5] == 0).all()


def test_a_screen_hides_half_of_a_cube(mesh_of):
    wall, screen = (
        box(bounds=[[-0.1, -0.5, -0.2], [0.2, 0.5, 0.2]]),
        box(bounds=[[0.45, 0, -0.2], [0.5, 0.5, 0.2]]),
    )
    assert cube_visibility([mesh_of(wall, screen)], [[0.2, 0, 0]], 0.3, [0], 0) == pytest.approx(
        0.5, abs=0.07
    )


def test_a_mesh_with_nothing_in_the_cube_counts_as_zero(mesh_of):
    meshes = [mesh_of(box()), mesh_of(box((0.2, 0.2, 1)))]
    assert cube_visibility(meshes, [[0.5, 0, 0], [5, 5, 5]], 0.2, [0], 0).tolist() == [[0.5, 0]]


def test_a_real_left_wheel_shows_from_the_left_only(shared_meshes):
    left, right = cube_visibility(shared_meshes["car"], [[0.3, 0.2, -0.1]], 0.1, [90, 270], 5)[:, 0]
    assert left > 0.6
    assert right < 0.05


def test_surface_points_come_from_the_outside_of_every_mesh(mesh_of):
    meshes = [mesh_of(box(), icosphere(1, 0.4)), mesh_of(box((0.5, 0.5, 0.5)))]
    points = surface_points(meshes, 101, seed=3)
    assert np.allclose(np.sort(np.abs(points).max(axis=1)), [0.25] * 50 + [0.5] * 51)
    assert np.array_equal(points, surface_points(meshes, 101, seed=3))


def test_cubes_must_be_finite(mesh_of):
    with pytest.raises(InputError):
        cube_visibility([mesh_of(box())], [[np.nan, 0, 0]], 0.1, [0], 0)
