import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dpm3d.geometry.camera import Camera
from dpm3d.pose.two_views import (
    USUAL_DISTANCE,
    Correspondences,
    DistantCamera,
    epipolar_distances,
    fit_cameras,
    fundamental_matrix,
)

POINTS = np.random.default_rng(0).uniform(-0.5, 0.5, (12, 3))
cameras = st.builds(
    DistantCamera,
    st.floats(0, 360),
    st.floats(-60, 60),
    st.floats(50, 900),
    st.floats(0, 999),
    st.floats(0, 999),
)


def pictured(camera, distance=1e9):
    """The points as the renderer's perspective camera shows them."""
    azimuth, elevation, scale, *centre = camera
    return Camera(azimuth, elevation, distance, scale, tuple(centre), (1000, 1000)).project(POINTS)


def correspondences_of(camera, guess, stretch=1):
    pixels = camera.project(POINTS * stretch)
    return Correspondences(
        POINTS, pixels, np.r_[pixels.min(axis=0), pixels.max(axis=0)], DistantCamera(*guess)
    )


@given(cameras, cameras)
def test_true_pairs_lie_on_their_epipolar_lines(first, second):
    fundamental = fundamental_matrix(first, second)
    assert np.linalg.matrix_rank(fundamental, 1e-12) == 2
    np.testing.assert_allclose(
        epipolar_distances(fundamental, pictured(first), pictured(second)), 0, atol=1e-4
    )


@pytest.mark.parametrize("turn", [45, 90, 135, 180])
def test_the_matrix_tells_true_pairs_from_false_even_in_perspective(turn):
    first, second = DistantCamera(20, 10, 300, 400, 300), DistantCamera(20 + turn, 15, 200, 250, 350)
    fundamental, one, other = fundamental_matrix(first, second), pictured(first, 10), pictured(second, 10)
    assert epipolar_distances(fundamental, one, other).mean() < 5
    assert epipolar_distances(fundamental, one, other[::-1]).mean() > 40


def test_distances_are_the_mean_of_the_two_pictures_in_pixels():
    """Level cameras have level lines, and the second picture is twice as large."""
    fundamental = fundamental_matrix(DistantCamera(0, 0, 100, 0, 0), DistantCamera(90, 0, 200, 0, 0))
    assert epipolar_distances(fundamental, np.array([[7, 10.0]]), np.array([[-30, 28.0]])) == pytest.approx(6)


@given(cameras, st.floats(-8, 8), st.floats(-8, 8))
def test_a_camera_is_found_from_a_rough_guess(camera, turn, tilt):
    guess = np.add(camera, (turn, tilt, 0.2 * camera.scale, 0.1 * camera.scale, 0))
    [fitted], stretch = fit_cameras(POINTS, [correspondences_of(camera, guess)])
    np.testing.assert_allclose(fitted[:2], camera[:2], atol=4)  # the guess keeps some say
    due = pictured(camera, USUAL_DISTANCE)
    np.testing.assert_allclose(fitted.project(POINTS * stretch), due, atol=0.03 * camera.scale)


def test_two_pictures_show_that_an_object_is_narrower_and_taller_than_usual():
    true = DistantCamera(30, 10, 300, 400, 300), DistantCamera(120, 20, 200, 100, 300)
    fitted, stretch = fit_cameras(
        POINTS, [correspondences_of(camera, camera, (1, 0.9, 1.2)) for camera in true]
    )
    np.testing.assert_allclose(stretch, (1, 0.9, 1.2), atol=0.02)
    np.testing.assert_allclose(fitted, true, rtol=0.03)


def test_one_misplaced_part_hardly_turns_the_camera():
    camera = DistantCamera(30, 10, 300, 400, 300)
    correspondences = correspondences_of(camera, camera)
    correspondences.pixels[0] += 150
    [fitted], _ = fit_cameras(POINTS, [correspondences])
    np.testing.assert_allclose(fitted[:2], camera[:2], atol=2)
