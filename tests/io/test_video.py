import numpy as np
import pytest

from dpm3d.errors import InputError
from dpm3d.io.video import WRITABLE_ENDINGS, is_video_name, read_video, writing_video

FRAMES = [np.full((48, 64, 3), colour, np.uint8) for colour in ((220, 20, 20), (20, 220, 20), (20, 20, 220))]


def write(path, frames=FRAMES, fps=10):
    with writing_video(path, fps) as append:
        for frame in frames:
            append(frame)
    return path


@pytest.mark.parametrize("ending", WRITABLE_ENDINGS)
def test_frames_come_back_in_order_and_in_rgb(tmp_path, ending):
    video = read_video(write(tmp_path / f"vidéo 100%d{ending}", fps=30000 / 1001))
    assert (video.fps, video.frame_count) == (pytest.approx(29.97, abs=0.01), 3)
    assert np.allclose(list(video), FRAMES, atol=12)
    assert len(list(video)) == 3


def test_odd_sides_lose_a_pixel(tmp_path):
    (frame,) = read_video(write(tmp_path / "a.mp4", [np.zeros((49, 65, 3), np.uint8)]))
    assert frame.shape == (48, 64, 3)


@pytest.mark.parametrize(
    ("frames", "message"), [([], "no frames"), ([FRAMES[0], FRAMES[0][:16]], "does not fit")]
)
def test_a_failed_write_leaves_the_old_file_alone(tmp_path, frames, message):
    path = write(tmp_path / "a.mp4")
    before = path.read_bytes()
    with pytest.raises(InputError, match=message):
        write(path, frames)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize(("name", "fps"), [("a.gif", 10), ("a.mp4", 0), ("a.mp4", np.nan)])
def test_what_cannot_be_written_is_refused(tmp_path, name, fps):
    with pytest.raises(InputError, match=name):
        write(tmp_path / name, fps=fps)


@pytest.mark.parametrize("content", [None, b"", b"not a video" * 100])
def test_an_unreadable_file_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.mp4"):
        read_video(tmp_path / "a.mp4")


def test_a_cut_off_video_gives_its_first_frames_and_a_warning(tmp_path, caplog):
    path = write(
        tmp_path / "a.avi", np.random.default_rng(0).integers(256, size=(60, 48, 64, 3), dtype=np.uint8)
    )
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert 0 < len(list(read_video(path))) < 60
    assert "of its 60 frames" in caplog.text


def test_videos_are_known_by_their_ending():
    assert [is_video_name(name) for name in ("a.MP4", "b/c.mkv", "a.jpg", "mp4")] == [
        True,
        True,
        False,
        False,
    ]
