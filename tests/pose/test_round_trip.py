"""The pose tutorial, run on a toy: train from a mesh, photograph it at known poses, and recover them."""

import contextlib
import csv
import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image
from typer.testing import CliRunner

import dpm3d
from dpm3d.cli import app
from dpm3d.pose.two_views import epipolar_distances
from dpm3d.structures import poses
from support.posed_photos import (
    BARREL,
    CAMERA,
    MATRIX,
    box_around,
    opencv_pixels,
    photograph,
    write_opencv_calibration,
)
from support.toys import CONFIG_FILE, write_mesh, write_photos

TUTORIAL = (Path(__file__).parents[2] / "docs" / "pose.md").read_text(encoding="utf-8")
LENGTH = 0.101
ORIGIN = np.array([30.0, -20, 5])
"""Millimetres: the centre of the part's box in its file."""
SHOTS = [
    ((50, 25, 15), (0.8, -0.3, 3.6)),
    ((130, 55, -18), (-0.9, 0.4, 3.8)),
    ((300, 40, 5), (0.1, 0.5, 3.4)),
]


def run(line):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == 0, line
    return result.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with contextlib.chdir(folder := tmp_path_factory.mktemp("tutorial")):
        shape = trimesh.load(toy := write_mesh(folder / "lorry.glb"), force="mesh")
        shape.vertices = (shape.vertices - shape.bounds.mean(axis=0))[:, [2, 0, 1]] * 10 + ORIGIN
        shape.export("part.ply")
        write_photos(folder / "backgrounds", toy, [None] * 3, seed=2, size=(160, 120))
        write_opencv_calibration(folder / "camera.yaml")
        Image.fromarray(photograph(mesh_in(folder), *SHOTS[0], BARREL)[0]).save("photo.jpg", quality=95)
        config = CONFIG_FILE.read_text().replace(
            "count = [24, 24]", "count = [176, 176], min_one_object_size = 56"
        )
        Path("quick.toml").write_text(config.replace("samples = 600", "samples = 2000"))
        quick = " --config quick.toml --negatives backgrounds --views 8 --parts 6 --threads 1 --memory 4GB"
        for line in (
            "".join(re.findall(r"```sh\n(.*?)```", TUTORIAL, re.DOTALL)).replace("\\\n", "").splitlines()
        ):
            run(line.removeprefix("dpm3d ") + quick * line.startswith("dpm3d train"))
        yield folder


def mesh_in(folder):
    return dpm3d.load_meshes(folder / "part.ply", "z", "x")[0]


def assert_near(rotation, position, true_rotation, true_position):
    assert poses.angles_between(rotation, true_rotation) < 4
    assert np.linalg.norm(position - LENGTH * np.array(true_position)) < 0.03 * LENGTH * true_position[2]


def test_the_model_holds_its_size_and_views_at_two_elevations(folder):
    model = dpm3d.load(folder / "part.safetensors").model
    assert (model.length, model.elevations, len(model.views)) == (pytest.approx(LENGTH), [25, 55], 16)


def test_the_tutorial_recovers_the_pose(folder):
    best, names = dpm3d.load_dataset(folder / "poses.csv").pictures[0].objects[0], {}
    rotation = photograph(mesh_in(folder), *SHOTS[0])[1]
    assert_near(best.rotations[0], best.positions[0], rotation, SHOTS[0][1])
    np.testing.assert_allclose([*best.azimuths, *best.elevations, *best.rolls], SHOTS[0][0], atol=4)
    exec(re.search(r"```python\n(.*?)```", TUTORIAL, re.DOTALL)[1], names)
    centre = names["camera_from_mesh"] @ [*ORIGIN / 1000, 1]
    np.testing.assert_allclose(centre[:3], best.positions[0], atol=2e-4)


@pytest.mark.parametrize("options", [{}, {"fast": True}, {"coarse_to_fine": True}, {"main": True}], ids=str)
def test_every_search_recovers_a_pose_from_above(folder, options):
    pixels, rotation = photograph(mesh_in(folder), *SHOTS[1])
    best = dpm3d.load(folder / "part.safetensors").detect(pixels, camera=CAMERA, threads=1, **options)[0]
    assert_near(best.rotations[0], best.positions[0], rotation, SHOTS[1][1])


def test_without_a_camera_the_refiner_measures_the_angles_and_there_is_no_position(folder):
    detector = dpm3d.load(folder / "part.safetensors")
    found = dpm3d.Detections.concatenate(
        [detector.detect(photograph(mesh_in(folder), *shot)[0])[0] for shot in SHOTS]
    )
    true = np.array([angles for angles, _ in SHOTS])
    errors = np.array([found.elevations, found.rolls]) - true.T[1:]
    assert np.abs(errors).max() < 15 and (errors.std(axis=1) < true.T[1:].std(axis=1) / 2).all()
    assert np.isnan(found.positions).all() and np.isnan(found.rotations).all()


@pytest.mark.parametrize("camera", [CAMERA, None])
def test_matching_relates_two_tilted_photos(folder, camera):
    mesh, detector = mesh_in(folder), dpm3d.load(folder / "part.safetensors")
    photos = [(*photograph(mesh, *shot), shot[1]) for shot in SHOTS[:2]]
    matched = dpm3d.match(detector, *(pixels for pixels, *_ in photos), camera=camera)
    pairs = [opencv_pixels(mesh.vertices, *pose) for _, *pose in photos]
    assert epipolar_distances(matched.fundamental, *pairs).mean() < 2


def test_a_bop_scene_brings_its_camera_to_detect_and_eval(folder):
    mesh, scene = mesh_in(folder), folder / "bop" / "test" / "000002"
    (scene / "rgb").mkdir(parents=True)
    pixels, rotation = photograph(mesh, *SHOTS[2])
    Image.fromarray(pixels).save(scene / "rgb" / "000007.png")
    x1, y1, x2, y2 = box_around(opencv_pixels(mesh.vertices, rotation, SHOTS[2][1]))
    origin = 1000 * LENGTH * np.array(SHOTS[2][1]) - rotation @ ORIGIN
    for name, entry in {
        "camera": {"cam_K": MATRIX.ravel().tolist()},
        "gt": [{"obj_id": 3, "cam_R_m2c": rotation.ravel().tolist(), "cam_t_m2c": origin.tolist()}],
        "gt_info": [{"bbox_obj": [x1, y1, x2 - x1, y2 - y1], "visib_fract": 1}],
    }.items():
        (scene / f"scene_{name}.json").write_text(json.dumps({"7": entry}))
    sizes = mesh.extents * mesh.file_scale
    info = dict(
        zip(
            [f"{key}_{axis}" for key in ("min", "size") for axis in "xyz"],
            [*ORIGIN - sizes / 2, *sizes],
            strict=True,
        )
    )
    (folder / "bop" / "models").mkdir()
    (folder / "bop" / "models" / "models_info.json").write_text(json.dumps({"3": info}))

    errors = json.loads(run("eval bop part.safetensors --label obj_000003 --json"))["obj_000003"][
        "median_pose_errors"
    ]
    assert errors["rotation"] < 4 and errors["position"] < 3

    model = dpm3d.load("part.safetensors").model
    dpm3d.Detector(replace(model, label="obj_000003")).save("3.safetensors")
    run("detect 3.safetensors bop -o results.csv --format bop")
    row = next(csv.DictReader(Path("results.csv").read_text().splitlines()))
    assert (row["scene_id"], row["im_id"], row["obj_id"]) == ("2", "7", "3")
    assert poses.angles_between(np.array(row["R"].split(), float).reshape(3, 3), rotation) < 4
    np.testing.assert_allclose(np.array(row["t"].split(), float), origin, atol=10)
