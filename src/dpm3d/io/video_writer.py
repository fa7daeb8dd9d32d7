"""Writing H.264 video that browsers play, with each frame at its own time."""

from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import av
import numpy as np

from dpm3d.arrays import Pixels

PLAYABLE_ENDINGS = (".mp4", ".mov", ".mkv")

_TICKS_A_SECOND = 90_000
# Without B-frames, packets leave the encoder in the order shown, so each lasts until the next.
_ENCODING = {"crf": "20", "preset": "veryfast", "bf": "0"}
_BT601 = 6
"""FFmpeg converts RGB by this matrix. Unless told so, players assume another for large frames."""


class VideoWriter:
    """Use it in a `with` block. The file is complete only after `finish`."""

    def __init__(self, path: Path, fps: float) -> None:
        self._container = av.open(f"file:{path.resolve()}", "w")
        rate = Fraction(fps).limit_denominator(1001)
        self._stream = self._container.add_stream("libx264", rate, _ENCODING)
        self._stream.codec_context.time_base = Fraction(1, _TICKS_A_SECOND)
        self._stream.codec_context.colorspace = _BT601
        self._stream.codec_context.pix_fmt = "yuv420p"
        self._last_tick = -1
        self._held_packet: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(av.FFmpegError):  # after a failure, which says more than this one would
            self._container.close()

    def append(self, pixels: Pixels, time: float) -> None:
        """An odd side gains a pixel, and a frame of another size than the first is scaled to it."""
        height, width, _ = pixels.shape
        even = np.pad(pixels, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
        frame = av.VideoFrame.from_ndarray(even, "rgb24")
        if self._last_tick < 0:
            self._stream.codec_context.width, self._stream.codec_context.height = frame.width, frame.height
            time = 0  # players differ on what to do before a late first frame
        self._last_tick = max(round(time * _TICKS_A_SECOND), self._last_tick + 1)
        frame.pts, frame.time_base = self._last_tick, Fraction(1, _TICKS_A_SECOND)
        self._encode(frame)

    def finish(self, end: float) -> None:
        """Show the last frame until `end` seconds, and complete the file."""
        self._encode(None)
        self._write_held_packet(until=round(end * _TICKS_A_SECOND))
        self._container.close()

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            self._write_held_packet(until=packet.pts or 0)
            self._held_packet = packet

    def _write_held_packet(self, until: int) -> None:
        if self._held_packet is not None:
            self._held_packet.duration = max(until - self._held_packet.pts, 1)
            self._container.mux(self._held_packet)
