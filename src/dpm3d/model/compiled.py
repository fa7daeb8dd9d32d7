"""A model as flat tables for the kernels: two filter banks, and mixture components that refer to them.

Each component is a star model: a root with its parts. Its position is the corner of a root cell nearest the
root's centre. Root terms are offset from there in root cells. Parts are offset from twice that position in
part cells, which are half the size.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dpm3d.arrays import Array, Floats, Ints
from dpm3d.runtime.scratch import aligned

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


def concatenate(models: Sequence[CompiledModel]) -> CompiledModel:
    """One model with the components of all, in order."""
    tables, offsets = [], np.zeros(4, int)
    for model in models:
        first_term, first_part, first_block, first_filter = offsets
        components, parts, terms = model.components.copy(), model.parts.copy(), model.terms.copy()
        terms["filter"] += first_filter
        for start, stop in components["terms"]:
            terms["filter"][start:stop] += first_block - first_filter
        components["terms"] += first_term
        components["parts"] += first_part
        parts["terms"] += first_term
        tables.append((components, parts, terms, model.root_blocks, model.part_filters, model.filter_origins))
        offsets = offsets + np.array(
            [len(terms), len(parts), len(model.root_blocks), len(model.part_filters)]
        )
    return CompiledModel(*(_joined(columns) for columns in zip(*tables, strict=True)))


def _joined(arrays: Sequence[Array]) -> Array:
    """Filter banks start on a cache line, and tables keep the padding that the kernels expect."""
    shape = sum(map(len, arrays)), *arrays[0].shape[1:]
    joined = aligned(*shape) if len(shape) > 1 else np.empty(shape, arrays[0].dtype)
    return np.concatenate(arrays, out=joined)


def _span(placed: Array, margin: int) -> tuple[int, int, int, int]:
    x, y = placed["x"].tolist() or [0], placed["y"].tolist() or [0]
    return min(x) - margin, min(y) - margin, max(x) + margin, max(y) + margin
