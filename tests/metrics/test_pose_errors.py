from dataclasses import replace

import numpy as np
import pytest
from scenes import found, scene
from scipy.spatial.transform import Rotation

from dpm3d import evaluate
from dpm3d.structures.poses import rigid_transforms

TRUE = Rotation.from_euler("xyz", [[100, 20, 30]], degrees=True).as_matrix()


def turned(axis, degrees):
    return TRUE @ Rotation.from_euler(axis, degrees, degrees=True).as_matrix()


def test_errors_are_those_of_the_true_positives():
    truth = scene([0], elevations=10, rolls=175, rotations=TRUE, positions=[[0, 6, 8]])
    rotations, positions = np.vstack([turned("y", 12), TRUE]), [[0.3, 6, 8.4], [9, 9, 9]]
    evaluation = evaluate(
        truth, found([0, 5], elevations=13, rolls=-178, rotations=rotations, positions=positions)
    )
    expected = {"elevation": 3, "roll": 7, "rotation": 12, "position": 5, "depth": 5}
    assert evaluation["car"].as_dict()["median_pose_errors"] == pytest.approx(expected)
    assert evaluation.pose_rows()[1] == ["car", "3.0", "7.0", "12.0", "5.0", "5.0"]


def test_what_either_side_lacks_is_not_scored():
    evaluation = evaluate(scene([0], elevations=10), found([0], positions=[[0, 0, 1]]))
    assert set(evaluation["car"].pose_errors.medians().values()) == {None}
    assert "median error" not in evaluation.table()


@pytest.mark.parametrize(("axis", "symmetry", "error"), [("z", 1, 170), ("z", 2, 10), ("x", 2, 170)])
def test_symmetry_about_the_vertical_axis_is_no_error(axis, symmetry, error):
    result = evaluate(scene([0], rotations=TRUE), found([0], rotations=turned(axis, 170)), symmetry=symmetry)
    assert result["car"].pose_errors.rotation == pytest.approx([error])


def test_a_data_sets_own_symmetries_count():
    truth, flips = scene([0], rotations=TRUE), np.array([np.eye(3), np.diag([1, -1, -1])])
    truth = replace(truth, pictures=(replace(truth.pictures[0], symmetries={"car": flips}),))
    assert evaluate(truth, found([0], rotations=turned("x", 170)))[
        "car"
    ].pose_errors.rotation == pytest.approx([10])


def test_another_choice_of_the_meshs_front_is_no_error():
    poses = rigid_transforms(TRUE, np.zeros(3))
    result = evaluate(
        scene([0], rotations=TRUE, mesh_poses=poses), found([0], rotations=turned("z", 90), mesh_poses=poses)
    )
    assert result["car"].pose_errors.rotation == pytest.approx([0], abs=1e-4)
