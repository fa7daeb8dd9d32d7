"""From what a user names (pictures, folders, lists, videos and data sets) to the files to search."""

import functools
import logging
import os
from collections.abc import Sequence
from pathlib import Path

from dpm3d import datasets
from dpm3d.batch.drawings import is_drawing_folder
from dpm3d.datasets import Dataset, Picture
from dpm3d.datasets.dataset import path_of
from dpm3d.datasets.reading import parse_lines
from dpm3d.errors import InputError
from dpm3d.io.images import find_images, is_image_name
from dpm3d.io.video import is_video_name
from dpm3d.structures.objects import Objects

_LIST_ENDINGS = (".txt", ".lst", ".list")
_NO_OBJECTS = Objects()
"""Shared by all pictures, so that a long list of them costs little more than their names."""
_log = logging.getLogger(__name__)


def read_inputs(inputs: Sequence[Path], split: str | None = None) -> Dataset:
    """Every file that the inputs name, once and in order. A video stands as one picture."""
    named = [_read_input(path, split) for path in inputs]
    if split and not any(dataset.format for dataset in named):
        raise InputError(f"there is no split '{split}' to choose, as no input is a data set")
    for path, dataset in zip(inputs, named, strict=True):
        if not dataset.pictures:
            raise InputError(f"{path}: holds no pictures")
    real_folder = functools.cache(os.path.realpath)
    by_place: dict[tuple[str, str], Picture] = {}
    for dataset in named:
        for picture in dataset:
            by_place.setdefault((real_folder(path_of(picture).parent), path_of(picture).name), picture)
    pictures = tuple(by_place.values())
    return Dataset(pictures, named[0].source, named[0].format) if len(named) == 1 else Dataset(pictures)


def _read_input(path: Path, split: str | None) -> Dataset:
    if datasets.is_dataset(path):
        if split is None and (split := datasets.default_split(path, "test")):
            _log.info("Reading the %s split of %s; --split chooses another.", split, path)
        return datasets.load_dataset(path, split)
    return Dataset(tuple(Picture(str(file), file, _NO_OBJECTS) for file in _files_in(path)))


def _files_in(path: Path) -> list[Path]:
    if path.is_dir():
        holds_drawings = functools.cache(lambda below: is_drawing_folder(path / below))
        return [
            file
            for file in find_images(path)
            if not any(map(holds_drawings, file.relative_to(path).parents[:-1]))
        ]
    if not (path.exists() or is_image_name(path) or is_video_name(path)):
        raise InputError(f"{path}: no such file or folder")
    if path.suffix.lower() in _LIST_ENDINGS:
        return [
            _listed(path.parent, line) for line in parse_lines(path, _unquoted) if not line.startswith("#")
        ]
    return [path]


def _unquoted(line: str) -> str:
    """Windows copies a path in quotation marks and with backslashes."""
    if "\0" in line:
        raise ValueError("not UTF-8 text; save it again as UTF-8")
    return line.strip('"').replace("\\", "/")


def _listed(folder: Path, line: str) -> Path:
    """Paths start at the list's folder, or at the working one, as `find` and `ls` write them."""
    return Path(line) if os.path.exists(line) and not os.path.exists(folder / line) else folder / line  # noqa: PTH110
