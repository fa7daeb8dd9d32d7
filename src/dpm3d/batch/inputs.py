"""From what a user names (pictures, folders, lists, videos and data sets) to the files to search."""

import functools
import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dpm3d import datasets
from dpm3d.datasets import Dataset, Picture
from dpm3d.datasets.dataset import path_of
from dpm3d.datasets.reading import parse_lines
from dpm3d.errors import InputError, one_line
from dpm3d.io.folders import OnFault, find_files, refuse
from dpm3d.io.images import is_image_name
from dpm3d.io.text_tables import printable
from dpm3d.io.video import is_video_name
from dpm3d.structures.objects import Objects

_LIST_ENDINGS = (".txt", ".lst", ".list")
_UNREAD_PHOTO_ENDINGS = (".arw", ".cr2", ".cr3", ".dng", ".jxl", ".nef", ".orf", ".raf", ".rw2")
_NO_OBJECTS = Objects()
"""Shared by all pictures, so that a long list of them costs little more than their names."""
_log = logging.getLogger(__name__)


def read_inputs(inputs: Sequence[Path], split: str | None = None, on_fault: OnFault = refuse) -> Dataset:
    """Every file that the inputs name, once and in order. A video stands as one picture.

    `on_fault` hears of each input or subfolder that cannot be read, or holds no pictures.
    """
    named = [_read_input(path, split, on_fault) for path in inputs]
    if split and not any(dataset.format for dataset in named):
        raise InputError(f"there is no split '{split}' to choose, as no input is a data set")
    real_folder = functools.cache(os.path.realpath)
    by_place: dict[tuple[str, str], Picture] = {}
    for dataset in named:
        for picture in dataset:
            by_place.setdefault((real_folder(path_of(picture).parent), path_of(picture).name), picture)
    pictures = tuple(by_place.values())
    return replace(named[0], pictures=pictures, split=None) if len(named) == 1 else Dataset(pictures)


def is_list(path: Path) -> bool:
    return path.suffix.lower() in _LIST_ENDINGS


def _read_input(path: Path, split: str | None, on_fault: OnFault) -> Dataset:
    try:
        dataset = _labelled_pictures(path, split) or Dataset(
            tuple(Picture(str(file), file, _NO_OBJECTS) for file in _files_in(path, on_fault))
        )
    except OSError as error:
        on_fault(one_line(error))
        return Dataset(())
    if not dataset.pictures:
        on_fault(f"{path}: holds no pictures")
    return dataset


def _labelled_pictures(path: Path, split: str | None) -> Dataset | None:
    if not datasets.is_dataset(path):
        return None
    if split is None and (split := datasets.default_split(path, "test")):
        _log.info("Reading the %s split of %s; --split chooses another.", split, path)
    if not (dataset := datasets.load_dataset(path, split, unreviewed=True)):
        raise InputError(f"{path}: holds no pictures")
    return dataset


def _files_in(path: Path, on_fault: OnFault) -> list[Path]:
    if path.is_dir():
        files = find_files(path, on_fault)
        _warn_of_skipped(list(filter(is_video_name, files)), "name a video to search it")
        unread = [file for file in files if file.suffix.lower() in _UNREAD_PHOTO_ENDINGS]
        _warn_of_skipped(unread, "export camera raw and JPEG XL files as JPEG")
        return list(filter(is_image_name, files))
    if not (path.exists() or is_image_name(path) or is_video_name(path)):
        raise InputError(f"{path}: no such file or folder")
    if is_list(path):
        return [
            _listed(path.parent, line) for line in parse_lines(path, _unquoted) if not line.startswith("#")
        ]
    return [path]


def _warn_of_skipped(files: Sequence[Path], advice: str) -> None:
    if files:
        others = f" and {len(files) - 1} more" if files[1:] else ""
        _log.warning("Skipped %s%s; %s.", printable(str(files[0])), others, advice)


def _unquoted(line: str) -> str:
    """Windows copies a path in quotation marks and with backslashes."""
    if "\0" in line:
        raise ValueError("not UTF-8 text; save it again as UTF-8")
    return line.strip('"').replace("\\", "/")


def _listed(folder: Path, line: str) -> Path:
    """Paths start at the list's folder, or at the working one, as `find` and `ls` write them."""
    return Path(line) if os.path.exists(line) and not os.path.exists(folder / line) else folder / line  # noqa: PTH110
