"""KITTI's and BOP's poses, checked against the 2D boxes and angles that the same real labels state."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest

from dpm3d import Dataset, InputError, Objects, Picture, load_dataset, load_meshes, save_dataset
from dpm3d.datasets import load_split
from dpm3d.geometry.camera import PinholeCamera
from dpm3d.structures import boxes, poses, viewpoints

LINE = "Car 0 0 1.85 387.63 181.54 423.81 203.12 1.67 1.87 3.69 -16.53 2.39 58.49 1.57"


def camera_of(picture, one):
    calibration = picture.calibration
    return PinholeCamera(calibration.intrinsics, one.rotations[0], one.positions[0] + calibration.offset)


def test_a_kitti_line_keeps_its_3d_fields_through_csv(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.txt").write_text(LINE)
    [car] = data = load_dataset(tmp_path / "in")
    np.testing.assert_allclose(car.objects.positions, [[-16.53, 2.39 - 1.67 / 2, 58.49]])
    np.testing.assert_allclose(car.objects.dimensions, [[3.69, 1.87, 1.67]])
    np.testing.assert_allclose(car.objects.rotations[0] @ [1, 0, 0], [0, 0, -1], atol=1e-3)  # it faces us
    save_dataset(data, tmp_path / "a.csv")
    assert save_dataset(load_dataset(tmp_path / "a.csv"), tmp_path / "out") == []
    written = (tmp_path / "out" / "a.txt").read_text().split()
    np.testing.assert_allclose(np.array(written[1:], float), np.array(LINE.split()[1:], float), atol=1e-5)


def test_kittis_3d_boxes_project_onto_its_2d_boxes(shared_data):
    errors, turns = [], []
    for picture in load_dataset(shared_data / "kitti", "train").pictures[::10]:
        for one in picture.objects[picture.objects.labelled("car") & (picture.objects.truncations == 0)]:
            errors.append(camera_of(picture, one).box(boxes.UNIT_CUBE * one.dimensions) - one.boxes[0])
            turns.append(
                viewpoints.distance(poses.viewpoints_of(one.rotations, one.positions)[0], one.azimuths)
            )
    assert len(errors) > 50 and np.median(np.abs(errors)) < 1 and np.median(turns) < 1


def test_bops_meshes_project_onto_its_boxes(shared_data):
    data, [ape] = (
        load_split(shared_data / "lmo", "test"),
        load_meshes(shared_data / "lmo/models/obj_000001.ply", "z", "x"),
    )
    assert len(data) == 100 and all(picture.path.is_file() for picture in data)
    for picture in data:
        for one in picture.objects[picture.objects.labelled("obj_000001")]:
            outline = camera_of(picture, one).box(ape.vertices * ape.file_scale / 1000)
            np.testing.assert_allclose(outline, one.boxes[0], atol=2)
            assert 5 < one.elevations[0] < 90


@pytest.mark.parametrize("below", ["", "test", "test/000002"])
def test_bop_labels_written_as_results_are_the_original_poses(shared_data, tmp_path, below):
    save_dataset(load_dataset(shared_data / "lmo" / below), tmp_path / "found.csv", "bop")
    row = next(csv.DictReader((tmp_path / "found.csv").read_text().splitlines()))
    original = json.loads((shared_data / "lmo/test/000002/scene_gt.json").read_text())[row["im_id"]][0]
    assert (row["scene_id"], int(row["obj_id"])) == ("2", original["obj_id"])
    np.testing.assert_allclose(np.array(row["R"].split(), float), original["cam_R_m2c"], atol=0.005)
    np.testing.assert_allclose(np.array(row["t"].split(), float), original["cam_t_m2c"])


def write_scene(root, **changes):
    (scene := root / "test" / "000001").mkdir(parents=True)
    (root / "models").mkdir()
    box = {f"{key}_{axis}": value for key, value in (("min", 0), ("size", 100)) for axis in "xyz"}
    flip = np.diag([1, -1, -1, 1]).ravel().tolist()
    box |= {
        "symmetries_discrete": [flip],
        "symmetries_continuous": [{"axis": [0, 0, 1], "offset": [0, 0, 0]}],
    }
    pose = {"obj_id": 5, "cam_R_m2c": np.eye(3).ravel().tolist(), "cam_t_m2c": [0, 0, 900]} | changes
    seen = [([10, 10, 9, 9], 0.8), ([10, 10, 9, 9], 0.05), ([-1, -1, -1, -1], 0)]
    for file, content in {
        root / "models" / "models_info.json": {"5": box},
        scene / "scene_camera.json": {"0": {"cam_K": [500, 0, 320, 0, 500, 240, 0, 0, 1]}},
        scene / "scene_gt.json": {"0": [pose] * 3},
        scene / "scene_gt_info.json": {
            "0": [{"bbox_obj": each, "visib_fract": share} for each, share in seen]
        },
    }.items():
        file.write_text(json.dumps(content))
    return root


def test_bop_visibility_centres_and_symmetries(tmp_path):
    [picture] = load_dataset(write_scene(tmp_path))
    assert (picture.objects.occlusions.tolist(), picture.objects.difficult.tolist()) == (
        [1, 2],
        [False, True],
    )
    np.testing.assert_allclose(picture.objects.positions[0], [0.05, 0.05, 0.95])
    upside_down_and_turned = np.array([[0, 1, 0], [1, 0, 0], [0, 0, -1]])
    assert poses.angles_between(picture.symmetries["obj_000005"], upside_down_and_turned).min() < 1.1


@pytest.mark.parametrize("changes", [{"cam_R_m2c": [0] * 9}, {"cam_t_m2c": [1, 2]}, {"obj_id": "ape"}])
def test_a_damaged_bop_label_is_named(tmp_path, changes):
    with pytest.raises(InputError, match=r"scene_gt\.json, picture 0"):
        load_dataset(write_scene(tmp_path, **changes))


def test_bop_results_need_a_pose_and_ids(tmp_path):
    posed = Objects([[0, 0, 9, 9]], "obj_5", mesh_poses=np.eye(4)[None])
    for name, objects, message in (
        ("1/rgb/2.png", replace(posed, mesh_poses=None), "need a mesh's pose"),
        ("1/rgb/2.png", replace(posed, labels="ape"), "not 'ape'"),
        ("photo.png", posed, "pictures that lie as"),
    ):
        with pytest.raises(InputError, match=message):
            save_dataset(Dataset((Picture(name, None, objects),)), tmp_path / "found.csv", "bop")
    assert not list(tmp_path.iterdir())
