"""The VOC challenge's results: a file per label, with a line of id, score and box for each detection."""

import re
from pathlib import Path

import numpy as np

from dpm3d.datasets.dataset import Dataset, Picture
from dpm3d.datasets.reading import files_with_suffix, parse_lines
from dpm3d.datasets.rows import Row, gather, number_text, parse_box, parse_number
from dpm3d.datasets.writing import as_word, lost_attributes, picture_ids, respelt_labels, write_folder

_FROM_ONE = np.array([1, 1, 0, 0])
_FILE_NAME = re.compile(r"comp\d+_(?:[^_]+_)??det_[^_]+_(?P<label>.+)")


def recognises(path: Path) -> bool:
    return bool(_labelled_files(path))


def read(path: Path, split: str | None) -> list[Picture]:
    rows_of: dict[str, list[Row]] = {}
    for file, label in _labelled_files(path).items():
        for name, row in parse_lines(file, _parse):
            rows_of.setdefault(name, []).append({"labels": label, **row})
    return [Picture(name, None, gather(rows)) for name, rows in rows_of.items()]


def write(dataset: Dataset, folder: Path) -> list[str]:
    split = as_word(dataset.split or "test").replace("_", "-")
    file_of = {label.casefold(): f"comp3_det_{split}_{as_word(label)}.txt" for label in dataset.labels}
    lines_of: dict[str, list[str]] = {name: [] for name in file_of.values()}
    for name, picture in zip(picture_ids(dataset), dataset, strict=True):
        found = picture.objects[~picture.objects.crowd]
        numbers = np.column_stack([np.nan_to_num(found.scores, nan=1), found.boxes + _FROM_ONE])
        for label, values in zip(found.labels, numbers, strict=True):
            lines_of[file_of[label.casefold()]].append(" ".join([name, *map(number_text, values)]))
    write_folder(folder, lines_of or {f"comp3_det_{split}_none.txt": []})
    lost = lost_attributes(dataset, ("score", "iscrowd"))
    if any(picture.objects.crowd.any() for picture in dataset):
        lost.append("crowd regions")
    if any(picture.objects.crowd.all() for picture in dataset):
        lost.append("pictures without objects")
    if any(np.isnan(picture.objects.scores).any() for picture in dataset):
        lost.append("the absence of a score (written as 1)")
    return lost + respelt_labels(dataset)


def _labelled_files(path: Path) -> dict[Path, str]:
    files = files_with_suffix(path, ".txt")
    return {file: match["label"] for file in files if (match := _FILE_NAME.fullmatch(file.stem))}


def _parse(line: str) -> tuple[str, Row]:
    name, *values = line.rsplit(maxsplit=5)
    if len(values) != 5:
        raise ValueError(f"a VOC result line has 6 fields, not {len(values) + 1}")
    return name, {"scores": parse_number(values[0], "the score"), "boxes": parse_box(values[1:]) - _FROM_ONE}
