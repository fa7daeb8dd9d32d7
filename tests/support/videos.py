"""Small videos, written with PyAV alone."""

from fractions import Fraction

import av


def write_video(path, frames, fps=10, *, milliseconds=None, codec="libx264", prepare=None, **muxing):
    """`prepare` is given the stream before the first frame."""
    with av.open(f"file:{path}", "w", **muxing) as container:
        stream = container.add_stream(codec, fps)
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if milliseconds:
            stream.codec_context.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        for number, pixels in enumerate(frames):
            if not number:
                stream.codec_context.height, stream.codec_context.width, _ = pixels.shape
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            if milliseconds:
                frame.pts, frame.time_base = milliseconds[number], Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def wipe_packet(path, number, before=0):
    """Zero a frame's bytes, and `before` bytes of the container ahead of them."""
    with av.open(f"file:{path}") as container:
        packet = [bytes(each) for each in container.demux(video=0)][number]
    content = bytearray(path.read_bytes())
    start = content.index(packet)
    content[start - before : start + len(packet)] = bytes(before + len(packet))
    path.write_bytes(content)
