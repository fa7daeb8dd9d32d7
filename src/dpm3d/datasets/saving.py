"""Choosing the format to write, and saving a data set in it."""

from pathlib import Path

import numpy as np

from dpm3d.datasets.dataset import Dataset
from dpm3d.datasets.formats import bop, coco, csv_format, kitti, mot, voc_results
from dpm3d.datasets.writing import check_folder, has_splits
from dpm3d.errors import InputError
from dpm3d.io.files import PathLike, check_output

_FILE_WRITERS = {
    "csv": csv_format.write,
    "coco": coco.write,
    "coco-results": coco.write_result_list,
    "bop": bop.write_results,
    "mot": mot.write,
}
_FOLDER_WRITERS = {"kitti": kitti.write, "voc-results": voc_results.write}
_WRITERS = _FILE_WRITERS | _FOLDER_WRITERS
_BY_ENDING = {".csv": "csv", ".json": "coco", "": "kitti"}


def save_dataset(dataset: Dataset, path: PathLike, format: str | None = None) -> list[str]:
    """Write the data set, completely or not at all, and return what the format could not hold.

    Without a `format`, `.csv` is CSV, `.json` is COCO and a path without an ending is a KITTI folder.
    """
    chosen = check_target(path, format, source=dataset.source)
    for picture in dataset:
        if not np.isfinite(picture.objects.boxes).all():
            raise InputError(f"{picture.name}: a box is not finite, so it cannot be saved")
    try:
        lost = _WRITERS[chosen](dataset, Path(path))
    except UnicodeEncodeError as error:
        raise InputError(f"{path}: a name or label is not valid text: {error.object[:80]!r}") from error
    if chosen != "csv" and has_splits(dataset):
        lost.append("the splits (merged here; CSV keeps them, and --split converts one)")
    return lost


def check_target(
    path: PathLike, format: str | None = None, source: PathLike = "", may_replace_folder: bool = False
) -> str:
    """Refuse a path that `save_dataset` would, before the work that fills it. Returns the format."""
    chosen = format or _BY_ENDING.get(Path(path).suffix.lower())
    if chosen in _FILE_WRITERS:
        check_output(path, _files_read(Path(source)) if source else [])
    elif chosen in _FOLDER_WRITERS:
        if not (may_replace_folder and Path(path).is_dir()):
            check_folder(Path(path))
    else:
        formats = ", ".join(_WRITERS)
        raise InputError(f"{path}: end the name with .csv or .json, or choose a format from {formats}")
    return chosen


def _files_read(source: Path) -> list[Path]:
    return [source, *csv_format.split_files(source).values(), *coco.split_files(source).values()]
