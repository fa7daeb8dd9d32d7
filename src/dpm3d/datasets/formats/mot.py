"""MOTChallenge's result text: one sequence, with frames and pixels counted from 1."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from dpm3d.datasets.dataset import Dataset, Picture, sequence_of
from dpm3d.datasets.rows import number_text
from dpm3d.datasets.writing import lost_attributes
from dpm3d.errors import InputError
from dpm3d.io.files import atomic_write
from dpm3d.structures import boxes


def write(dataset: Dataset, path: Path) -> list[str]:
    check_sequence_count(len(set(map(sequence_of, dataset))))
    with atomic_write(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as stream:
        stream.writelines(lines(dataset))
    return ["labels", *lost_attributes(dataset, ("score", "track"))]


def check_sequence_count(count: int) -> None:
    if count > 1:
        raise InputError(
            f"a MOT file holds one video or folder of frames, not {count}; write CSV, or one at a time"
        )


def lines(pictures: Iterable[Picture]) -> Iterator[str]:
    """Frame, track, left, top, width, height and score, and an unknown position. Crowd regions have none."""
    for picture in pictures:
        objects = picture.objects[~picture.objects.crowd]
        if not len(objects):
            continue
        if picture.frame is None:
            raise InputError(f"{picture.name}: has no frame number, which MOT text needs")
        scores = np.nan_to_num(objects.scores, nan=1)
        numbers = np.column_stack(
            [objects.tracks, objects.boxes[:, :2] + 1, boxes.sizes(objects.boxes), scores]
        )
        for row in numbers.round(4):
            yield f"{picture.frame + 1},{','.join(map(number_text, row))},-1,-1,-1\n"
