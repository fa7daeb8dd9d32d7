"""Three ways to find the hits in a window: exact, by a cascade, and from coarse views to fine ones."""

import math
from typing import Protocol

import numpy as np

from dpm3d import viewpoints
from dpm3d.arrays import Array, Floats
from dpm3d.features.pyramid import Level, Window
from dpm3d.inference.hits import best_first
from dpm3d.inference.schedule import Schedule
from dpm3d.inference.scorer import Scorer
from dpm3d.model.model import Cascade
from dpm3d.model.stars import Stars
from dpm3d.simd.memory import Scratch

_MOST_HITS = 2000
"""From one window. Only a blank or endlessly repeating picture has more."""
_FEW_PEAKS = 20
_SCORES_PER_PEAK = 100
"""To follow up more of a window's peaks than this would cost more than exact search."""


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

    def __init__(self, stars: Stars, cascade: Cascade, floor: float) -> None:
        schedule = Schedule.of(stars, cascade)
        self.leading, self.others = Scorer(schedule.leading), Scorer(schedule.others)
        self.floor, self.hopes, self.bars = floor, schedule.star_hopes, floor - schedule.part_hopes

    def __call__(self, level: Level, window: Window, floor: float, scratch: Scratch) -> Array:
        maps = self.leading.full_maps(level, window, scratch)
        most = _FEW_PEAKS + maps.scores.size // _SCORES_PER_PEAK
        hits = _capped(self.leading.peaks(maps, self.floor, scratch, each_star=True), most)
        if len(hits):
            hits["score"] -= self.hopes[hits["star"]]
            self.others.add_parts_at(level, hits, scratch, self.bars)
            hits = _capped(hits.compress(hits["score"] > floor))
            self.leading.place_parts(maps, hits, scratch)
        return hits


class CoarseToFineSearch:
    """Searches with a few of the views, and tries the others only at the hits (Pepik §4.4.3)."""

    SLACK = 0.1
    """How much a finer view may add to a hit's score."""

    def __init__(self, coarse: Search, coarse_azimuths: Floats, fine: Scorer, symmetry: int) -> None:
        self.coarse, self.fine = coarse, fine
        distances = viewpoints.distance(coarse_azimuths[:, None], fine.stars.stars["azimuth"], symmetry)
        between = math.ceil(len(fine.stars) / len(coarse_azimuths))
        self.neighbours = np.argsort(distances, axis=1, kind="stable")[:, : between + 1]

    def __call__(self, level: Level, window: Window, floor: float, scratch: Scratch) -> Array:
        promising = self.coarse(level, window, floor - self.SLACK, scratch)
        tried = promising.repeat(self.neighbours.shape[1])
        tried["star"] = self.neighbours[promising["star"]].ravel()
        self.fine.score_roots_at(level, tried, scratch)
        self.fine.add_parts_at(level, tried, scratch)
        scores = tried["score"].reshape(-1, self.neighbours.shape[1])
        best = tried.take(np.arange(len(scores)) * scores.shape[1] + scores.argmax(axis=1))
        return best.compress(best["score"] > floor)


def _capped(hits: Array, most: int = _MOST_HITS) -> Array:
    return best_first(hits, most) if len(hits) > most else hits
