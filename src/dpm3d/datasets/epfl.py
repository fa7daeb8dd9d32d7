"""EPFL Multi-view Cars: cars on turntables, whose azimuths follow from the time of each frame."""

from pathlib import Path

from dpm3d.datasets.dataset import Picture
from dpm3d.datasets.reading import blaming, parse_lines
from dpm3d.datasets.rows import gather, parse_corner_and_size, parse_number

_INDEX = "tripod-seq.txt"
_LAST_TRAINING_SEQUENCE = 10


def recognises(path: Path) -> bool:
    return (path / _INDEX).is_file()


def read(path: Path, split: str | None) -> list[Picture]:
    lines = parse_lines(path / _INDEX, str)
    times = parse_lines(
        path / "times.txt", lambda line: [parse_number(time, "a time") for time in line.split()]
    )
    pictures = []
    with blaming(path / _INDEX):
        if len(lines) != 7:
            raise ValueError(f"must have 7 lines, not {len(lines)}")
        picture_pattern, box_pattern = lines[2:4]
        (_, width, height), *columns = ([int(text) for text in lines[at].split()] for at in (0, 1, 4, 5, 6))
        if any(len(column) != len(times) for column in columns):
            raise ValueError(f"its lines must each describe the {len(times)} sequences of times.txt")
        for sequence, (seconds, frames, *turn) in enumerate(zip(times, *columns, strict=True), 1):
            if split not in (None, "train" if sequence <= _LAST_TRAINING_SEQUENCE else "test"):
                continue
            boxes = parse_lines(
                path / (box_pattern % sequence), lambda line: parse_corner_and_size(line.split())
            )
            if min(len(boxes), len(seconds)) < frames:
                raise ValueError(f"sequence {sequence} has {frames} frames, but fewer boxes or times")
            for frame, (box, azimuth) in enumerate(
                zip(boxes[:frames], _azimuths(seconds, *turn), strict=False), 1
            ):
                name = picture_pattern % (sequence, frame)
                car = {"labels": "car", "boxes": box, "azimuths": azimuth, "instances": f"car{sequence}"}
                pictures.append(Picture(name, path / name, gather([car]), (width, height)))
    return pictures


def _azimuths(seconds: list[float], full_turn: int, frontal: int, sense: int) -> list[float]:
    """`full_turn` and `frontal` are frame numbers, from 1."""
    period = seconds[full_turn - 1] - seconds[0]
    return [sense * (time - seconds[frontal - 1]) * 360 / period for time in seconds]
