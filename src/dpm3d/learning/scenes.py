"""Training pictures as the miners see them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from dpm3d import boxes, viewpoints
from dpm3d.arrays import Floats, Mask
from dpm3d.features.raster import Raster
from dpm3d.images import read_image
from dpm3d.objects import Objects

_MOST_IN_CROWD = 0.3


@dataclass(frozen=True, eq=False)
class Scene:
    path: Path
    size: tuple[int, int]
    targets: Objects
    """The objects to learn from."""
    occupied: Objects
    """All that is not background: the targets, and difficult, skipped and crowd objects."""
    number: int = 0
    """Its place among the scenes of a course."""
    held_out: bool = False
    rendered: bool = False
    turntable: int | None = None
    """Shared by renderings of one mesh from all sides, whose parts are placed jointly."""
    flipped: bool = False

    @property
    def pixels(self) -> int:
        return self.size[0] * self.size[1]

    def raster(self) -> Raster:
        pixels = read_image(self.path)
        return Raster.of(pixels[:, ::-1] if self.flipped else pixels)

    def mirrored(self) -> Self:
        targets, occupied = (
            replace(
                objects,
                boxes=boxes.mirror(objects.boxes, self.size[0]),
                azimuths=viewpoints.mirror(objects.azimuths),
            )
            for objects in (self.targets, self.occupied)
        )
        return replace(self, targets=targets, occupied=occupied, flipped=not self.flipped)

    def is_clear(self, windows: Floats, overlap: float, besides: Floats | None = None) -> Mask:
        """Which windows lie outside crowds, and overlap no object by this much, `besides` one box."""
        crowd = self.occupied.crowd
        others = self.occupied.boxes[~crowd]
        if besides is not None:
            others = others[~np.isclose(others, besides).all(axis=1)]
        clear: Mask = (boxes.overlaps(windows, others) < overlap).all(axis=1) & (
            boxes.coverage(windows, self.occupied.boxes[crowd]) < _MOST_IN_CROWD
        ).all(axis=1)
        return clear
