"""The plain format: one CSV for labels and results alike."""

import csv
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TextIO

from dpm3d.datasets.dataset import Dataset, Picture
from dpm3d.datasets.reading import error_context, files_with_suffix, read_head
from dpm3d.datasets.rows import (
    ATTRIBUTES,
    Row,
    gather,
    is_unknown,
    number_text,
    parse_attributes,
    parse_label,
    parse_number,
    stated_attributes,
)
from dpm3d.datasets.splits import is_standard
from dpm3d.datasets.spreadsheet import Table, as_text_cell
from dpm3d.datasets.writing import name_from, used_attributes
from dpm3d.io.files import PathLike, atomic_write

DETECTION_ATTRIBUTES = ("score", "azimuth", "azimuth_confidence", "elevation")
_WHOLE = "labels"
_CORNERS = ("x1", "y1", "x2", "y2")
_REQUIRED = ("image", "label", *_CORNERS)
_NUMERIC = (*_CORNERS, *(name for name, attribute in ATTRIBUTES.items() if attribute.is_numeric))


def recognises(path: Path) -> bool:
    return bool(split_files(path)) if path.is_dir() else path.suffix.lower() in (".csv", ".tsv")


def splits(path: Path) -> list[str]:
    path = split_files(path).get(_WHOLE, path)
    if path.is_dir():
        return list(split_files(path))
    if not read_head(path) or "split" not in (table := _table(path)):
        return []
    return sorted({cells["split"].casefold() for _, cells in table.rows()} - {""})


def read(path: Path, split: str | None) -> list[Picture]:
    path = split_files(path).get(_WHOLE, path)
    if not path.is_dir():
        return _pictures(path.parent, _read_rows(path, split))
    files = split_files(path)
    if split:
        return _pictures(path, _read_rows(files[split]))
    if "trainval" in files:  # it repeats these two
        files = {name: file for name, file in files.items() if name not in ("train", "val")}
    return _pictures(path, chain.from_iterable(map(_read_rows, files.values())))


def write(dataset: Dataset, path: Path) -> list[str]:
    with atomic_write(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as stream:
        writer = CsvWriter(stream, path.parent, used_attributes(dataset), digits=None)
        writer.write_header()
        for picture in dataset:
            writer.write(picture)
    return []


class CsvWriter:
    """Writes a picture at a time to a text stream. Paths start at `folder`, where the CSV lies.

    Numbers keep `digits` significant digits, or all of them for None.
    """

    def __init__(
        self,
        stream: TextIO,
        folder: PathLike = ".",
        attributes: Sequence[str] = DETECTION_ATTRIBUTES,
        digits: int | None = 6,
    ) -> None:
        self._rows = csv.DictWriter(
            stream, [*_REQUIRED, *attributes], extrasaction="ignore", lineterminator="\n"
        )
        self._folder = Path(folder).resolve()
        self._digits = digits

    def write_header(self) -> None:
        self._rows.writeheader()

    def write(self, picture: Picture) -> None:
        """Write the picture's objects, or a row with only its name if it has none."""
        objects, image = picture.objects, {"image": name_from(self._folder, picture)}
        rows = [
            {**image, "label": label, **dict(zip(_CORNERS, box, strict=True)), **stated}
            for label, box, stated in zip(
                objects.labels, objects.boxes, stated_attributes(objects), strict=True
            )
        ]
        self._rows.writerows({name: self._cell(row[name]) for name in row} for row in rows or [image])

    def _cell(self, value: str | float) -> str:
        if isinstance(value, str):
            return as_text_cell(value)
        return f"{value:.{self._digits}g}" if self._digits else number_text(value)


def split_files(folder: Path) -> dict[str, Path]:
    """`train.csv` and its like, or else `labels.csv`. Results saved among photos make no data set."""
    files = {file.stem.casefold(): file for file in files_with_suffix(folder, ".csv")}
    standard = {name: file for name, file in files.items() if is_standard(name)}
    return standard or ({_WHOLE: files[_WHOLE]} if _WHOLE in files else {})


def _table(path: Path) -> Table:
    return Table(path, _REQUIRED, [*ATTRIBUTES, "split"])


def _read_rows(path: Path, split: str | None = None) -> Iterator[tuple[str, list[Row]]]:
    """Each row's picture, with its one object or none."""
    if not read_head(path):
        return
    for line, cells in _table(path).rows(_NUMERIC):
        if split and cells["split"].casefold() != split:
            continue
        with error_context(path, f"line {line}"):
            if not cells["image"]:
                raise ValueError("the image is missing")
            only_image = all(is_unknown(cells[name]) for name in _REQUIRED[1:])
            objects = [] if only_image else [_parse_object(cells)]
        yield posixpath.normpath(cells["image"].replace("\\", "/")), objects


def _pictures(folder: Path, rows: Iterable[tuple[str, list[Row]]]) -> list[Picture]:
    objects_of: dict[str, list[Row]] = {}
    for name, objects in rows:
        objects_of.setdefault(name, []).extend(objects)
    return [Picture(name, folder / name, gather(objects)) for name, objects in objects_of.items()]


def _parse_object(cells: dict[str, str]) -> Row:
    label = parse_label(cells["label"])
    box = [parse_number(cells[name], name) for name in _CORNERS]
    return {**label, "boxes": box, **parse_attributes(cells)}
