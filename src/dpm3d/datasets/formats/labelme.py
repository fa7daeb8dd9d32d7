"""LabelMe: a JSON file per picture, as AnyLabeling and X-AnyLabeling write too."""

import logging
import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dpm3d.datasets.dataset import Picture
from dpm3d.datasets.layout import Layout, files_below, split_in, warn_of_unlabelled
from dpm3d.datasets.reading import error_context, read_head, read_json
from dpm3d.datasets.rows import (
    Row,
    box_around,
    coarse_view,
    gather,
    parse_attributes,
    parse_label,
    parse_size,
)

_WITHOUT_AREA = ("point", "points", "line", "linestrip")
_log = logging.getLogger(__name__)


def recognises(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() == ".json" and '"shapes"' in read_head(path)


def lies_below(path: Path) -> bool:
    return any(_files(path))


def splits(path: Path) -> list[str]:
    return sorted({_split(file, path) for file in _files(path)} - {""})


def read(path: Path, split: str | None) -> list[Picture]:
    layout, unread = Layout(), Counter[str]()
    files = [file for file in _files(path) if split in (None, _split(file, path))]
    pictures = [_read_picture(file, path, layout, unread) for file in files]
    if unread:
        _log.warning("%s: shapes without an area are not read: %s", path, ", ".join(sorted(unread)))
    if path.is_dir() and not split:
        warn_of_unlabelled(path, (picture.path for picture in pictures), "JSON")
    return pictures


def _files(path: Path) -> Iterator[Path]:
    return filter(recognises, files_below(path, ".json") if path.is_dir() else [path])


def _split(file: Path, root: Path) -> str:
    return split_in(file.relative_to(root).parent.parts)


def _read_picture(file: Path, root: Path, layout: Layout, unread: Counter[str]) -> Picture:
    document = read_json(file)
    with error_context(file):
        shapes = list(document["shapes"])
        stated = (document.get("imagePath") or file.stem).replace("\\", "/")
        size = parse_size(document.get("imageWidth"), document.get("imageHeight"))
    objects: dict[object, Row] = {}
    for number, shape in enumerate(shapes, 1):
        with error_context(file, f"shape {number}"):
            if (kind := shape.get("shape_type")) in _WITHOUT_AREA:
                unread[kind] += 1
                continue
            row = _parse_object(shape)
            # Polygons of one label and group are the visible pieces of one object.
            is_piece = kind == "polygon" and shape.get("group_id") is not None
            whole = objects.setdefault((row["labels"], shape["group_id"]) if is_piece else number, row)
            whole["boxes"] = box_around([*whole["boxes"], *row["boxes"]])
    path = layout.picture_of(file, stated) or file.parent / stated
    name = file.relative_to(root).with_name(path.name).as_posix() if root.is_dir() else path.name
    split = _split(file, root)
    return Picture(name, path, gather(list(objects.values())), size, (split,) if split else ())


def _parse_object(shape: dict[str, Any]) -> Row:
    points = shape["points"]
    if shape.get("shape_type") == "circle":
        (x, y), radius = points[0], math.dist(*points)
        points = [(x - radius, y - radius), (x + radius, y + radius)]
    flags = shape.get("flags") or {}
    return {
        **parse_label(shape["label"]),
        "boxes": box_around(value for x, y in points for value in (x, y)),
        **next(filter(None, (coarse_view(name) for name in flags if flags[name])), {}),
        **parse_attributes({**shape, **flags, **(shape.get("attributes") or {})}),
    }
