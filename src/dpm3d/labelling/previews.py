"""The pictures and crops that the page shows, as upright JPEGs without metadata."""

import functools
import io

import numpy as np
from PIL import Image

from dpm3d.arrays import Pixels
from dpm3d.datasets.dataset import path_of
from dpm3d.io.images import read_image
from dpm3d.labelling.store import LabelStore
from dpm3d.structures import boxes

CROP_CONTEXT = 1.3
"""A crop is a square about its box's centre, of this many times the box's longer side."""
_PICTURE_SIDE = 2560
_CROP_SIDES = (128, 640)
_OUTSIDE = (20, 22, 26)


class Previews:
    def __init__(self, store: LabelStore) -> None:
        self._store = store
        self.pixels = functools.lru_cache(maxsize=3)(self._pixels)
        self.crop = functools.lru_cache(maxsize=2000)(self._crop)

    def _pixels(self, picture: int) -> Pixels:
        return read_image(path_of(self._store.pictures[picture]))

    def picture(self, picture: int) -> tuple[bytes, tuple[int, int]]:
        """And its size before it was reduced."""
        image = Image.fromarray(self.pixels(picture))
        size = image.size
        image.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE), Image.Resampling.BILINEAR)
        return _jpeg(image), size

    def _crop(self, picture: int, box: tuple[float, ...]) -> bytes:
        image = Image.fromarray(self.pixels(picture))
        span = CROP_CONTEXT * max(np.abs(boxes.sizes(np.array(box))).max(), 1)
        side = int(np.clip(span, *_CROP_SIDES))
        factor = int(np.clip(span // side, 1, max(image.size)))  # `transform` does not antialias
        region = boxes.from_centres(boxes.centres(np.array(box)), np.full(2, span)) / factor
        return _jpeg(
            image.reduce(factor).transform(
                (side, side),
                Image.Transform.EXTENT,
                region.tolist(),
                Image.Resampling.BILINEAR,
                fillcolor=_OUTSIDE,
            )
        )


def _jpeg(image: Image.Image) -> bytes:
    image.save(stream := io.BytesIO(), "JPEG", quality=88)
    return stream.getvalue()
