"""What detection needs of one class: its search, its boxes and its decoded detections."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Array, Floats, Ints, Mask
from dpm3d.errors import InputError
from dpm3d.features.deep import DeepFeatures
from dpm3d.features.input_image import InputImage
from dpm3d.features.pyramid import Pyramid
from dpm3d.inference.bbox_regression import regress_boxes
from dpm3d.inference.decoding import Decoder
from dpm3d.inference.hits import best_first, joined
from dpm3d.inference.local_search import best_hit_at
from dpm3d.inference.nms import non_max_suppression
from dpm3d.inference.prepared_model import PreparedModel
from dpm3d.inference.refiner.proposals import Proposals, final_nms
from dpm3d.inference.refiner.refiner import HeadOutputs
from dpm3d.inference.scorer import Scorer
from dpm3d.inference.searches import CascadeSearch, CoarseToFineSearch, ExactSearch, Search
from dpm3d.limits import MAX_PIXELS, MAX_SCALE
from dpm3d.model.compiler import compile_model
from dpm3d.model.interpolation import interpolated_views, support_views
from dpm3d.model.model import Model, NmsConfig
from dpm3d.model.refiner_weights import HeadCalibration
from dpm3d.runtime.scratch import borrowed_scratch
from dpm3d.structures import boxes, viewpoints
from dpm3d.structures.detections import Detections

HIGH_RECALL_COUNT = 100
"""Detections per image at a threshold of minus infinity, or twice those above the model's own if more."""
WEAK_SHARE = 0.5
_HITS_PER_DETECTION = 30
"""How many weak hits enter NMS for each of those detections."""
_MAX_AZIMUTH_CHANGE = 30.0
"""Degrees. Parts are placed again if the refiner changes a 3D object's azimuth by more."""
_COARSE_VIEWS = 12
_ALL_LEVELS = 1000
_MAP_HEADROOM = 1.5
"""The smallest objects that are asked for look this much larger to a network than its smallest do."""


class DetectionFilter(NamedTuple):
    """Which detections to report. Sizes are of a box's longer side, in pixels."""

    threshold: float | None = None
    min_size: float | None = None
    max_size: float | None = None
    main: bool = False
    """Only those that may be the picture's main object."""
    weak: bool = False
    """Also those down to `WEAK_SHARE` of a refiner's own threshold, at no cost in further crops."""

    def check(self) -> None:
        if self.main and (self.threshold, self.min_size, self.max_size) != (None, None, None):
            raise InputError(
                "the main object is reported whatever its score and size; give no limit on either"
            )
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


class ClassDetector(PreparedModel):
    def __init__(self, model: Model, angle_step: float | None = None, awaits_refiner: bool = False) -> None:
        # On deep features a view between supports costs a filter of its own, and a refiner gives the angle.
        is_refined = awaits_refiner or model.refiner_weights
        needs_no_more = isinstance(model.features, DeepFeatures) and is_refined and not angle_step
        super().__init__(
            model, support_views(model) if needs_no_more else interpolated_views(model, angle_step)
        )
        self.decoder = Decoder(self)

    def search(self, fast: bool, coarse_to_fine: bool) -> Search:
        """For local features, such as HOG. Classes on deep features share a `RigidFirstSearch`."""
        model, count = self.model, len(self.compiled)
        if coarse_to_fine and not model.knows_azimuths:
            raise InputError(f"the '{model.label}' model has no azimuths, which coarse-to-fine search needs")
        # Interpolated views share filters, so a cascade over all of them would follow each peak many times.
        bands = max(len(model.elevations), 1)
        coarse_count = _COARSE_VIEWS * bands if coarse_to_fine else len(model.views) if fast else count
        if coarse_count >= count:
            return self._dense_search(self.scorer, fast)
        by_azimuth = np.argsort(self.compiled.components["azimuth"], kind="stable").reshape(-1, bands)
        steps = np.linspace(0, len(by_azimuth), coarse_count // bands, endpoint=False)
        coarse = by_azimuth[steps.round().astype(int)].ravel()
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

    def levels(self, pyramid: Pyramid, image: InputImage, criteria: DetectionFilter) -> range:
        """The levels of a pyramid, its own or a shared one, that can yield boxes of the sizes asked for."""
        sides = boxes.sizes(self.compiled.components["box"]).max(axis=1).tolist()
        max_scale = min(MAX_SCALE, math.sqrt(MAX_PIXELS / (image.width * image.height)))
        min_stride = criteria.min_size / max(sides) if criteria.min_size else self.pyramid.stride(0)
        first = math.floor(pyramid.level_of(max(min_stride, self.model.features.cell / max_scale)) + 1e-9)
        last = (
            math.ceil(pyramid.level_of(criteria.max_size / min(sides))) if criteria.max_size else _ALL_LEVELS
        )
        return range(first, last + 1)

    def map_scale_needed(self, image: InputImage, criteria: DetectionFilter) -> float:
        """The most that a network needs the image at, if the search skips its largest levels."""
        features = self.model.features
        if not isinstance(features, DeepFeatures):
            return 0
        first = self.levels(self.pyramid, image, criteria).start
        shrunk = _MAP_HEADROOM * features.network_scale / 2 ** (first / self.pyramid.interval)
        return float(shrunk) if shrunk < features.network_scale else math.inf

    def threshold(self, criteria: DetectionFilter) -> float:
        return self.model.threshold if criteria.threshold is None else criteria.threshold

    def min_score(self, criteria: DetectionFilter) -> float:
        if self.model.refiner_weights:  # its threshold is a probability, not a raw score
            return self.model.min_score
        return max(self.model.min_score, self.threshold(criteria))

    def proposals(self, hits: Array, hit_boxes: Floats, class_index: int) -> Proposals:
        azimuths = self.compiled.components["azimuth"][hits["component"]]
        return Proposals(hits, hit_boxes, azimuths, np.full(len(hits), class_index))

    def boxes_of(self, image: InputImage, hits: Array) -> Floats:
        return regress_boxes(self.model, self.compiled, hits, image.size)

    def hits_at(self, image: InputImage, given: Floats) -> Array:
        """The best hit for each box, in order."""
        with borrowed_scratch() as scratch:
            return joined([best_hit_at(self, image, box, scratch) for box in given])

    def unrefined(self, image: InputImage, hits: Array, criteria: DetectionFilter) -> Detections:
        """The final detections of a model without a refiner."""
        if criteria.threshold == -math.inf:
            confident = int((hits["score"] > self.model.threshold).sum())
            hits = best_first(hits, confident + HIGH_RECALL_COUNT * _HITS_PER_DETECTION)
        hits = best_first(hits)
        hit_boxes = self.boxes_of(image, hits)
        kept = self._reported(hit_boxes, hits["score"], self.model.nms, criteria)
        return self.decoder.decode(hits.take(kept), hit_boxes[kept])

    def refined(
        self, image: InputImage, outputs: HeadOutputs, criteria: DetectionFilter | None
    ) -> Detections:
        """The final detections from the refiner's outputs. Without criteria there is one for every row."""
        if criteria and len(outputs.boxes):
            nms = final_nms(self.model.nms, self._calibration.moves_boxes)
            scores = outputs.scores(self._calibration)
            outputs = outputs.take(self._reported(outputs.boxes, scores, nms, criteria))
        if not len(outputs.boxes):
            return self._nothing
        found = self._decoded(outputs)
        return self._realign_parts(image, found, outputs.proposals.hits["component"], criteria)

    @property
    def _calibration(self) -> HeadCalibration:
        assert self.model.refiner_weights is not None
        return self.model.refiner_weights.calibration

    @cached_property
    def _nothing(self) -> Detections:
        """Most classes find nothing in most pictures."""
        return self._decoded(HeadOutputs.joined([]))

    def _decoded(self, outputs: HeadOutputs) -> Detections:
        found = self.decoder.decode(outputs.proposals.hits, outputs.proposals.boxes)
        return outputs.refine(found, self._calibration, self.model.symmetry)

    def _reported(
        self, found_boxes: Floats, scores: Floats, nms: NmsConfig, criteria: DetectionFilter
    ) -> Ints:
        has_weak = criteria.weak and criteria.threshold is None and self.model.refiner_weights
        threshold = self.threshold(criteria) * (WEAK_SHARE if has_weak else 1)
        kept = np.flatnonzero((scores > threshold) & criteria.accepts_size(found_boxes))
        kept = kept[non_max_suppression(found_boxes[kept], scores[kept], nms)]
        if criteria.threshold != -math.inf:
            return kept
        return kept[: max(HIGH_RECALL_COUNT, 2 * int((scores[kept] > self.model.threshold).sum()))]

    def _realign_parts(
        self, image: InputImage, found: Detections, components: Ints, criteria: DetectionFilter | None
    ) -> Detections:
        """Place a 3D object's parts again where the refined azimuth is far from its component's."""
        if not self.model.geometry:
            return found
        azimuths = self.compiled.components["azimuth"]
        distances = viewpoints.distance(found.azimuths[:, None], azimuths, self.model.symmetry)
        excess = distances[np.arange(len(found)), components] - distances.min(axis=1)
        is_wanted = found.scores > (self.threshold(criteria) if criteria else -math.inf)  # not the weak ones
        stale = np.flatnonzero((excess > _MAX_AZIMUTH_CHANGE) & is_wanted)
        if not len(stale):
            return found
        nearest = distances == distances.min(axis=1, keepdims=True)
        with borrowed_scratch() as scratch:
            hits = [best_hit_at(self, image, found.boxes[at], scratch, nearest[at]) for at in stale]
        realigned = self.decoder.decode(joined(hits), found.boxes[stale])
        for column in ("parts", "parts_3d"):
            getattr(found, column)[stale] = getattr(realigned, column)
        return found
