"""An image to search, with what has been computed from it so far."""

import math
from collections.abc import Callable
from threading import Lock
from typing import Protocol

import numpy as np

from dpm3d.arrays import Array, Floats, Ints, Pixels
from dpm3d.features.planar_image import PlanarImage
from dpm3d.structures import boxes

_FOCUS_CONTEXT = 1.6
_FOCUS_SIZE = 64
"""Pixels. The root of a box's area, as the network sees it at the most."""


class MapExtractor(Protocol):
    """Features that are computed once for a whole image, as a map that spans it."""

    map_mirror_order: Ints

    def feature_map(self, pixels: Pixels, is_excerpt: bool) -> Array: ...


class InputImage:
    """The pixels are read when first needed: training on cached feature maps may never need them."""

    def __init__(self, size: tuple[int, int], read: Callable[[], Pixels], is_excerpt: bool = False) -> None:
        """An excerpt stands for a piece of a larger scene, so its features must not show its edges."""
        self.size, self._read, self.is_excerpt = size, read, is_excerpt
        self.width, self.height = size
        self.mapped_region: Floats = np.array([0, 0, *size], float)
        """The box that its feature maps span."""
        self.max_map_scale = math.inf
        """Lowered where only large objects are wanted."""
        self._octaves: list[PlanarImage] = []
        self._maps: dict[tuple[MapExtractor, float], Array] = {}
        self._computing = Lock()

    @staticmethod
    def of(pixels: Pixels, is_excerpt: bool = False) -> InputImage:
        return InputImage((pixels.shape[1], pixels.shape[0]), lambda: pixels, is_excerpt)

    @property
    def planar(self) -> PlanarImage:
        return self.halved(0)

    def halved(self, times: int) -> PlanarImage:
        if not self._octaves:
            self._octaves[:1] = [PlanarImage.of(self._read())]
        while len(self._octaves) <= times:
            last = self._octaves[-1]
            width, height = (last.width + 1) // 2, (last.height + 1) // 2
            self._octaves.append(last.resampled((0, 0, 2 * width, 2 * height), width, height))
        return self._octaves[times]

    def feature_map(self, extractor: MapExtractor, scale: float) -> Array:
        """The extractor's map of the image at this scale, computed once for all threads and stages."""
        scale = min(scale, self.max_map_scale)
        with self._computing:
            if (extractor, scale) not in self._maps:
                self._maps[extractor, scale] = self._compute_map(extractor, scale)
            return self._maps[extractor, scale]

    def pixels(self, scale: float = 1.0) -> Pixels:
        return self._read() if scale == 1 else self.planar.scaled(scale).pixels()

    def _compute_map(self, extractor: MapExtractor, scale: float) -> Array:
        return extractor.feature_map(self.pixels(scale), self.is_excerpt)


class FocusedImage(InputImage):
    """An image whose feature maps span only one known box and its context, so that they cost little."""

    def __init__(self, image: InputImage, box: Floats) -> None:
        super().__init__(image.size, image.pixels, is_excerpt=True)
        self._octaves, sides = image._octaves, np.maximum(boxes.sizes(box), 1)
        region = boxes.from_centres(boxes.centres(box), _FOCUS_CONTEXT * sides)
        start = region[:2].clip(0, np.subtract(self.size, 1))
        self.mapped_region = np.concatenate([start, region[2:].clip(start + 1, self.size)])
        self.max_map_scale = _FOCUS_SIZE / math.sqrt(sides.prod())

    def _compute_map(self, extractor: MapExtractor, scale: float) -> Array:
        width, height = np.ceil(boxes.sizes(self.mapped_region) * scale).astype(int)
        return extractor.feature_map(
            self.planar.resampled(self.mapped_region, width, height).pixels(), self.is_excerpt
        )
