"""Reading a video a frame at a time, as a player shows it."""

import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import av
import av.logging
import numpy as np
from av.container import InputContainer

from dpm3d.arrays import Pixels
from dpm3d.errors import InputError
from dpm3d.io.files import PathLike
from dpm3d.io.folders import OnFault, refuse
from dpm3d.io.images import image_size, is_image_name, read_image
from dpm3d.limits import MAX_PIXELS

_VIDEO_ENDINGS = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".3g2", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv"}
    | {".mpg", ".mpeg", ".m2v", ".vob", ".ts", ".mts", ".m2ts", ".mxf", ".mjpeg", ".mjpg", ".h264", ".hevc"}
)
_TIMED_FROM_ZERO = ("flv", "matroska,webm", "asf")
"""Formats whose stated duration includes the time before the first frame."""
_USUAL_FPS = 25.0
_CLOCK_RATE = 1000
"""For a file without a steady rate, such as a browser's recording, FFmpeg gives that of its timestamps."""
_LOG_SETTINGS_LOCK = threading.Lock()


@dataclass(frozen=True)
class Frame:
    _convert: Callable[[], Pixels]
    number: int
    """From 0. A frame that could not be decoded keeps its number."""
    time: float
    """Seconds from the start."""
    duration: float

    @cached_property
    def pixels(self) -> Pixels:
        """Upright RGB, with square pixels. A frame that is skipped is never converted."""
        return self._convert()


@dataclass(frozen=True)
class Video:
    """Iterate over it for its frames' pixels. Each pass opens the file anew."""

    path: Path
    fps: float
    """On average; `Frame.time` is exact."""
    sound_duration: float
    """The seconds that a file with sound says it plays for, which may outlast its frames; else 0."""

    def __iter__(self) -> Iterator[Pixels]:
        return (frame.pixels for frame in self.frames())

    def frames(self, on_fault: OnFault = refuse) -> Generator[Frame]:
        """Every frame that can be decoded, in order. After the last, any loss is passed to `on_fault`."""
        with _open(self.path) as (container, stream):
            decoder, clock = _Decoder(container, stream), _Clock(stream, self.fps)
            count, matrix = 0, None
            for frame in decoder:
                matrix = matrix or _display_matrix(frame)
                convert = partial(_displayed, frame, float(stream.sample_aspect_ratio or 1), matrix)
                number = count + decoder.lost_before(frame)
                yield Frame(convert, number, *clock.timing(frame, number))
                count += 1
        if not count:
            on_fault(f"{self.path}: not a video that can be decoded")
        elif losses := decoder.losses():
            on_fault(f"{self.path}: the video is damaged ({losses}); {count} frames were read")


def is_video_name(path: PathLike) -> bool:
    return Path(path).suffix.lower() in _VIDEO_ENDINGS


def is_video(path: Path) -> bool:
    """By its ending where that is a usual one, and otherwise by its content."""
    if is_video_name(path) or is_image_name(path) or not path.is_file():
        return is_video_name(path)
    try:
        image_size(path)
    except InputError:
        try:
            with _open(path):
                return True
        except InputError:
            pass
    return False


def read_video(path: PathLike) -> Video:
    """Check that a file holds a video. The frames are decoded as they are asked for."""
    with _open(Path(path)) as (container, stream):
        rates = (stream.guessed_rate, stream.average_rate)
        fps = float(next((rate for rate in rates if rate and rate < _CLOCK_RATE), _USUAL_FPS))
        sound_duration = (container.duration or 0) / av.time_base if container.streams.audio else 0
        if container.format.name in _TIMED_FROM_ZERO:
            sound_duration -= float((stream.start_time or 0) * (stream.time_base or 0))
    return Video(Path(path), fps, max(sound_duration, 0))


@contextmanager
def _open(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        # The prefix keeps FFmpeg from taking a name for an address.
        container = av.open(f"file:{path.resolve()}")
    except av.FFmpegError as error:
        reason = error.strerror if isinstance(error, PermissionError) else "not a video that can be decoded"
        raise InputError(f"{path}: {reason}") from error
    with container:
        stream = container.streams.best("video")
        # FFmpeg's tty format plays any text file as a video.
        if (
            not isinstance(stream, av.VideoStream)
            or not stream.codec_context
            or container.format.name == "tty"
        ):
            raise InputError(f"{path}: not a video that can be decoded")
        if (
            stream.codec_context.width * stream.codec_context.height * max(stream.sample_aspect_ratio or 1, 1)
            > MAX_PIXELS
        ):
            raise InputError(f"{path}: over the limit of {MAX_PIXELS:,} pixels a frame")
        yield container, stream


class _Decoder:
    """Goes on past damage and counts it. Stated frame counts and lengths are often wrong, and not used."""

    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        self._container, self._stream = container, stream
        self._lost_timestamps: list[int | None] = []
        self._flawed_frames = 0
        self._container_is_broken = False

    def __iter__(self) -> Iterator[av.VideoFrame]:
        for packet in self._packets():
            try:
                frames = self._stream.decode(packet)
            except av.FFmpegError:
                if packet is not None and not packet.is_discard:
                    self._lost_timestamps.append(packet.pts)
                continue
            self._flawed_frames += sum(frame.is_corrupt for frame in frames)
            yield from frames

    def lost_before(self, frame: av.VideoFrame) -> int:
        return sum(lost is None or frame.pts is None or lost < frame.pts for lost in self._lost_timestamps)

    def losses(self) -> str:
        signs = {
            f"frames lost: {len(self._lost_timestamps)}": self._lost_timestamps,
            f"frames with flaws: {self._flawed_frames}": self._flawed_frames,
            "part of the file is missing or unreadable": self._container_is_broken,
        }
        return ", ".join(text for text, present in signs.items() if present)

    def _packets(self) -> Iterator[Any]:
        """The stream's packets, and then None, which drains the decoder."""
        packets, count = self._container.demux(), 0  # of all streams, as a file may be cut within its sound
        while (packet := self._next_packet(packets)) is not None:
            self._container_is_broken |= packet.is_corrupt
            if packet.stream is self._stream:
                count += bool(packet.size) or packet.dts is not None
                if packet.size:
                    yield packet
        self._container_is_broken |= count < len(self._stream.index_entries)
        yield None

    def _next_packet(self, packets: Iterator[Any]) -> Any:
        with _ffmpeg_errors() as errors:
            try:
                packet = next(packets, None)
            except av.FFmpegError:
                packet, self._container_is_broken = None, True
        # A demuxer that skips damage, or meets an early end, says so only in the log.
        self._container_is_broken |= any(source == self._container.format.name for _, source, _ in errors)
        return packet


@contextmanager
def _ffmpeg_errors() -> Iterator[list[tuple[int, str, str]]]:
    """What FFmpeg logs as errors in this thread. The host's log settings are put back afterwards."""
    with _LOG_SETTINGS_LOCK, av.logging.Capture() as errors:
        level, skips_repeats = av.logging.get_level(), av.logging.get_skip_repeated()
        av.logging.set_level(av.logging.ERROR)
        av.logging.set_skip_repeated(False)
        try:
            yield errors
        finally:
            av.logging.set_level(level)
            av.logging.set_skip_repeated(skips_repeats)


class _Clock:
    """Times that always rise, also where timestamps are absent or start again, as in joined recordings."""

    def __init__(self, stream: av.VideoStream, fps: float) -> None:
        self._tick, self._usual_duration = float(stream.time_base or 0), 1 / fps
        self._uses_dts = stream.container.format.name == "avi"  # it stores no times of presentation
        self._origin: float | None = None
        self._last: float | None = None

    def timing(self, frame: av.VideoFrame, number: int) -> tuple[float, float]:
        """When the frame appears, and for how long."""
        time = number * self._usual_duration if self._last is None else self._last + self._usual_duration
        if (stamp := frame.dts if self._uses_dts else frame.pts) is not None:
            seconds = stamp * self._tick
            if self._origin is None or seconds - self._origin <= (self._last or 0):
                self._origin = seconds - time
            time = seconds - self._origin
        self._last = time
        return time, frame.duration * self._tick or self._usual_duration


def _displayed(frame: av.VideoFrame, pixel_aspect: float, matrix: tuple[int, ...]) -> Pixels:
    width = max(1, round(frame.width * pixel_aspect))
    is_deep_grey = len(frame.format.components) == 1 and frame.format.components[0].bits > 8
    samples = frame.to_ndarray(
        width=width, height=frame.height, format="gray16le" if is_deep_grey else "rgb24"
    )
    return _turned(read_image(samples), matrix)


def _display_matrix(frame: av.VideoFrame) -> tuple[int, ...]:
    """a, b, c, d: the stored pixel (x, y) is shown at (a x + c y, b x + d y)."""
    matrix: Any = frame.side_data.get("DISPLAYMATRIX")
    return (1, 0, 0, 1) if matrix is None else tuple(np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]].tolist())


def _turned(pixels: Pixels, matrix: tuple[int, ...]) -> Pixels:
    a, b, c, d = matrix
    if abs(b) > abs(a):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return np.ascontiguousarray(pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1])
