"""PASCAL VOC 2007 to 2012, and the same XML as labelling tools leave it beside the pictures."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

from dpm3d.datasets.dataset import Picture
from dpm3d.datasets.layout import (
    Layout,
    files_below,
    label_folders,
    split_folders,
    split_in,
    warn_of_unlabelled,
)
from dpm3d.datasets.reading import (
    error_context,
    files_with_suffix,
    read_head,
    read_ids,
    read_xml,
    split_lists,
    splits_by_id,
)
from dpm3d.datasets.rows import (
    Row,
    box_around_rotated,
    coarse_view,
    gather,
    parse_attributes,
    parse_box,
    parse_label,
    parse_number,
    parse_size,
)
from dpm3d.errors import InputError


def parse_voc_box(values: Iterable[object]) -> list[float]:
    """VOC counts pixels from 1 and includes both corners. Tools that count from 0 write 0 at the edge."""
    xmin, ymin, xmax, ymax = parse_box(values)
    return [*(low - 1 if low >= 1 else min(low, 0) for low in (xmin, ymin)), xmax, ymax]


def find_root(path: Path) -> Path:
    """The folder that holds `Annotations`: this one, or the one year inside a `VOCdevkit`."""
    years = [*path.glob("VOC*/Annotations"), *path.glob("VOCdevkit/VOC*/Annotations")]
    if len(years) > 1:
        raise InputError(f"{path}: holds several years of VOC; name one, such as {max(years).parent}")
    return years[0].parent if years else path


def annotation_folder(path: Path) -> Path:
    root = find_root(path)
    return next((folder for folder in label_folders(root) if folder.name.casefold() == "annotations"), root)


def read_each(
    path: Path, suffix: str, split: str | None, read_file: Callable[[Path, Layout], Picture]
) -> list[Picture]:
    """One split's pictures, or all. Splits are the lists in `ImageSets`, or else folders such as `train`."""
    files, lists, layout = _files_by_id(path, suffix), _split_lists(path), Layout()
    if lists and split:
        folder = annotation_folder(path)
        files = {name: files.get(name, folder / f"{name}{suffix}") for name in read_ids(lists[split])}
    elif split:
        files = {name: file for name, file in files.items() if _folder_split(name) == (split,)}
    splits_of = splits_by_id(lists).__getitem__ if lists else _folder_split
    return [
        replace(read_file(file, layout), name=name, splits=splits_of(name)) for name, file in files.items()
    ]


def recognises(path: Path) -> bool:
    folders = (annotation_folder(path), *split_folders(path))
    return any(_is_voc(file) for folder in folders for file in files_with_suffix(folder, ".xml"))


def lies_below(path: Path) -> bool:
    return any(map(_is_voc, files_below(path, ".xml")))


def splits(path: Path) -> list[str]:
    """The splits that have labels, which the test lists of 2008 and later do not."""
    labelled = _files_by_id(path, ".xml") or _files_by_id(path, ".txt")
    if lists := _split_lists(path):
        return [name for name, file in lists.items() if name != "test" or labelled.keys() & read_ids(file)]
    return sorted({split for name in labelled for split in _folder_split(name)})


def read(path: Path, split: str | None) -> list[Picture]:
    pictures = read_each(path, ".xml", split, _read_picture)
    if path.is_dir() and not split and not _split_lists(path):
        warn_of_unlabelled(path, (picture.path for picture in pictures), "XML")
    return pictures


def _is_voc(file: Path) -> bool:
    return "<annotation" in read_head(file)


def _files_by_id(path: Path, suffix: str) -> dict[str, Path]:
    if not path.is_dir():
        return {path.stem: path}
    folder = annotation_folder(path)
    files = files_below(folder, suffix)
    return {file.relative_to(folder).as_posix()[: -len(suffix)]: file for file in files}


def _folder_split(name: str) -> tuple[str, ...]:
    return (split,) if (split := split_in(name.split("/")[:-1])) else ()


def _split_lists(path: Path) -> dict[str, Path]:
    """VOC 2006 keeps them one folder higher."""
    root = find_root(path)
    return split_lists(root / "ImageSets/Main") or split_lists(root / "ImageSets")


def _read_picture(file: Path, layout: Layout) -> Picture:
    root = read_xml(file)
    rows = []
    for number, element in enumerate(root.findall("object"), 1):
        with error_context(file, f"object {number}"):
            rows.append(_parse_object(element))
    with error_context(file):
        if root.tag != "annotation":
            raise ValueError(f"a VOC file starts with <annotation>, not <{root.tag}>")
        size = parse_size(root.findtext("size/width"), root.findtext("size/height"))
    return Picture(
        file.stem, layout.picture_of(file, root.findtext("filename", "").strip()), gather(rows), size
    )


def _parse_object(element: Element) -> Row:
    texts = {child.tag: (child.text or "").strip() for child in element}
    from_cvat = {
        attribute.findtext("name", ""): attribute.findtext("value", "").strip()
        for attribute in element.findall("attributes/attribute")
    }
    stated = parse_attributes({"truncated_share": texts.get("truncated"), **texts, **from_cvat})
    pose = {} if "azimuths" in stated else coarse_view(texts.get("pose", ""))
    box = box_around_rotated(_parse_box(element), from_cvat.get("rotation"))
    return {**parse_label(texts.get("name")), "boxes": box, **pose, **stated}


def _parse_box(element: Element) -> list[float]:
    if turned := {child.tag: child.text for child in element.findall("robndbox/*")}:  # roLabelImg's
        x, y, width, height = parse_box(turned[name] for name in ("cx", "cy", "w", "h"))
        degrees = math.degrees(parse_number(turned["angle"], "the angle"))
        return box_around_rotated([x - width / 2, y - height / 2, x + width / 2, y + height / 2], degrees)
    corners = {child.tag: child.text for child in element.findall("bndbox/*")}
    if not corners and element.find("polygon/pt") is not None:
        raise ValueError("this is LabelMe's XML, which is not read; export it as Pascal VOC or COCO")
    return parse_voc_box(corners[name] for name in ("xmin", "ymin", "xmax", "ymax"))
