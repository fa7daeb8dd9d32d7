"""COCO JSON: one file, or a folder with a file per split."""

import json
from pathlib import Path
from typing import Any

from dpm3d.datasets.dataset import Dataset, Picture
from dpm3d.datasets.reading import error_context, locate_pictures, read_head, read_text
from dpm3d.datasets.rows import (
    Row,
    gather,
    parse_attributes,
    parse_corner_and_size,
    parse_label,
    parse_size,
    stated_attributes,
)
from dpm3d.datasets.writing import name_from
from dpm3d.errors import InputError
from dpm3d.io.files import atomic_write
from dpm3d.io.images import image_size
from dpm3d.structures import boxes


def recognises(path: Path) -> bool:
    return bool(split_files(path)) if path.is_dir() else path.suffix.lower() == ".json"


def splits(path: Path) -> list[str]:
    return list(split_files(path))


def read(path: Path, split: str | None) -> list[Picture]:
    pictures = []
    for file in _files(path, split):
        document = _read_json(file)
        if not isinstance(document, list):
            pictures += _pictures(file, document, file, document)
        elif document:
            raise InputError(f"{file}: a COCO result list has only ids; score it against its COCO truth")
    return pictures


def is_result_list(path: Path) -> bool:
    return path.is_file() and recognises(path) and read_head(path).startswith("[")


def read_result_list(path: Path, truth: Dataset) -> list[Picture]:
    """Results as pycocotools takes them: annotations alone, with ids that the truth's file explains."""
    truth_file, *others = _files(Path(truth.source), truth.split)
    if others:
        raise InputError(f"{truth.source}: name the split whose ids {path} uses")
    return _pictures(truth_file, _read_json(truth_file), path, {"annotations": _read_json(path)})


def write(dataset: Dataset, path: Path) -> list[str]:
    folder = path.parent.resolve()
    images = []
    annotations: list[dict[str, Any]] = []
    categories = {label.casefold(): {"id": at, "name": label} for at, label in enumerate(dataset.labels, 1)}
    for image_id, picture in enumerate(dataset, 1):
        images.append({"id": image_id, "file_name": name_from(folder, picture), **_size(picture)})
        objects = picture.objects
        for label, box, stated in zip(objects.labels, objects.boxes, stated_attributes(objects), strict=True):
            category = categories.setdefault(label.casefold(), {"id": len(categories) + 1, "name": label})
            ids = {"id": len(annotations) + 1, "image_id": image_id, "category_id": category["id"]}
            shape = {"bbox": [*box[:2], *boxes.sizes(box)], "area": float(boxes.areas(box))}
            annotations.append({**ids, **shape, **stated, "iscrowd": int("iscrowd" in stated)})
    document = {
        "info": {"description": "written by dpm3d"},
        "images": images,
        "categories": list(categories.values()),
        "annotations": annotations,
    }
    with atomic_write(path) as scratch:
        scratch.write_text(json.dumps(document), encoding="utf-8")
    return []


def split_files(folder: Path) -> dict[str, Path]:
    """As COCO and CVAT name them, or as Roboflow does."""
    official = {_split_name(file): file for file in sorted(folder.glob("annotations/instances_*.json"))}
    return official or {file.parent.name: file for file in sorted(folder.glob("*/_annotations.coco.json"))}


def _split_name(file: Path) -> str:
    return file.stem.removeprefix("instances_")


def _files(path: Path, split: str | None) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = split_files(path)
    return [files[split]] if split else list(files.values())


def _read_json(path: Path) -> Any:
    with error_context(path):
        return json.loads(read_text(path))


def _pictures(index_file: Path, index: Any, file: Path, document: Any) -> list[Picture]:
    """The annotations of `document` on the images and categories of `index`, often the same file."""
    with error_context(index_file):
        labels = {str(category["id"]): parse_label(category["name"]) for category in index["categories"]}
        images = {str(image["id"]): image for image in index["images"]}
        if len(images) != len(index["images"]) or len(labels) != len(index["categories"]):
            raise ValueError("two images or two categories share an id")
        names = [image["file_name"].replace("\\", "/") for image in images.values()]
        sizes = [parse_size(image.get("width"), image.get("height")) for image in images.values()]
        annotations = list(document.get("annotations", []))
    rows_of: dict[str, list[Row]] = {key: [] for key in images}
    for number, annotation in enumerate(annotations, 1):
        with error_context(file, f"annotation {number}"):
            _referenced(rows_of, annotation, "image_id").append(_parse_object(annotation, labels))
    folder = locate_pictures(index_file, names, _split_name(index_file))
    return [
        Picture(name, folder / name, gather(rows), size)
        for name, rows, size in zip(names, rows_of.values(), sizes, strict=True)
    ]


def _parse_object(annotation: Any, labels: dict[str, Row]) -> Row:
    return {
        **_referenced(labels, annotation, "category_id"),
        "boxes": parse_corner_and_size(annotation["bbox"]),
        **parse_attributes({**(annotation.get("attributes") or {}), **annotation}),
    }


def _referenced(by_id: dict[str, Any], annotation: Any, key: str) -> Any:
    if str(annotation[key]) not in by_id:
        raise ValueError(f"its {key}, {annotation[key]}, is not listed")
    return by_id[str(annotation[key])]


def _size(picture: Picture) -> dict[str, int]:
    size = picture.size
    if size is None and picture.path and picture.path.is_file():
        size = image_size(picture.path)
    return {"width": size[0], "height": size[1]} if size else {}
