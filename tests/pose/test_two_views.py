import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dpm3d.geometry.camera import PinholeCamera
from dpm3d.pose.two_views import (
    USUAL_DISTANCE,
    Correspondences,
    epipolar_distances,
    fit_cameras,
    fundamental_matrix,
)
from dpm3d.structures import poses
from dpm3d.structures.calibration import Intrinsics
from dpm3d.structures.viewpoints import camera_axes

POINTS = np.random.default_rng(0).uniform(-0.5, 0.5, (12, 3))


def camera(azimuth, elevation, scale=300, centre=(400, 300), roll=0, distance=USUAL_DISTANCE):
    return PinholeCamera.facing_origin(camera_axes(azimuth, elevation, roll), distance, scale, centre)


cameras = st.builds(
    camera,
    st.integers(0, 360),
    st.integers(-60, 60),
    st.floats(50, 900),
    st.tuples(st.floats(0, 999), st.floats(0, 999)),
    st.integers(-40, 40),
)


def seen_by(true, angle_offsets=0, stretch=1, intrinsics=None):
    points, angles = POINTS * stretch, np.array(poses.viewpoints_of(true.rotation, true.translation))
    error = 0.02 * np.ptp(true.project(points), axis=0).max()
    return Correspondences(
        POINTS,
        true.project(points),
        error,
        true.box(points),
        angles + angle_offsets,
        np.full(3, 6),
        intrinsics,
    )


@given(cameras, cameras)
def test_true_pairs_lie_on_their_epipolar_lines(first, second):
    fundamental = fundamental_matrix(first, second)
    assert np.linalg.matrix_rank(fundamental) == 2
    distances = epipolar_distances(fundamental, first.project(POINTS), second.project(POINTS))
    np.testing.assert_allclose(distances, 0, atol=1e-4)


@pytest.mark.parametrize("turn", [45, 90, 135, 180])
def test_the_matrix_tells_true_pairs_from_false(turn):
    first, second = camera(20, 10), camera(20 + turn, 15, 200)
    one, other = first.project(POINTS), second.project(POINTS)
    assert epipolar_distances(fundamental_matrix(first, second), one, other[::-1]).mean() > 20


def test_distances_are_the_mean_of_the_two_pictures_in_pixels():
    """Distant level cameras have level lines, and the second picture is twice as large."""
    fundamental = fundamental_matrix(camera(0, 0, 100, (0, 0), 0, 1e7), camera(90, 0, 200, (0, 0), 0, 1e7))
    assert epipolar_distances(fundamental, np.array([[7, 10.0]]), np.array([[-30, 28.0]])) == pytest.approx(6)


@given(cameras, st.tuples(*[st.floats(-8, 8)] * 3))
def test_a_camera_is_found_from_a_rough_guess(true, offsets):
    [fitted], _ = fit_cameras(POINTS, [seen_by(true, offsets)])
    assert poses.angles_between(fitted.rotation, true.rotation) < 3  # the guess keeps some say


def test_a_calibration_gives_the_distance_of_an_object_far_from_the_axis():
    intrinsics, position = Intrinsics(500, 520, 320, 240), np.array([1.0, -0.6, 2])
    true = PinholeCamera(intrinsics, poses.sight_frames(position) @ camera_axes(50, 30, 10), position)
    [fitted], _ = fit_cameras(POINTS, [seen_by(true, intrinsics=intrinsics)])
    np.testing.assert_allclose(fitted.translation, position, atol=0.01)


def test_two_pictures_show_that_an_object_is_narrower_and_taller_than_usual():
    true = camera(30, 10), camera(120, 20, 200)
    _, stretch = fit_cameras(POINTS, [seen_by(each, stretch=(1, 0.9, 1.2)) for each in true])
    np.testing.assert_allclose(stretch, (1, 0.9, 1.2), atol=0.02)


def test_one_misplaced_part_hardly_turns_the_camera():
    seen = seen_by(true := camera(30, 10))
    seen.pixels[0] += 150
    [fitted], _ = fit_cameras(POINTS, [seen])
    assert poses.angles_between(fitted.rotation, true.rotation) < 2
