"""What the writers share: naming pictures, finding what would be lost, and writing a whole folder."""

import re
import tempfile
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath

from dpm3d.datasets.dataset import Dataset, Picture
from dpm3d.datasets.layout import relative_name
from dpm3d.datasets.rows import ATTRIBUTES, POSE_NAMES, stated_attributes
from dpm3d.errors import InputError
from dpm3d.io.images import without_ending


def name_from(folder: Path, picture: Picture) -> str:
    """The path that leads from a resolved folder to the picture, or its name where it has no path."""
    return picture.name if picture.path is None else path_from(folder, picture.path)


def path_from(folder: Path, path: Path) -> str:
    ways = [path.parent.resolve() / path.name]
    if ".." not in path.parts:  # a linked folder keeps its name, unless the way through it is longer
        ways.insert(0, path.absolute())
    return min((relative_name(way, folder) for way in ways), key=lambda name: name.count("../"))


def video_position(picture: Picture) -> dict[str, float]:
    position = {"frame": picture.frame, "time": picture.time}
    return {name: value for name, value in position.items() if value is not None}


def used_attributes(dataset: Dataset) -> list[str]:
    used = {name for picture in dataset for stated in stated_attributes(picture.objects) for name in stated}
    return [name for name in (*ATTRIBUTES, *POSE_NAMES) if name in used]


def has_splits(dataset: Dataset) -> bool:
    """Whether the pictures belong to different splits, and not to one that was chosen."""
    return dataset.split is None and len({picture.splits for picture in dataset}) > 1


def lost_attributes(dataset: Dataset, held: Collection[str]) -> list[str]:
    return [name for name in used_attributes(dataset) if name not in held]


def as_word(text: str) -> str:
    """The text as one field of a line, and as a safe part of a file name."""
    return re.sub(r'[\s\x00-\x1f/\\:*?"<>|]', "_", text) or "_"


def respelt_labels(dataset: Dataset) -> list[str]:
    changed = [label for label in dataset.labels if as_word(label) != label]
    return [f"the label {label!r} (written as {as_word(label)})" for label in changed]


def picture_ids(dataset: Dataset) -> list[str]:
    """Each picture's name without folder and ending, for formats that know pictures by nothing else."""
    ids = [without_ending(PurePosixPath(picture.name).name) for picture in dataset]
    for name, count in Counter(ids).items():
        if count > 1:
            raise InputError(
                f"{count} pictures are called '{name}', and this format cannot keep them apart; "
                "write .csv or .json"
            )
    return ids


def check_folder(folder: Path) -> None:
    """Old files beside the new would be read as part of them, and might be someone's labels."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: already exists; name a new or empty folder")


def write_folder(folder: Path, lines_of: Mapping[str, list[str]]) -> None:
    """Write text files by name into a folder that appears only once it is complete."""
    target = folder.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as scratch:
        complete = Path(scratch, target.name)
        complete.mkdir()
        for name, lines in lines_of.items():
            (complete / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        if target.exists():
            target.rmdir()
        complete.rename(target)
