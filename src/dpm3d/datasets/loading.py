"""Recognising a data set's format from its path, and loading it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from dpm3d.datasets.dataset import Dataset, Picture
from dpm3d.datasets.formats import (
    coco,
    csv_format,
    cvat,
    epfl,
    kitti,
    object_classes,
    pascal3d,
    voc,
    voc2006,
    voc_results,
    yolo,
)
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
    _Reader("coco", coco.recognises, coco.read, coco.splits),
    _Reader("cvat", cvat.recognises, cvat.read, cvat.splits),
    _Reader("pascal3d", pascal3d.recognises, pascal3d.read, pascal3d.splits),
    _Reader("epfl", epfl.recognises, epfl.read, lambda _: ["train", "test"]),
    _Reader("voc", voc.recognises, voc.read, voc.splits),
    _Reader("voc2006", voc2006.recognises, voc2006.read, voc.splits),
    _Reader("voc-results", voc_results.recognises, voc_results.read),
    _Reader("kitti", kitti.recognises, kitti.read, kitti.splits),
    _Reader("yolo", yolo.recognises, yolo.read, yolo.splits),
    _Reader("3d-object-classes", object_classes.recognises, object_classes.read, lambda _: ["train", "test"]),
)


def load_dataset(path: PathLike, split: str | None = None) -> Dataset:
    """Read labels or results in any known format: one split, or every picture. No pixel is read."""
    reader = _require_reader(Path(path))
    if split is not None:
        known = {name.casefold(): name for name in reader.splits(Path(path))}
        if split.casefold() not in known:
            names = ", ".join(known.values()) or "none"
            raise InputError(f"{path} has no split '{split}'; its splits are: {names}")
        split = known[split.casefold()]
    pictures = tuple(reader.read(Path(path), split))
    if split and not pictures:
        raise InputError(f"{path}: its split '{split}' has no pictures")
    return Dataset(pictures, str(path), reader.name, split)


def load_split(data: Dataset | PathLike, purpose: Purpose, split: str | None = None) -> Dataset:
    """The data set at a path, at `split` or else at its standard one to "train" or "test" on."""
    return data if isinstance(data, Dataset) else load_dataset(data, split or default_split(data, purpose))


def load_results(path: PathLike, truth: Dataset) -> Dataset:
    """Like `load_dataset`, and also reads a bare COCO result list, whose ids only `truth` explains."""
    if truth.format == "coco" and coco.is_result_list(Path(path)):
        return Dataset(tuple(coco.read_result_list(Path(path), truth)), str(path), "coco")
    return load_dataset(path)


def is_dataset(path: PathLike) -> bool:
    """False for a picture, a plain folder of pictures, a list of picture paths, or a video."""
    return _find_reader(Path(path)) is not None


def list_splits(path: PathLike) -> list[str]:
    return _require_reader(Path(path)).splits(Path(path))


def default_split(path: PathLike, purpose: Purpose) -> str | None:
    """The standard split to "train" or "test" on, or None where the data set has none."""
    return standard_split(list_splits(path), purpose)


def _find_reader(path: Path) -> _Reader | None:
    return next((reader for reader in _READERS if path.exists() and reader.recognises(path)), None)


def _require_reader(path: Path) -> _Reader:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    reader = _find_reader(path)
    if reader is None:
        names = ", ".join(reader.name for reader in _READERS)
        raise InputError(f"{path}: not labels or results in a known format ({names})")
    return reader
