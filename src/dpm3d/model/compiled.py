"""A model as flat tables for the kernels: two filter banks, and mixture components that refer to them.

Each component is a star model: a root with its parts. Its position is the corner of a root cell nearest the
root's centre. Root terms are offset from there in root cells. Parts are offset from twice that position in
part cells, which are half the size.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dpm3d.arrays import Array, Floats, Ints

PART_SIZE = 6
"""Cells along a part filter, and along the blocks that root filters are cut into."""
MAX_DISPLACEMENT = 4
"""How many part cells a part may move from its anchor, each way."""

TERM = np.dtype([("filter", "i8"), ("x", "i8"), ("y", "i8"), ("weight", "f4")], align=True)
"""One weighted filter response. A root or part is the sum of its terms; a part's have no offset."""
PART = np.dtype(
    [("part_id", "i8"), ("x", "i8"), ("y", "i8"), ("terms", "i8", 2), ("deformation", "f4", 5)], align=True
)
"""`terms` is a start and stop. A displacement (du, dv) costs `deformation` · (du, dv, du², dv², du·dv)."""
COMPONENT = np.dtype(
    [
        ("view", "i8"),
        ("azimuth", "f8"),
        ("box", "f8", 4),
        ("terms", "i8", 2),
        ("parts", "i8", 2),
        ("bias", "f4", 2),
    ],
    align=True,
)
"""`view` is the model's nearest view, `box` is in root cells, and `bias[1]` applies in the first octave."""


@dataclass(frozen=True, eq=False)
class CompiledModel:
    components: Array
    parts: Array
    terms: Array
    root_blocks: Floats
    part_filters: Floats
    """Both (N, 6, 6, depth), with mirrored filters as separate entries."""
    filter_origins: Ints
    """Which of the model's part filters each of `part_filters` came from."""

    def __len__(self) -> int:
        return len(self.components)

    def parts_of(self, component: int) -> Array:
        start, stop = self.components["parts"][component]
        return self.parts[start:stop]

    @cached_property
    def root_span(self) -> tuple[int, int, int, int]:
        """The minimum x and y, then the maximum, of any root block's corner."""
        return _span(np.concatenate([self.terms[start:stop] for start, stop in self.components["terms"]]), 0)

    @cached_property
    def part_span(self) -> tuple[int, int, int, int]:
        """The same for the corners that parts can move to."""
        return _span(self.parts, MAX_DISPLACEMENT)


def _span(placed: Array, margin: int) -> tuple[int, int, int, int]:
    x, y = placed["x"].tolist() or [0], placed["y"].tolist() or [0]
    return min(x) - margin, min(y) - margin, max(x) + margin, max(y) + margin
