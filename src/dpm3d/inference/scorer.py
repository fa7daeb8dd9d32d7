"""Scores a compiled model on one level. It wraps the kernels, and sizes every array that they index.

Named tuples reach the kernels as plain ones, `named[:]`, which Numba takes far more quickly.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dpm3d.arrays import Array, Floats, Ints
from dpm3d.features.pyramid import Level, Window
from dpm3d.inference.hits import no_hits
from dpm3d.inference.kernels import distance_transform, sparse_scoring
from dpm3d.inference.kernels.correlation import FilterSpectra, Responses, correlate
from dpm3d.inference.kernels.peaks import find_peaks
from dpm3d.limits import MAX_PARTS
from dpm3d.model.compiled import MAX_DISPLACEMENT, CompiledModel
from dpm3d.runtime.scratch import Scratch, round_up
from dpm3d.runtime.simd import LANES

_INITIAL_PEAK_CAPACITY = 256


class ScoreMaps(NamedTuple):
    """Each component's score at each position. Held in scratch space until it scores another window."""

    padded: Floats
    """(components, rows, columns), larger than the window."""
    window: Window
    stride: float
    part_responses: Responses | None = None

    @property
    def scores(self) -> Floats:
        """(components, height, width)."""
        return self.padded[:, : self.window.height, : self.window.width]

    def hits_at(self, flat_indices: Ints) -> Array:
        """The hits at these indices into `scores`. Their parts are not yet placed."""
        component, row, column = np.unravel_index(flat_indices, self.scores.shape)
        hits = no_hits(len(component))
        hits["score"], hits["component"] = self.scores[component, row, column], component
        hits["x"], hits["y"], hits["stride"] = self.window.x + column, self.window.y + row, self.stride
        return hits


class Scorer:
    def __init__(self, compiled: CompiledModel) -> None:
        self.compiled = compiled
        self._tables = compiled.components, compiled.parts, compiled.terms

    def __reduce__(self) -> tuple[Any, ...]:
        """Spectra are seven times the size of the filters, so a cluster's workers make their own."""
        return Scorer, (self.compiled,)

    @cached_property
    def _root_spectra(self) -> FilterSpectra:
        return FilterSpectra.of(self.compiled.root_blocks)

    @cached_property
    def _part_spectra(self) -> FilterSpectra:
        return FilterSpectra.of(self.compiled.part_filters)

    def root_maps(self, level: Level, window: Window, scratch: Scratch) -> ScoreMaps:
        """Every component's bias plus root response at every position of a window."""
        left, top, right, bottom = self.compiled.root_span
        needed = Window(
            window.x + left, window.y + top, window.width + right - left, window.height + bottom - top
        )
        responses = correlate(level.root_features, self._root_spectra, needed, 1, scratch)
        rows, columns = round_up(window.height, distance_transform.ROWS), round_up(window.width, LANES)
        scores = scratch.floats("scores", len(self.compiled), rows, columns)
        distance_transform.score_roots(
            self.compiled.components,
            self.compiled.terms,
            responses[:],
            level.is_first_octave,
            *window[:2],
            scores,
        )
        return ScoreMaps(scores, window, level.stride)

    def full_maps(self, level: Level, window: Window, scratch: Scratch) -> ScoreMaps:
        """The same with every part at its best displacement."""
        maps = self.root_maps(level, window, scratch)
        if not len(self.compiled.parts):
            return maps
        left, top, right, bottom = self.compiled.part_span
        x, y, width, height = window
        needed = Window(
            2 * x + left, 2 * y + top, 2 * width - 1 + right - left, 2 * height - 1 + bottom - top
        )
        responses = correlate(level.part_features, self._part_spectra, needed, 2, scratch)
        work = scratch.floats(
            "distance transform", 2, 2 * (maps.padded.shape[1] + MAX_DISPLACEMENT), responses.planes.shape[3]
        )
        distance_transform.add_parts(*self._tables, responses[:], x, y, work, maps.padded)
        return maps._replace(part_responses=responses)

    def peaks(
        self, maps: ScoreMaps, min_score: float, scratch: Scratch, per_component: bool = False
    ) -> Array:
        """The 3×3 local maxima above `min_score`: across all components, or within each one.

        Parts are not yet placed.
        """
        components, rows, columns = maps.padded.shape
        work = scratch.floats("peaks", 2, rows + 2, columns + LANES)
        count = _INITIAL_PEAK_CAPACITY + (components * rows * columns // 100 if per_component else 0)
        while True:
            hits = no_hits(count)
            count = find_peaks(maps.padded, maps.window[:], float(min_score), per_component, work, hits)
            if count <= len(hits):
                hits["stride"] = maps.stride
                return hits[:count]

    def place_parts(self, maps: ScoreMaps, hits: Array, scratch: Scratch) -> None:
        """Fill in the displacements of hits that lie in the window of `full_maps`."""
        if maps.part_responses and len(hits):
            work = scratch.floats("displacements", distance_transform.DISPLACEMENTS**2)
            distance_transform.place_parts(*self._tables, maps.part_responses[:], work, hits)

    def score_roots_at(self, level: Level, hits: Array, scratch: Scratch) -> None:
        """Set the score of hits anywhere to their bias plus root response."""
        compiled, grid = self.compiled, level.root_features[:]
        work = self._sparse_work(level, scratch)
        sparse_scoring.score_roots_at(
            compiled.components, compiled.terms, compiled.root_blocks, grid, level.is_first_octave, work, hits
        )

    def add_parts_at(
        self,
        level: Level,
        hits: Array,
        scratch: Scratch,
        stage_thresholds: Floats | None = None,
        radius: int = MAX_DISPLACEMENT,
    ) -> Floats:
        """Add the parts to hits that hold their root's score. Returns each part's score, by part id.

        A part moves within `radius` of its present displacement. A hit is pruned before part i if its score
        is under `stage_thresholds[i]`.
        """
        if stage_thresholds is None:
            stage_thresholds = np.full(len(self.compiled.parts), -np.inf)
        part_scores, work = np.zeros((len(hits), MAX_PARTS), np.float32), self._sparse_work(level, scratch)
        grid, radius = level.part_features[:], min(max(radius, 0), MAX_DISPLACEMENT)
        sparse_scoring.add_parts_at(
            *self._tables, self.compiled.part_filters, grid, stage_thresholds, radius, work, hits, part_scores
        )
        return part_scores

    def _sparse_work(self, level: Level, scratch: Scratch) -> Floats:
        return scratch.floats("sparse", sparse_scoring.work_size(level.part_features.cells.shape[2]))
