"""Each input's drawing: where it goes, and writing it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from dpm3d.errors import InputError
from dpm3d.io.files import check_output, scratch_file
from dpm3d.io.images import WRITABLE_IMAGE_ENDINGS, ImageLike
from dpm3d.io.overwriting import check_replaceable, destination
from dpm3d.io.records import RECORD_NAME, OutputKind, install_output, writing_drawing
from dpm3d.io.video import Frame, Video, is_video
from dpm3d.io.video_writer import PLAYABLE_ENDINGS, VideoWriter
from dpm3d.structures.detections import Detections

_SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    ".jpg": {"quality": 92},
    ".jpeg": {"quality": 92},
    ".png": {"compress_level": 1},
}


def save_drawing(image: ImageLike, found: Detections, path: Path, parts: bool) -> None:
    drawn = found.draw(image, parts=parts)
    with writing_drawing(path) as scratch:
        drawn.save(scratch, **_SAVE_OPTIONS.get(path.suffix.lower(), {}))


class DrawnVideo:
    """Takes the results of a video's frames in order. It decodes them again, so that none waits in memory."""

    def __init__(self, writer: VideoWriter, frames: Iterator[Frame], stride: int, parts: bool) -> None:
        self._writer, self._frames, self._stride, self._parts = writer, frames, stride, parts
        self.end: float | None = None
        self.complete = True

    def add(self, number: int | None, found: Detections) -> None:
        """Write up to this frame, or for None to the end. The others have nothing drawn on them."""
        for frame in self._frames:
            self.end = frame.time + frame.duration
            if frame.number == number:
                self._writer.append(np.asarray(found.draw(frame.pixels, parts=self._parts)), frame.time)
                return
            if frame.number % self._stride == 0:
                self._writer.append(frame.pixels, frame.time)


@dataclass(frozen=True)
class Drawings:
    """Mirrors the inputs' tree from their common folder down, so that equal names stay apart."""

    folder: Path
    common: Path
    overwrite: bool = False
    parts: bool = False

    @classmethod
    def prepare(cls, folder: Path, sources: Sequence[Path], overwrite: bool, parts: bool = False) -> Self:
        """Make the folder, unless a drawing would replace a source or another file of the user's."""
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder}: is a file; name a folder for the drawings")
        drawings = cls(folder, _common_folder(sources), overwrite, parts)
        targets = [drawings.path_for(source) for source in sources]
        inputs = {_identity(path) for path in sources} - {None}
        for target in targets:
            if _identity(target) in inputs:
                raise InputError(f"{target}: a drawing would replace this input; choose another folder")
        check_replaceable(targets, overwrite)
        check_output(folder / RECORD_NAME)
        return drawings

    def path_for(self, source: Path) -> Path:
        first, *rest = Path(os.path.abspath(source)).parts[len(self.common.parts) :]  # noqa: PTH100
        target = self.folder.joinpath(first if self.common.parts else first.strip(":\\"), *rest)
        if target.suffix.lower() in (*WRITABLE_IMAGE_ENDINGS, *PLAYABLE_ENDINGS):
            return target
        return target.with_name(target.name + (".mp4" if is_video(source) else ".jpg"))

    @contextmanager
    def video(self, source: Video, stride: int) -> Iterator[DrawnVideo]:
        """Every `stride`th frame. The file appears only if the block finishes, and has added a result."""
        path = self.path_for(source.path)
        frames = source.frames(on_fault=lambda _: None)  # the search names them
        with scratch_file(path) as scratch, VideoWriter(scratch, source.fps) as writer, closing(frames):
            yield (drawn := DrawnVideo(writer, frames, stride, self.parts))
            if drawn.end is not None:
                drawn.add(None, Detections())
                writer.finish(max(drawn.end, source.sound_duration if drawn.complete else 0))
                kind = OutputKind.DRAWING if drawn.complete else OutputKind.PARTIAL
                install_output(scratch, destination(path, drawn.complete, self.overwrite), kind)


def _common_folder(sources: Sequence[Path]) -> Path:
    """Empty for sources on several Windows drives, whose letters then become folders."""
    folders = {os.path.abspath(path.parent) for path in sources}  # noqa: PTH100
    return Path(os.path.commonpath(folders)) if len({Path(each).drive for each in folders}) == 1 else Path()


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for all names of one file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
