"""The user's own features, adapted to the `Extractor` interface."""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from dpm3d.arrays import Floats, Pixels
from dpm3d.errors import InputError
from dpm3d.features.extractor import LocalExtractor
from dpm3d.features.planar_image import PlanarImage
from dpm3d.limits import MAX_CELL, MAX_CHANNELS
from dpm3d.runtime.scratch import Scratch, aligned, round_up
from dpm3d.runtime.simd import MOST_LANES


class Features(Protocol):
    """What `train(..., features=...)` takes. The card names it by its `name`, or else by its class."""

    @property
    def cell(self) -> int:
        """Pixels along the side of a cell."""

    @property
    def channels(self) -> int:
        """Values in a cell. Training's defaults suit cells whose L2 norm is about 1."""

    @property
    def mirror(self) -> ArrayLike:
        """The mirror rule: channel c of a mirrored image is channel `mirror[c]` of the original."""

    def __call__(self, image: Pixels, /) -> ArrayLike:
        """(height / cell, width / cell, channels) from an RGB array. The outermost cells may be left out."""


class CustomFeatures(LocalExtractor):
    def __init__(self, given: Features) -> None:
        self.given = given
        self.name = str(getattr(given, "name", type(given).__name__))
        absent = [name for name in ("cell", "channels", "mirror", "__call__") if not hasattr(given, name)]
        if absent:
            raise InputError(f"features '{self.name}' lack {', '.join(absent)}")
        if not (2 <= given.cell <= MAX_CELL and 1 <= given.channels < MAX_CHANNELS):
            raise InputError(
                f"features '{self.name}' need a cell of 2 to {MAX_CELL} and under {MAX_CHANNELS} channels"
            )
        order, channels = np.asarray(given.mirror), list(range(given.channels))
        if order.dtype.kind not in "iu" or sorted(order) != channels or list(order[order]) != channels:
            raise InputError(f"features '{self.name}': mirror must list every channel once, swapped in pairs")
        self.cell = int(given.cell)
        self.mirror_order = np.r_[order, given.channels : round_up(given.channels + 1, MOST_LANES)]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CustomFeatures) and other.given is self.given

    def __hash__(self) -> int:
        return id(self.given)

    def grid(self, planar: PlanarImage, scratch: Scratch) -> Floats:
        rows, columns = (max(int(side / self.cell + 0.5) - 2, 0) for side in (planar.height, planar.width))
        cells = aligned(rows, columns, self.depth)
        if cells.size:
            values = np.asarray(self.given(planar.pixels()), np.float32)
            self._check(values, rows, columns)
            top, left = (values.shape[0] - rows + 1) // 2, (values.shape[1] - columns + 1) // 2
            cells[..., self.given.channels :] = 0
            cells[..., : self.given.channels] = values[top : top + rows, left : left + columns]
        return cells

    def _check(self, values: Floats, rows: int, columns: int) -> None:
        expected = (rows + 2, columns + 2, self.given.channels)
        if (
            values.ndim != 3
            or values.shape[2] != expected[2]
            or np.abs(np.subtract(values.shape, expected)).max() > 2
        ):
            raise InputError(
                f"features '{self.name}' gave shape {values.shape} where {expected} was expected"
            )
        if not np.isfinite(values).all():
            raise InputError(f"features '{self.name}' gave a value that is not finite")
