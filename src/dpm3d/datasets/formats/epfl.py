"""EPFL Multi-view Cars: cars on turntables, whose azimuths follow from the time of each frame."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dpm3d.datasets.dataset import Picture
from dpm3d.datasets.reading import error_context, parse_lines
from dpm3d.datasets.rows import gather, parse_corner_and_size, parse_number

_INDEX = "tripod-seq.txt"
_LAST_TRAINING_SEQUENCE = 10


class _Sequence(NamedTuple):
    number: int
    seconds: list[float]
    frames: int
    full_turn: int
    """The frame that completes a turn. Frames count from 1."""
    frontal: int
    sense: int
    """+1 for clockwise, seen from above."""

    @property
    def split(self) -> str:
        return "train" if self.number <= _LAST_TRAINING_SEQUENCE else "test"

    def azimuth(self, frame: int) -> float:
        period = self.seconds[self.full_turn - 1] - self.seconds[0]
        return self.sense * (self.seconds[frame - 1] - self.seconds[self.frontal - 1]) * 360 / period


def recognises(path: Path) -> bool:
    return (path / _INDEX).is_file()


def read(path: Path, split: str | None) -> list[Picture]:
    lines = parse_lines(path / _INDEX, str)
    times = parse_lines(path / "times.txt", _parse_seconds)
    pictures: list[Picture] = []
    with error_context(path / _INDEX):
        if len(lines) != 7:
            raise ValueError(f"must have 7 lines, not {len(lines)}")
        _, frames, picture_pattern, box_pattern, *turns = lines
        columns = [[int(text) for text in line.split()] for line in (frames, *turns)]
        if any(len(column) != len(times) for column in columns):
            raise ValueError(f"its lines must each describe the {len(times)} sequences of times.txt")
        for number, values in enumerate(zip(times, *columns, strict=True), 1):
            sequence = _Sequence(number, *values)
            if split in (None, sequence.split):
                pictures += _pictures(sequence, path, picture_pattern, box_pattern)
    return pictures


def _parse_seconds(line: str) -> list[float]:
    return [parse_number(time, "a time") for time in line.split()]


def _pictures(sequence: _Sequence, folder: Path, picture_pattern: str, box_pattern: str) -> Iterator[Picture]:
    box_file = folder / (box_pattern % sequence.number)
    boxes = parse_lines(box_file, lambda line: parse_corner_and_size(line.split()))
    if min(len(boxes), len(sequence.seconds)) < sequence.frames:
        raise ValueError(f"sequence {sequence.number} has {sequence.frames} frames, but fewer boxes or times")
    car = {"labels": "car", "instances": f"car{sequence.number}"}
    for frame, box in enumerate(boxes[: sequence.frames], 1):
        name = picture_pattern % (sequence.number, frame)
        yield Picture(
            name,
            folder / name,
            gather([{**car, "boxes": box, "azimuths": sequence.azimuth(frame)}]),
            splits=(sequence.split,),
        )
