"""A video's frame as a picture of the results, named like `clip.mp4#000012`."""

from dataclasses import replace

from dpm3d.datasets.dataset import FRAME_MARK, Picture, path_of
from dpm3d.io.video import Frame


def frame_picture(video: Picture, frame: Frame) -> Picture:
    mark, path = f"#{frame.number:06d}", path_of(video)
    return replace(
        video,
        name=video.name + mark,
        path=path.with_name(path.name + mark),
        frame=frame.number,
        time=round(frame.time, 6),
    )


def split_frame_name(picture: Picture) -> tuple[Picture, int | None]:
    """The picture under its video's name, and its frame number; any other picture as it is, and None."""
    number = FRAME_MARK.search(picture.name)
    if not number or (picture.path and picture.path.exists()):
        return picture, None
    path = picture.path and picture.path.parent / picture.path.name.removesuffix(number[0])
    return replace(picture, name=picture.name.removesuffix(number[0]), path=path), int(number[1])
