"""KITTI's tracking benchmark: a label file for each sequence, whose lines start with frame and track."""

import re
from pathlib import Path

from dpm3d.datasets.dataset import Picture, join_splits
from dpm3d.datasets.formats import kitti
from dpm3d.datasets.reading import files_with_suffix, parse_lines, read_head
from dpm3d.datasets.rows import Row, gather, parse_attributes
from dpm3d.io.images import find_images

FPS = 10
_TRUNCATION_SHARES = {1: 0.5, 2: 1.0}
"""These labels give a level, where those of the object benchmark give a share."""
_LINE_START = re.compile(r"\d+[ \t]+-?\d+[ \t]+[^\s\d.-]\S*([ \t]+[-+]?[\d.]\S*){7}")


def recognises(path: Path) -> bool:
    return bool(_LINE_START.match(next(filter(None, map(read_head, _files(path))), "")))


def splits(path: Path) -> list[str]:
    """Each sequence is one."""
    return [file.stem for file in _files(path)]


def read(path: Path, split: str | None) -> list[Picture]:
    return join_splits(
        {file.stem: _read_sequence(file) for file in _files(path) if split in (None, file.stem)}
    )


def _files(path: Path) -> list[Path]:
    folder = next((each for each in (path / "training/label_02", path / "label_02") if each.is_dir()), path)
    return files_with_suffix(folder, ".txt")


def _read_sequence(file: Path) -> list[Picture]:
    """A frame that has a picture but no line has no objects."""
    folder = file.absolute().parent.parent / "image_02" / file.stem
    images = find_images(folder) if folder.is_dir() else []
    paths = {int(path.stem): path for path in images if path.stem.isdecimal()}
    rows_of: dict[int, list[Row]] = {frame: [] for frame in paths}
    for frame, row in parse_lines(file, _parse):
        instance = {"instances": f"{file.stem}-{row['tracks']}"} if "tracks" in row else {}
        rows_of.setdefault(frame, []).append(row | instance)
    calibration = kitti.calibration_for(file.absolute())
    return [
        Picture(
            f"{file.stem}/{frame:06d}",
            paths.get(frame),
            gather(rows),
            frame=frame,
            time=frame / FPS,
            calibration=calibration,
        )
        for frame, rows in sorted(rows_of.items())
    ]


def _parse(line: str) -> tuple[int, Row]:
    fields = line.split()
    if len(fields) not in (17, 18):
        raise ValueError(f"a KITTI tracking line has 17 fields, or 18 with a score, not {len(fields)}")
    frame, track, *rest = fields
    if not (frame.isdecimal() and track.removeprefix("-").isdecimal()):
        raise ValueError(
            f"the frame and the track must be whole numbers, not {frame[:20]!r} and {track[:20]!r}"
        )
    row = kitti.parse_line(" ".join(rest)) | (parse_attributes({"track": track}) if int(track) >= 0 else {})
    return int(frame), row | {"truncations": _TRUNCATION_SHARES.get(row["truncations"], row["truncations"])}
