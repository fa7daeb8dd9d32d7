"""A camera as users give it: four numbers, or a calibration file of KITTI, BOP, OpenCV or ROS."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dpm3d.arrays import Floats
from dpm3d.datasets.reading import error_context, read_json, read_text, read_xml
from dpm3d.datasets.rows import parse_number, parse_size
from dpm3d.errors import InputError
from dpm3d.io.files import PathLike, check_size
from dpm3d.limits import MAX_CALIBRATION_BYTES
from dpm3d.structures.calibration import Calibration, Intrinsics

type CameraLike = Calibration | PathLike | ArrayLike

_MATRIX_KEYS = ("cameramatrix", "camk", "k", "mtx", "intrinsicmatrix", "intrinsics")
_DISTORTION_KEYS = ("distortioncoefficients", "distcoeffs", "distcoeff", "distortion", "dist", "d")
_KITTI_LINE = re.compile(r"^\s*(?:P2|P_rect_02)\b:?(.*)", re.MULTILINE)
_NUMBER_LIST = re.compile(r"[-+\d\s.,e()\[\]]*")
_MAX_VALUES = 100


def as_calibration(camera: CameraLike) -> Calibration:
    """From fx, fy, cx and cy, a 3 × 3 matrix or a file. All count pixels as OpenCV does."""
    if isinstance(camera, Calibration):
        return camera
    if isinstance(camera, str | os.PathLike):
        if Path(camera).is_file() or not _NUMBER_LIST.fullmatch(str(camera)):
            return read_calibration(Path(camera))
        camera = re.findall(r"[^\s,()\[\]]+", str(camera))
    try:
        numbers = np.asarray(camera, float).ravel()
        if len(numbers) not in (4, 9):
            raise ValueError(f"{len(numbers)} were given")
        return Calibration(_intrinsics(numbers))
    except (ValueError, TypeError) as error:
        raise InputError(f"a camera is four numbers, fx,fy,cx,cy, or a calibration file: {error}") from error


def read_calibration(path: Path) -> Calibration:
    if path.is_file():
        check_size(path, MAX_CALIBRATION_BYTES, "a calibration file")
    text = read_text(path).strip()
    with error_context(path):
        if line := _KITTI_LINE.search(text):
            return _from_projection(_numbers(line[1]))
        if text and _NUMBER_LIST.fullmatch(text):
            return calibration_of({"K": text})
        if text.startswith("<"):
            return calibration_of({each.tag: each.findtext("data", each.text) for each in read_xml(path)})
        document = read_json(path) if text.startswith("{") else _parse_yaml(text)
        is_by_picture = isinstance(document, dict) and document and all(map(str.isdigit, document))
        cameras = {calibration_of(each) for each in (document.values() if is_by_picture else [document])}
        if len(cameras) > 1:
            raise ValueError(
                "its pictures have different cameras; give the data set itself, without --camera"
            )
        return cameras.pop()


def calibration_of(document: Any) -> Calibration:
    """From a file's named values."""
    named = {re.sub(r"[\W_]", "", key.lower()): value for key, value in _entries(document)}
    matrix = next((named[key] for key in _MATRIX_KEYS if key in named), None)
    if matrix is None and not {"fx", "fy", "cx", "cy"} <= named.keys():
        raise ValueError(
            "no camera is in it; expected camera_matrix, cam_K, KITTI's P2, or fx, fy, cx and cy"
        )
    model = str(named.get("distortionmodel", "plumb_bob"))
    if model not in ("plumb_bob", "rational_polynomial", "") or str(named.get("fisheyemodel", 0)) != "0":
        raise ValueError("only OpenCV's standard lens model is supported; undistort fisheye pictures first")
    distortion = _numbers(next((named[key] for key in _DISTORTION_KEYS if key in named), []))
    return _checked(
        _intrinsics(_numbers([named[key] for key in ("fx", "fy", "cx", "cy")] if matrix is None else matrix)),
        distortion=tuple(distortion.tolist()) if distortion.any() else (),
        size=parse_size(*(named.get(f"image{side}", named.get(side)) for side in ("width", "height"))),
    )


def _entries(document: Any) -> Iterable[tuple[str, Any]]:
    return document.items() if isinstance(document, Mapping) else ()


def _parse_yaml(text: str) -> Any:
    """Every value stays text, whatever its tag. OpenCV's first line is not YAML, and ROS ends with a rule."""
    import yaml  # slow to import

    try:
        return yaml.load(text.removeprefix("%YAML:1.0").removesuffix("---"), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ValueError(f"not a calibration file that dpm3d knows: {error}") from error


def _numbers(value: Any) -> Floats:
    """Of a text, nested lists or an OpenCV matrix."""
    pending, numbers = [value.get("data") if isinstance(value, Mapping) else value], list[float]()
    for item in pending:
        if len(pending) > _MAX_VALUES:
            raise ValueError("it has far more numbers than a camera has")
        if isinstance(item, list):
            pending += item
        else:
            numbers += map(parse_number, re.findall(r"[^\s,\[\]]+", str(item)))
    return np.array(numbers)


def _intrinsics(numbers: Floats) -> Intrinsics:
    if len(numbers) == 4:
        numbers = np.array([numbers[0], 0, numbers[2], 0, numbers[1], numbers[3], 0, 0, 1])
    if len(numbers) != 9 or not np.allclose(numbers[[3, 6, 7, 8]], [0, 0, 0, 1]):
        raise ValueError("a camera matrix has the rows fx 0 cx, 0 fy cy and 0 0 1")
    return Intrinsics.from_opencv(numbers)


def _from_projection(numbers: Floats) -> Calibration:
    if len(numbers) != 12:
        raise ValueError(f"P2 must have 12 numbers, not {len(numbers)}")
    matrix, column = numbers.reshape(3, 4)[:, :3], numbers[3::4]
    return _checked(_intrinsics(matrix.ravel()), offset=tuple(np.linalg.solve(matrix, column).tolist()))


def _checked(intrinsics: Intrinsics, **others: Any) -> Calibration:
    try:
        return Calibration(intrinsics, **others)
    except InputError as error:  # so that `error_context` adds the file's name
        raise ValueError(str(error)) from error
