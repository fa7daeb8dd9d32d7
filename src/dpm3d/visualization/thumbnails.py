"""Small pictures of single objects, each with its box outlined."""

import numpy as np
from PIL import Image, ImageDraw

from dpm3d.arrays import Floats
from dpm3d.datasets import Dataset
from dpm3d.datasets.object_table import ObjectTable
from dpm3d.errors import InputError
from dpm3d.io.images import read_image
from dpm3d.structures import boxes

_CONTEXT = 1.25
_BEYOND_THE_PICTURE = (40, 40, 40)
_OUTLINE = (255, 214, 0)
_TRUE_OUTLINE = (0, 229, 255)


def crop_objects(
    dataset: Dataset, table: ObjectTable, size: tuple[int, int], true_boxes: Floats | None = None
) -> list[Image.Image | None]:
    """A crop of each member of the table, or None where its picture cannot be read.

    `true_boxes` has a second box to show with each member, or NaN.
    """
    crops: list[Image.Image | None] = [None] * len(table)
    for index, members in table.by_picture().items():
        if (path := dataset.pictures[index].path) is None:
            continue
        try:
            picture = Image.fromarray(read_image(path))
        except InputError, FileNotFoundError:
            continue
        for member in members:
            outlines = {_OUTLINE: table.objects.boxes[member]}
            if true_boxes is not None and np.isfinite(true_boxes[member]).all():
                outlines[_TRUE_OUTLINE] = true_boxes[member]
            crops[member] = _crop(picture, outlines, size)
    return crops


def _crop(
    picture: Image.Image, outlines: dict[tuple[int, int, int], Floats], size: tuple[int, int]
) -> Image.Image:
    clipped = boxes.clip(np.nan_to_num(list(outlines.values())), *picture.size)
    corners = np.sort(clipped.reshape(-1, 2, 2), axis=1)
    box = np.concatenate([corners[:, 0].min(axis=0), corners[:, 1].max(axis=0)])
    shrink = max(_CONTEXT * max(boxes.sizes(box) / size), 0.1)
    window = boxes.from_centres(boxes.centres(box), shrink * np.array(size))
    # Pillow's transform does not average, so a large object is first reduced by a whole factor.
    factor = max(1, int(shrink))
    extent = Image.Transform.EXTENT, (window / factor).tolist(), Image.Resampling.BICUBIC
    crop = picture.reduce(factor).transform(size, *extent, fillcolor=_BEYOND_THE_PICTURE)
    for colour, own in zip(outlines, (corners - window[:2]) / shrink, strict=True):
        ImageDraw.Draw(crop).rectangle(own.ravel().tolist(), outline=colour, width=1 + size[0] // 200)
    return crop
