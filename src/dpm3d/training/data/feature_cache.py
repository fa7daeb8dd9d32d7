"""Deep feature maps on disk, so that the network sees each training image once."""

import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np

from dpm3d.arrays import Array
from dpm3d.features.input_image import InputImage, MapExtractor
from dpm3d.features.patches import mirrored
from dpm3d.io.files import atomic_write
from dpm3d.io.images import read_image

_MIN_FREE_BYTES = 2_000_000_000
"""On a fuller disk no more maps are stored. They are computed again instead, with the same values."""


class CachedImage(InputImage):
    """A stored image, perhaps stretched or mirrored. Its maps are the stored image's, moved likewise."""

    def __init__(self, image: InputImage, path: Path, cache: Path, flipped: bool) -> None:
        super().__init__(image.size, image.pixels, image.is_excerpt)
        self._path, self._cache, self._flipped = path, cache, flipped

    def _compute_map(self, extractor: MapExtractor, scale: float) -> Array:
        file = self._cache.with_name(f"{self._cache.name}-{scale:g}.npy")
        try:
            cells: Array = np.load(file)
        except OSError, ValueError, EOFError:
            cells = InputImage.of(read_image(self._path), self.is_excerpt).feature_map(extractor, scale)
            with suppress(OSError):
                if shutil.disk_usage(file.parent).free > _MIN_FREE_BYTES:
                    with atomic_write(file) as scratch:
                        np.save(scratch, cells)
        return mirrored(cells, extractor.map_mirror_order) if self._flipped else cells
