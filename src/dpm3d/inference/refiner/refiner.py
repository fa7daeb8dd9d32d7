"""The second stage, as in R-CNN: an MLP on each proposal's crop corrects its box, score and viewpoint."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from dpm3d.arrays import Floats, Ints
from dpm3d.features.planar_image import PlanarImage
from dpm3d.inference.nms import non_max_suppression
from dpm3d.inference.refiner import azimuth_density
from dpm3d.inference.refiner.crops import Cropper
from dpm3d.inference.refiner.heads import decode_deltas, mirrored_outputs, mlp_forward
from dpm3d.inference.refiner.proposals import PROPOSAL_NMS, final_nms
from dpm3d.model.model import Model, NmsConfig
from dpm3d.model.refiner_weights import (
    AZIMUTH,
    BOX_DELTAS,
    ELEVATION,
    IOU_LOGITS,
    CropPca,
    HeadCalibration,
    Mlp,
)
from dpm3d.structures import boxes
from dpm3d.structures.detections import Detections

_BOX_VOTING = NmsConfig(iou=0.8, ioa=1.0)
_MIN_SECOND_PASS_PROB = 0.2
"""A proposal less likely than this to be an object after the first pass gets no second one."""


class HeadOutputs(NamedTuple):
    """The proposals, with their regressed boxes and the MLP's raw outputs."""

    found: Detections
    boxes: Floats
    outputs: Floats

    @property
    def score_features(self) -> Floats:
        """(N, SCORE_FEATURES): 1, the DPM's score and the two IoU logits."""
        return np.column_stack([np.ones(len(self.found)), self.found.scores, self.outputs[:, IOU_LOGITS]])

    def azimuth_features(self, symmetry: int) -> Floats:
        return azimuth_density.features(self.outputs[:, AZIMUTH], self.found.azimuths, symmetry)

    def take(self, rows: Ints) -> "HeadOutputs":
        return HeadOutputs(self.found[rows], self.boxes[rows], self.outputs[rows])

    def decode(self, calibration: HeadCalibration, symmetry: int) -> Detections:
        """The refined detections. Each head counts as much as its calibration says."""
        found = self.found
        columns = {"boxes": self.boxes, "scores": expit(self.score_features @ calibration.score)}
        if calibration.azimuth is not None:
            log_densities = self.azimuth_features(symmetry) @ calibration.azimuth
            azimuths, columns["azimuth_confidences"] = azimuth_density.estimate(log_densities, symmetry)
            columns["azimuths"] = azimuths if calibration.azimuth[0] else found.azimuths
        if calibration.elevation:
            elevations = np.polyval(calibration.elevation, self.outputs[:, ELEVATION])
            columns["elevations"] = elevations.clip(-90, 90)
        if found.cuboids.size and calibration.moves_boxes:
            stretch = np.maximum(boxes.sizes(self.boxes), 1) / np.maximum(boxes.sizes(found.boxes), 1)
            centred = found.cuboids - boxes.centres(found.boxes)[:, None]
            columns["cuboids"] = centred * stretch[:, None] + boxes.centres(self.boxes)[:, None]
        return replace(found, **columns)


class RoiHead:
    """Runs the MLP on the crops of an image's proposals."""

    def __init__(self, encoding: CropPca, heads: Mlp, mirror: bool) -> None:
        self._encoding, self._mirror = encoding, mirror
        self._heads = Mlp(heads.hidden.astype(np.float32), heads.output.astype(np.float32))

    def forward(self, planar: PlanarImage, proposals: Detections, move: bool) -> HeadOutputs:
        """With `move` there are two passes: regress the boxes, merge them by box voting, and run again."""
        cropper = Cropper(planar)
        clipped = boxes.clip(proposals.boxes, *cropper.size)
        if not (move and len(proposals)):
            return HeadOutputs(proposals, proposals.boxes, self._outputs(cropper, clipped, self._mirror))
        outputs = self._outputs(cropper, clipped, with_flip=False)
        regressed = boxes.clip(decode_deltas(clipped, outputs[:, BOX_DELTAS]), *cropper.size)
        kept = non_max_suppression(regressed, proposals.scores, _BOX_VOTING)
        probabilities = expit(outputs[:, IOU_LOGITS].astype(float))
        voters = boxes.pairwise_iou(regressed[kept], regressed) > _BOX_VOTING.iou
        votes = voters * (probabilities.sum(axis=1) + 1e-9)
        votes[np.arange(len(kept)), kept] += 1e-9
        merged, outputs = votes @ regressed / votes.sum(axis=1, keepdims=True), outputs[kept]
        again = ((votes > 0) * probabilities[:, 0]).max(axis=1, initial=0) > _MIN_SECOND_PASS_PROB
        outputs[again] = self._outputs(cropper, merged[again], self._mirror)
        merged[again] = boxes.clip(decode_deltas(merged[again], outputs[again, BOX_DELTAS]), *cropper.size)
        return HeadOutputs(proposals[kept], merged, outputs)

    def _outputs(self, cropper: Cropper, rois: Floats, with_flip: bool) -> Floats:
        """`with_flip` averages over each crop and its mirror image."""
        flipped = np.tile([False, True] if with_flip else [False], (len(rois), 1))
        outputs = mlp_forward(self._heads, cropper.inputs(self._encoding, rois, flipped))
        return (outputs[::2] + mirrored_outputs(outputs[1::2])) / 2 if with_flip else outputs


class Refiner:
    def __init__(self, model: Model) -> None:
        weights = model.refiner_weights
        assert weights is not None
        self.kind, self._calibration, self._symmetry = weights.kind, weights.calibration, model.symmetry
        # Several proposals for one object help only if their boxes are regressed.
        self.proposal_nms = PROPOSAL_NMS if weights.calibration.moves_boxes else model.nms
        self.nms = final_nms(model.nms, weights.calibration.moves_boxes)
        self._roi_head = RoiHead(weights.encoding, weights.heads, weights.mirror)

    def refine(self, planar: PlanarImage, proposals: Detections, keep_boxes: bool = False) -> Detections:
        """Refined boxes, viewpoints and scores, before NMS. `keep_boxes` also keeps every row."""
        outputs = self._roi_head.forward(planar, proposals, self._calibration.moves_boxes and not keep_boxes)
        return outputs.decode(self._calibration, self._symmetry)
