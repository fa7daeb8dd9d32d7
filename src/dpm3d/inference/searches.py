"""Three ways to find the hits in a window: exact, by a cascade, and coarse-to-fine over the views."""

import math
from typing import Protocol

import numpy as np

from dpm3d.arrays import Array, Ints
from dpm3d.features.pyramid import Level, Window
from dpm3d.inference.cascade import CascadePlan
from dpm3d.inference.hits import best_first, window_boxes
from dpm3d.inference.nms import non_max_suppression
from dpm3d.inference.scorer import Scorer
from dpm3d.model.compiled import MAX_DISPLACEMENT, CompiledModel
from dpm3d.model.model import Cascade, NmsConfig
from dpm3d.runtime.scratch import Scratch
from dpm3d.structures import viewpoints

_MAX_HITS = 2000
"""From one window. Only a blank or endlessly repeating image has more."""
_BASE_PEAKS = 20
_PEAKS_PER_100_POSITIONS = 6
"""These cap the peaks that enter the later stages. More could cost more than exact search."""
_MAX_FINE_GAIN = 0.1
"""How much a finer view may add to a hit's score."""
_SAME_OBJECT_NMS = NmsConfig(iou=0.6, ioa=1.0)
_BASE_OBJECTS = 3
_POSITIONS_PER_OBJECT = 300
"""Finer views are tried for a capped number of objects in a window. Weaker ones keep their coarse view."""


class Search(Protocol):
    def __call__(self, level: Level, window: Window, min_score: float, scratch: Scratch, /) -> Array:
        """The local maxima above `min_score`, with their parts placed."""


class ExactSearch:
    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer

    def __call__(self, level: Level, window: Window, min_score: float, scratch: Scratch) -> Array:
        maps = self.scorer.full_maps(level, window, scratch)
        hits = _capped(self.scorer.peaks(maps, min_score, scratch))
        self.scorer.place_parts(maps, hits, scratch)
        return hits


class CascadeSearch:
    """Scores roots and a few parts everywhere, and the other parts only at peaks that are not yet pruned."""

    def __init__(self, compiled: CompiledModel, cascade: Cascade, min_score: float) -> None:
        plan = CascadePlan.of(compiled, cascade)
        self.first_stage, self.later_stages = Scorer(plan.first_stage), Scorer(plan.later_stages)
        self.min_score, self.component_bounds = min_score, plan.component_bounds
        self.stage_thresholds = min_score - plan.remaining_score_bounds

    def __call__(self, level: Level, window: Window, min_score: float, scratch: Scratch) -> Array:
        maps = self.first_stage.full_maps(level, window, scratch)
        limit = _BASE_PEAKS + _PEAKS_PER_100_POSITIONS * window.width * window.height // 100
        hits = _capped(self.first_stage.peaks(maps, self.min_score, scratch, per_component=True), limit)
        if len(hits):
            hits["score"] -= self.component_bounds[hits["component"]]
            self.later_stages.add_parts_at(level, hits, scratch, self.stage_thresholds)
            hits = _capped(hits.compress(hits["score"] > min_score))
            self.first_stage.place_parts(maps, hits, scratch)
        return hits


class CoarseToFineSearch:
    """Searches with a few of the views, and then bisects the azimuth at the best hits (Pepik §4.4.3)."""

    def __init__(self, coarse: Search, coarse_components: Ints, fine: Scorer, symmetry: int) -> None:
        """`coarse_components` gives, for each component of the coarse search, its index in `fine`."""
        self.coarse, self.coarse_components, self.fine = coarse, coarse_components, fine
        azimuths = fine.compiled.components["azimuth"]
        alike = np.count_nonzero(azimuths == azimuths[0])  # one for each elevation
        period, reach = 360 / symmetry, math.ceil(len(azimuths) / len(coarse_components) / 2)

        def turned_by(degrees: float) -> Ints:
            distances = viewpoints.distance(azimuths[:, None] + degrees, azimuths, symmetry)
            return np.argsort(distances, axis=1, kind="stable")[:, :alike]

        self._bisections: list[Ints] = []
        while reach:
            step = math.ceil(reach / 2)
            degrees, reach = step * alike * period / len(azimuths), reach - step
            self._bisections.append(np.hstack([turned_by(0), turned_by(-degrees), turned_by(degrees)]))

    def __call__(self, level: Level, window: Window, min_score: float, scratch: Scratch) -> Array:
        hits = self.coarse(level, window, min_score - _MAX_FINE_GAIN, scratch)
        if len(hits):
            hits["component"] = self.coarse_components[hits["component"]]
            limit = _BASE_OBJECTS + window.width * window.height // _POSITIONS_PER_OBJECT
            distinct = non_max_suppression(
                window_boxes(self.fine.compiled, hits), hits["score"], _SAME_OBJECT_NMS, limit
            )
            hits[distinct] = self._in_best_view(level, hits.take(distinct), scratch)
        return hits.compress(hits["score"] > min_score)

    def _in_best_view(self, level: Level, hits: Array, scratch: Scratch) -> Array:
        """A greedy binary search. To compare views, parts move by at most one cell."""
        for candidates in self._bisections:
            count = candidates.shape[1]
            tried = hits.repeat(count)
            tried["component"] = candidates[hits["component"]].ravel()
            self._score(level, tried, 1, scratch)
            hits = tried.take(np.arange(len(hits)) * count + tried["score"].reshape(-1, count).argmax(axis=1))
        self._score(level, hits, MAX_DISPLACEMENT, scratch)
        return hits

    def _score(self, level: Level, hits: Array, radius: int, scratch: Scratch) -> None:
        self.fine.score_roots_at(level, hits, scratch)
        self.fine.add_parts_at(level, hits, scratch, radius=radius)


def _capped(hits: Array, limit: int = _MAX_HITS) -> Array:
    return best_first(hits, limit) if len(hits) > limit else hits
