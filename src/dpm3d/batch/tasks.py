"""The work on one picture or frame, as a thread or a cluster's worker does it."""

from dataclasses import dataclass, replace
from pathlib import Path

from dpm3d.arrays import Pixels
from dpm3d.batch.drawings import save_drawing
from dpm3d.batch.given_boxes import keeping_given
from dpm3d.detector import Detector, SearchOptions, with_camera
from dpm3d.errors import InputError, one_line
from dpm3d.io.images import image_size, read_image
from dpm3d.structures.calibration import Calibration
from dpm3d.structures.detections import Detections
from dpm3d.structures.objects import Objects


@dataclass(frozen=True)
class Task:
    name: str
    """For messages."""
    source: Path | Pixels
    given: Objects | None = None
    """Boxes to estimate viewpoints for, instead of searching."""
    known: Detections | None = None
    """What an interrupted run found."""
    drawing: Path | None = None
    """Where to save a picture's drawing. Frames are drawn later, in order."""
    draws_parts: bool = False
    calibration: Calibration | None = None


@dataclass(frozen=True)
class Outcome:
    found: Detections
    size: tuple[int, int] | None = None


def perform(detector: Detector, options: SearchOptions, threads: int, task: Task) -> Outcome | str:
    """The outcome, or the line that says what is wrong with the picture. A failure to write is raised."""
    if task.known is not None and not task.drawing and isinstance(task.source, Path):
        return Outcome(task.known)
    image: Path | Pixels
    try:
        if options.get("main") and isinstance(task.source, Path):  # it decodes no more than it needs
            image, size = task.source, image_size(task.source)
        else:
            image = read_image(task.source)
            size = image.shape[1], image.shape[0]
    except (InputError, FileNotFoundError) as error:
        return one_line(error)
    try:
        found = task.known
        if found is None:
            found = _detect(detector, with_camera(options, task.calibration), threads, image, task.given)
        if task.drawing:
            save_drawing(image, found, task.drawing, task.draws_parts)
    except MemoryError:
        return f"{task.name}: too large for the memory; a greater --min-size or fewer --threads need less"
    except Exception as error:  # whatever one picture provokes, the others are still searched
        if isinstance(error, OSError) and error.errno:
            raise
        reason = str(error).removeprefix(f"{task.name}: ") if isinstance(error, InputError) else repr(error)
        return f"{task.name}: {reason}"
    return Outcome(found, size)


def _detect(
    detector: Detector, options: SearchOptions, threads: int, image: Path | Pixels, given: Objects | None
) -> Detections:
    if given is None:
        return replace(detector.detect(image, threads=threads, boxes=None, **options), image=None)
    found = detector.detect(image, threads=threads, boxes=given.boxes, labels=given.labels, **options)
    return replace(keeping_given(found, given), image=None)
