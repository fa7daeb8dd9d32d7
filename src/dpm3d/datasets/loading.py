"""Recognising a data set's format from its path, and loading it."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from dpm3d.datasets.dataset import Dataset, Picture
from dpm3d.datasets.formats import (
    bop,
    coco,
    csv_format,
    cvat,
    epfl,
    kitti,
    kitti_tracking,
    labelme,
    object_classes,
    pascal3d,
    voc,
    voc2006,
    voc_results,
    yolo,
)
from dpm3d.datasets.formats.other_tools import refuse_if_known
from dpm3d.datasets.layout import files_below, label_folders
from dpm3d.datasets.reading import files_with_suffix, read_head
from dpm3d.datasets.splits import Purpose, standard_split
from dpm3d.errors import InputError
from dpm3d.io.files import PathLike


@dataclass(frozen=True)
class _Reader:
    name: str
    recognises: Callable[[Path], bool]
    read: Callable[[Path, str | None], list[Picture]]
    splits: Callable[[Path], list[str]] = lambda _: []


# The first to recognise a path reads it, so those with the surest signs come first.
_READERS = (
    _Reader("csv", csv_format.recognises, csv_format.read, csv_format.splits),
    _Reader("bop", bop.recognises, bop.read, bop.splits),
    _Reader("labelme", labelme.recognises, labelme.read, labelme.splits),
    _Reader("coco", coco.recognises, coco.read, coco.splits),
    _Reader("cvat", cvat.recognises, cvat.read, cvat.splits),
    _Reader("pascal3d", pascal3d.recognises, pascal3d.read, pascal3d.splits),
    _Reader("epfl", epfl.recognises, epfl.read, lambda _: ["train", "test"]),
    _Reader("voc", voc.recognises, voc.read, voc.splits),
    _Reader("voc2006", voc2006.recognises, voc2006.read, voc.splits),
    _Reader("voc-results", voc_results.recognises, voc_results.read),
    _Reader("kitti-tracking", kitti_tracking.recognises, kitti_tracking.read, kitti_tracking.splits),
    _Reader("kitti", kitti.recognises, kitti.read, kitti.splits),
    _Reader("yolo", yolo.recognises, yolo.read, yolo.splits),
    _Reader("3d-object-classes", object_classes.recognises, object_classes.read, lambda _: ["train", "test"]),
)
_BY_NAME = {reader.name: reader for reader in _READERS}
# Weaker signs, tried only where labels are asked for: to `detect`, such a folder is still its pictures.
_FOLDER_READERS = (
    replace(_BY_NAME["coco"], recognises=lambda path: bool(coco.split_files(path))),
    replace(_BY_NAME["voc"], recognises=voc.lies_below),
    replace(_BY_NAME["labelme"], recognises=labelme.lies_below),
    replace(_BY_NAME["csv"], recognises=lambda path: bool(csv_format.split_files(path))),
)
_YOLO_LINE = re.compile(r"\d+([ \t]+[01]?\.?\d+){4}")
_log = logging.getLogger(__name__)


def load_dataset(path: PathLike, split: str | None = None, *, unreviewed: bool = False) -> Dataset:
    """Read labels or results in any known format: one split, or every picture. No pixel is read.

    Pictures that nobody has reviewed in `dpm3d label` are left out, unless `unreviewed` asks for them.
    """
    reader, source = _require_reader(Path(path))
    if split is not None:
        known = {name.casefold(): name for name in reader.splits(source)}
        if split.casefold() not in known:
            names = ", ".join(known.values()) or "none"
            raise InputError(f"{path} has no split '{split}'; its splits are: {names}")
        split = known[split.casefold()]
    pictures = tuple(reader.read(source, split))
    if split and not pictures:
        raise InputError(f"{path}: its split '{split}' has no pictures")
    return Dataset(pictures if unreviewed else _reviewed(pictures, path), str(path), reader.name, split)


def _reviewed(pictures: tuple[Picture, ...], path: PathLike) -> tuple[Picture, ...]:
    """The others may show objects that have no box, and hold boxes that are only proposed."""
    kept = tuple(picture for picture in pictures if picture.reviewed_for != "")
    if pictures and not kept:
        raise InputError(f"{path}: none of its pictures has been reviewed; go on with `dpm3d label`")
    if left_out := len(pictures) - len(kept):
        _log.warning(
            "%s: left out %d of %d pictures that nobody has reviewed.", path, left_out, len(pictures)
        )
    return kept


def load_split(data: Dataset | PathLike, purpose: Purpose, split: str | None = None) -> Dataset:
    """The data set at a path, at `split` or else at its standard one to "train" or "test" on."""
    if isinstance(data, Dataset):
        return data
    dataset = load_dataset(data, split or default_split(data, purpose))
    if not split and dataset.split and not dataset.labels:  # a test split's labels are often withheld
        others = [name for name in list_splits(data) if name != dataset.split]
        if other := standard_split(others, purpose):
            _log.info("The %s split of %s has no labels, so %s is read.", dataset.split, data, other)
            return load_dataset(data, other)
    return dataset


def load_results(path: PathLike, truth: Dataset) -> Dataset:
    """Like `load_dataset`, and also reads a bare COCO result list, whose ids only `truth` explains."""
    if truth.format == "coco" and coco.is_result_list(Path(path)):
        return Dataset(tuple(coco.read_result_list(Path(path), truth)), str(path), "coco")
    return load_dataset(path)


def is_dataset(path: PathLike) -> bool:
    """False for a picture, a plain folder of pictures, a list of picture paths, or a video."""
    return _find_reader(Path(path)) is not None


def holds_labels(path: PathLike) -> bool:
    """Like `is_dataset`, and also true for a folder with the weaker signs that `load_dataset` follows."""
    return _search_reader(Path(path)) is not None


def list_splits(path: PathLike) -> list[str]:
    reader, source = _require_reader(Path(path))
    return reader.splits(source)


def default_split(path: PathLike, purpose: Purpose) -> str | None:
    """The standard split to "train" or "test" on, or None where the data set has none."""
    return standard_split(list_splits(path), purpose)


def _find_reader(path: Path) -> _Reader | None:
    return next((reader for reader in _READERS if path.exists() and reader.recognises(path)), None)


def _require_reader(path: Path) -> tuple[_Reader, Path]:
    if found := _search_reader(path):
        return found
    raise InputError(f"{path}: not labels or results in a known format{_advice(path)}")


def _search_reader(path: Path) -> tuple[_Reader, Path] | None:
    """The reader and what it reads: the path itself, or the only label file in it."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    weaker = (reader for reader in _FOLDER_READERS if path.is_dir() and reader.recognises(path))
    if reader := _find_reader(path) or next(weaker, None):
        return reader, path
    folders = (path, *label_folders(path))
    files = [
        file
        for folder in folders
        for suffix in (".json", ".xml")
        for file in files_with_suffix(folder, suffix)
    ]
    if len(files) == 1 and (reader := _find_reader(files[0])):
        return reader, files[0]
    for file in files if path.is_dir() else [path]:
        refuse_if_known(file)
    return None


def _advice(path: Path) -> str:
    if path.is_file() and not path.stat().st_size:
        return "; the file is empty"
    texts = files_below(path, ".txt") if path.is_dir() else files_with_suffix(path, ".txt")
    if any(_YOLO_LINE.match(read_head(file)) for file in texts[:20]):
        return "; YOLO label files need their names, so give data.yaml, or add classes.txt to their folder"
    files = (file for suffix in (".csv", ".json") for file in files_below(path, suffix))
    if named := [str(file) for file in islice(files, 3)]:
        return f"; name the file that holds them, such as {' or '.join(named)}"
    return f" ({', '.join(_BY_NAME)})"
