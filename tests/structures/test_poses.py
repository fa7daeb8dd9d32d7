import re
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from dpm3d.structures import poses
from dpm3d.structures.calibration import Intrinsics
from dpm3d.structures.objects import Objects
from dpm3d.structures.viewpoints import camera_axes

ROTATIONS = Rotation.random(50, np.random.default_rng(0))


def test_viewpoints_and_a_position_give_back_the_rotation():
    positions = np.random.default_rng(1).uniform((-5, -5, 1), (5, 5, 9), (50, 3))
    angles = poses.viewpoints_of(ROTATIONS.as_matrix(), positions)
    np.testing.assert_allclose(
        poses.sight_frames(positions) @ camera_axes(*angles), ROTATIONS.as_matrix(), atol=1e-9
    )


def test_a_car_that_drives_ahead_on_the_right_shows_its_left_and_its_roof():
    driving_away = np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]])
    azimuth, elevation, roll = poses.viewpoints_of(driving_away, [3, 5, 4])
    assert (azimuth, elevation, roll) == pytest.approx((180 - 36.8699, 45, 0), abs=1e-3)


def test_roll_turns_the_top_to_the_right():
    assert camera_axes(0, 0, 90) @ [0, 0, 1] == pytest.approx([1, 0, 0])


def test_angles_between_rotations_are_scipys():
    first, second = ROTATIONS[:25], ROTATIONS[25:]
    expected = np.degrees((first.inv() * second).magnitude())
    assert poses.angles_between(first.as_matrix(), second.as_matrix()) == pytest.approx(expected)


def test_a_quaternion_starts_with_its_scalar_and_is_empty_when_unknown():
    turned = Rotation.from_euler("z", 60, degrees=True).as_matrix()
    objects = Objects(np.ones((2, 4)), azimuths=[22.5, np.nan], rotations=[turned, np.full((3, 3), np.nan)])
    quaternions = np.column_stack([objects.pose_fields()[name] for name in ("qw", "qx", "qy", "qz")])
    np.testing.assert_allclose(quaternions, [[0.75**0.5, 0, 0, 0.5], [np.nan] * 4], atol=1e-12)
    np.testing.assert_allclose(poses.rotation_of(quaternions[0]), turned, atol=1e-12)
    assert objects.views.tolist() == ["front-left", ""]


def test_the_worked_example_of_the_conventions():
    page, stated = (Path(__file__).parents[2] / "docs" / "conventions.md").read_text(encoding="utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], stated)
    rotation, position = np.array(stated["rotation"], float), np.array(stated["position"])
    angles = [stated[name] for name in ("azimuth", "elevation", "roll")]
    np.testing.assert_allclose(poses.viewpoints_of(rotation, position), angles, atol=0.05)
    np.testing.assert_allclose(poses.quaternions_of(rotation[None])[0], stated["quaternion"], atol=1e-3)
    np.testing.assert_allclose(Intrinsics(700, 700, 600, 180).project(position), stated["centre_pixel"])
