import json

import numpy as np
import pytest

from dpm3d import InputError
from dpm3d.datasets.calibration_files import as_calibration
from dpm3d.structures.calibration import Calibration, Intrinsics
from support.posed_photos import BARREL, CAMERA, MATRIX, SIZE, write_opencv_calibration

EXPECTED = Intrinsics(250, 255, 118.5, 92.5)
FLAT = MATRIX.ravel().tolist()
FILES = {
    "bop": json.dumps({"fx": 250, "fy": 255, "cx": 118, "cy": 92, "depth_scale": 1}),
    "bop scene": json.dumps({"3": {"cam_K": FLAT}, "17": {"cam_K": FLAT, "depth_scale": 1}}),
    "python": json.dumps({"mtx": MATRIX.tolist(), "dist": [[0, 0, 0, 0, 0]]}),
    "ros": f"camera_matrix:\n  rows: 3\n  cols: 3\n  data: {FLAT}\ndistortion_model: plumb_bob\n",
    "ros topic": f"---\ndistortion_model: plumb_bob\nd: []\nk: {FLAT}\n---\n",
    "savetxt": "2.5e+02 0 1.18e+02\r\n0 255 92\r\n0 0 1\r\n",
    "kitti": "P0: 1 0 0 0 0 1 0 0 0 0 1 0\nP2: 250 0 118 0 0 255 92 0 0 0 1 0\n",
    "kitti raw": "calib_time: 09-Jan-2012 13:57:47\nP_rect_02: 250 0 118 0 0 255 92 0 0 0 1 0\n",
}


@pytest.mark.parametrize(
    "camera", [CAMERA, MATRIX, "250,255,118,92", " 250, 255, 118, 92", "(250 255 118 92)"]
)
def test_numbers(camera):
    assert as_calibration(camera) == Calibration(EXPECTED)


@pytest.mark.parametrize("ending", ["yaml", "xml", "json"])
def test_what_opencv_writes(tmp_path, ending):
    read = as_calibration(write_opencv_calibration(tmp_path / f"camera.{ending}"))
    assert read == Calibration(EXPECTED, tuple(BARREL), size=SIZE)


@pytest.mark.parametrize("kind", FILES)
def test_other_files(tmp_path, kind):
    (tmp_path / "camera").write_text(FILES[kind], "utf-8-sig")
    assert as_calibration(str(tmp_path / "camera")) == Calibration(EXPECTED)


def test_kittis_offset_reproduces_its_projection(tmp_path):
    projection = np.c_[MATRIX, [45.7, -0.3, 0.005]]
    (tmp_path / "a.txt").write_text(f"P2: {' '.join(map(str, projection.ravel()))}")
    read, (u, v, w) = as_calibration(tmp_path / "a.txt"), projection @ [2, 1, 9, 1]
    np.testing.assert_allclose(
        read.intrinsics.project(np.add([2, 1, 9], read.offset)), [u / w + 0.5, v / w + 0.5]
    )


@pytest.mark.parametrize(
    ("camera", "message"),
    [
        ("700,700,320", "four numbers.*3 were given"),
        ("", "four numbers"),
        ((0.9, 1.2, 0.5, 0.5), "in pixels"),
        ((np.nan, 1, 1, 1), "finite"),
        (MATRIX.T, "rows fx 0 cx"),
        ("absent.yaml", "absent.yaml: no such file"),
    ],
)
def test_bad_numbers_are_refused(camera, message):
    with pytest.raises(InputError, match=message):
        as_calibration(camera)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no camera"),
        ("name: left", "no camera"),
        ("a: [", "not a calibration file"),
        ("P2: 1 2 3", "12 numbers"),
        (f"K: {FLAT}\nD: [0.1, 0.2, 0.3]", "not 3"),
        (f"K: {FLAT}\ndistortion_model: equidistant", "fisheye"),
        ("K: &a [*a]", "not a calibration file|more numbers"),
        (json.dumps({"0": {"cam_K": FLAT}, "1": {"cam_K": [300, *FLAT[1:]]}}), "different cameras"),
    ],
)
def test_bad_files_are_named(tmp_path, text, message):
    (tmp_path / "camera.yaml").write_text(text)
    with pytest.raises(InputError, match=f"camera.yaml: .*({message})"):
        as_calibration(tmp_path / "camera.yaml")
