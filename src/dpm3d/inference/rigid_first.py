"""The search on deep features: a rigid version of every component everywhere, and parts only at its peaks.

Deep features are smooth, so a part at its anchor responds much as its filter does at the root's resolution.
Added into the root, the parts make one rigid filter whose score is close to the component's. Several classes
are searched as one model, which transforms each tile of features once.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from dpm3d.arrays import Array, Floats, Ints
from dpm3d.features.pyramid import Level, Window
from dpm3d.inference.hits import best_first, joined
from dpm3d.inference.scorer import Scorer
from dpm3d.model.compiled import PART_SIZE, TERM, CompiledModel, concatenate
from dpm3d.runtime.scratch import Scratch, aligned

_DEFORMATION_GAIN = 0.2
"""How much a hit's score may gain when its parts move off their anchors."""
_BASE_PEAKS, _POSITIONS_PER_PEAK = 12, 60
"""These cap the weak peaks of a window whose parts are scored. It grows as the root of the class count."""
_CONFIDENT = -0.5


class RigidFirstSearch:
    """Its hits number the components of all the models in a row. `split` undoes that."""

    def __init__(self, models: Sequence[CompiledModel]) -> None:
        self._bounds: Ints = np.cumsum([0, *map(len, models)])
        self._full = Scorer(concatenate(models))
        self._rigid = Scorer(rigid_version(self._full.compiled))

    def __call__(self, level: Level, window: Window, min_score: float, scratch: Scratch) -> Array:
        maps, bar = self._rigid.root_maps(level, window, scratch), min_score - _DEFORMATION_GAIN
        best = np.maximum.reduceat(maps.scores.max(axis=(1, 2)), self._bounds[:-1])
        by_class = []
        for start, stop in zip(self._bounds[:-1][best > bar], self._bounds[1:][best > bar], strict=True):
            by_class.append(self._rigid.peaks(maps._replace(padded=maps.padded[start:stop]), bar, scratch))
            by_class[-1]["component"] += start
        limit = (_BASE_PEAKS + window.width * window.height // _POSITIONS_PER_PEAK) * len(best) ** 0.5
        hits = joined(by_class)
        hits = best_first(hits, round(limit) + np.count_nonzero(hits["score"] > _CONFIDENT))
        if len(hits) and len(self._full.compiled.parts):
            self._full.score_roots_at(level, hits, scratch)
            self._full.add_parts_at(level, hits, scratch)
        return hits.compress(hits["score"] > min_score)

    def split(self, hits: Array) -> list[Array]:
        """Each model's hits, with its own numbers for its components."""
        by_model = []
        for start, stop in pairwise(self._bounds):
            by_model.append(hits.compress((hits["component"] >= start) & (hits["component"] < stop)))
            by_model[-1]["component"] -= start
        return by_model


def rigid_version(compiled: CompiledModel) -> CompiledModel:
    """The same components without parts, which are added into the roots at their anchors."""
    components, blocks = compiled.components.copy(), list[Floats]()
    terms: list[tuple[int, int, int, float]] = []
    for index, component in enumerate(components):
        left, top, root = _rigid_filter(compiled, index)
        start = len(terms)
        for y in range(0, root.shape[0], PART_SIZE):
            for x in range(0, root.shape[1], PART_SIZE):
                terms.append((len(blocks), left + x, top + y, 1.0))
                blocks.append(root[y : y + PART_SIZE, x : x + PART_SIZE])
        component["terms"], component["parts"] = (start, len(terms)), (0, 0)
    bank = aligned(len(blocks), *blocks[0].shape)
    bank[:] = blocks
    none = compiled.parts[:0], compiled.part_filters[:0], compiled.filter_origins[:0]
    return CompiledModel(components, none[0], np.array(terms, TERM), bank, *none[1:])


def _rigid_filter(compiled: CompiledModel, index: int) -> tuple[int, int, Floats]:
    """Its corner and its cells, which span the root's blocks. What lies outside goes to the nearest cell."""
    roots = compiled.terms[slice(*compiled.components["terms"][index])]
    left, top = int(roots["x"].min()), int(roots["y"].min())
    rows, columns = (-(-(np.ptp(roots[axis]) + PART_SIZE) // PART_SIZE) * PART_SIZE for axis in "yx")
    cells = np.zeros((rows, columns, compiled.root_blocks.shape[3]), np.float32)
    for block, x, y, weight in roots.tolist():
        cells[y - top :, x - left :][:PART_SIZE, :PART_SIZE] += weight * compiled.root_blocks[block]
    for part in compiled.parts_of(index):
        terms = compiled.terms[slice(*part["terms"])]
        appearance = np.tensordot(terms["weight"], compiled.part_filters[terms["filter"]], 1)
        down, across = _enlarging(part["y"] - 2 * top, rows), _enlarging(part["x"] - 2 * left, columns)
        cells += np.einsum("yr,yxc->rxc", down, appearance).swapaxes(1, 2).dot(across).swapaxes(1, 2)
    return left, top, cells


def _enlarging(first: int, count: int) -> Floats:
    """(PART_SIZE, count): the part cells from `first` on, as linear interpolations of the root cells."""
    places = ((first + np.arange(PART_SIZE) + 0.5) / 2 - 0.5).clip(0, count - 1)
    weights: Floats = (1 - np.abs(places[:, None] - np.arange(count))).clip(0).astype(np.float32)
    return weights
