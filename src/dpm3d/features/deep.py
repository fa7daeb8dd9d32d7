"""Deep features: one pass of a frozen ResNet-50, projected to a few channels and resampled to every level.

As in Fast R-CNN, the network sees the image once, and objects of every size are pooled from that one map.
"""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dpm3d.arrays import Array, Floats, Ints, Pixels
from dpm3d.features.extractor import Extractor, LocalExtractor
from dpm3d.features.input_image import InputImage
from dpm3d.features.map_resampling import resample_map
from dpm3d.features.pyramid import Grid, ImagePyramid, Level, Pyramid, Window
from dpm3d.networks import resnet
from dpm3d.runtime.scratch import Scratch
from dpm3d.runtime.simd.matmul import product
from dpm3d.structures import boxes

_CELL = resnet.STRIDES[0]
_STEPS_PER_UNIT = 40
"""Maps are kept in int8, so that a cached one equals a fresh one."""
_MAX_POOLED_PIXELS = 128
"""A larger cell is pooled from a second pass at a quarter of the scale, or a third at a sixteenth."""


def hypercolumns(stages: Sequence[Floats], size: tuple[int, int]) -> list[Floats]:
    """Each of the network's outputs on one grid of about 8 px, which spans the image that it saw."""
    columns, rows = (max(round(side / _CELL), 1) for side in size)
    return [
        resample_map(cells, (np.array([0, 0, *size]) - 0.5) / stride + 0.5, columns, rows, cells.shape[2])
        for stride, cells in zip(resnet.STRIDES, stages, strict=True)
    ]


class DeepFeatures(Extractor):
    """The DPM uses the map's first `depth` channels, the last of which is zero. The refiner uses all."""

    name = "deep"
    cell = _CELL

    def __init__(self, projection: Floats, map_mirror_order: Ints, depth: int, network_scale: float) -> None:
        """`projection` is (the network's channels, the map's). `network_scale` resizes the image first."""
        self.projection, self.map_mirror_order = projection, map_mirror_order
        self.mirror_order, self.network_scale = map_mirror_order[:depth], network_scale
        self._key = hashlib.sha256(projection.tobytes()).digest(), depth, network_scale

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DeepFeatures) and other._key == self._key

    def __hash__(self) -> int:
        return hash(self._key)

    def describe(self) -> dict[str, object]:
        return super().describe() | {
            "network_scale": self.network_scale,
            "projection": self.projection,
            "mirror_order": self.map_mirror_order,
        }

    def feature_map(self, pixels: Pixels, is_excerpt: bool) -> Array:
        """(rows, columns, channels) int8. Each stage is projected before it is enlarged, which costs less."""
        blocks = np.split(self.projection * _STEPS_PER_UNIT, np.cumsum(resnet.CHANNELS)[:-1])
        projected = [
            np.ascontiguousarray(product(cells.reshape(-1, len(block)), block)).reshape(*cells.shape[:2], -1)
            for cells, block in zip(resnet.stage_maps(pixels, is_excerpt), blocks, strict=True)
        ]
        total, *others = hypercolumns(projected, (pixels.shape[1], pixels.shape[0]))
        for other in others:
            total += other
        return np.rint(total, out=total).clip(-127, 127, out=total).astype(np.int8)

    def pooled(
        self, image: InputImage, box: Floats, columns: int, rows: int, channels: int, enlargement: float = 1.0
    ) -> Floats:
        """(rows, columns, channels): a box of the image, pooled from the map that suits its cells' size."""
        scale = self.network_scale * enlargement
        cell_pixels = scale * math.sqrt(max(float(boxes.areas(box)), 1) / max(columns * rows, 1))
        scale /= 4 ** max(math.ceil(math.log(cell_pixels / _MAX_POOLED_PIXELS, 4)), 0)
        cells, (left, top, right, bottom) = image.feature_map(self, scale), image.mapped_region.tolist()
        density = cells.shape[1] / (right - left), cells.shape[0] / (bottom - top)
        in_cells = (box - (left, top) * 2) * (density * 2)
        return resample_map(cells, in_cells, columns, rows, channels, 1 / _STEPS_PER_UNIT)

    def warped(self, image: InputImage, box: Floats, columns: int, rows: int, scratch: Scratch) -> Floats:
        return self.pooled(image, box, columns, rows, self.depth)


@dataclass(frozen=True)
class DeepPyramid(Pyramid):
    """Network features change slowly with scale, so three levels an octave are enough."""

    features: DeepFeatures
    interval: int = 3
    min_cells = 3

    def levels(self, image: InputImage, indices: Sequence[int], scratch: Scratch) -> Iterator[Level]:
        for index in indices:
            # Levels above the usual first one, which `min_size` asks for, need the network on a larger image.
            enlargement = 2.0 ** max(round(-index / self.interval), 0)
            yield self._level(image, index, None, enlargement)

    def crop(self, image: InputImage, index: int, window: Window, scratch: Scratch) -> Level:
        return self._level(image, index, window)

    def _level(self, image: InputImage, index: int, window: Window | None, enlargement: float = 1.0) -> Level:
        """The cells of a window that lie inside the image, or of the whole image."""
        stride = self.stride(index)
        left, top, right, bottom = 0, 0, round(image.width / stride), round(image.height / stride)
        if window:
            left, top = max(window.x, 0), max(window.y, 0)
            right = max(min(window.x + window.width, right), left)
            bottom = max(min(window.y + window.height, bottom), top)
        box, depth = np.array([left, top, right, bottom]) * stride, self.features.depth

        def grid(density: int) -> Grid:
            columns, rows = density * (right - left), density * (bottom - top)
            cells = self.features.pooled(image, box, columns, rows, depth, enlargement)
            return Grid(cells, density * left, density * top)

        return Level(grid(1), grid(2), stride, index < self.interval)


def pyramid_of(features: Extractor, max_scale: float) -> Pyramid:
    if isinstance(features, DeepFeatures):
        return DeepPyramid(features, max_scale)
    assert isinstance(features, LocalExtractor)
    return ImagePyramid(features, max_scale)
