"""Feature grids over scale. A level holds one grid for roots and one, twice as fine, for parts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dpm3d.arrays import Floats
from dpm3d.features.extractor import Extractor
from dpm3d.features.planar_image import PlanarImage
from dpm3d.runtime.scratch import Scratch

_FEWEST_CELLS = 5
"""The pyramid ends where the picture's shorter side has fewer cells."""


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
    """Where `cells[0, 0]` lies, in cells from the picture's corner."""


class Level(NamedTuple):
    root_features: Grid
    part_features: Grid
    stride: float
    """Pixels of the original picture along a coarse cell."""
    is_first_octave: bool
    """Whether this is the top octave, where parts see halved cells and the scale prior applies."""


@dataclass(frozen=True)
class Pyramid:
    """The rule for making levels. Step k has the scale `enlargement / 2 ** (k / interval)`."""

    features: Extractor
    max_scale: float = 1.0
    interval: int = 10

    def scale(self, step: int) -> float:
        return float(self.max_scale / 2 ** (step / self.interval))

    def stride(self, step: int) -> float:
        return self.features.cell / self.scale(step)

    def level_of(self, unit: float) -> float:
        """The fractional step at which a coarse cell spans `unit` pixels."""
        return self.interval * math.log2(unit * self.max_scale / self.features.cell)

    def last_level(self, planar: PlanarImage) -> int:
        return math.floor(self.level_of(min(planar.width, planar.height) / _FEWEST_CELLS) + 1e-9)

    def octave_groups(self, steps: range) -> list[range]:
        """The steps in groups an octave apart. A group shares pictures and grids, and no two share any."""
        return [steps[first :: self.interval] for first in range(min(self.interval, len(steps)))]

    def levels(self, planar: PlanarImage, steps: Sequence[int], scratch: Scratch) -> Iterator[Level]:
        """The levels of one of `chains`, each made when it is asked for."""
        picture = planar.scaled(self.scale(steps[0]) * self._oversampling(steps[0]))
        level, picture = self._level(picture, steps[0], 0, 0, scratch)
        yield level
        for step in steps[1:]:
            picture = picture.scaled(0.5)
            coarse = Grid(self.features.grid(picture, scratch), 1, 1)
            level = Level(coarse, level.root_features, self.stride(step), step < self.interval)
            yield level

    def crop(self, planar: PlanarImage, step: int, window: Window, scratch: Scratch) -> Level:
        """The part of one level that covers a window of coarse cells."""
        unit = self.stride(step)
        # Two more cells each way: the outermost is dropped, and the next lacks some of its neighbours' votes.
        left, top = max(window.x - 2, 0), max(window.y - 2, 0)
        pixels = self.features.cell * self._oversampling(step)
        width = max(round((min(window.x + window.width + 2, planar.width / unit) - left) * pixels), 1)
        height = max(round((min(window.y + window.height + 2, planar.height / unit) - top) * pixels), 1)
        box = [unit * side for side in (left, top, left + width / pixels, top + height / pixels)]
        return self._level(planar.resampled(box, width, height), step, left, top, scratch)[0]

    def _oversampling(self, step: int) -> int:
        return 1 if step < self.interval else 2

    def _level(
        self, picture: PlanarImage, step: int, x: int, y: int, scratch: Scratch
    ) -> tuple[Level, PlanarImage]:
        """The level and the coarse picture, from an oversampled one that starts at coarse cell (x, y)."""
        small = step < self.interval
        if small:
            fine, coarse = self.features.fine_and_coarse_grids(picture, scratch)
        else:
            fine = self.features.grid(picture, scratch)
            picture = picture.scaled(0.5)
            coarse = self.features.grid(picture, scratch)
        grids = Grid(coarse, x + 1, y + 1), Grid(fine, 2 * x + 1, 2 * y + 1)
        return Level(*grids, self.stride(step), small), picture
