"""Three ways to find the hits in a window: exact, by a cascade, and from coarse views to fine ones."""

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

_MOST_HITS = 2000
"""From one window. Only a blank or endlessly repeating picture has more."""
_FEW_PEAKS = 20
_PEAKS_IN_A_HUNDRED = 6
"""Of a window's positions. To follow up more peaks could cost more than exact search."""
_FINER_GAIN = 0.1
"""How much a finer view may add to a hit's score."""
_ONE_OBJECT = NmsConfig(iou=0.6, ioa=1.0)
_FEW_OBJECTS = 3
_POSITIONS_PER_OBJECT = 300
"""Finer views are tried for at most so many objects of a window. Weaker ones keep their coarse view."""


class Search(Protocol):
    def __call__(self, level: Level, window: Window, floor: float, scratch: Scratch, /) -> Array:
        """Locally best hits above the floor, with their parts placed."""


class ExactSearch:
    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer

    def __call__(self, level: Level, window: Window, floor: float, scratch: Scratch) -> Array:
        maps = self.scorer.full_maps(level, window, scratch)
        hits = _capped(self.scorer.peaks(maps, floor, scratch))
        self.scorer.place_parts(maps, hits, scratch)
        return hits


class CascadeSearch:
    """Scores roots and a few parts everywhere, and the other parts only while a peak can reach the floor."""

    def __init__(self, compiled: CompiledModel, cascade: Cascade, floor: float) -> None:
        schedule = CascadePlan.of(compiled, cascade)
        self.leading, self.others = Scorer(schedule.leading), Scorer(schedule.others)
        self.floor, self.hopes, self.bars = floor, schedule.star_hopes, floor - schedule.part_hopes

    def __call__(self, level: Level, window: Window, floor: float, scratch: Scratch) -> Array:
        maps = self.leading.full_maps(level, window, scratch)
        most = _FEW_PEAKS + _PEAKS_IN_A_HUNDRED * window.width * window.height // 100
        hits = _capped(self.leading.peaks(maps, self.floor, scratch, per_component=True), most)
        if len(hits):
            hits["score"] -= self.hopes[hits["component"]]
            self.others.add_parts_at(level, hits, scratch, self.bars)
            hits = _capped(hits.compress(hits["score"] > floor))
            self.leading.place_parts(maps, hits, scratch)
        return hits


class CoarseToFineSearch:
    """Searches with a few of the views, and tries the others only at the best hits (Pepik §4.4.3)."""

    def __init__(self, coarse: Search, coarse_components: Ints, fine: Scorer, symmetry: int) -> None:
        """`coarse_stars` says which of the fine stars the coarse search uses."""
        self.coarse, self.coarse_components, self.fine = coarse, coarse_components, fine
        azimuths = fine.compiled.components["azimuth"]
        distances = viewpoints.distance(azimuths[:, None], azimuths, symmetry)
        between = math.ceil(len(azimuths) / len(coarse_components))
        self.neighbours = np.argsort(distances, axis=1, kind="stable")[:, : between + between % 2 + 1]

    def __call__(self, level: Level, window: Window, floor: float, scratch: Scratch) -> Array:
        hits = self.coarse(level, window, floor - _FINER_GAIN, scratch)
        if len(hits):
            hits["component"] = self.coarse_components[hits["component"]]
            most = _FEW_OBJECTS + window.width * window.height // _POSITIONS_PER_OBJECT
            leaders = non_max_suppression(
                window_boxes(self.fine.compiled, hits), hits["score"], _ONE_OBJECT, most
            )
            hits[leaders] = self._turned(level, hits.take(leaders), scratch)
        return hits.compress(hits["score"] > floor)

    def _turned(self, level: Level, hits: Array, scratch: Scratch) -> Array:
        """Each hit in the best view near its own. Views compete with their parts about where they were."""
        count = self.neighbours.shape[1]
        tried = hits.repeat(count)
        tried["component"] = self.neighbours[hits["component"]].ravel()
        self._score(level, tried, 1, scratch)
        best: Array = tried.take(
            np.arange(len(hits)) * count + tried["score"].reshape(-1, count).argmax(axis=1)
        )
        self._score(level, best, MAX_DISPLACEMENT, scratch)
        return best

    def _score(self, level: Level, hits: Array, reach: int, scratch: Scratch) -> None:
        self.fine.score_roots_at(level, hits, scratch)
        self.fine.add_parts_at(level, hits, scratch, reach=reach)


def _capped(hits: Array, most: int = _MOST_HITS) -> Array:
    return best_first(hits, most) if len(hits) > most else hits
