import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dpm3d.errors import InputError
from dpm3d.geometry.camera import Camera, PinholeCamera
from dpm3d.structures.calibration import Intrinsics

CORNERS = np.array(list(np.ndindex(2, 2, 2))) - 0.5
azimuths, elevations = st.floats(0, 360), st.floats(-90, 90)


@given(azimuths, elevations, st.floats(-30, 30))
def test_projection_equals_opencvs_pinhole(azimuth, elevation, roll):
    camera = Camera(azimuth, elevation, 2.5, 100, (70, 40), (160, 90), roll)
    intrinsics = np.array([[250, 0, 70], [0, 250, 40], [0, 0, 1.0]])
    turn, shift = cv2.Rodrigues(camera.axes)[0], -camera.axes @ camera.position
    expected = cv2.projectPoints(CORNERS, turn, shift, intrinsics, None)[0][:, 0]
    assert np.allclose(camera.project(CORNERS), expected, atol=0.01)


def test_from_the_left_the_nose_points_left_and_the_roof_up():
    camera = Camera(90, 0, 3, 100, (80, 60), (160, 120))
    assert np.allclose(camera.project([[0.5, 0, 0], [0, 0, 0.5]]), [[30, 60], [80, 10]])
    assert np.allclose(camera.position, [0, 3, 0])


def test_roll_turns_the_scene_clockwise():
    assert np.allclose(Camera(0, 0, 3, 100, (0, 0), (1, 1), roll=90).project([0, 0, 0.5]), [50, 0])


@given(azimuths, elevations, st.floats(1, 50))
def test_a_framing_camera_sees_the_whole_unit_cube(azimuth, elevation, distance):
    box = Camera.framing(azimuth, elevation, 100, distance).box(CORNERS)
    assert -1e-6 <= box.min() < box.max() <= 100 + 1e-6


@pytest.mark.parametrize(
    "fault",
    [{"azimuth": np.nan}, {"distance": 0.5}, {"scale": 0}, {"size": (0, 5)}, {"size": (10**5, 10**5)}],
)
def test_an_impossible_camera_is_refused(fault):
    sound = {"azimuth": 0, "elevation": 0, "distance": 3, "scale": 1, "centre": (0, 0), "size": (9, 9)}
    with pytest.raises(InputError):
        Camera(**sound | fault)


@given(st.integers(0, 1000))
def test_a_pinhole_camera_with_any_intrinsics_and_pose_equals_opencvs(seed):
    turn, shift = np.random.default_rng(seed).uniform(-1, 1, (2, 3)) + np.array([[0, 0, 0], [0, 0, 5]])
    camera = PinholeCamera(Intrinsics(572.4, 610.0, 325.3, 242.0), cv2.Rodrigues(turn)[0], shift)
    expected = cv2.projectPoints(CORNERS, turn, shift, camera.intrinsics.matrix, None)[0][:, 0]
    assert np.allclose(camera.project(CORNERS), expected)
    assert np.allclose(camera.rotation @ camera.position + shift, 0)
