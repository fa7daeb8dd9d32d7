"""YOLO: a text file per picture, with boxes or polygons as fractions of the picture."""

import logging
import posixpath
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from dpm3d.datasets.dataset import Picture, join_splits
from dpm3d.datasets.formats.yolo_config import YoloConfig, find_config, read_config
from dpm3d.datasets.layout import Layout, relative_name, split_in
from dpm3d.datasets.reading import error_context, files_with_suffix, parse_lines
from dpm3d.datasets.rows import PRECISION, Row, box_around, gather, parse_label, parse_number
from dpm3d.datasets.splits import is_standard
from dpm3d.errors import InputError
from dpm3d.io.images import find_images, image_size
from dpm3d.structures import boxes

_log = logging.getLogger(__name__)


def recognises(path: Path) -> bool:
    return find_config(path) is not None


def splits(path: Path) -> list[str]:
    """Roboflow lists a `test` split whether it exports one or not."""
    export = _YoloExport(path)
    return [name for name in export.splits if name and (name != "test" or not export.absent(name))]


def read(path: Path, split: str | None) -> list[Picture]:
    export = _YoloExport(path)
    if split:
        return export.read(split)
    by_split = {}
    for name in export.splits:
        if name != "train" and len(export.splits) > 1 and (entry := export.absent(name)):
            _log.warning("%s: its %s pictures are not at '%s', and are left out", path, name, entry)
        elif (pictures := export.read(name)) and not any(picture.size for picture in pictures):
            _log.warning("%s: its %s pictures have no label files, and are left out", path, name or "other")
        else:
            by_split[name] = pictures
    if not any(by_split.values()):
        raise InputError(f"{path}: found no pictures with YOLO label files, beside them or under 'labels'")
    return join_splits(by_split)


class _YoloExport:
    """The pictures of each split: as the configuration lists them, or else by their folders."""

    def __init__(self, path: Path) -> None:
        self._layout = Layout()
        self._root = path if path.is_dir() else path.parent
        self._config = read_config(find_config(path) or path)
        entries = {entry for listed in self._config.entries.values() for entry in listed}
        self._sources = self._locate(entries)
        self._by_folder = {} if entries else self._group_by_folder()
        self.splits = list(self._config.entries or self._by_folder)

    def absent(self, split: str) -> str | None:
        """The first of a split's entries that leads nowhere."""
        return next(
            (entry for entry in self._config.entries.get(split, []) if entry not in self._sources), None
        )

    def read(self, split: str) -> list[Picture]:
        """A picture without a label file is background. Only a test split may have none at all."""
        if entry := self.absent(split):
            raise InputError(f"{self._config.file}: its {split} pictures are not at '{entry}'")
        sources = [self._sources[entry] for entry in self._config.entries.get(split, [])]
        listed = [picture for source in sources for picture in self._listed(source, split)]
        files = {
            picture: self._layout.label_file(picture, ".txt")
            for picture in listed or self._by_folder.get(split, [])
        }
        if files and not any(files.values()) and split and not split.casefold().startswith("test"):
            raise InputError(
                f"{self._root}: no picture of its split '{split}' has a YOLO label file of the same name, "
                f"beside it or under 'labels'; the first is {next(iter(files))}"
            )
        self._check_pairing(files, is_whole=all(source.is_dir() for source in sources))
        config = self._config_of(split)
        return [self._read_picture(picture, file, config) for picture, file in files.items()]

    def _config_of(self, split: str) -> YoloConfig:
        """labelImg keeps a list of names in each folder, and numbers the labels afresh in each."""
        folders = (self._root / split, self._root / "labels" / split) if split in self._by_folder else ()
        own = next(filter(None, map(find_config, folders)), None) if split else None
        return replace(self._config, names=read_config(own).names) if own else self._config

    def _locate(self, entries: set[str]) -> dict[str, Path]:
        found = {}
        for entry in entries:
            written = posixpath.join(self._config.prefix.replace("\\", "/"), entry)
            if paths := self._layout.resolve([self._root], written):
                found[entry] = paths[0]

        def is_mistaken(entry: str) -> bool:
            """An absent `holdout/images` must not be taken for the `images` that holds another split."""
            is_shortened = not found[entry].as_posix().endswith(posixpath.normpath(entry).lstrip("./"))
            others = (path for other, path in found.items() if other != entry)
            return is_shortened and any(path.is_relative_to(found[entry]) for path in others)

        return {entry: path for entry, path in found.items() if not is_mistaken(entry)}

    def _group_by_folder(self) -> dict[str, list[Path]]:
        groups: dict[str, list[Path]] = {}
        for folder in self._layout.folders_of_pictures(self._root):
            for picture in find_images(folder):
                groups.setdefault(split_in(picture.relative_to(folder).parent.parts), []).append(picture)
            if groups:
                break
        return groups

    def _listed(self, source: Path, split: str) -> list[Path]:
        if source.is_dir():
            return find_images(source)
        names = parse_lines(source, lambda line: line.strip('"').replace("\\", "/"))
        return self._layout.pictures(source.parent, names, split)

    def _check_pairing(self, files: dict[Path, Path | None], *, is_whole: bool) -> None:
        owners: dict[Path, Path] = {}
        for picture, file in files.items():
            if file and (other := owners.setdefault(file, picture)) != picture:
                raise InputError(f"{file}: could belong to {other} or to {picture}; rename one of them")
        folders = sorted({file.parent for file in owners}) if is_whole else []
        unused = (
            file for folder in folders for file in files_with_suffix(folder, ".txt") if file not in owners
        )
        if strays := [file for file in unused if not _is_about_the_set(file)]:
            _log.warning("%d YOLO label files have no picture, such as %s", len(strays), strays[0])

    def _read_picture(self, picture: Path, label_file: Path | None, config: YoloConfig) -> Picture:
        name = relative_name(picture, self._root)
        if label_file is None:
            return Picture(name, picture)
        with error_context(picture):
            size = image_size(picture)
        return Picture(name, picture, gather(parse_lines(label_file, partial(_parse, config, size))), size)


def _is_about_the_set(file: Path) -> bool:
    return is_standard(file.stem) or file.name.casefold().startswith(("classes.", "readme"))


def _parse(config: YoloConfig, size: tuple[int, int], line: str) -> Row:
    number, *texts = line.split()
    values = [parse_number(text, "a coordinate") for text in (texts[:4] if config.has_keypoints else texts)]
    if (kind := parse_number(number, "the class")) not in config.names:
        raise ValueError(f"class {number} has no name")
    score = values.pop() if len(values) == 5 else np.nan
    if len(values) < 4 or len(values) % 2:
        raise ValueError(
            "a YOLO line has 5 fields, 6 with a score, or a class and a polygon's x y pairs, "
            f"not {len(texts) + 1} fields; keypoints need 'kpt_shape' in data.yaml"
        )
    if max(values) >= 2:
        raise ValueError("a YOLO box is in fractions of the picture, not in pixels")
    box = (
        boxes.from_centres(*np.reshape(values, (2, 2))) if len(values) == 4 else np.array(box_around(values))
    )
    return {
        **parse_label(config.names[int(kind)]),
        "boxes": np.round(box * (size * 2), PRECISION),
        "scores": score,
    }
