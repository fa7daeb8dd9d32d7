"""3D Object Classes (Savarese and Fei-Fei): ten objects per class, each from 8 sides, with masks."""

import re
from pathlib import Path

import numpy as np

from dpm3d.datasets.dataset import Picture
from dpm3d.datasets.reading import error_context, read_text
from dpm3d.datasets.rows import gather
from dpm3d.io.images import is_image_name

_INSTANCE = re.compile(r"(?P<label>.+)_(?P<number>\d+)")
_SIDE = re.compile(r"_A([1-8])_H\d_S\d$")
_LAST_TRAINING_INSTANCE = 7


def recognises(path: Path) -> bool:
    return bool(_instances(path))


def read(path: Path, split: str | None) -> list[Picture]:
    pictures = []
    for folder, label, number in _instances(path):
        own_split = "train" if number <= _LAST_TRAINING_INSTANCE else "test"
        if split not in (None, own_split):
            continue
        for file in sorted(filter(is_image_name, folder.iterdir())):
            if side := _SIDE.search(file.stem):
                box = _mask_extent(folder / "mask" / f"{file.stem}.mask")
                azimuth = 180 + (45 if label == "bicycle" else -45) * (int(side[1]) - 1)
                row = {"labels": label, "boxes": box, "azimuths": azimuth, "instances": folder.name}
                pictures.append(
                    Picture(file.relative_to(path).as_posix(), file, gather([row]), splits=(own_split,))
                )
    return pictures


def _instances(path: Path) -> list[tuple[Path, str, int]]:
    """Each object's folder, label and number, below the whole set or below one class."""
    masks = sorted([*path.glob("*_*/mask"), *path.glob("*/*_*/mask")])
    named = [
        (mask.parent, _INSTANCE.fullmatch(mask.parent.name)) for mask in masks if any(mask.glob("*.mask"))
    ]
    return [(folder, name["label"], int(name["number"])) for folder, name in named if name]


def _mask_extent(file: Path) -> list[int]:
    with error_context(file):
        numbers = np.array(read_text(file).split(), float)
        if len(numbers) < 2 or len(numbers) != 2 + numbers[0] * numbers[1]:
            raise ValueError("a mask must hold its height, its width and a number for each pixel")
        columns, rows = np.nonzero(numbers[2:].reshape(int(numbers[1]), int(numbers[0])))
        if not rows.size:
            raise ValueError("the mask is empty")
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
