"""Video files, read and written a frame at a time."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from dpm3d.arrays import Pixels
from dpm3d.errors import InputError
from dpm3d.io.files import PathLike, atomic_write
from dpm3d.io.images import read_image

VIDEO_ENDINGS = frozenset({".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".mts"})
WRITABLE_ENDINGS = (".mp4", ".mov", ".avi", ".mkv")
"""Containers that take MPEG-4, which every build of OpenCV can encode."""

_USUAL_FPS = 25.0
_log = logging.getLogger(__name__)


def is_video_name(path: PathLike) -> bool:
    return Path(path).suffix.lower() in VIDEO_ENDINGS


@dataclass(frozen=True)
class Video:
    """Iterate over it for upright RGB frames. Each pass opens the file anew."""

    path: Path
    fps: float
    frame_count: int | None
    """As the file states it, which can be a little off."""

    def __iter__(self) -> Iterator[Pixels]:
        decoded = 0
        with _capture(self.path) as capture:
            while (frame := capture.read()[1]) is not None:
                decoded += 1
                yield np.asarray(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB), np.uint8)
        if self.frame_count and decoded < 0.95 * self.frame_count:
            _log.warning(
                "%s: only %d of its %d frames could be decoded", self.path, decoded, self.frame_count
            )


def read_video(path: PathLike) -> Video:
    """Check that a file is a video with a readable frame. The frames are decoded as they are asked for."""
    with _capture(Path(path)) as capture:
        if not capture.grab():
            raise InputError(f"{path}: not a video that can be decoded")
        fps, count = capture.get(cv2.CAP_PROP_FPS), capture.get(cv2.CAP_PROP_FRAME_COUNT)
    return Video(Path(path), fps if 0 < fps < math.inf else _USUAL_FPS, int(count) if count > 0 else None)


@contextmanager
def writing_video(path: PathLike, fps: float) -> Iterator[Callable[[Pixels], None]]:
    """Yield a function that appends an RGB frame. The file appears only if the block finishes.

    MPEG-4 needs even sides, so an odd last row or column is dropped.
    """
    if Path(path).suffix.lower() not in WRITABLE_ENDINGS:
        raise InputError(f"{path}: a video's name must end in one of {', '.join(WRITABLE_ENDINGS)}")
    if not 0 < fps < math.inf:
        raise InputError(f"{path}: the frame rate must be a positive number, not {fps}")
    writer = cv2.VideoWriter()
    size: tuple[int, int] | None = None

    def append(frame: Pixels) -> None:
        nonlocal size
        frame = read_image(frame)
        height, width, _ = frame.shape
        if size is None:
            size = width, height
            # MPEG-4 cannot store a rate with many digits, such as 29.97002997.
            if not writer.open(
                str(scratch), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"mp4v"), round(fps, 2), size
            ):
                raise InputError(
                    f"{path}: cannot encode {width} x {height} pixels at {fps:g} frames a second"
                )
        if (width, height) != size:  # OpenCV would drop the frame without a word
            raise InputError(f"{path}: a {width} x {height} frame does not fit a {size[0]} x {size[1]} video")
        writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))

    with atomic_write(path) as scratch:
        try:
            yield append
        finally:
            writer.release()
        if size is None:
            raise InputError(f"{path}: there are no frames to write")


@contextmanager
def _capture(path: Path) -> Iterator[cv2.VideoCapture]:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)  # an absolute path is never an address
    try:
        yield capture
    finally:
        capture.release()
