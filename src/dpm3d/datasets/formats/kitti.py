"""KITTI's object benchmark, or a bare folder of its label or result files."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from dpm3d.arrays import Floats
from dpm3d.datasets.calibration_files import read_calibration
from dpm3d.datasets.dataset import Dataset, Picture
from dpm3d.datasets.layout import Layout
from dpm3d.datasets.reading import (
    files_with_suffix,
    parse_lines,
    read_head,
    read_ids,
    split_lists,
    splits_by_id,
)
from dpm3d.datasets.rows import (
    DONT_CARE,
    POSE_NAMES,
    PRECISION,
    Row,
    gather,
    number_text,
    parse_box,
    parse_label,
    parse_number,
    pose_row,
    stated_attributes,
)
from dpm3d.datasets.writing import as_word, lost_attributes, picture_ids, respelt_labels, write_folder
from dpm3d.structures import viewpoints
from dpm3d.structures.calibration import Calibration
from dpm3d.structures.objects import Objects

_UNKNOWN_ALPHA = -10
_UNKNOWN_POSITION = -1000
_HELD = ("score", "azimuth", "iscrowd", "truncated_share", "occlusion_level", *POSE_NAMES)
_LINE_START = re.compile(r"[^\s\d]\S*([ \t]+[-+]?[\d.]\S*){7}")


def recognises(path: Path) -> bool:
    if _label_folder(path) != path:
        return True
    files = files_with_suffix(path, ".txt")
    first = next(filter(None, map(read_head, files)), None)
    if first is None:  # results in which nothing was found
        return bool(files) and path.is_dir() and set(files) == set(path.glob("[!.]*"))
    return bool(_LINE_START.match(first))


def splits(path: Path) -> list[str]:
    return list(_split_lists(path))


def _split_lists(path: Path) -> dict[str, Path]:
    """KITTI's `test` lists the frames of `testing/`, whose labels are not public."""
    return {name: file for name, file in split_lists(path / "ImageSets").items() if name != "test"}


def read(path: Path, split: str | None) -> list[Picture]:
    labels = _label_folder(path)
    if split:
        files = [labels / f"{name}.txt" for name in read_ids(path / "ImageSets" / f"{split}.txt")]
    else:
        files = files_with_suffix(labels, ".txt")
    layout, splits_of = Layout(), splits_by_id(_split_lists(path))
    return [
        Picture(
            file.stem,
            layout.picture_of(file),
            gather(parse_lines(file, parse_line)),
            splits=splits_of[file.stem],
            calibration=calibration_for(file),
        )
        for file in files
    ]


def write(dataset: Dataset, folder: Path) -> list[str]:
    lines_of = {}
    for name, picture in zip(picture_ids(dataset), dataset, strict=True):
        objects = picture.objects
        lines_of[f"{name}.txt"] = list(
            map(
                _line,
                objects.labels,
                objects.boxes,
                stated_attributes(objects),
                _fields_3d(objects),
                strict=True,
            )
        )
    write_folder(folder, lines_of)
    rotations = np.concatenate([np.empty((0, 3, 3)), *(picture.objects.rotations for picture in dataset)])
    are_level = (
        len(rotations) and np.isfinite(rotations).any() and not (np.abs(rotations[:, 1, 2] + 1) > 1e-6).any()
    )
    lost = lost_attributes(dataset, (*_HELD, "elevation", "roll") if are_level else _HELD)
    if any((picture.objects.crowd & ~picture.objects.labelled(DONT_CARE)).any() for picture in dataset):
        lost.append(f"the labels of crowd regions (written as {DONT_CARE})")
    return lost + respelt_labels(dataset)


def _label_folder(path: Path) -> Path:
    return next((folder for folder in (path / "training/label_2", path / "label_2") if folder.is_dir()), path)


def calibration_for(label_file: Path) -> Calibration | None:
    file = label_file.parent.parent / "calib" / label_file.name
    return read_calibration(file) if file.is_file() else None


def parse_line(line: str) -> Row:
    label, *values = line.split()
    if len(values) not in (14, 15):
        raise ValueError(f"a KITTI line has 15 fields, or 16 with a score, not {len(values) + 1}")
    alpha = parse_number(values[2], "alpha")
    solid = _parse_3d([parse_number(value, "a 3D field") for value in values[7:14]])
    return {
        **parse_label(label),
        **solid,
        "boxes": parse_box(values[3:7]),
        "truncations": max(parse_number(values[0], "the truncation"), 0),
        "occlusions": max(parse_number(values[1], "the occlusion"), 0),
        "azimuths": solid.get("azimuths", math.nan) if alpha == _UNKNOWN_ALPHA else math.degrees(alpha) - 90,
        "scores": parse_number(values[14], "the score") if values[14:] else math.nan,
    }


def _parse_3d(numbers: list[float]) -> Row:
    """KITTI places the middle of the box's bottom, and turns the object about the camera's y axis."""
    height, width, length, x, y, z, heading = numbers
    if min(height, width, length) <= 0:
        return {}
    row: Row = {"dimensions": [length, width, height]}
    if z == _UNKNOWN_POSITION:
        return row
    position, cos, sin = np.array([x, y - height / 2, z]), math.cos(heading), math.sin(heading)
    if heading == _UNKNOWN_ALPHA:
        return row | {"positions": position}
    return row | pose_row(np.array([[cos, sin, 0], [0, 0, -1], [-sin, cos, 0]]), position)


def _fields_3d(objects: Objects) -> Floats:
    """(N, 7): height, width, length, x, y, z and rotation_y."""
    bottoms = objects.positions + objects.dimensions[:, 2:] * (0, 0.5, 0)
    headings = np.arctan2(-objects.rotations[:, 2, 0], objects.rotations[:, 0, 0])
    fields = np.column_stack([objects.dimensions[:, ::-1], bottoms, headings]).round(PRECISION) + 0
    return np.where(np.isfinite(fields), fields, [-1] * 3 + [_UNKNOWN_POSITION] * 3 + [_UNKNOWN_ALPHA])


def _line(label: str, box: Floats, stated: dict[str, Any], fields_3d: Floats) -> str:
    alpha: float = _UNKNOWN_ALPHA
    if "azimuth" in stated:
        alpha = math.radians(viewpoints.difference(stated["azimuth"], -90).item())
    numbers = [stated.get("truncated_share", 0), stated.get("occlusion_level", 0), alpha, *box, *fields_3d]
    score = [number_text(stated["score"])] if "score" in stated else []
    kind = DONT_CARE if "iscrowd" in stated else as_word(label)
    return " ".join([kind, *map(number_text, numbers), *score])
