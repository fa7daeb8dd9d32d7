"""Three ways to find the hits in a window: exact, by a cascade, and from coarse views to fine ones."""

import math
from dataclasses import replace
from typing import Protocol

import numpy as np

from dpm3d import viewpoints
from dpm3d.arrays import Array, Floats
from dpm3d.features.pyramid import Level, Window
from dpm3d.inference.hits import best_first
from dpm3d.inference.scorer import Scorer
from dpm3d.model.model import Cascade
from dpm3d.model.stars import Stars
from dpm3d.simd.memory import Scratch

_MOST_HITS = 2000
"""From one window. Only a blank or endlessly repeating picture has more."""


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
    """Scores roots everywhere, and parts only while a hit can still reach the model's floor."""

    def __init__(self, stars: Stars, cascade: Cascade, floor: float) -> None:
        self.floor, self.margin = floor, cascade.margin
        hopes, self.hopes = part_hopes(stars, cascade)
        self.bars = floor - hopes
        # With each star's hope in its bias, root scores of different stars can be compared.
        hopeful = stars.stars.copy()
        hopeful["bias"] += self.hopes[:, None]
        self.scorer = Scorer(replace(stars, stars=hopeful))

    def __call__(self, level: Level, window: Window, floor: float, scratch: Scratch) -> Array:
        maps = self.scorer.root_maps(level, window, scratch)
        hits = _capped(self.scorer.peaks(maps, self.floor, scratch, self.margin))
        if len(hits):
            hits["score"] -= self.hopes[hits["star"]]
            self.scorer.add_parts_at(level, hits, scratch, self.bars)
        return hits.compress(hits["score"] > floor)


def part_hopes(stars: Stars, cascade: Cascade) -> tuple[Floats, Floats]:
    """The most that may still be gained from each part on, and the same for each whole star."""
    hopes, star_hopes = np.zeros(len(stars.parts)), np.zeros(len(stars))
    for star, (start, stop) in enumerate(stars.stars["parts"].tolist()):
        usual = 0.0
        for part in reversed(range(start, stop)):
            terms = stars.terms[slice(*stars.parts["terms"][part])]
            usual += terms["weight"] @ cascade.gains[stars.filter_origins[terms["filter"]]]
            hopes[part] = star_hopes[star] = usual + cascade.slack * math.sqrt((stop - part) / (stop - start))
    return hopes, star_hopes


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


def _capped(hits: Array) -> Array:
    return best_first(hits, _MOST_HITS) if len(hits) > _MOST_HITS else hits
