"""PASCAL VOC 2007 to 2012, and the same XML as labelling tools leave it beside the pictures."""

import logging
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element

from dpm3d.datasets.dataset import Picture
from dpm3d.datasets.reading import (
    error_context,
    files_with_suffix,
    pictures_by_stem,
    read_head,
    read_ids,
    read_xml,
    split_lists,
)
from dpm3d.datasets.rows import Row, coarse_view, gather, parse_attributes, parse_box, parse_label, parse_size
from dpm3d.errors import InputError

log = logging.getLogger(__name__)


def parse_voc_box(values: Iterable[object]) -> list[float]:
    """VOC counts pixels from 1 and includes both corners."""
    xmin, ymin, xmax, ymax = parse_box(values)
    return [xmin - 1, ymin - 1, xmax, ymax]


def find_root(path: Path) -> Path:
    """The folder that holds `Annotations`: this one, or the one year inside a `VOCdevkit`."""
    years = [*path.glob("VOC*/Annotations"), *path.glob("VOCdevkit/VOC*/Annotations")]
    if len(years) > 1:
        raise InputError(f"{path}: holds several years of VOC; name one, such as {max(years).parent}")
    return years[0].parent if years else path


def annotation_files(path: Path, ending: str, split: str | None = None) -> list[Path]:
    root = find_root(path)
    folder = next((root / name for name in ("Annotations", "annotations") if (root / name).is_dir()), root)
    if split:
        return [folder / f"{name}{ending}" for name in read_ids(_split_lists(root)[split])]
    return files_with_suffix(folder, ending)


def recognises(path: Path) -> bool:
    return any("<annotation" in read_head(file) for file in annotation_files(path, ".xml"))


def splits(path: Path) -> list[str]:
    """The splits that have labels, which the test lists of 2008 and later do not."""
    root = find_root(path)
    lists = _split_lists(root)
    labelled = {file.stem for file in root.glob("[Aa]nnotations/*")}
    return [name for name, file in lists.items() if name != "test" or labelled.intersection(read_ids(file))]


def read(path: Path, split: str | None) -> list[Picture]:
    files = annotation_files(path, ".xml", split)
    if not files:
        return []
    folder = files[0].parent
    beside = pictures_by_stem(folder)
    pictures = dict(beside)
    for name in ("images", "JPEGImages"):
        pictures = pictures_by_stem(folder.resolve().parent / name) | pictures
    if path.is_dir() and (unlabelled := sorted(beside.keys() - {file.stem for file in files})):
        log.warning(
            "%s: %d pictures have no XML file and are left out, such as %s",
            *(folder, len(unlabelled), beside[unlabelled[0]].name),
        )
    return [_read_picture(file, pictures.get(file.stem)) for file in files]


def _split_lists(root: Path) -> dict[str, Path]:
    """VOC 2006 keeps them one folder higher."""
    return split_lists(root / "ImageSets/Main") or split_lists(root / "ImageSets")


def _read_picture(file: Path, picture: Path | None) -> Picture:
    root = read_xml(file)
    rows = []
    for number, element in enumerate(root.findall("object"), 1):
        with error_context(file, f"object {number}"):
            rows.append(_parse_object(element))
    with error_context(file):
        if root.tag != "annotation":
            raise ValueError(f"a VOC file starts with <annotation>, not <{root.tag}>")
        size = parse_size(root.findtext("size/width"), root.findtext("size/height"))
    return Picture(file.stem, picture, gather(rows), size)


def _parse_object(element: Element) -> Row:
    texts = {child.tag: (child.text or "").strip() for child in element}
    corners = {child.tag: child.text for child in element.findall("bndbox/*")}
    from_cvat = {
        attribute.findtext("name", ""): attribute.findtext("value", "").strip()
        for attribute in element.findall("attributes/attribute")
    }
    stated = parse_attributes({"truncated_share": texts.get("truncated"), **texts, **from_cvat})
    pose = {} if "azimuths" in stated else coarse_view(texts.get("pose", ""))
    box = parse_voc_box(corners[name] for name in ("xmin", "ymin", "xmax", "ymax"))
    return {**parse_label(texts.get("name")), "boxes": box, **pose, **stated}
