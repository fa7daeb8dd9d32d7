"""One model made ready for one way of searching: search, then refine, then suppress."""

import math
from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Array, Floats, Ints
from dpm3d.errors import InputError
from dpm3d.features.planar_image import PlanarImage
from dpm3d.features.pyramid import Pyramid
from dpm3d.inference.bbox_regression import regress_boxes
from dpm3d.inference.decoding import Decoder
from dpm3d.inference.hits import best_first, joined
from dpm3d.inference.local_search import best_hit_at
from dpm3d.inference.nms import non_max_suppression
from dpm3d.inference.refiner.refiner import Refiner
from dpm3d.inference.scan import Job, scan
from dpm3d.inference.scorer import Scorer
from dpm3d.inference.searches import CascadeSearch, CoarseToFineSearch, ExactSearch, Search
from dpm3d.limits import MAX_PIXELS, MAX_SCALE
from dpm3d.model.compiled import CompiledModel
from dpm3d.model.compiler import compile_model
from dpm3d.model.interpolation import interpolated_views
from dpm3d.model.model import Model
from dpm3d.runtime.scratch import borrowed_scratch
from dpm3d.structures import boxes, viewpoints
from dpm3d.structures.detections import Detections

HIGH_RECALL_COUNT = 100
"""Detections a picture at a threshold of minus infinity."""
_HITS_PER_DETECTION = 30
_TURNED = 30.0
_COARSE_VIEWS = 12
_ALL_STEPS = 1000


class DetectionFilter(NamedTuple):
    """Which detections to report. Sizes are of a box's longer side, in pixels."""

    threshold: float | None = None
    min_size: float | None = None
    max_size: float | None = None

    def check(self) -> None:
        if self.threshold is not None and math.isnan(self.threshold):
            raise InputError("the threshold must be a number, not nan")
        for size in (self.min_size, self.max_size):
            if size is not None and not 0 < size <= MAX_PIXELS:
                raise InputError(
                    f"a size must be a positive number of pixels up to {MAX_PIXELS:,}, not {size:g}"
                )
        if (self.min_size or 0) > (self.max_size or math.inf):
            raise InputError(f"the least size, {self.min_size:g}, is over the greatest, {self.max_size:g}")


class ClassDetector:
    def __init__(
        self, model: Model, fast: bool = False, angle_step: float | None = None, coarse_to_fine: bool = False
    ) -> None:
        self.model = model
        self.pyramid = Pyramid(model.features, model.max_scale)
        blends = interpolated_views(model, angle_step)
        self.scorer = Scorer(compile_model(model, blends))
        self.decoder = Decoder(model, blends, self.scorer.compiled)
        self.refiner = Refiner(model) if model.refiner_weights else None
        if coarse_to_fine and not model.knows_azimuths:
            raise InputError(f"the '{model.label}' model has no azimuths, which coarse-to-fine search needs")
        # Blends share their filters, so a cascade over all of them would follow up each peak many times.
        first_views = _COARSE_VIEWS if coarse_to_fine else len(model.views) if fast else len(blends)
        self.search: Search
        if first_views < len(blends):
            turning = np.argsort(self.scorer.compiled.components["azimuth"], kind="stable")
            few = turning[np.linspace(0, len(blends), first_views, endpoint=False).round().astype(int)]
            coarse = compile_model(model, [blends[index] for index in few])
            first = self._cascade(coarse) if fast else ExactSearch(Scorer(coarse))
            self.search = CoarseToFineSearch(first, few, self.scorer, model.symmetry)
        else:
            self.search = self._cascade(self.scorer.compiled) if fast else ExactSearch(self.scorer)

    def _cascade(self, compiled: CompiledModel) -> Search:
        if not self.model.cascade:
            raise InputError(
                f"the '{self.model.label}' model has no cascade for fast search; `dpm3d calibrate` adds one"
            )
        return CascadeSearch(compiled, self.model.cascade, self.model.min_score)

    def job(self, planar: PlanarImage, wanted: DetectionFilter) -> Job:
        sides = boxes.sizes(self.scorer.compiled.components["box"]).max(axis=1)
        max_scale = min(MAX_SCALE, math.sqrt(MAX_PIXELS / (planar.width * planar.height)))
        finest = wanted.min_size / sides.max() if wanted.min_size else self.pyramid.stride(0)
        first = math.floor(self.pyramid.level_of(max(finest, self.model.features.cell / max_scale)) + 1e-9)
        last = _ALL_STEPS
        if wanted.max_size:
            last = math.ceil(self.pyramid.level_of(wanted.max_size / sides.min()))
        floor = self.model.min_score if self.refiner else max(self.model.min_score, self._threshold(wanted))
        return Job(self.search, range(first, last + 1), floor, self.model.padding)

    def hits(self, planar: PlanarImage, wanted: DetectionFilter, threads: int = 1) -> Array:
        [found] = scan(planar, self.pyramid, [self.job(planar, wanted)], threads)
        return found

    def describe(self, planar: PlanarImage, hits: Array) -> Detections:
        """Every hit, neither refined nor suppressed."""
        size = planar.width, planar.height
        return self.decoder.decode(hits, regress_boxes(self.model, self.scorer.compiled, hits, size))

    def finish(self, planar: PlanarImage, hits: Array, wanted: DetectionFilter) -> Detections:
        threshold = self._threshold(wanted)
        limit = HIGH_RECALL_COUNT if threshold == -math.inf else None
        hits = best_first(hits, limit and limit * _HITS_PER_DETECTION)
        found_boxes = regress_boxes(self.model, self.scorer.compiled, hits, (planar.width, planar.height))
        if self.refiner:
            chosen = self.refiner.candidates(planar, found_boxes, hits["score"])
            found = self.refiner.refine(planar, self.decoder.decode(hits.take(chosen), found_boxes[chosen]))
            kept = np.flatnonzero((found.scores > threshold) & _sized(found.boxes, wanted))
            kept = kept[non_max_suppression(found.boxes[kept], found.scores[kept], self.refiner.nms, limit)]
            return self._with_turned_parts(planar, found[kept], hits["component"][chosen[kept]])
        chosen = np.flatnonzero(_sized(found_boxes, wanted))
        chosen = chosen[
            non_max_suppression(found_boxes[chosen], hits["score"][chosen], self.model.nms, limit)
        ]
        return self.decoder.decode(hits.take(chosen), found_boxes[chosen])

    def at_boxes(self, planar: PlanarImage, given: Floats) -> Detections:
        """One detection for each box, in order, keeping the box."""
        with borrowed_scratch() as scratch:
            hits = joined([best_hit_at(planar, self.pyramid, self.scorer, box, scratch) for box in given])
        found = self.decoder.decode(hits, given)
        if not self.refiner:
            return found
        return self._with_turned_parts(
            planar, self.refiner.refine(planar, found, keep_boxes=True), hits["component"]
        )

    def _with_turned_parts(self, planar: PlanarImage, found: Detections, components: Ints) -> Detections:
        """Where the refiner has turned a 3D object away from its star, its parts are placed again."""
        if not self.model.geometry:
            return found
        azimuths = self.scorer.compiled.components["azimuth"]
        distances = viewpoints.distance(found.azimuths[:, None], azimuths, self.model.symmetry)
        gaps = distances[np.arange(len(found)), components] - distances.min(axis=1)
        turned = np.flatnonzero(gaps > _TURNED)
        if not len(turned):
            return found
        nearest = distances == distances.min(axis=1, keepdims=True)
        with borrowed_scratch() as scratch:
            hits = [
                best_hit_at(planar, self.pyramid, self.scorer, found.boxes[at], scratch, nearest[at])
                for at in turned
            ]
        again = self.decoder.decode(joined(hits), found.boxes[turned])
        for column in ("parts", "parts_3d", "cuboids"):
            getattr(found, column)[turned] = getattr(again, column)
        return found

    def _threshold(self, wanted: DetectionFilter) -> float:
        return self.model.threshold if wanted.threshold is None else wanted.threshold


def _sized(found_boxes: Floats, wanted: DetectionFilter) -> Array:
    sides = boxes.sizes(found_boxes).max(axis=1)
    fits: Array = (sides >= (wanted.min_size or 0)) & (sides <= (wanted.max_size or math.inf))
    return fits
