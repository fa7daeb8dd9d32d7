"""PASCAL3D+: a MATLAB file per picture and class."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dpm3d.datasets.dataset import Picture
from dpm3d.datasets.formats.voc import parse_voc_box
from dpm3d.datasets.layout import Layout
from dpm3d.datasets.reading import (
    check_annotation_file,
    error_context,
    files_with_suffix,
    read_ids,
    split_lists,
    splits_by_id,
)
from dpm3d.datasets.rows import Row, gather, parse_number
from dpm3d.io.mat_file import read_variables
from dpm3d.structures.objects import Objects

_VOC = "PASCAL/VOCdevkit/VOC2012"


def recognises(path: Path) -> bool:
    return bool(_class_folders(path, "pascal") or _class_folders(path, "imagenet"))


def splits(path: Path) -> list[str]:
    from_voc = [name for name in split_lists(path / _VOC / "ImageSets/Main") if name != "test"]
    return from_voc + [f"imagenet_{name}" for name in ("train", "val") if _imagenet_lists(path, name)]


def read(path: Path, split: str | None) -> list[Picture]:
    if split is None:
        splits_of = splits_by_id(split_lists(path / _VOC / "ImageSets/Main"))
        for name in ("train", "val"):
            for file in _imagenet_lists(path, name):
                splits_of.update(splits_by_id({f"imagenet_{name}": file}))
        pictures = _read_source(path, "pascal") | _read_source(path, "imagenet")
        return [replace(picture, splits=splits_of[name]) for name, picture in pictures.items()]
    if split.startswith("imagenet_"):
        lists = _imagenet_lists(path, split.removeprefix("imagenet_"))
        return list(
            _read_source(path, "imagenet", {name for file in lists for name in read_ids(file)}).values()
        )
    # The benchmark scores all of VOC's pictures, and those without any of its classes have no file.
    ids = read_ids(path / _VOC / "ImageSets/Main" / f"{split}.txt")
    labelled = _read_source(path, "pascal", set(ids))
    return [labelled.get(name) or Picture(name, path / _VOC / "JPEGImages" / f"{name}.jpg") for name in ids]


def _class_folders(path: Path, source: str) -> list[Path]:
    return sorted(folder for folder in path.glob(f"Annotations/*_{source}") if folder.is_dir())


def _imagenet_lists(path: Path, split: str) -> list[Path]:
    return sorted(path.glob(f"Image_sets/*_imagenet_{split}.txt"))


def _read_source(path: Path, source: str, wanted: set[str] | None = None) -> dict[str, Picture]:
    """A picture has a file in the folder of each class that it shows, with that class's viewpoints."""
    folders = _class_folders(path, source)
    layout = Layout()
    files = [file for folder in folders for file in files_with_suffix(folder, ".mat")]
    files = [file for file in files if wanted is None or file.stem in wanted]
    for file in files:
        check_annotation_file(file)
    pictures: dict[str, Picture] = {}
    with closing(read_variables(files, "record")) as records:
        for file in files:
            with error_context(file, "as a MATLAB file"):
                objects = _parse_record(next(records), file.parent.name.removesuffix(f"_{source}"))
            known = pictures.get(file.stem, Picture(file.stem))
            joined = Objects.concatenate([known.objects, objects])
            pictures[file.stem] = Picture(file.stem, known.path or layout.picture_of(file), joined)
    return pictures


def _parse_record(record: dict[str, Any], label: str) -> Objects:
    entries = [record["objects"]] if isinstance(record["objects"], dict) else record["objects"]
    return gather([_parse_object(entry) for entry in entries if entry["class"] == label])


def _parse_object(entry: dict[str, Any]) -> Row:
    row = {
        "labels": entry["class"],
        "boxes": parse_voc_box(entry["bbox"]),
        "difficult": bool(np.any(entry.get("difficult"))),
        "truncations": float(np.any(entry.get("truncated"))),
    }
    view = entry.get("viewpoint")
    if isinstance(view, dict):
        fitted = "" if np.any(view.get("distance")) else "_coarse"
        for name, column in (("azimuth", "azimuths"), ("elevation", "elevations")):
            if np.size(angle := view.get(name + fitted, [])):
                row[column] = parse_number(angle, name)
        if not fitted and np.size(theta := view.get("theta", [])):
            row["rolls"] = -parse_number(theta, "theta")
    return row
