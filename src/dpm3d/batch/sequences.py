"""The pictures of each folder as the frames of a sequence."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from dpm3d.datasets.dataset import Dataset, Picture, path_of
from dpm3d.io.folders import natural_key
from dpm3d.io.video import is_video


def as_frames(inputs: Dataset, fps: float | None, stride: int, keep_order: bool) -> Dataset:
    """Every `stride`th picture of each folder, with its frame number and time. Videos stay as they are.

    A data set may state the frames. Otherwise they follow the numbers in the names, unless `keep_order`.
    """
    frames: list[Picture] = []
    for pictures in _by_sequence(inputs):
        if is_video(path_of(pictures[0])):
            frames += pictures
            continue
        if len({picture.frame for picture in pictures} - {None}) < len(pictures):
            if not keep_order:
                pictures.sort(key=lambda picture: natural_key(path_of(picture)))
            pictures = [replace(picture, frame=number) for number, picture in enumerate(pictures)]
        by_number = {picture.frame or 0: picture for picture in pictures}
        for number, picture in sorted(by_number.items()):
            if number % stride == 0:
                frames.append(replace(picture, time=round(number / fps, 6)) if fps else picture)
    return replace(inputs, pictures=tuple(frames))


def sequence_path(source: Picture) -> Path:
    """An input's video, or its folder."""
    path = path_of(source)
    return path if is_video(path) else path.parent


def _by_sequence(inputs: Iterable[Picture]) -> list[list[Picture]]:
    groups: dict[Path, list[Picture]] = {}
    for picture in inputs:
        groups.setdefault(sequence_path(picture), []).append(picture)
    return list(groups.values())
