"""CVAT's XML for images: `annotations.xml`, or the exported folder that holds it."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from dpm3d.datasets.dataset import Picture
from dpm3d.datasets.layout import Layout
from dpm3d.datasets.reading import error_context, files_with_suffix, read_head, read_xml
from dpm3d.datasets.rows import (
    Row,
    box_around,
    box_around_rotated,
    gather,
    parse_attributes,
    parse_box,
    parse_corner_and_size,
    parse_label,
    parse_size,
)
from dpm3d.errors import InputError

log = logging.getLogger(__name__)


def recognises(path: Path) -> bool:
    return any("<annotations" in read_head(file) for file in files_with_suffix(_file(path), ".xml"))


def splits(path: Path) -> list[str]:
    return sorted(_by_subset(read_xml(_file(path))).keys() - {""})


def read(path: Path, split: str | None) -> list[Picture]:
    file = _file(path)
    root = read_xml(file)
    if root.find("track") is not None:
        raise InputError(f"{file}: holds video tracks; export it as 'CVAT for images'")
    if others := {shape.tag for shape in root.findall("image/*")} - {*_OUTLINES, "tag"}:
        log.warning("%s: shapes without an area are not read: %s", file, ", ".join(sorted(others)))
    pictures: list[Picture] = []
    layout = Layout()
    for subset, images in _by_subset(root).items():
        if split in (None, subset):
            names = [image.get("name", "").replace("\\", "/") for image in images]
            paths = layout.pictures(file.parent, names, subset)
            pictures += map(partial(_parse_picture, file), images, paths, strict=True)
    return pictures


def _file(path: Path) -> Path:
    return path / "annotations.xml" if path.is_dir() else path


def _by_subset(root: Element) -> dict[str, list[Element]]:
    images: dict[str, list[Element]] = {}
    for image in root.findall("image"):
        images.setdefault(image.get("subset", ""), []).append(image)
    return images


def _parse_picture(file: Path, image: Element, path: Path) -> Picture:
    with error_context(file, f"image {image.get('name') or image.get('id')!r}"):
        name = image.attrib["name"].replace("\\", "/")
        objects = gather([_parse_object(shape) for shape in image if shape.tag in _OUTLINES])
        size = parse_size(image.get("width"), image.get("height"))
        return Picture(name, path, objects, size, (subset,) if (subset := image.get("subset")) else ())


def _parse_object(shape: Element) -> Row:
    box = _OUTLINES[shape.tag](shape.attrib)
    named = {child.get("name", ""): (child.text or "").strip() for child in shape.findall("attribute")}
    return {
        **parse_label(shape.get("label")),
        "boxes": box_around_rotated(box, shape.get("rotation"), is_ellipse=shape.tag == "ellipse"),
        **parse_attributes({"occlusion_level": shape.get("occluded"), **named}),
    }


def _ellipse_box(shape: dict[str, str]) -> list[float]:
    x, y, across, down = parse_box(shape[name] for name in ("cx", "cy", "rx", "ry"))
    return [x - across, y - down, x + across, y + down]


_CUBOID = [f"{axis}{corner}{face}" for face in "12" for corner in ("tl", "bl", "tr", "br") for axis in "xy"]
_OUTLINES: dict[str, Callable[[dict[str, str]], list[float]]] = {
    "box": lambda shape: parse_box(shape[name] for name in ("xtl", "ytl", "xbr", "ybr")),
    "polygon": lambda shape: box_around(shape["points"].replace(";", ",").split(",")),
    "mask": lambda shape: parse_corner_and_size(shape[name] for name in ("left", "top", "width", "height")),
    "cuboid": lambda shape: box_around(shape[name] for name in _CUBOID),
    "ellipse": _ellipse_box,
}
"""The box around each shape that has an area, before any rotation."""
