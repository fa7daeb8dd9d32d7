"""Detection from an image to its detections: search, proposals, the refiner and NMS.

Classes share what they can. Those on equal features share a pyramid, and on deep features also one search.
Those that were trained together share the refiner's crops.
"""

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from dpm3d.arrays import Array, Floats, Mask
from dpm3d.features.deep import DeepFeatures
from dpm3d.features.input_image import FocusedImage, InputImage
from dpm3d.inference.class_detector import ClassDetector, DetectionFilter
from dpm3d.inference.hits import best_first
from dpm3d.inference.local_search import clamp_box
from dpm3d.inference.main_object import most_prominent
from dpm3d.inference.refiner.crops import Cropper
from dpm3d.inference.refiner.proposals import COSTLY_TOP_K, PROPOSAL_NMS, TOP_K, Proposals, select_proposals
from dpm3d.inference.refiner.refiner import Gate, Refiner
from dpm3d.inference.rigid_first import RigidFirstSearch
from dpm3d.inference.scan import ScanJob, scan
from dpm3d.model.model import Model, NmsConfig
from dpm3d.structures.detections import Detections

_GATE_PER_THRESHOLD = 0.4
"""What the first head scores under this share of the threshold, a second head all but never lifts over it."""


class SharedScan:
    """The search of classes on equal features, over the largest of their pyramids."""

    def __init__(self, classes: Sequence[ClassDetector], fast: bool, coarse_to_fine: bool) -> None:
        self.classes = classes
        self._pyramid = max((each.pyramid for each in classes), key=lambda pyramid: pyramid.max_scale)
        is_deep = isinstance(self._pyramid.features, DeepFeatures)
        self._joint = RigidFirstSearch([each.compiled for each in classes]) if is_deep else None
        self._searches = [] if is_deep else [each.search(fast, coarse_to_fine) for each in classes]

    def hits(self, image: InputImage, criteria: DetectionFilter, threads: int = 1) -> list[Array]:
        """For each class."""
        jobs = [
            ScanJob(
                self._joint or self._searches[index],
                each.levels(self._pyramid, image, criteria),
                each.min_score(criteria),
                each.model.padding,
                round(self._pyramid.level_of(each.pyramid.stride(each.pyramid.interval))),
            )
            for index, each in enumerate(self.classes)
        ]
        if not self._joint:
            return scan(image, self._pyramid, jobs, threads)
        levels = range(min(job.levels.start for job in jobs), max(job.levels.stop for job in jobs))
        union = jobs[0]._replace(levels=levels, min_score=min(job.min_score for job in jobs))
        by_class = self._joint.split(*scan(image, self._pyramid, [union], threads))
        return [
            hits.compress(hits["score"] > job.min_score) for hits, job in zip(by_class, jobs, strict=True)
        ]


def propose(
    classes: Sequence[ClassDetector],
    image: InputImage,
    hits: Sequence[Array],
    top_k: int = TOP_K,
    nms: NmsConfig = PROPOSAL_NMS,
) -> Proposals:
    """The proposals of classes that share a refiner, both when it detects and when it is trained."""
    candidates = [
        each.proposals(found, each.boxes_of(image, found), index)
        for index, (each, found) in enumerate(zip(classes, map(best_first, hits), strict=True))
        if len(found)
    ]
    return select_proposals(Proposals.joined(candidates), len(classes), top_k, nms)


class SharedRefiner:
    """The refiner of classes that were trained together."""

    def __init__(self, classes: Sequence[ClassDetector]) -> None:
        self.classes, self._model = classes, classes[0].model
        weights = [each.model.refiner_weights for each in classes if each.model.refiner_weights]
        second_heads = [each.second for each in weights if each.second]
        self._refiner = Refiner([each.first for each in weights], second_heads, weights[0].mirror)
        self._calibration = weights[0].calibration
        self._top_k = COSTLY_TOP_K if weights[0].kind == "deep" and not second_heads else TOP_K

    def detect(self, image: InputImage, hits: Sequence[Array], criteria: DetectionFilter) -> list[Detections]:
        moves_boxes = self._calibration.moves_boxes
        # Several proposals for one object help only if their boxes are regressed.
        nms = PROPOSAL_NMS if moves_boxes else self._model.nms
        proposals = propose(self.classes, image, hits, self._top_k, nms)
        thresholds = np.array([each.threshold(criteria) for each in self.classes])
        gate = Gate(self._calibration, _GATE_PER_THRESHOLD * thresholds.clip(max=0.5))
        outputs = self._refiner.forward(
            Cropper(image, self._model.features), proposals, moves_boxes, gate, criteria.main
        )
        return [
            each.refined(image, outputs.of_class(index), criteria) for index, each in enumerate(self.classes)
        ]

    def at_boxes(self, image: InputImage, given: Sequence[Floats]) -> list[Detections]:
        """`given` holds each class's boxes."""
        proposals = [
            each.proposals(each.hits_at(image, own), own, index)
            for index, (each, own) in enumerate(zip(self.classes, given, strict=True))
        ]
        outputs = self._refiner.at_boxes(Cropper(image, self._model.features), Proposals.joined(proposals))
        return [each.refined(image, outputs.of_class(index), None) for index, each in enumerate(self.classes)]


class Pipeline:
    """Models made ready for one way of searching."""

    def __init__(
        self,
        models: Sequence[Model],
        fast: bool = False,
        angle_step: float | None = None,
        coarse_to_fine: bool = False,
        awaits_refiner: bool = False,
    ) -> None:
        """With `awaits_refiner`, models in training search as they will once they have one."""
        self.classes = [ClassDetector(model, angle_step, awaits_refiner) for model in models]
        by_features = _grouped(self.classes, lambda each: each.model.features)
        self._scans = [SharedScan(group, fast, coarse_to_fine) for group in by_features]
        refined = [each for each in self.classes if each.model.refiner_weights]
        self._refiners = [SharedRefiner(group) for group in _grouped(refined, _shared_weights)]
        self._unrefined = [each for each in self.classes if not each.model.refiner_weights]

    def hits(self, image: InputImage, criteria: DetectionFilter, threads: int = 1) -> list[Array]:
        """For each class, before the refiner and NMS."""
        if criteria.min_size:
            image.max_map_scale = max(each.map_scale_needed(image, criteria) for each in self.classes)
        found: dict[ClassDetector, Array] = {}
        for shared in self._scans:
            found.update(zip(shared.classes, shared.hits(image, criteria, threads), strict=True))
        return [found[each] for each in self.classes]

    def postprocess(self, image: InputImage, hits: Sequence[Array], criteria: DetectionFilter) -> Detections:
        """From each class's hits to the final detections, best first."""
        hits_of = dict(zip(self.classes, hits, strict=True))
        groups = [each.unrefined(image, hits_of[each], criteria) for each in self._unrefined]
        for shared in self._refiners:
            groups += shared.detect(image, [hits_of[each] for each in shared.classes], criteria)
        found = Detections.concatenate(groups)
        return found[np.argsort(-found.scores, kind="stable")]

    def main_object(self, image: InputImage, threads: int = 1) -> Detections:
        """Exactly one detection. Where the search finds nothing at all, the whole picture is its box."""
        criteria = DetectionFilter(-np.inf, main=True)
        found = self.postprocess(image, self.hits(image, criteria, threads), criteria)
        if not found:
            whole = np.array([[0, 0, *image.size]], float)
            return self.at_boxes(image, whole, np.ones((len(self.classes), 1), bool))
        return most_prominent(found, [each.model for each in self.classes])

    def at_boxes(self, image: InputImage, given: Floats, allowed: Mask) -> Detections:
        """A detection for each box, in order, by its best class. `allowed` is (classes, boxes)."""
        if not (len(given) and any(isinstance(each.model.features, DeepFeatures) for each in self.classes)):
            return self._at_boxes(image, given, allowed)
        return Detections.concatenate(
            [
                self._at_boxes(FocusedImage(image, clamp_box(image, box)), box[None], allowed[:, [row]])
                for row, box in enumerate(given)
            ]
        )

    def _at_boxes(self, image: InputImage, given: Floats, allowed: Mask) -> Detections:
        boxes_of = {each: given[own] for each, own in zip(self.classes, allowed, strict=True)}
        found = {
            each: each.decoder.decode(each.hits_at(image, boxes_of[each]), boxes_of[each])
            for each in self._unrefined
        }
        for shared in self._refiners:
            refined = shared.at_boxes(image, [boxes_of[each] for each in shared.classes])
            found.update(zip(shared.classes, refined, strict=True))
        tried = Detections.concatenate([found[each] for each in self.classes])
        scores, rows = np.full(allowed.shape, -np.inf), np.zeros(allowed.shape, int)
        scores[allowed], rows[allowed] = tried.scores, np.arange(len(tried))
        return tried[rows[scores.argmax(axis=0), np.arange(len(given))]]


def _shared_weights(class_detector: ClassDetector) -> Hashable:
    weights = class_detector.model.refiner_weights
    return weights and tuple(id(head.hidden) for head in weights.heads)


def _grouped[Item](items: Sequence[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups: dict[Hashable, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())
