"""Stars over one level: the Python face of the kernels, which sizes every array that they index.

Named tuples reach the kernels as plain ones, `named[:]`, which Numba takes far more quickly.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dpm3d.arrays import Array, Floats, Ints
from dpm3d.features.pyramid import Level, Window
from dpm3d.inference.hits import no_hits
from dpm3d.inference.kernels import distance_transform, sparse_scoring
from dpm3d.inference.kernels.correlation import Bank, Responses, correlate
from dpm3d.inference.kernels.peaks import find_peaks
from dpm3d.limits import MAX_PARTS
from dpm3d.model.compiled import MAX_DISPLACEMENT, CompiledModel
from dpm3d.runtime.scratch import Scratch, round_up
from dpm3d.runtime.simd import LANES

_USUAL_PEAKS = 256


class ScoreMaps(NamedTuple):
    """They live in scratch space, and last until it scores another window."""

    padded: Floats
    """(stars, rows, columns), larger than the window."""
    window: Window
    stride: float
    part_responses: Responses | None = None

    @property
    def scores(self) -> Floats:
        """(stars, height, width)."""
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
    def _root_bank(self) -> Bank:
        return Bank.of(self.compiled.root_blocks)

    @cached_property
    def _part_bank(self) -> Bank:
        return Bank.of(self.compiled.part_filters)

    def root_maps(self, level: Level, window: Window, scratch: Scratch) -> ScoreMaps:
        """Every star's bias plus root response at every position of a window."""
        left, top, right, bottom = self.compiled.root_span
        needed = Window(
            window.x + left, window.y + top, window.width + right - left, window.height + bottom - top
        )
        responses = correlate(level.root_features, self._root_bank, needed, 1, scratch)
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
        """The same with every part at its best shift."""
        maps = self.root_maps(level, window, scratch)
        if not len(self.compiled.parts):
            return maps
        left, top, right, bottom = self.compiled.part_span
        x, y, width, height = window
        needed = Window(
            2 * x + left, 2 * y + top, 2 * width - 1 + right - left, 2 * height - 1 + bottom - top
        )
        responses = correlate(level.part_features, self._part_bank, needed, 2, scratch)
        work = scratch.floats(
            "springs", 2, 2 * (maps.padded.shape[1] + MAX_DISPLACEMENT), responses.planes.shape[3]
        )
        distance_transform.add_parts(*self._tables, responses[:], x, y, work, maps.padded)
        return maps._replace(part_responses=responses)

    def peaks(self, maps: ScoreMaps, floor: float, scratch: Scratch, per_component: bool = False) -> Array:
        """Hits above the floor that nothing beside them beats, or with `each_star` nothing of their own star.

        Parts are not yet placed.
        """
        components, rows, columns = maps.padded.shape
        work = scratch.floats("peaks", 2, rows + 2, columns + LANES)
        count = _USUAL_PEAKS + (components * rows * columns // 100 if per_component else 0)
        while True:
            hits = no_hits(count)
            count = find_peaks(maps.padded, maps.window[:], float(floor), per_component, work, hits)
            if count <= len(hits):
                hits["stride"] = maps.stride
                return hits[:count]

    def place_parts(self, maps: ScoreMaps, hits: Array, scratch: Scratch) -> None:
        """Fill in the shifts of hits that lie in the window of `full_maps`."""
        if maps.part_responses and len(hits):
            work = scratch.floats("shifts", distance_transform.SHIFTS**2)
            distance_transform.place_parts(*self._tables, maps.part_responses[:], work, hits)

    def score_roots_at(self, level: Level, hits: Array, scratch: Scratch) -> None:
        """Set the score of hits anywhere to their bias plus root response."""
        compiled, grid = self.compiled, level.root_features[:]
        work = self._direct_work(level, scratch)
        sparse_scoring.score_roots_at(
            compiled.components, compiled.terms, compiled.root_blocks, grid, level.is_first_octave, work, hits
        )

    def add_parts_at(
        self,
        level: Level,
        hits: Array,
        scratch: Scratch,
        bars: Floats | None = None,
        reach: int = MAX_DISPLACEMENT,
    ) -> Floats:
        """Add the parts to hits that hold their root's score. Returns each part's share, by identity.

        A part moves within `reach` of its present shift.
        """
        bars = np.full(len(self.compiled.parts), -np.inf) if bars is None else bars
        gains, work = np.zeros((len(hits), MAX_PARTS), np.float32), self._direct_work(level, scratch)
        grid, reach = level.part_features[:], min(max(reach, 0), MAX_DISPLACEMENT)
        sparse_scoring.add_parts_at(
            *self._tables, self.compiled.part_filters, grid, bars, reach, work, hits, gains
        )
        return gains

    def _direct_work(self, level: Level, scratch: Scratch) -> Floats:
        return scratch.floats("direct", sparse_scoring.work_size(level.part_features.cells.shape[2]))
