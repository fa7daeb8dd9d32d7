"""The plain format: one CSV for labels and results alike."""

import math
import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TextIO

from dpm3d.datasets.dataset import Dataset, Picture, join_splits, path_of
from dpm3d.datasets.formats.csv_headers import (
    BOX_SIZE,
    CORNERS,
    NUMERIC,
    REQUIRED,
    REVIEWED_FOR,
    extra_cells,
    is_foreign,
    open_table,
    track_name,
)
from dpm3d.datasets.layout import Layout, files_by_split, split_named_by
from dpm3d.datasets.reading import error_context, files_with_suffix, read_head
from dpm3d.datasets.rows import (
    POSE_NAMES,
    PRECISION,
    Row,
    gather,
    is_unknown,
    keyword,
    number_text,
    parse_attributes,
    parse_label,
    parse_number,
    parse_size,
    stated_attributes,
)
from dpm3d.datasets.splits import is_standard
from dpm3d.datasets.spreadsheet import as_text_cell, csv_line
from dpm3d.datasets.writing import has_splits, name_from, used_attributes, video_position
from dpm3d.io.files import PathLike, atomic_write
from dpm3d.io.images import image_size

DETECTION_ATTRIBUTES = ("score", "azimuth", "azimuth_confidence", "elevation", "view", "roll", *POSE_NAMES)
_SPLIT_JOINER = "+"
_SECONDS = re.compile(r"\d{1,12}(\.\d+)?")
_NEGATIVE_NUMBER = re.compile(r"-\d*\.?\d+([eE][-+]?\d+)?")


def recognises(path: Path) -> bool:
    return bool(_own_files(path)) if path.is_dir() else path.suffix.lower() in (".csv", ".tsv")


def splits(path: Path) -> list[str]:
    files = split_files(path) or {"": path}
    if "" not in files:
        return list(files)
    if not read_head(files[""]) or "split" not in (table := open_table(files[""])):
        return []
    return sorted({split for _, cells in table.rows() for split in _splits_in(cells)})


def read(path: Path, split: str | None) -> list[Picture]:
    files = split_files(path) or {"": path}
    if "" in files:
        return _read_file(files[""], only=split)
    return join_splits(
        {name: _read_file(file, name) for name, file in files.items() if split in (None, name)}
    )


def write(dataset: Dataset, path: Path) -> list[str]:
    columns = used_attributes(dataset) + ["split"] * has_splits(dataset)
    columns += dict.fromkeys(name for picture in dataset for name in video_position(picture))
    with atomic_write(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as stream:
        writer = CsvWriter(stream, path.parent, columns, digits=None)
        writer.write_header()
        for picture in dataset:
            writer.write(picture)
    return []


class CsvWriter:
    """Writes a picture at a time to a text stream. Paths start at `folder`, where the CSV lies.

    Numbers keep `digits` significant digits, or all of them for None. `with_extras` fills columns from
    `Objects.extras`.
    """

    def __init__(
        self,
        stream: TextIO,
        folder: PathLike = ".",
        attributes: Sequence[str] = DETECTION_ATTRIBUTES,
        digits: int | None = 6,
        with_extras: bool = False,
    ) -> None:
        self._stream = stream
        self._columns = [*REQUIRED, *attributes]
        self._folder = Path(folder).resolve()
        self._digits = digits
        self._with_extras = with_extras

    def write_header(self) -> None:
        self._write_row(map(as_text_cell, self._columns))

    def write(self, picture: Picture) -> None:
        """Write the picture's objects, or a row with only its name if it has none."""
        objects = picture.objects
        image = {"image": name_from(self._folder, picture), "split": _SPLIT_JOINER.join(picture.splits)}
        image |= {name: number_text(value) for name, value in video_position(picture).items()}
        image[REVIEWED_FOR] = picture.reviewed_for or ""
        rows = [
            ({"label": label, **dict(zip(CORNERS, box, strict=True)), **stated}, self._extra_texts(extras))
            for label, box, stated, extras in zip(
                objects.labels, objects.boxes, stated_attributes(objects), objects.extras, strict=True
            )
        ]
        for values, extras in rows or [({}, {})]:
            cells = self._texts(image) | extras | self._texts(values)
            cells |= {"track": name} if (name := track_name(extras)) else {}
            self._write_row(cells.get(name, "") for name in self._columns)

    def _texts(self, values: Mapping[str, str | float]) -> dict[str, str]:
        return {name: self._cell(value) for name, value in values.items()}

    def _extra_texts(self, extras: Mapping[str, str] | None) -> dict[str, str]:
        cells = extras.items() if extras and self._with_extras else ()
        return {
            name: cell if _NEGATIVE_NUMBER.fullmatch(cell) else as_text_cell(cell) for name, cell in cells
        }

    def _write_row(self, cells: Iterable[str]) -> None:
        self._stream.write(csv_line(cells))

    def _cell(self, value: str | float) -> str:
        if isinstance(value, str):
            return as_text_cell(value)
        return (
            f"{value:.{self._digits}g}" if self._digits and isinstance(value, float) else number_text(value)
        )


def split_files(folder: Path) -> dict[str, Path]:
    """The file of each split, or the one for all pictures under ""."""
    return _own_files(folder) or files_by_split(folder, ".csv") if folder.is_dir() else {}


def _own_files(folder: Path) -> dict[str, Path]:
    """`train.csv` and its like, or else `labels.csv`. Results saved among photos make no data set."""
    files = {file.stem.casefold(): file for file in files_with_suffix(folder, ".csv")}
    standard = {name: file for name, file in files.items() if is_standard(name)}
    return standard or ({"": files["labels"]} if "labels" in files else {})


@dataclass
class _PictureRows:
    objects: list[Row] = field(default_factory=list)
    splits: set[str] = field(default_factory=set)
    positions: set[tuple[str, str]] = field(default_factory=set)
    """The rows' frame and time."""
    size: tuple[int, int] | None = None
    reviewed_for: str | None = None


def _read_file(path: Path, split: str = "", only: str | None = None) -> list[Picture]:
    """A file that holds `split`, or the rows whose own column names `only`."""
    if not read_head(path):
        return []
    table = open_table(path)
    rows_of: dict[str, _PictureRows] = {}
    for line, cells in table.rows(NUMERIC):
        if only is None or only in _splits_in(cells):
            with error_context(path, f"line {line}"):
                _add_row(rows_of, cells)
    paths = Layout().pictures(path.parent, list(rows_of), split or only or split_named_by(path))
    pictures = [
        Picture(
            name,
            picture,
            gather(rows.objects),
            rows.size,
            tuple(sorted(rows.splits)),
            reviewed_for=rows.reviewed_for,
        )
        for (name, rows), picture in zip(rows_of.items(), paths, strict=True)
    ]
    pictures = list(map(_with_position, pictures, (rows.positions for rows in rows_of.values()), strict=True))
    is_in_fractions = is_foreign(table) and all(
        picture.objects.boxes.max(initial=0) < 2 for picture in pictures
    )
    return [_in_pixels(picture) for picture in pictures] if is_in_fractions else pictures


def _with_position(picture: Picture, positions: set[tuple[str, str]]) -> Picture:
    """Other tools mean other things by these columns, so they count only as one number a picture."""
    (frame, time), *others = positions
    frame, time = frame.removesuffix(".0"), time.replace(",", ".")
    if others or not frame.isdecimal():
        return picture
    return replace(picture, frame=int(frame), time=float(time) if _SECONDS.fullmatch(time) else None)


def _splits_in(cells: dict[str, str]) -> set[str]:
    return set(map(str.strip, cells.get("split", "").casefold().split(_SPLIT_JOINER))) - {""}


def _add_row(rows_of: dict[str, _PictureRows], cells: dict[str, str]) -> None:
    if not cells["image"]:
        raise ValueError("the image is missing")
    rows = rows_of.setdefault(posixpath.normpath(cells["image"].replace("\\", "/")), _PictureRows())
    rows.splits |= _splits_in(cells)
    extras = extra_cells(cells)
    rows.positions.add(((extras or {}).get("frame", ""), (extras or {}).get("time", "")))
    if rows.reviewed_for != "":  # one unreviewed row decides for its picture
        is_proposal = keyword((extras or {}).get("box_status", "")) == "proposed"
        rows.reviewed_for = "" if is_proposal else cells.get(REVIEWED_FOR)
    names = CORNERS if "x2" in cells else (*CORNERS[:2], *BOX_SIZE)
    if all(is_unknown(cells[name]) for name in ("label", *names)):
        return
    label = parse_label(cells["label"])
    x1, y1, x2, y2 = (parse_number(cells[name], name) for name in names)
    box = [x1, y1, x2, y2] if names == CORNERS else [x1, y1, x1 + x2, y1 + y2]
    attributes = {**_theta_as_roll(cells), **parse_attributes(cells)}
    rows.objects.append({**label, "boxes": box, "extras": extras, **attributes})
    size = parse_size(cells.get("image_width"), cells.get("image_height"))
    if size and not math.dist(size, (x2 - x1, y2 - y1)) < 2:  # some tools mean the box's width and height
        rows.size = size


def _theta_as_roll(cells: dict[str, str]) -> Row:
    """Beside an azimuth and an elevation, `theta` is PASCAL3D+'s in-plane angle, which runs anticlockwise."""
    if any(is_unknown(cells.get(name, "")) for name in ("azimuth", "elevation", "theta")):
        return {}
    return {"rolls": -parse_attributes({"roll": cells["theta"]})["rolls"]}


def _in_pixels(picture: Picture) -> Picture:
    """For boxes in fractions of the picture, as Open Images has them."""
    if not len(picture.objects):
        return picture
    with error_context(path_of(picture), "whose size is needed as its boxes are fractions"):
        size = picture.size or image_size(path_of(picture))
    boxes = (picture.objects.boxes * (size * 2)).round(PRECISION)
    return replace(picture, objects=replace(picture.objects, boxes=boxes), size=size)
