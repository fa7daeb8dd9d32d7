"""The cascade of `fast` search, after Felzenszwalb, Girshick and McAllester (CVPR 2010).

The first stage scores each component's root and a few of its parts at every position. Each later stage adds
one part, and prunes a hit whose score so far, plus a bound on its remaining parts, is under the threshold.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Floats, Ints, Mask
from dpm3d.inference.hits import part_components
from dpm3d.model.compiled import CompiledModel
from dpm3d.model.model import Cascade
from dpm3d.runtime.scratch import aligned, round_up
from dpm3d.runtime.simd import MOST_LANES

_MIN_FIRST_STAGE_PARTS = 2
"""For each component. A root that was trained with parts is too weak to prune by on its own."""


class CascadePlan(NamedTuple):
    """A compiled model split into the cascade's stages."""

    first_stage: CompiledModel
    """The parts of highest priority. Its biases include `component_bounds`, so that components compare."""
    later_stages: CompiledModel
    """The remaining parts."""
    component_bounds: Floats
    """For each component, a learned bound on the score of all its remaining parts."""
    remaining_score_bounds: Floats
    """For each part of `later_stages`, the bound on it and the parts after it."""

    @classmethod
    def of(cls, compiled: CompiledModel, cascade: Cascade) -> CascadePlan:
        compiled = sorted_by_priority(compiled, cascade.part_priorities)
        is_first = _first_stage_parts(compiled)
        first, later = _with_parts(compiled, is_first), _with_parts(compiled, ~is_first)
        means = filter_weights(later, len(cascade.mean_part_scores)) @ cascade.mean_part_scores
        cumulative = np.r_[0, np.cumsum(means)]

        def bounds(starts: Ints, stops: Ints) -> Floats:
            result: Floats = cumulative[stops] - cumulative[starts] + cascade.stage_margins[stops - starts]
            return result

        starts, stops = later.components["parts"].T
        component_bounds = bounds(starts, stops)
        first.components["bias"] += component_bounds[:, None]
        remaining = bounds(np.arange(len(later.parts)), stops[part_components(later)])
        return cls(first, later, component_bounds, remaining)


def sorted_by_priority(compiled: CompiledModel, priorities: Floats) -> CompiledModel:
    """The same components, each with its parts in order of falling priority."""
    order = np.lexsort((-filter_weights(compiled, len(priorities)) @ priorities, part_components(compiled)))
    return replace(compiled, parts=compiled.parts[order])


def filter_weights(compiled: CompiledModel, filters: int) -> Floats:
    """(parts, filters): the interpolation weight of each of the model's filters in each compiled part."""
    weights = np.zeros((len(compiled.parts), filters), np.float32)
    for row, (start, stop) in zip(weights, compiled.parts["terms"].tolist(), strict=True):
        terms = compiled.terms[start:stop]
        np.add.at(row, compiled.filter_origins[terms["filter"]], terms["weight"])
    return weights


def _first_stage_parts(compiled: CompiledModel) -> Mask:
    """Each component's first parts, and any further ones that fit in the unused SIMD lanes at no cost."""
    ranks = np.arange(len(compiled.parts)) - compiled.components["parts"][part_components(compiled), 0]
    is_first, filters = np.zeros(len(ranks), bool), set[int]()
    for part in np.argsort(ranks, kind="stable"):
        needed = set(compiled.terms["filter"][slice(*compiled.parts["terms"][part])].tolist())
        is_free = len(filters | needed) <= round_up(len(filters), MOST_LANES)
        if ranks[part] < _MIN_FIRST_STAGE_PARTS or (is_free and is_first[part - 1]):
            is_first[part] = True
            filters |= needed
    return is_first


def _with_parts(compiled: CompiledModel, kept: Mask) -> CompiledModel:
    """The same components with only some parts, and a bank of only their filters."""
    components, parts, terms = compiled.components.copy(), compiled.parts[kept], compiled.terms.copy()
    components["parts"] = np.r_[0, np.cumsum(kept)][components["parts"]]
    rows = [row for start, stop in parts["terms"].tolist() for row in range(start, stop)]
    used, terms["filter"][rows] = np.unique(terms["filter"][rows], return_inverse=True)
    bank = aligned(len(used), *compiled.part_filters.shape[1:])
    bank[:] = compiled.part_filters[used]
    return CompiledModel(components, parts, terms, compiled.root_blocks, bank, compiled.filter_origins[used])
