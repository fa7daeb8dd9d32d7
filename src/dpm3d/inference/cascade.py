"""A cascade laid out for some stars: which parts come first, and what may be hoped from the rest."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Floats, Ints, Mask
from dpm3d.inference.hits import part_components
from dpm3d.model.compiled import CompiledModel
from dpm3d.model.model import Cascade
from dpm3d.runtime.scratch import aligned, round_up
from dpm3d.runtime.simd import MOST_LANES

_LEADING_PARTS = 2
"""Of each star, at least. A root that was trained with parts says too little alone to prune by."""


class CascadePlan(NamedTuple):
    leading: CompiledModel
    """With the parts of most merit, and with `star_hopes` in the biases so that different stars compare."""
    others: CompiledModel
    """With the other parts."""
    star_hopes: Floats
    """The most that each star's other parts may add."""
    part_hopes: Floats
    """The same from each of the other parts on."""

    @classmethod
    def of(cls, compiled: CompiledModel, cascade: Cascade) -> "CascadePlan":
        compiled = sorted_by_priority(compiled, cascade.part_priorities)
        leads = _leads(compiled)
        leading, others = _with_parts(compiled, leads), _with_parts(compiled, ~leads)
        so_far = np.r_[
            0, np.cumsum(filter_weights(others, len(cascade.mean_part_scores)) @ cascade.mean_part_scores)
        ]

        def hopes(starts: Ints, stops: Ints) -> Floats:
            most: Floats = so_far[stops] - so_far[starts] + cascade.stage_margins[stops - starts]
            return most

        starts, stops = others.components["parts"].T
        star_hopes = hopes(starts, stops)
        leading.components["bias"] += star_hopes[:, None]
        return cls(
            leading, others, star_hopes, hopes(np.arange(len(others.parts)), stops[part_components(others)])
        )


def sorted_by_priority(compiled: CompiledModel, merits: Floats) -> CompiledModel:
    """The same stars, each with its part of most merit first."""
    order = np.lexsort((-filter_weights(compiled, len(merits)) @ merits, part_components(compiled)))
    return replace(compiled, parts=compiled.parts[order])


def filter_weights(compiled: CompiledModel, filters: int) -> Floats:
    """(parts, filters): the weight of each of the model's filters in each of the stars' parts."""
    shares = np.zeros((len(compiled.parts), filters), np.float32)
    for row, (start, stop) in zip(shares, compiled.parts["terms"].tolist(), strict=True):
        terms = compiled.terms[start:stop]
        np.add.at(row, compiled.filter_origins[terms["filter"]], terms["weight"])
    return shares


def _leads(compiled: CompiledModel) -> Mask:
    """Which parts lead: the first few of each star, and then all that fit in the same vectors of filters."""
    ranks = np.arange(len(compiled.parts)) - compiled.components["parts"][part_components(compiled), 0]
    leads, filters = np.zeros(len(ranks), bool), set[int]()
    for part in np.argsort(ranks, kind="stable"):
        own = set(compiled.terms["filter"][slice(*compiled.parts["terms"][part])].tolist())
        fits = len(filters | own) <= round_up(len(filters), MOST_LANES)
        if ranks[part] < _LEADING_PARTS or (fits and leads[part - 1]):
            leads[part] = True
            filters |= own
    return leads


def _with_parts(compiled: CompiledModel, kept: Mask) -> CompiledModel:
    """The same stars with only some parts, and a bank of only their filters."""
    table, parts, terms = compiled.components.copy(), compiled.parts[kept], compiled.terms.copy()
    table["parts"] = np.r_[0, np.cumsum(kept)][table["parts"]]
    rows = [row for start, stop in parts["terms"].tolist() for row in range(start, stop)]
    used, terms["filter"][rows] = np.unique(terms["filter"][rows], return_inverse=True)
    bank = aligned(len(used), *compiled.part_filters.shape[1:])
    bank[:] = compiled.part_filters[used]
    return CompiledModel(table, parts, terms, compiled.root_blocks, bank, compiled.filter_origins[used])
