"""CVAT's XML for images: `annotations.xml`, or the exported folder that holds it."""

import logging
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from dpm3d.datasets.dataset import Picture
from dpm3d.datasets.reading import error_context, files_with_suffix, locate_pictures, read_head, read_xml
from dpm3d.datasets.rows import (
    Row,
    gather,
    parse_attributes,
    parse_box,
    parse_label,
    parse_number,
    parse_size,
)
from dpm3d.errors import InputError
from dpm3d.structures import boxes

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
    if others := {shape.tag for shape in root.findall("image/*")} - {"box", "tag"}:
        log.warning("%s: only boxes are read, not: %s", file, ", ".join(sorted(others)))
    pictures = []
    for subset, images in _by_subset(root).items():
        if split in (None, subset):
            folder = locate_pictures(file, [image.get("name", "") for image in images], subset)
            pictures += [_parse_picture(file, image, folder) for image in images]
    return pictures


def _file(path: Path) -> Path:
    return path / "annotations.xml" if path.is_dir() else path


def _by_subset(root: Element) -> dict[str, list[Element]]:
    images: dict[str, list[Element]] = {}
    for image in root.findall("image"):
        images.setdefault(image.get("subset", ""), []).append(image)
    return images


def _parse_picture(file: Path, image: Element, folder: Path) -> Picture:
    with error_context(file, f"image {image.get('name') or image.get('id')!r}"):
        name = image.attrib["name"].replace("\\", "/")
        rows = [_parse_object(box) for box in image.findall("box")]
        return Picture(name, folder / name, gather(rows), parse_size(image.get("width"), image.get("height")))


def _parse_object(element: Element) -> Row:
    box = parse_box(element.attrib[name] for name in ("xtl", "ytl", "xbr", "ybr"))
    rotation = parse_number(element.get("rotation", 0), "the rotation")
    named = {child.get("name", ""): (child.text or "").strip() for child in element.findall("attribute")}
    return {
        **parse_label(element.get("label")),
        "boxes": _around_rotated(box, rotation) if rotation else box,
        **parse_attributes({"occlusion_level": element.get("occluded"), **named}),
    }


def _around_rotated(box: list[float], degrees: float) -> list[float]:
    """CVAT stores a rotated box as it was before turning about its centre."""
    cos, sin = np.abs([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    size = np.array([[cos, sin], [sin, cos]]) @ boxes.sizes(np.array(box))
    return list(boxes.from_centres(boxes.centres(np.array(box)), size))
