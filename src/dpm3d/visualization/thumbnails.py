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


def crop_objects(dataset: Dataset, table: ObjectTable, size: tuple[int, int]) -> list[Image.Image | None]:
    """A crop of each member of the table, or None where its picture cannot be read."""
    crops: list[Image.Image | None] = [None] * len(table)
    for index, members in table.by_picture().items():
        if (path := dataset.pictures[index].path) is None:
            continue
        try:
            picture = Image.fromarray(read_image(path))
        except (InputError, FileNotFoundError):
            continue
        for member in members:
            crops[member] = _crop(picture, table.objects.boxes[member], size)
    return crops


def _crop(picture: Image.Image, box: Floats, size: tuple[int, int]) -> Image.Image:
    corners = np.sort(boxes.clip(np.nan_to_num(box), *picture.size).reshape(2, 2), axis=0)
    box = corners.ravel()
    shrink = max(_CONTEXT * max(boxes.sizes(box) / size), 0.1)
    window = boxes.from_centres(boxes.centres(box), shrink * np.array(size))
    # Pillow's transform does not average, so a large object is first reduced by a whole factor.
    factor = max(1, int(shrink))
    extent = Image.Transform.EXTENT, (window / factor).tolist(), Image.Resampling.BICUBIC
    crop = picture.reduce(factor).transform(size, *extent, fillcolor=_BEYOND_THE_PICTURE)
    ImageDraw.Draw(crop).rectangle(((corners - window[:2]) / shrink).ravel().tolist(), outline=_OUTLINE)
    return crop
