"""The frames of whatever `Detector.track` is given."""

import math
import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from dpm3d.errors import InputError
from dpm3d.io.files import PathLike
from dpm3d.io.folders import natural_key
from dpm3d.io.images import ImageLike, find_images
from dpm3d.io.video import Video, read_video

type FramesLike = PathLike | Iterable[ImageLike]

DEFAULT_FPS = 10.0
"""Taken for frames that state no rate."""
_FPS_RANGE = 1e-6, 1e4


def check_sampling(fps: float | None, stride: int) -> None:
    if fps is not None and not _FPS_RANGE[0] <= fps <= _FPS_RANGE[1]:
        raise InputError(f"the frame rate must be above 0 and at most {_FPS_RANGE[1]:,.0f}, not {fps:g}")
    if not 1 <= stride < 1e9 or stride != math.floor(stride):
        raise InputError(f"the stride must be a whole number of frames from 1 up, not {stride}")


def open_frames(
    frames: FramesLike, fps: float | None, stride: int
) -> tuple[Iterator[tuple[int, ImageLike]], float]:
    """Every `stride`th frame with its step, and the number of steps in a second."""
    check_sampling(fps, stride)
    if isinstance(frames, str | os.PathLike):
        frames = _frames_in(Path(frames)) if Path(frames).is_dir() else read_video(frames)
    if isinstance(frames, Video):
        searched = (frame for frame in frames.frames() if frame.number % stride == 0)
        return ((frame.number // stride, frame.pixels) for frame in searched), (fps or frames.fps) / stride
    return enumerate(islice(frames, 0, None, stride)), (fps or DEFAULT_FPS) / stride


def _frames_in(folder: Path) -> list[Path]:
    paths = find_images(folder)
    if len({path.parent for path in paths}) != 1:
        raise InputError(
            f"{folder}: {'has pictures in several folders; name one' if paths else 'holds no pictures'}"
        )
    return sorted(paths, key=natural_key)
