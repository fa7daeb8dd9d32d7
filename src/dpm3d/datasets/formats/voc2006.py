"""PASCAL VOC 2006, whose annotations are text."""

import re
from pathlib import Path

from dpm3d.datasets.dataset import Picture
from dpm3d.datasets.formats.voc import annotation_folder, parse_voc_box, read_each
from dpm3d.datasets.layout import Layout
from dpm3d.datasets.reading import files_with_suffix, parse_lines, read_head, read_text
from dpm3d.datasets.rows import Row, coarse_view, gather, parse_size

_SIZE = re.compile(r"Image size[^:]*:\s*(\d{1,9}) x (\d{1,9})")
_OBJECT = re.compile(
    r'"PAS(?P<label>.+?)(?P<view>Frontal|Rear|Left|Right)?(?P<truncated>Trunc)?(?P<difficult>Difficult)?"'
    r"[^:]*:\s*\(([^,]*),([^)]*)\)\s*-\s*\(([^,]*),([^)]*)\)"
)


def recognises(path: Path) -> bool:
    files = files_with_suffix(annotation_folder(path), ".txt")
    return any(read_head(file).startswith("# PASCAL Annotation") for file in files[:1])


def read(path: Path, split: str | None) -> list[Picture]:
    return read_each(path, ".txt", split, _read_picture)


def _read_picture(file: Path, layout: Layout) -> Picture:
    picture = layout.picture_of(file)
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
