"""The detection pipeline for one class: search, box regression, the refiner if there is one, and NMS."""

import math
from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Array, Floats, Ints, Mask
from dpm3d.errors import InputError
from dpm3d.features.planar_image import PlanarImage
from dpm3d.inference.bbox_regression import regress_boxes
from dpm3d.inference.decoding import Decoder
from dpm3d.inference.hits import best_first, joined
from dpm3d.inference.local_search import best_hit_at
from dpm3d.inference.nms import non_max_suppression
from dpm3d.inference.prepared_model import PreparedModel
from dpm3d.inference.refiner.proposals import PROPOSAL_NMS, select_proposals
from dpm3d.inference.refiner.refiner import Refiner
from dpm3d.inference.scan import ScanJob, scan
from dpm3d.inference.scorer import Scorer
from dpm3d.inference.searches import CascadeSearch, CoarseToFineSearch, ExactSearch, Search
from dpm3d.limits import MAX_PIXELS, MAX_SCALE
from dpm3d.model.compiler import compile_model
from dpm3d.model.interpolation import interpolated_views
from dpm3d.model.model import Model, NmsConfig
from dpm3d.model.refiner_weights import Kind
from dpm3d.runtime.scratch import borrowed_scratch
from dpm3d.structures import boxes, viewpoints
from dpm3d.structures.detections import Detections

HIGH_RECALL_COUNT = 100
"""Detections per image at a threshold of minus infinity."""
_HITS_PER_DETECTION = 30
"""How many hits enter NMS for each of those detections."""
_MAX_AZIMUTH_CHANGE = 30.0
"""Degrees. Parts are placed again if the refiner changes a 3D object's azimuth by more."""
_COARSE_VIEWS = 12
_ALL_LEVELS = 1000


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
            raise InputError(f"the minimum size, {self.min_size:g}, is over the maximum, {self.max_size:g}")

    def accepts_size(self, found_boxes: Floats) -> Mask:
        sides = boxes.sizes(found_boxes).max(axis=1)
        accepted: Mask = (sides >= (self.min_size or 0)) & (sides <= (self.max_size or math.inf))
        return accepted


class Proposals(NamedTuple):
    detections: Detections
    components: Ints
    """The mixture component that found each."""


class ClassDetector(PreparedModel):
    """One model with one search strategy."""

    def __init__(
        self, model: Model, fast: bool = False, angle_step: float | None = None, coarse_to_fine: bool = False
    ) -> None:
        super().__init__(model, interpolated_views(model, angle_step))
        self.decoder = Decoder(self)
        self.refiner = Refiner(model) if model.refiner_weights else None
        self.search = self._choose_search(fast, coarse_to_fine)

    def _choose_search(self, fast: bool, coarse_to_fine: bool) -> Search:
        model, count = self.model, len(self.compiled)
        if coarse_to_fine and not model.knows_azimuths:
            raise InputError(f"the '{model.label}' model has no azimuths, which coarse-to-fine search needs")
        # Interpolated views share filters, so a cascade over all of them would follow each peak many times.
        coarse_count = _COARSE_VIEWS if coarse_to_fine else len(model.views) if fast else count
        if coarse_count >= count:
            return self._dense_search(self.scorer, fast)
        by_azimuth = np.argsort(self.compiled.components["azimuth"], kind="stable")
        coarse = by_azimuth[np.linspace(0, count, coarse_count, endpoint=False).round().astype(int)]
        scorer = Scorer(compile_model(model, [self.component_views[index] for index in coarse]))
        return CoarseToFineSearch(self._dense_search(scorer, fast), coarse, self.scorer, model.symmetry)

    def _dense_search(self, scorer: Scorer, fast: bool) -> Search:
        if not fast:
            return ExactSearch(scorer)
        if not self.model.cascade:
            raise InputError(
                f"the '{self.model.label}' model has no cascade for fast search; `dpm3d calibrate` adds one"
            )
        return CascadeSearch(scorer.compiled, self.model.cascade, self.model.min_score)

    def scan_job(self, planar: PlanarImage, criteria: DetectionFilter) -> ScanJob:
        """The levels and the score threshold that can yield detections which meet the criteria."""
        sides = boxes.sizes(self.compiled.components["box"]).max(axis=1)
        max_scale = min(MAX_SCALE, math.sqrt(MAX_PIXELS / (planar.width * planar.height)))
        min_stride = criteria.min_size / sides.max() if criteria.min_size else self.pyramid.stride(0)
        first = math.floor(
            self.pyramid.level_of(max(min_stride, self.model.features.cell / max_scale)) + 1e-9
        )
        last = _ALL_LEVELS
        if criteria.max_size:
            last = math.ceil(self.pyramid.level_of(criteria.max_size / sides.min()))
        min_score = self.model.min_score
        if not self.refiner:  # a refiner's threshold is a probability, not a raw score
            min_score = max(min_score, self._threshold(criteria))
        return ScanJob(self.search, range(first, last + 1), min_score, self.model.padding)

    def hits(self, planar: PlanarImage, criteria: DetectionFilter, threads: int = 1) -> Array:
        [found] = scan(planar, self.pyramid, [self.scan_job(planar, criteria)], threads)
        return found

    def raw_detections(self, planar: PlanarImage, hits: Array) -> Detections:
        """Every hit as a detection, before the refiner and NMS."""
        return self.decoder.decode(hits, self._boxes(planar, hits))

    def propose(
        self, planar: PlanarImage, hits: Array, kind: Kind, nms: NmsConfig = PROPOSAL_NMS
    ) -> Proposals:
        """The proposals for a refiner of this kind, both when it detects and when it is trained."""
        hit_boxes = self._boxes(planar, hits)
        chosen = select_proposals(hit_boxes, hits["score"], kind, nms)
        return Proposals(self.decoder.decode(hits.take(chosen), hit_boxes[chosen]), hits["component"][chosen])

    def postprocess(self, planar: PlanarImage, hits: Array, criteria: DetectionFilter) -> Detections:
        """From the hits of a scan to the final detections."""
        threshold = self._threshold(criteria)
        limit = HIGH_RECALL_COUNT if threshold == -math.inf else None
        hits = best_first(hits, limit and limit * _HITS_PER_DETECTION)
        if self.refiner:
            proposals = self.propose(planar, hits, self.refiner.kind, self.refiner.proposal_nms)
            found = self.refiner.refine(planar, proposals.detections)
            kept = np.flatnonzero((found.scores > threshold) & criteria.accepts_size(found.boxes))
            kept = kept[non_max_suppression(found.boxes[kept], found.scores[kept], self.refiner.nms, limit)]
            return self._realign_parts(planar, found[kept], proposals.components[kept])
        hit_boxes = self._boxes(planar, hits)
        kept = np.flatnonzero(criteria.accepts_size(hit_boxes))
        kept = kept[non_max_suppression(hit_boxes[kept], hits["score"][kept], self.model.nms, limit)]
        return self.decoder.decode(hits.take(kept), hit_boxes[kept])

    def at_boxes(self, planar: PlanarImage, given: Floats) -> Detections:
        """One detection for each box, in order, keeping the box."""
        with borrowed_scratch() as scratch:
            hits = joined([best_hit_at(self, planar, box, scratch) for box in given])
        found = self.decoder.decode(hits, given)
        if not self.refiner:
            return found
        refined = self.refiner.refine(planar, found, keep_boxes=True)
        return self._realign_parts(planar, refined, hits["component"])

    def _realign_parts(self, planar: PlanarImage, found: Detections, components: Ints) -> Detections:
        """Place a 3D object's parts again where the refined azimuth is far from its component's."""
        if not self.model.geometry:
            return found
        azimuths = self.compiled.components["azimuth"]
        distances = viewpoints.distance(found.azimuths[:, None], azimuths, self.model.symmetry)
        excess = distances[np.arange(len(found)), components] - distances.min(axis=1)
        stale = np.flatnonzero(excess > _MAX_AZIMUTH_CHANGE)
        if not len(stale):
            return found
        nearest = distances == distances.min(axis=1, keepdims=True)
        with borrowed_scratch() as scratch:
            hits = [best_hit_at(self, planar, found.boxes[at], scratch, nearest[at]) for at in stale]
        realigned = self.decoder.decode(joined(hits), found.boxes[stale])
        for column in ("parts", "parts_3d", "cuboids"):
            getattr(found, column)[stale] = getattr(realigned, column)
        return found

    def _boxes(self, planar: PlanarImage, hits: Array) -> Floats:
        return regress_boxes(self.model, self.compiled, hits, (planar.width, planar.height))

    def _threshold(self, criteria: DetectionFilter) -> float:
        return self.model.threshold if criteria.threshold is None else criteria.threshold
