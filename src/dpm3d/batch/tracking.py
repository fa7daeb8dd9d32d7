"""Tracking in a batch. It follows the search, in frame order and in this process.

So threads and a cluster cannot change a track, and an interrupted run needs only its detections.
"""

import itertools
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from dpm3d.batch.track_table import TrackTable
from dpm3d.datasets.dataset import Picture
from dpm3d.errors import InputError
from dpm3d.io.overwriting import claim_file, destination, replacing
from dpm3d.io.records import OutputKind
from dpm3d.model.model import Model
from dpm3d.structures.detections import Detections
from dpm3d.tracking.sources import DEFAULT_FPS
from dpm3d.tracking.tracker import LOOKAHEAD, Tracker


@dataclass
class Tracking:
    models: Sequence[Model]
    associates: bool = True
    """Otherwise the given boxes have their tracks."""
    drops_flickers: bool = True
    has_weak: bool = False
    table: TrackTable = field(default_factory=TrackTable)
    _numbers: Iterator[int] = field(default_factory=lambda: itertools.count(1))

    def follow(
        self, source: Path, pictures: Iterable[Picture], fps: float | None, stride: int
    ) -> Iterator[Picture]:
        """The same frames of one video or folder, with tracks. One step is `stride` frames."""
        waiting: deque[Picture] = deque()

        def frames() -> Iterator[tuple[int, Detections]]:
            for picture in pictures:
                assert picture.frame is not None and isinstance(picture.objects, Detections)
                waiting.append(picture)
                yield picture.frame // stride, picture.objects

        rate = (fps or DEFAULT_FPS) / stride
        tracker = Tracker(
            rate, self.models, LOOKAHEAD, self.associates, self.drops_flickers, self.has_weak, self._numbers
        )
        for found in tracker.follow(frames()):
            self.table.add(source, picture := replace(waiting.popleft(), objects=found))
            yield picture

    def save_table(self, path: Path, complete: bool, overwrite: bool) -> None:
        kind = OutputKind.RESULT if complete else OutputKind.PARTIAL
        with replacing(destination(path, complete, overwrite), kind) as target:
            self.table.save(target)


def check_table_file(path: Path, output: Path | None, sources: Iterable[Path], overwrite: bool) -> None:
    if path.suffix.lower() != ".csv":
        raise InputError(f"{path}: the table of tracks is CSV, so end its name with .csv")
    if output and path.resolve().is_relative_to(output.resolve()):
        raise InputError(f"{path}: is where -o writes; choose another name for the tracks")
    claim_file(path, overwrite, sources)


def stride_of(frame_numbers: Iterable[int]) -> int:
    """Another detector may have skipped frames too."""
    return math.gcd(*np.diff(sorted(frame_numbers)).tolist()) or 1


def fps_of(pictures: Sequence[Picture]) -> float | None:
    """The rate that the frames of a folder state by their times."""
    first, last = pictures[0], pictures[-1]
    seconds = (last.time or 0) - (first.time or 0)
    return ((last.frame or 0) - (first.frame or 0)) / seconds if seconds > 0 else None
