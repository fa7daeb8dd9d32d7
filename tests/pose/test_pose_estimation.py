"""The step from boxes and viewpoints to poses, with OpenCV's projection as the oracle."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dpm3d import Detections, Detector, InputError, load_meshes
from dpm3d.datasets.calibration_files import as_calibration
from dpm3d.geometry.pose_estimation import ClassPlacer, Scene
from dpm3d.geometry.simplification import mean_hull, simplified
from dpm3d.model.shape import Shape, rounded_box
from dpm3d.structures import boxes, poses
from dpm3d.structures.viewpoints import camera_axes
from support.models import random_model
from support.posed_photos import BARREL, CAMERA, SIZE, box_around, opencv_pixels, photograph
from support.samples import texture
from support.toys import write_mesh

SIDES = np.array([4.0, 1.6, 1.5])
VAN = replace(random_model("2d"), shape=Shape(rounded_box(SIDES, 0), 0.05))
IDEAL = as_calibration(CAMERA)
REAL = replace(IDEAL, distortion=tuple(BARREL))
angles = st.tuples(st.floats(0, 359), st.floats(-60, 80), st.floats(-90, 90))
places = st.builds(
    lambda x, y, z: np.array([x, y, 1]) * z, st.floats(-0.3, 0.3), st.floats(-0.2, 0.2), st.floats(20, 60)
)


def detection(box, angles):
    azimuth, elevation, roll = angles
    return Detections([box], "thing", azimuths=azimuth, elevations=elevation, rolls=roll)


def van_at(angles, position, distortion=None):
    rotation = poses.sight_frames(position) @ camera_axes(*angles)
    corners = opencv_pixels(boxes.UNIT_CUBE * SIDES, rotation, position, distortion)
    return detection(boxes.clip(box_around(corners), *SIZE), angles), rotation, corners


def placed(found, camera=IDEAL, length=4.0, model=VAN, pixels=None):
    return ClassPlacer(model).placed(found, Scene(SIZE, camera, pixels), length, sharpen=1)


@given(angles, places)
def test_an_exact_box_gives_back_the_pose_and_the_corners(angles, position):
    found, rotation, corners = van_at(angles, position)
    result = placed(found)
    np.testing.assert_allclose(result.positions[0], position, atol=0.002 * position[2])
    assert poses.angles_between(result.rotations[0], rotation) < 0.2
    np.testing.assert_allclose(result.cuboids[0], corners, atol=0.2)
    np.testing.assert_allclose(result.dimensions[0], SIDES, rtol=0.002)


def test_lens_distortion_is_undone():
    found, _, corners = van_at((50, 20, 0), position := np.array([8.0, -5, 22]), BARREL)
    errors = [np.linalg.norm(placed(found, camera).positions - position) for camera in (REAL, IDEAL)]
    assert errors[0] < 0.5 < 1.5 < errors[1]
    np.testing.assert_allclose(placed(found, REAL).cuboids[0], corners, atol=1)


def test_a_box_that_the_picture_cuts_off_does_not_shrink_the_object():
    found, _, corners = van_at((80, 10, 0), position := np.array([5.5, 1, 12]))
    assert corners[:, 0].max() > SIZE[0] + 25
    np.testing.assert_allclose(placed(found).positions[0], position, atol=0.3)


def test_a_camera_beside_the_origin_shifts_the_position():
    found, *_ = van_at((50, 20, 0), np.array([1.0, 1, 20]))
    beside = placed(found, replace(IDEAL, offset=(0.06, 0, 0)))
    np.testing.assert_allclose(placed(found).positions - beside.positions, [[0.06, 0, 0]], atol=1e-9)


@pytest.mark.parametrize(("camera", "length"), [(None, 4.0), (IDEAL, None)])
def test_without_a_camera_or_a_size_there_is_a_3d_box_that_fits_and_no_pose(camera, length):
    found, *_ = van_at((50, 20, 0), np.array([1.0, 1, 20]))
    result = placed(found, camera, length)
    assert all(np.isnan(values).all() for values in result.pose_fields().values())
    np.testing.assert_allclose(box_around(result.cuboids[0]), found.boxes[0], atol=0.5)
    np.testing.assert_equal(result.azimuths, found.azimuths)


def test_angles_that_were_not_measured_stay_empty_and_the_camera_is_taken_for_level():
    position = np.array([3.0, 1, 20])
    found, rotation, _ = van_at((50, np.degrees(np.arcsin(1 / np.linalg.norm(position))), 0), position)
    result = placed(replace(found, elevations=None, rolls=None))
    assert np.isnan([result.elevations, result.rolls]).all()
    assert poses.angles_between(result.rotations[0], rotation) < 0.5


def test_without_an_azimuth_there_is_a_position_and_no_rotation():
    result = placed(Detections([[108.5, 67, 128.5, 118]], "thing"), length=1.7)
    np.testing.assert_allclose(result.positions[0], [0, 0, 1.7 * 255 / 51], atol=0.01)
    assert np.isnan(result.rotations).all() and not result.cuboids.size


@pytest.mark.parametrize("box", [[5, 5, 5, 5], [0, 0, *SIZE], [-1e6, -1e6, 1e6, 1e6], [900, 900, 901, 990]])
def test_odd_boxes_give_finite_poses(lorry, box):
    for model in (VAN, lorry[1]):
        result = placed(detection(box, (10, 20, 0)), REAL, model=model, pixels=texture(0, *SIZE))
        assert np.isfinite(result.positions).all() and np.isfinite(result.rotations).all()


@pytest.fixture(scope="module")
def lorry(tmp_path_factory):
    [mesh] = load_meshes(write_mesh(tmp_path_factory.mktemp("mesh") / "lorry.glb"))
    return mesh, replace(VAN, shape=Shape(mean_hull([mesh]), 0.0, simplified(mesh)))


@pytest.mark.parametrize(
    ("angles", "position", "distortion"),
    [((40, 30, 20), (0.9, -0.4, 3.5), None), ((215, 55, -30), (-1.1, 0.6, 3.8), BARREL)],
)
def test_sharpening_corrects_a_rough_pose(lorry, angles, position, distortion):
    mesh, model = lorry
    pixels, rotation = photograph(mesh, angles, position, distortion)
    box = box_around(opencv_pixels(mesh.vertices, rotation, position, distortion)) + np.array([-3, 2, 4, 3])
    found, camera = detection(box, np.add(angles, (14, -10, 9))), IDEAL if distortion is None else REAL
    rough, sharp = (placed(found, camera, 1.0, model, each) for each in (None, pixels))
    assert (
        poses.angles_between(sharp.rotations[0], rotation)
        < 3
        < 10
        < poses.angles_between(rough.rotations[0], rotation)
    )
    assert np.linalg.norm(sharp.positions - position) < 0.08


def test_sharpening_tries_the_second_peak_of_the_azimuth(lorry):
    mesh, model = lorry
    pixels, rotation = photograph(mesh, (60, 25, 0), position := (0.2, 0.1, 3.5))
    found = detection(box_around(opencv_pixels(mesh.vertices, rotation, position)), (240, 25, 0))
    density = np.zeros((1, 120))
    density[0, [80, 20]] = 0.7, 0.3
    result = placed(replace(found, azimuth_densities=density), IDEAL, 1.0, model, pixels)
    assert result.azimuths[0] == pytest.approx(60, abs=3)


def test_each_class_takes_its_own_length_and_rows_keep_their_order():
    detector = Detector(replace(VAN, label="van", length=4.0), replace(VAN, label="toy"))
    given = {"boxes": [[90, 70, 150, 110]] * 3, "labels": ["van", "toy", "van"], "camera": CAMERA}
    stored, stated = (
        detector.detect(texture(0, *SIZE), **given, length=each) for each in (None, {"Toy": 0.04})
    )
    assert np.isnan(stored.positions[:, 2]).tolist() == [False, True, False]
    np.testing.assert_allclose(stated.positions, stored.positions[[0, 0, 0]] * [[1], [0.01], [1]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"length": 4}, "needs its label, as in van=4"),
        ({"length": {"bus": 12}}, "the classes are van, toy"),
        ({"length": {"van": 0}}, "metres, not 0"),
        ({"length": {"van": np.nan}}, "metres, not nan"),
        (
            {"camera": replace(IDEAL, size=(640, 480))},
            "is 240 x 180, but the camera was calibrated at 640 x 480",
        ),
    ],
)
def test_unusable_lengths_and_cameras_are_refused(options, message):
    detector = Detector(replace(VAN, label="van", length=4.0), replace(VAN, label="toy"))
    with pytest.raises(InputError, match=message):
        detector.detect(texture(0, *SIZE), boxes=[[90, 70, 150, 110]], **options)
