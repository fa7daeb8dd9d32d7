"""PASCAL VOC 2006, whose annotations are text."""

import re
from pathlib import Path

from dpm3d.datasets.dataset import Picture
from dpm3d.datasets.formats.voc import annotation_files, find_root, parse_voc_box
from dpm3d.datasets.reading import parse_lines, pictures_by_stem, read_head, read_text
from dpm3d.datasets.rows import Row, coarse_view, gather, parse_size

_SIZE = re.compile(r"Image size[^:]*:\s*(\d{1,9}) x (\d{1,9})")
_OBJECT = re.compile(
    r'"PAS(?P<label>.+?)(?P<view>Frontal|Rear|Left|Right)?(?P<truncated>Trunc)?(?P<difficult>Difficult)?"'
    r"[^:]*:\s*\(([^,]*),([^)]*)\)\s*-\s*\(([^,]*),([^)]*)\)"
)


def recognises(path: Path) -> bool:
    return any(
        read_head(file).startswith("# PASCAL Annotation") for file in annotation_files(path, ".txt")[:1]
    )


def read(path: Path, split: str | None) -> list[Picture]:
    pictures = pictures_by_stem(find_root(path) / "PNGImages")
    return [_read_picture(file, pictures.get(file.stem)) for file in annotation_files(path, ".txt", split)]


def _read_picture(file: Path, picture: Path | None) -> Picture:
    rows = [row for row in parse_lines(file, _parse) if row]
    size = _SIZE.search(read_text(file))
    return Picture(file.stem, picture, gather(rows), parse_size(size[1], size[2]) if size else None)


def _parse(line: str) -> Row | None:
    if not line.startswith("Bounding box"):
        return None
    match = _OBJECT.search(line)
    if not match:
        raise ValueError('expected "PASlabel" and the box as (xmin, ymin) - (xmax, ymax)')
    return {
        "labels": match["label"],
        "boxes": parse_voc_box(match.groups()[-4:]),
        "truncations": float(bool(match["truncated"])),
        "difficult": bool(match["difficult"]),
        **coarse_view(match["view"] or ""),
    }
