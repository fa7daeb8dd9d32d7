"""A data set: named pictures and their objects, whether labels or results. No pixel is read until asked."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Floats
from dpm3d.errors import InputError
from dpm3d.structures.calibration import Calibration
from dpm3d.structures.objects import Objects

FRAME_MARK = re.compile(r"#(\d+)$")
"""Ends the name of a video's frame, as in `clip.mp4#000012`."""


class CocoIds(NamedTuple):
    """The ids that a COCO file gave a picture and its labels, which results must repeat."""

    image: int | str
    categories: Mapping[int | str, str]


@dataclass(frozen=True)
class Picture:
    name: str
    """What the data set calls it: a relative path, or an id such as `000123`."""
    path: Path | None = None
    """Where its pixels should be, or None for a format that does not say."""
    objects: Objects = field(default_factory=Objects)
    size: tuple[int, int] | None = None
    """Width and height, where the labels state them."""
    splits: tuple[str, ...] = ()
    """The splits that hold it, where the whole data set was read."""
    coco_ids: CocoIds | None = field(default=None, compare=False, repr=False)
    frame: int | None = None
    """In a video or another sequence, the frame's number from 0."""
    time: float | None = None
    """And its seconds from the start."""
    reviewed_for: str | None = None
    """In a file of `dpm3d label`, the labels whose objects all have a box; "" until a person says so."""
    calibration: Calibration | None = field(default=None, repr=False)
    """Where the data set has one."""
    symmetries: Mapping[str, Floats] = field(default_factory=dict, compare=False, repr=False)
    """By label, the rotations (S, 3, 3) of the object frame that the data set counts as no error."""


@dataclass(frozen=True)
class Dataset:
    pictures: tuple[Picture, ...]
    source: str = ""
    """The path that it was read from."""
    format: str = ""
    split: str | None = None

    def __len__(self) -> int:
        return len(self.pictures)

    def __iter__(self) -> Iterator[Picture]:
        return iter(self.pictures)

    @property
    def labels(self) -> list[str]:
        """Each label of a real object once, as first spelt, sorted."""
        spellings: dict[str, str] = {}
        for picture in self:
            for label in picture.objects.labels[~picture.objects.crowd]:
                spellings.setdefault(label.casefold(), label)
        return [spellings[key] for key in sorted(spellings)]

    def require_label(self, label: str) -> None:
        labels = self.labels
        if label.casefold() not in map(str.casefold, labels):
            known = ", ".join(labels) or "none"
            raise InputError(f"{self.source or 'the data'} has no label '{label}'; its labels are: {known}")


def path_of(picture: Picture) -> Path:
    if picture.path is None:
        raise InputError(f"{picture.name}: the data set does not say where this picture is")
    return picture.path


def sequence_of(picture: Picture) -> str:
    """The name of a frame's video, or else of a picture's folder."""
    if mark := FRAME_MARK.search(picture.name):
        return picture.name.removesuffix(mark[0])
    return str(picture.path.parent) if picture.path else posixpath.dirname(picture.name)


def join_splits(by_split: Mapping[str, Sequence[Picture]]) -> list[Picture]:
    """Each picture once, marked with the splits that hold it. The split "" marks none."""
    if len(by_split) == 1:
        return list(*by_split.values())
    joined: dict[Path | str, Picture] = {}
    for split, pictures in by_split.items():
        for picture in pictures:
            known = joined.get(key := picture.path or picture.name, picture)
            splits = tuple(filter(None, dict.fromkeys((*known.splits, split))))
            is_repeat = "trainval" in splits or np.array_equal(known.objects.boxes, picture.objects.boxes)
            objects = known.objects if is_repeat else Objects.concatenate([known.objects, picture.objects])
            joined[key] = replace(known, objects=objects, splits=splits)
    return list(joined.values())
