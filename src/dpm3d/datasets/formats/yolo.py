"""YOLO: a text file per picture, with the label names in `data.yaml` or `classes.txt`."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dpm3d.datasets.dataset import Picture
from dpm3d.datasets.reading import error_context, files_with_suffix, parse_lines, read_head, read_text
from dpm3d.datasets.rows import Row, gather, parse_box, parse_label, parse_number
from dpm3d.errors import InputError
from dpm3d.io.images import find_images, image_size
from dpm3d.structures import boxes

_SPLITS = ("train", "val", "test")


def recognises(path: Path) -> bool:
    return _yaml_file(path) is not None or (path / "classes.txt").is_file()


def splits(path: Path) -> list[str]:
    file = _yaml_file(path)
    settings = _read_settings(file) if file else {}
    return [name for name in _SPLITS if settings.get(name)]


def read(path: Path, split: str | None) -> list[Picture]:
    if file := _yaml_file(path):
        root, settings = file.parent, _read_settings(file)
        with error_context(file):
            listed = settings["names"]
            numbered = listed.items() if isinstance(listed, dict) else enumerate(listed)
            names = {int(number): str(name) for number, name in numbered}
            chosen = [
                picture
                for name in _SPLITS
                if split in (None, name)
                for picture in _listed(file, settings, name)
            ]
        pictures = list(dict.fromkeys(chosen)) if splits(path) else find_images(root)
    else:
        root, names = path, dict(enumerate(parse_lines(path / "classes.txt", str)))
        pictures = find_images(path)
    if not any(_label_file(picture) for picture in pictures):
        raise InputError(f"{path}: found no pictures with YOLO label files, beside them or under 'labels'")
    return [_read_picture(picture, root, names) for picture in pictures]


def _yaml_file(path: Path) -> Path | None:
    files = [*files_with_suffix(path, ".yaml"), *files_with_suffix(path, ".yml")]
    if path.is_dir():
        files = [file for file in files if file.stem in ("data", "dataset") or "names:" in read_head(file)]
    return next(iter(files), None)


def _read_settings(file: Path) -> dict[str, Any]:
    import yaml

    try:
        with error_context(file):
            # Every scalar stays text, so that a label such as `no` or `1.10` is not changed.
            settings = yaml.load(read_text(file), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{file}: {' '.join(str(error).split())}") from error
    if not isinstance(settings, dict) or not isinstance(settings.get("names"), list | dict):
        raise InputError(f"{file}: must list the labels under 'names'")
    return settings


def _listed(file: Path, settings: dict[str, Any], split: str) -> list[Path]:
    """The pictures of a split, which names folders or list files."""
    entries = settings.get(split) or []
    pictures = []
    for entry in [entries] if isinstance(entries, str) else entries:
        entry = entry.replace("\\", "/")
        # `path` is often another machine's, and Roboflow writes a `../` too many.
        places = [Path(settings.get("path", ""), entry), entry, entry.removeprefix("../")]
        source = next((file.parent / place for place in places if (file.parent / place).exists()), None)
        if source is None:
            raise ValueError(f"its {split} pictures are not at '{entry}'")
        pictures += find_images(source) if source.is_dir() else parse_lines(source, source.parent.joinpath)
    return pictures


def _label_file(picture: Path) -> Path | None:
    before, images, after = picture.absolute().as_posix().rpartition("/images/")
    places = [Path(f"{before}/labels/{after}"), picture] if images else [picture]
    return next(filter(Path.is_file, (place.with_suffix(".txt") for place in places)), None)


def _read_picture(picture: Path, root: Path, names: dict[int, str]) -> Picture:
    """Boxes are fractions of the picture, so its header must be read."""
    name = Path(os.path.relpath(picture, root)).as_posix()
    label_file = _label_file(picture)
    if label_file is None:
        return Picture(name, picture)
    size = image_size(picture)
    return Picture(name, picture, gather(parse_lines(label_file, partial(_parse, names, size))), size)


def _parse(names: dict[int, str], size: tuple[int, int], line: str) -> Row:
    number, *values = line.split()
    if len(values) not in (4, 5):
        raise ValueError(f"a YOLO line has 5 fields, or 6 with a score, not {len(values) + 1}")
    kind = parse_number(number, "the class")
    if kind not in names:
        raise ValueError(f"class {number} has no name")
    centre, extent = np.reshape(parse_box(values[:4]), (2, 2))
    if max(*centre, *extent) > 2:
        raise ValueError("a YOLO box is in fractions of the picture, not in pixels")
    return {
        **parse_label(names[int(kind)]),
        "boxes": boxes.from_centres(centre * size, extent * size),
        "scores": parse_number(values[4], "the score") if values[4:] else np.nan,
    }
