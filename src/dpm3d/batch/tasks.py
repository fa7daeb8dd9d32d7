"""The work on one picture or frame, as a thread or a cluster's worker does it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from dpm3d.arrays import Pixels
from dpm3d.batch.given_boxes import keeping_given
from dpm3d.datasets.dataset import Picture
from dpm3d.detector import Detector, SearchOptions
from dpm3d.errors import InputError, one_line
from dpm3d.io.files import atomic_write
from dpm3d.io.images import read_image
from dpm3d.structures.detections import Detections
from dpm3d.structures.objects import Objects

_SAVING: dict[str, dict[str, Any]] = {
    ".jpg": {"quality": 92},
    ".jpeg": {"quality": 92},
    ".png": {"compress_level": 1},
}


@dataclass(frozen=True)
class Task:
    source: Path | Pixels
    given: Objects | None = None
    """Boxes to describe, instead of searching."""
    known: Detections | None = None
    """What an interrupted run found."""
    drawing: Path | None = None
    """A picture's drawing is saved here. A frame's is handed back, to be added in its turn."""


@dataclass(frozen=True)
class Outcome:
    found: Detections
    size: tuple[int, int] | None = None
    drawn_frame: Pixels | None = None

    def as_result(self, picture: Picture) -> Picture:
        return replace(picture, objects=self.found, size=self.size or picture.size)


def perform(detector: Detector, options: SearchOptions, threads: int, task: Task) -> Outcome | str:
    """The outcome, or the line that says what is wrong with the picture. A failure to write is raised."""
    if task.known is not None and not task.drawing and isinstance(task.source, Path):
        return Outcome(task.known)
    try:
        pixels = read_image(task.source)
    except (InputError, FileNotFoundError) as error:
        return one_line(error)
    found = task.known
    if found is None:
        try:
            found = _detect(detector, options, threads, pixels, task.given)
        except InputError as error:
            return f"{task.source if isinstance(task.source, Path) else 'a frame'}: {error}"
    size = pixels.shape[1], pixels.shape[0]
    if not task.drawing:
        return Outcome(replace(found, parts=None, parts_3d=None, cuboids=None), size)  # type: ignore[arg-type]
    drawn = np.array(found.draw(pixels))
    if not isinstance(task.source, Path):
        return Outcome(found, size, drawn)
    with atomic_write(task.drawing) as scratch:
        Image.fromarray(drawn).save(scratch, **_SAVING.get(task.drawing.suffix.lower(), {}))
    return Outcome(found, size)


def _detect(
    detector: Detector, options: SearchOptions, threads: int, pixels: Pixels, given: Objects | None
) -> Detections:
    found = detector.detect(pixels, threads=threads, boxes=None if given is None else given.boxes, **options)
    return replace(found if given is None else keeping_given(found, given), image=None)
