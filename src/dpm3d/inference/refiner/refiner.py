"""The second stage, as in Cascade R-CNN: heads on each proposal's crop correct its box, score and viewpoint.

A cheap first head sees every proposal. A costly second head, if there is one, sees each likely object once.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, softmax

from dpm3d.arrays import Floats, Ints, Mask
from dpm3d.inference import main_object
from dpm3d.inference.nms import apart_by_class, non_max_suppression
from dpm3d.inference.refiner import azimuth_density
from dpm3d.inference.refiner.crops import Cropper
from dpm3d.inference.refiner.heads import SharedHead, decode_deltas, decode_rolls
from dpm3d.inference.refiner.proposals import Proposals
from dpm3d.model.model import NmsConfig
from dpm3d.model.refiner_weights import (
    AZIMUTH,
    BOX_DELTAS,
    ELEVATION,
    IOU_LOGITS,
    OUTPUTS,
    ROLL,
    Head,
    HeadCalibration,
)
from dpm3d.structures import boxes
from dpm3d.structures.detections import Detections

MIN_PROB = 0.03
"""What the first head finds less likely than this never gets a costly crop."""
_BOX_VOTING = NmsConfig(iou=0.8, ioa=1.0)
_MIN_PROB_TO_REPEAT = 0.2
"""A proposal less likely than this to be an object is not put through the first head again after moving."""
_ONE_OBJECT = NmsConfig(iou=0.55, ioa=1.0)
_RIVALS = NmsConfig(iou=0.4, ioa=0.85)
_CLEAR_LEAD = 3.5
"""In the sum of the two IoU logits."""
_SHARED_CROP = NmsConfig(iou=0.7, ioa=1.0)
"""Boxes of different classes that overlap this much share the second head's crop."""
_LIKELY = 0.4
"""The second head sees every object this likely, and then also its mirror image."""
_MAX_UNLIKELY_CROPS = 8
_SECOND_HEAD_SHARE = {"box": 0.5, "score": 0.5, "azimuth": 0.7}
"""Of the two heads' mean. Elevation and roll are the second head's alone."""


class Gate(NamedTuple):
    """A proposal gets a costly crop only if the first head alone would give it this score."""

    calibration: HeadCalibration
    min_scores: Floats
    """By class."""


class HeadOutputs(NamedTuple):
    """The proposals, with their regressed boxes and the heads' raw outputs."""

    proposals: Proposals
    boxes: Floats
    outputs: Floats

    @staticmethod
    def joined(groups: Sequence[HeadOutputs]) -> HeadOutputs:
        return HeadOutputs(
            Proposals.joined([each.proposals for each in groups]),
            np.vstack([np.empty((0, 4)), *(each.boxes for each in groups)]),
            np.vstack([np.empty((0, OUTPUTS)), *(each.outputs for each in groups)]),
        )

    def take(self, rows: Ints | Mask) -> HeadOutputs:
        return HeadOutputs(self.proposals.take(rows), self.boxes[rows], self.outputs[rows])

    def of_class(self, index: int) -> HeadOutputs:
        return self.take(self.proposals.classes == index)

    def distinct(self) -> HeadOutputs:
        """One row for each object and class. Of two that merely overlap, only a far weaker one goes."""
        apart, logits = (
            apart_by_class(self.boxes, self.proposals.classes),
            self.outputs[:, IOU_LOGITS].sum(axis=1),
        )
        kept = non_max_suppression(apart, logits, _ONE_OBJECT)
        apart, logits = apart[kept], logits[kept]
        overlaps = (boxes.pairwise_iou(apart, apart) > _RIVALS.iou) | (
            boxes.pairwise_ioa(apart, apart) > _RIVALS.ioa
        )
        return self.take(kept[~(overlaps & (logits > logits[:, None] + _CLEAR_LEAD)).any(axis=1)])

    @property
    def objectness(self) -> Floats:
        """The heads' own probability of a loose match."""
        probabilities: Floats = expit(self.outputs[:, IOU_LOGITS.start])
        return probabilities

    @property
    def score_features(self) -> Floats:
        """(N, SCORE_FEATURES): 1, the DPM's score and the two IoU logits."""
        return np.column_stack([np.ones(len(self.boxes)), self.proposals.scores, self.outputs[:, IOU_LOGITS]])

    def scores(self, calibration: HeadCalibration) -> Floats:
        probabilities: Floats = expit(self.score_features @ calibration.score)
        return probabilities

    def azimuth_features(self, symmetry: int) -> Floats:
        return azimuth_density.features(self.outputs[:, AZIMUTH], self.proposals.azimuths, symmetry)

    def refine(self, found: Detections, calibration: HeadCalibration, symmetry: int) -> Detections:
        """`found` are the proposals as detections. Each output counts as much as its calibration says."""
        columns: dict[str, Any] = {"boxes": self.boxes, "scores": self.scores(calibration)}
        if calibration.azimuth is not None:
            log_densities = self.azimuth_features(symmetry) @ calibration.azimuth
            azimuths, columns["azimuth_confidences"] = azimuth_density.estimate(log_densities, symmetry)
            columns["azimuth_densities"] = softmax(log_densities, axis=1)
            columns["azimuths"] = azimuths if calibration.azimuth[0] else found.azimuths
        if calibration.elevation:
            elevations = np.polyval(calibration.elevation, self.outputs[:, ELEVATION])
            columns["elevations"] = elevations.clip(-90, 90)
        if calibration.roll:
            columns["rolls"] = decode_rolls(self.outputs[:, ROLL])
        return replace(found, **columns)


class Refiner:
    """Runs the heads of classes that were trained together. Each sequence of heads has one for each class."""

    def __init__(self, first: Sequence[Head], second: Sequence[Head], mirror: bool) -> None:
        self._first, self._second = SharedHead(first), SharedHead(second) if second else None
        self._flips = (False, True) if mirror else (False,)

    def forward(
        self, cropper: Cropper, proposals: Proposals, move: bool, gate: Gate | None = None, main: bool = False
    ) -> HeadOutputs:
        """With `move`, boxes are regressed and repeats are merged.

        What does not pass the gate keeps the first head's outputs. With `main`, only that head's few
        candidates for the picture's main object go on.
        """
        if not len(proposals.boxes):
            return HeadOutputs.joined([])
        if move:
            found = self._regressed(cropper, proposals)
        else:
            outputs = self._first(cropper, boxes.clip(proposals.boxes, *cropper.size), self._flips)
            found = HeadOutputs(proposals, proposals.boxes, _own(outputs, proposals.classes))
        if main or self._second:
            found = found.distinct()
        if main:
            found = found.take(main_object.candidates(found.boxes, found.objectness))
        if not self._second:
            return found
        passes = np.ones(len(found.boxes), bool) if main else found.objectness > MIN_PROB
        if gate:
            passes &= found.scores(gate.calibration) > gate.min_scores[found.proposals.classes]
        return self._with_second_head(self._second, cropper, found, move, np.flatnonzero(passes))

    def at_boxes(self, cropper: Cropper, proposals: Proposals) -> HeadOutputs:
        """A row for each proposal, with its box kept. Classes that were given the same box share its crop."""
        rois, crop = np.unique(boxes.clip(proposals.boxes, *cropper.size), axis=0, return_inverse=True)
        outputs = self._first(cropper, rois, self._flips)[crop, proposals.classes]
        if self._second:
            outputs = _combined(outputs, self._second(cropper, rois, self._flips)[crop, proposals.classes])
        return HeadOutputs(proposals, proposals.boxes, outputs)

    def _regressed(self, cropper: Cropper, proposals: Proposals) -> HeadOutputs:
        """Two passes of the first head: regress the boxes, merge them by box voting, and regress again."""
        clipped, classes = boxes.clip(proposals.boxes, *cropper.size), proposals.classes
        outputs = _own(self._first(cropper, clipped), classes)
        regressed = boxes.clip(decode_deltas(clipped, outputs[:, BOX_DELTAS]), *cropper.size)
        apart = apart_by_class(regressed, classes)
        kept = non_max_suppression(apart, proposals.scores, _BOX_VOTING)
        probabilities = expit(outputs[:, IOU_LOGITS].astype(float))
        votes = (boxes.pairwise_iou(apart[kept], apart) > _BOX_VOTING.iou) * (
            probabilities.sum(axis=1) + 1e-9
        )
        votes[np.arange(len(kept)), kept] += 1e-9
        merged, outputs = votes @ regressed / votes.sum(axis=1, keepdims=True), outputs[kept]
        again = ((votes > 0) * probabilities[:, 0]).max(axis=1, initial=0) > _MIN_PROB_TO_REPEAT
        outputs[again] = _own(self._first(cropper, merged[again], self._flips), classes[kept[again]])
        merged[again] = decode_deltas(merged[again], outputs[again, BOX_DELTAS])
        return HeadOutputs(proposals.take(kept), boxes.clip(merged, *cropper.size), outputs)

    def _with_second_head(
        self, head: SharedHead, cropper: Cropper, found: HeadOutputs, move: bool, rows: Ints
    ) -> HeadOutputs:
        probabilities = found.objectness
        leaders = rows[non_max_suppression(found.boxes[rows], probabilities[rows], _SHARED_CROP)]
        leaders = leaders[: np.count_nonzero(probabilities[leaders] > _LIKELY) + _MAX_UNLIKELY_CROPS]
        if not len(leaders):
            return found
        rois = boxes.clip(found.boxes[leaders], *cropper.size)
        outputs = head(cropper, rois)
        if True in self._flips:
            own = _combined(found.outputs[leaders], _own(outputs, found.proposals.classes[leaders]))
            likely = expit(own[:, IOU_LOGITS.start]) > _LIKELY
            outputs[likely] = (outputs[likely] + head(cropper, rois[likely], [True])) / 2

        ious = boxes.pairwise_iou(found.boxes, rois)
        rows = np.flatnonzero(ious.max(axis=1) > _SHARED_CROP.iou)
        crop = ious[rows].argmax(axis=1)
        second = outputs[crop, found.proposals.classes[rows]]
        found.outputs[rows] = _combined(found.outputs[rows], second)
        if move:
            regressed = boxes.clip(decode_deltas(rois[crop], second[:, BOX_DELTAS]), *cropper.size)
            found.boxes[rows] += _SECOND_HEAD_SHARE["box"] * (regressed - found.boxes[rows])
        return found


def _own(outputs: Floats, classes: Ints) -> Floats:
    """From (N, classes, OUTPUTS), each row's outputs for its own class."""
    return outputs[np.arange(len(outputs)), classes]


def _combined(first: Floats, second: Floats) -> Floats:
    outputs = second.copy()
    for name, columns in (("score", IOU_LOGITS), ("azimuth", AZIMUTH)):
        outputs[:, columns] += (1 - _SECOND_HEAD_SHARE[name]) * (first - second)[:, columns]
    return outputs
