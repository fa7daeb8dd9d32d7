"""The feature pyramid. A level holds one grid for roots and one, twice as fine, for parts."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from dpm3d.arrays import Floats
from dpm3d.features.extractor import Extractor, LocalExtractor
from dpm3d.features.input_image import InputImage
from dpm3d.features.planar_image import PlanarImage
from dpm3d.runtime.scratch import Scratch


class Window(NamedTuple):
    """A rectangle of cells or positions."""

    x: int
    y: int
    width: int
    height: int


class Grid(NamedTuple):
    cells: Floats
    """(rows, columns, depth). Every cell outside is zero, with 1 in its last channel."""
    x: int
    y: int
    """Where `cells[0, 0]` lies, in cells from the image's corner."""


class Level(NamedTuple):
    root_features: Grid
    part_features: Grid
    stride: float
    """The side of a root cell, in pixels of the original image."""
    is_first_octave: bool
    """In the first octave, parts use cells of half the size in place of a larger image. The scale prior
    applies there."""


@dataclass(frozen=True)
class Pyramid(ABC):
    """The rule for making levels. Level k has the scale `max_scale / 2 ** (k / interval)`."""

    features: Extractor
    max_scale: float = 1.0
    interval: int = 10
    min_cells: ClassVar[int] = 5
    """The pyramid ends where the image's shorter side has fewer cells."""

    def scale(self, index: int) -> float:
        return float(self.max_scale / 2 ** (index / self.interval))

    def stride(self, index: int) -> float:
        return self.features.cell / self.scale(index)

    def level_of(self, stride: float) -> float:
        """The fractional index of the level that has this stride."""
        return self.interval * math.log2(stride * self.max_scale / self.features.cell)

    def last_level(self, image: InputImage) -> int:
        return math.floor(self.level_of(min(image.size) / self.min_cells) + 1e-9)

    def octave_groups(self, indices: range) -> list[range]:
        """Independent groups of levels an octave apart. One level's root grid is the next one's part grid."""
        return [indices[first :: self.interval] for first in range(min(self.interval, len(indices)))]

    @abstractmethod
    def levels(self, image: InputImage, indices: Sequence[int], scratch: Scratch) -> Iterator[Level]:
        """The levels of one of `octave_groups`, each made when it is asked for."""

    @abstractmethod
    def crop(self, image: InputImage, index: int, window: Window, scratch: Scratch) -> Level:
        """The part of one level that covers a window of root cells."""


@dataclass(frozen=True)
class ImagePyramid(Pyramid):
    """Resizes the image for every level, and computes local features on it."""

    features: LocalExtractor

    def levels(self, image: InputImage, indices: Sequence[int], scratch: Scratch) -> Iterator[Level]:
        resized = image.planar.scaled(self.scale(indices[0]) * self._oversampling(indices[0]))
        level, resized = self._level(resized, indices[0], 0, 0, scratch)
        yield level
        for index in indices[1:]:
            resized = resized.scaled(0.5)
            coarse = Grid(self.features.grid(resized, scratch), 1, 1)
            level = Level(coarse, level.root_features, self.stride(index), index < self.interval)
            yield level

    def crop(self, image: InputImage, index: int, window: Window, scratch: Scratch) -> Level:
        stride = self.stride(index)
        # Two more cells each way: the outermost is dropped, and the next lacks some histogram votes.
        left, top = max(window.x - 2, 0), max(window.y - 2, 0)
        pixels = self.features.cell * self._oversampling(index)
        width = max(round((min(window.x + window.width + 2, image.width / stride) - left) * pixels), 1)
        height = max(round((min(window.y + window.height + 2, image.height / stride) - top) * pixels), 1)
        box = [stride * side for side in (left, top, left + width / pixels, top + height / pixels)]
        return self._level(image.planar.resampled(box, width, height), index, left, top, scratch)[0]

    def _oversampling(self, index: int) -> int:
        return 1 if index < self.interval else 2

    def _level(
        self, image: PlanarImage, index: int, x: int, y: int, scratch: Scratch
    ) -> tuple[Level, PlanarImage]:
        """The level and the coarse image, from an oversampled one that starts at root cell (x, y)."""
        is_first_octave = index < self.interval
        if is_first_octave:
            fine, coarse = self.features.fine_and_coarse_grids(image, scratch)
        else:
            fine = self.features.grid(image, scratch)
            image = image.scaled(0.5)
            coarse = self.features.grid(image, scratch)
        grids = Grid(coarse, x + 1, y + 1), Grid(fine, 2 * x + 1, 2 * y + 1)
        return Level(*grids, self.stride(index), is_first_octave), image
