from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from dpm3d.errors import InputError
from dpm3d.io.video import is_video, read_video
from dpm3d.io.video_writer import PLAYABLE_ENDINGS, VideoWriter
from support.videos import wipe_packet, write_video

FRAMES = [np.full((48, 64, 3), colour, np.uint8) for colour in ((220, 20, 20), (20, 220, 20), (20, 20, 220))]
NOISE = np.random.default_rng(0).integers(256, size=(20, 48, 64, 3), dtype=np.uint8)


def read(path):
    faults = []
    return list(read_video(path).frames(faults.append)), faults


@pytest.mark.parametrize("ending", ["mp4", "mkv", "ts", "m2ts", "flv", "3gp", "avi", "nut", "h264"])
def test_a_whole_video_comes_back_in_order_in_rgb_and_without_a_fault(tmp_path, ending):
    path = write_video(tmp_path / f"vidéo 100%d.{ending}", FRAMES * 5, fps=25)
    frames, faults = read(path)
    assert is_video(path) and faults == []
    assert np.allclose([frame.pixels for frame in frames], FRAMES * 5, atol=12)
    assert [frame.number for frame in frames] == list(range(15))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(15) / 25, abs=1e-3)


def test_uneven_timestamps_are_kept(tmp_path):
    frames, faults = read(write_video(tmp_path / "a.mkv", FRAMES, milliseconds=[0, 40, 2500]))
    assert ([frame.time for frame in frames], faults) == (pytest.approx([0, 0.04, 2.5]), [])


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_the_display_matrix_is_applied(tmp_path, degrees, mirrored):
    stored = np.zeros((48, 64, 3), np.uint8)
    stored[:16, :16] = 255
    path = write_video(
        tmp_path / "a.mp4",
        [stored],
        prepare=lambda stream: stream.set_display_rotation(degrees, hflip=mirrored),
    )
    [shown] = read_video(path)
    expected = np.rot90(stored, degrees // 90)[:, :: -1 if mirrored else 1]
    assert np.abs(shown.astype(int) - expected).mean() < 3


def test_pixels_are_made_square(tmp_path):
    def squeeze(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    shapes = {frame.shape for frame in read_video(write_video(tmp_path / "a.mp4", FRAMES, prepare=squeeze))}
    assert shapes == {(48, 96, 3)}


def test_frames_after_a_damaged_packet_keep_their_numbers(tmp_path):
    wipe_packet(path := write_video(tmp_path / "a.mov", NOISE, codec="mjpeg"), 7)
    frames, [fault] = read(path)
    assert [frame.number for frame in frames] == [*range(7), *range(8, 20)]
    assert "a.mov" in fault and "frames lost: 1" in fault
    with pytest.raises(InputError, match="damaged"):
        list(read_video(path))


def test_frames_that_the_demuxer_skips_are_a_fault_each_time(tmp_path):
    wipe_packet(path := write_video(tmp_path / "a.mkv", NOISE, codec="mjpeg"), 7, before=16)
    for _ in range(2):
        frames, faults = read(path)
        assert len(frames) < 20 and len(faults) == 1
    assert av.logging.get_level() is None


@pytest.mark.parametrize("ending", ["avi", "mkv", "mp4", "flv"])
def test_a_cut_off_video_gives_its_first_frames_and_a_fault(tmp_path, ending):
    path = write_video(
        tmp_path / f"a.{ending}", NOISE, options={"movflags": "faststart"} if ending == "mp4" else {}
    )
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    frames, faults = read(path)
    assert 0 < len(frames) < 20 and len(faults) == 1


def test_a_video_cut_between_frames_falls_short_of_its_index(tmp_path):
    path = write_video(tmp_path / "a.mp4", NOISE, options={"movflags": "faststart"})
    with av.open(path) as container:
        start = list(container.demux())[12].pos
    path.write_bytes(path.read_bytes()[:start])
    frames, faults = read(path)
    assert len(frames) == 12 and len(faults) == 1


@pytest.mark.parametrize("content", [None, b"", b"not a video" * 100])
def test_an_unreadable_file_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.mp4"):
        read_video(tmp_path / "a.mp4")


def test_a_picture_or_text_under_an_unusual_name_is_no_video(tmp_path):
    Image.fromarray(FRAMES[0]).save(tmp_path / "photo", "JPEG")
    (tmp_path / "notes.nfo").write_text("some words\n" * 500)
    assert not any(map(is_video, tmp_path.iterdir()))


@pytest.mark.parametrize("ending", PLAYABLE_ENDINGS)
def test_a_written_video_is_h264_and_keeps_its_times_and_length(tmp_path, ending):
    sized = [FRAMES[0][:47, :63], FRAMES[1], FRAMES[2][:16]]
    with VideoWriter(path := tmp_path / f"a{ending}", 30000 / 1001) as writer:
        for pixels, time in zip(sized, [0, 0.1, 2.5], strict=True):
            writer.append(pixels, time)
        writer.finish(3.7)
    frames, faults = read(path)
    assert np.allclose([frame.pixels for frame in frames], FRAMES, atol=12) and faults == []
    assert [frame.time for frame in frames] == pytest.approx([0, 0.1, 2.5])
    with av.open(path) as container:
        stream = container.streams.video[0]
        assert (stream.name, stream.codec_context.pix_fmt, container.duration) == (
            "h264",
            "yuv420p",
            3_700_000,
        )
