"""An image to search, with what has been computed from it so far."""

from collections.abc import Callable
from threading import Lock
from typing import Protocol

from dpm3d.arrays import Array, Ints, Pixels
from dpm3d.features.planar_image import PlanarImage


class MapExtractor(Protocol):
    """Features that are computed once for a whole image, as a map that spans it."""

    map_mirror_order: Ints

    def feature_map(self, pixels: Pixels) -> Array: ...


class InputImage:
    """The pixels are read when first needed: training on cached feature maps may never need them."""

    def __init__(self, size: tuple[int, int], read: Callable[[], Pixels]) -> None:
        self.size, self._read = size, read
        self.width, self.height = size
        self._planar: PlanarImage | None = None
        self._maps: dict[tuple[MapExtractor, float], Array] = {}
        self._computing = Lock()

    @staticmethod
    def of(pixels: Pixels) -> InputImage:
        return InputImage((pixels.shape[1], pixels.shape[0]), lambda: pixels)

    @property
    def planar(self) -> PlanarImage:
        if self._planar is None:
            self._planar = PlanarImage.of(self._read())
        return self._planar

    def feature_map(self, extractor: MapExtractor, scale: float) -> Array:
        """The extractor's map of the image at this scale, computed once for all threads and stages."""
        with self._computing:
            if (extractor, scale) not in self._maps:
                self._maps[extractor, scale] = self._compute_map(extractor, scale)
            return self._maps[extractor, scale]

    def pixels(self, scale: float = 1.0) -> Pixels:
        return self._read() if scale == 1 else self.planar.scaled(scale).pixels()

    def _compute_map(self, extractor: MapExtractor, scale: float) -> Array:
        return extractor.feature_map(self.pixels(scale))
