"""COCO JSON: one file, or a folder with a file per split."""

import itertools
import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from dpm3d.datasets.dataset import CocoIds, Dataset, Picture, join_splits
from dpm3d.datasets.formats.other_tools import refuse_if_known
from dpm3d.datasets.layout import Layout, files_by_split, split_named_by
from dpm3d.datasets.reading import error_context, read_head, read_json
from dpm3d.datasets.rows import (
    Row,
    box_around,
    box_around_rotated,
    gather,
    parse_attributes,
    parse_corner_and_size,
    parse_label,
    parse_size,
    stated_attributes,
)
from dpm3d.datasets.writing import name_from, video_position
from dpm3d.errors import InputError
from dpm3d.io.files import atomic_write
from dpm3d.io.images import image_size
from dpm3d.structures import boxes
from dpm3d.structures.objects import Objects

_SECTIONS = ('"info"', '"licenses"', '"images"', '"categories"', '"image_id"')
_log = logging.getLogger(__name__)


def recognises(path: Path) -> bool:
    return bool(_exported_files(path)) if path.is_dir() else path.suffix.lower() == ".json"


def splits(path: Path) -> list[str]:
    return [name for name in split_files(path) if name]


def read(path: Path, split: str | None) -> list[Picture]:
    files = split_files(path) or {"": path}
    return join_splits(
        {name: _read_file(file, name) for name, file in files.items() if split in (None, name)}
    )


def is_result_list(path: Path) -> bool:
    head = read_head(path) if path.is_file() and recognises(path) else ""
    return head.startswith("[") and ('"image_id"' in head or "{" not in head)


def read_result_list(path: Path, truth: Dataset) -> list[Picture]:
    """Results as pycocotools takes them: annotations alone, with ids that the truth explains."""
    if (ids := _shared_ids(truth)) is None:
        raise InputError(f"{truth.source}: name the split whose ids {path} uses")
    images, categories = ids
    labels = {str(number): parse_label(name) for number, name in categories.items()}
    objects = _objects(path, read_json(path), images, labels)
    return [replace(picture, objects=own) for picture, own in zip(truth, objects, strict=True)]


def write(dataset: Dataset, path: Path) -> list[str]:
    _write_json(_document(dataset, path.parent.resolve()), path)
    return []


def write_result_list(dataset: Dataset, path: Path) -> list[str]:
    if _shared_ids(dataset) is None:
        raise InputError(f"{path}: a COCO result list needs the ids of one COCO file; give that as the input")
    _write_json(_document(dataset, path.parent.resolve())["annotations"], path)
    return []


def _write_json(content: object, path: Path) -> None:
    with atomic_write(path) as scratch:
        scratch.write_text(json.dumps(content), encoding="utf-8")


def _document(dataset: Dataset, folder: Path) -> dict[str, Any]:
    image_ids, known = _shared_ids(dataset) or (list(range(1, len(dataset) + 1)), {})
    categories = {name.casefold(): {"id": number, "name": name} for number, name in known.items()}
    new_ids = itertools.count(max((own for own in known if isinstance(own, int)), default=0) + 1)
    for label in itertools.chain(dataset.labels, *(picture.objects.labels for picture in dataset)):
        if label.casefold() not in categories:
            categories[label.casefold()] = {"id": next(new_ids), "name": label}
    images = []
    annotations: list[dict[str, Any]] = []
    for image_id, picture in zip(image_ids, dataset, strict=True):
        image = {"id": image_id, "file_name": name_from(folder, picture), **_size(picture)}
        images.append(image | video_position(picture))
        objects = picture.objects
        for label, box, stated in zip(objects.labels, objects.boxes, stated_attributes(objects), strict=True):
            category = categories[label.casefold()]
            ids = {"id": len(annotations) + 1, "image_id": image_id, "category_id": category["id"]}
            shape = {"bbox": [*box[:2], *boxes.sizes(box)], "area": float(boxes.areas(box))}
            annotations.append({**ids, **shape, **stated, "iscrowd": int("iscrowd" in stated)})
    return {
        "info": {"description": "written by dpm3d"},
        "images": images,
        "categories": list(categories.values()),
        "annotations": annotations,
    }


def _shared_ids(dataset: Dataset) -> tuple[list[int | str], dict[int | str, str]] | None:
    """The image and category ids that the pictures came with, unless some have none or they clash."""
    ids = [picture.coco_ids for picture in dataset if picture.coco_ids]
    images = [own.image for own in ids]
    if len(set(images)) < len(dataset) or any(own.categories != ids[0].categories for own in ids):
        return None
    return images, dict(ids[0].categories) if ids else {}


def split_files(folder: Path) -> dict[str, Path]:
    """The file of each split, or the one for all pictures under ""."""
    return _exported_files(folder) or files_by_split(folder, ".json", _looks_like_coco)


def _exported_files(folder: Path) -> dict[str, Path]:
    """As COCO and CVAT name them, or as Roboflow does."""
    official = {_split_name(file): file for file in sorted(folder.glob("annotations/instances_*.json"))}
    return official or {file.parent.name: file for file in sorted(folder.glob("*/_annotations.coco.json"))}


def _looks_like_coco(file: Path) -> bool:
    return file.is_file() and any(section in read_head(file) for section in _SECTIONS)


def _split_name(file: Path) -> str:
    return file.stem.removeprefix("instances_")


def _read_file(file: Path, split: str) -> list[Picture]:
    document = read_json(file)
    if document == []:
        return []
    if not isinstance(document, dict) or "images" not in document:
        refuse_if_known(file)
        if is_result_list(file):
            raise InputError(f"{file}: a COCO result list has only ids; score it against its COCO truth")
        raise InputError(
            f"{file}: is not COCO's JSON, which lists 'images', nor LabelMe's; export it as COCO"
        )
    with error_context(file):
        images, listed = document["images"], document["categories"]
        labels = {str(category["id"]): parse_label(category["name"]) for category in listed}
        if len({str(image["id"]) for image in images}) != len(images) or len(labels) != len(listed):
            raise ValueError("two images or two categories share an id")
        categories = {_parse_id(own["id"]): labels[str(own["id"])]["labels"] for own in listed}
        ids = [CocoIds(_parse_id(image["id"]), categories) for image in images]
        names = [image["file_name"].replace("\\", "/") for image in images]
        sizes = [parse_size(image.get("width"), image.get("height")) for image in images]
        annotations = list(document.get("annotations", []))
    objects = _objects(file, annotations, [own.image for own in ids], labels)
    paths = Layout().pictures(file.parent, names, split or split_named_by(file) or _split_name(file))
    return [
        Picture(name, path, own, size, coco_ids=own_ids)
        for name, path, own, size, own_ids in zip(names, paths, objects, sizes, ids, strict=True)
    ]


def _parse_id(value: object) -> int | str:
    return value if isinstance(value, int) else str(value)


def _objects(
    file: Path, annotations: list[Any], images: list[int | str], labels: dict[str, Row]
) -> list[Objects]:
    """The objects of each image."""
    rows_of: dict[str, list[Row]] = {str(image): [] for image in images}
    shapeless = []
    for number, annotation in enumerate(annotations, 1):
        with error_context(file, f"annotation {number}"):
            if box := _parse_box(annotation):
                row = {**_referenced(labels, annotation, "category_id"), **_parse_attributes(annotation)}
                _referenced(rows_of, annotation, "image_id").append({**row, "boxes": box})
            else:
                shapeless.append(number)
    if shapeless:
        message = "%s: %d annotations have neither a box nor a polygon and are left out, such as number %d"
        _log.warning(message, file, len(shapeless), shapeless[0])
    return [gather(rows) for rows in rows_of.values()]


def _parse_box(annotation: Any) -> list[float] | None:
    stated, outline = annotation.get("bbox") or [], annotation.get("segmentation")
    if not any(stated) and isinstance(outline, list) and any(outline):
        return box_around(itertools.chain(*outline) if isinstance(outline[0], list) else outline)
    rotation = (annotation.get("attributes") or {}).get("rotation")
    return box_around_rotated(parse_corner_and_size(stated), rotation) if stated else None


def _parse_attributes(annotation: Any) -> Row:
    attributes = annotation.get("attributes") or {}
    # CVAT, known by its `occluded`, writes iscrowd=1 on every mask only to say that it is run-length coded.
    is_cvat_mask = "occluded" in attributes and isinstance(annotation.get("segmentation"), dict)
    overrides = {"iscrowd": attributes.get("iscrowd")} if is_cvat_mask else {}
    return parse_attributes({**attributes, **annotation, **overrides})


def _referenced(by_id: dict[str, Any], annotation: Any, key: str) -> Any:
    if str(annotation[key]) not in by_id:
        raise ValueError(f"its {key}, {annotation[key]}, is not listed")
    return by_id[str(annotation[key])]


def _size(picture: Picture) -> dict[str, int]:
    size = picture.size
    if size is None and picture.path and picture.path.is_file():
        size = image_size(picture.path)
    return {"width": size[0], "height": size[1]} if size else {}
