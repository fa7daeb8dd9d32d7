"""A cascade laid out for some stars: which parts come first, and what may be hoped from the rest."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dpm3d.inference.hits import part_owners
from dpm3d.model.compiled import Stars
from dpm3d.model.model import Cascade
from dpm3d.runtime.scratch import aligned, round_up
from dpm3d.runtime.simd import MOST_LANES
from dpm3d.structures.arrays import Floats, Ints, Mask

_LEADING_PARTS = 2
"""Of each star, at least. A root that was trained with parts says too little alone to prune by."""


class Schedule(NamedTuple):
    leading: Stars
    """With the parts of most merit, and with `star_hopes` in the biases so that different stars compare."""
    others: Stars
    """With the other parts."""
    star_hopes: Floats
    """The most that each star's other parts may add."""
    part_hopes: Floats
    """The same from each of the other parts on."""

    @classmethod
    def of(cls, stars: Stars, cascade: Cascade) -> "Schedule":
        stars = by_merit(stars, cascade.merits)
        leads = _leads(stars)
        leading, others = _with_parts(stars, leads), _with_parts(stars, ~leads)
        so_far = np.r_[0, np.cumsum(filter_shares(others, len(cascade.gains)) @ cascade.gains)]

        def hopes(starts: Ints, stops: Ints) -> Floats:
            most: Floats = so_far[stops] - so_far[starts] + cascade.slacks[stops - starts]
            return most

        starts, stops = others.stars["parts"].T
        star_hopes = hopes(starts, stops)
        leading.stars["bias"] += star_hopes[:, None]
        return cls(
            leading, others, star_hopes, hopes(np.arange(len(others.parts)), stops[part_owners(others)])
        )


def by_merit(stars: Stars, merits: Floats) -> Stars:
    """The same stars, each with its part of most merit first."""
    order = np.lexsort((-filter_shares(stars, len(merits)) @ merits, part_owners(stars)))
    return replace(stars, parts=stars.parts[order])


def filter_shares(stars: Stars, filters: int) -> Floats:
    """(parts, filters): the weight of each of the model's filters in each of the stars' parts."""
    shares = np.zeros((len(stars.parts), filters), np.float32)
    for row, (start, stop) in zip(shares, stars.parts["terms"].tolist(), strict=True):
        terms = stars.terms[start:stop]
        np.add.at(row, stars.filter_origins[terms["filter"]], terms["weight"])
    return shares


def _leads(stars: Stars) -> Mask:
    """Which parts lead: the first few of each star, and then all that fit in the same vectors of filters."""
    ranks = np.arange(len(stars.parts)) - stars.stars["parts"][part_owners(stars), 0]
    leads, filters = np.zeros(len(ranks), bool), set[int]()
    for part in np.argsort(ranks, kind="stable"):
        own = set(stars.terms["filter"][slice(*stars.parts["terms"][part])].tolist())
        fits = len(filters | own) <= round_up(len(filters), MOST_LANES)
        if ranks[part] < _LEADING_PARTS or (fits and leads[part - 1]):
            leads[part] = True
            filters |= own
    return leads


def _with_parts(stars: Stars, kept: Mask) -> Stars:
    """The same stars with only some parts, and a bank of only their filters."""
    table, parts, terms = stars.stars.copy(), stars.parts[kept], stars.terms.copy()
    table["parts"] = np.r_[0, np.cumsum(kept)][table["parts"]]
    rows = [row for start, stop in parts["terms"].tolist() for row in range(start, stop)]
    used, terms["filter"][rows] = np.unique(terms["filter"][rows], return_inverse=True)
    bank = aligned(len(used), *stars.part_filters.shape[1:])
    bank[:] = stars.part_filters[used]
    return Stars(table, parts, terms, stars.root_blocks, bank, stars.filter_origins[used])
