"""The second stage: heads on the features of each candidate's crop."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from dpm3d.arrays import Floats, Ints
from dpm3d.features.planar_image import PlanarImage
from dpm3d.inference.nms import non_max_suppression
from dpm3d.inference.refiner import azimuth_density
from dpm3d.inference.refiner.crops import Cropper
from dpm3d.inference.refiner.heads import apply_deltas, mirrored, outputs_of
from dpm3d.inference.refiner.proposals import LOOSE, choose_proposals, final_nms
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

_SAME_OBJECT = NmsConfig(iou=0.8, ioa=1.0)
_HOPELESS = 0.2
"""A candidate less likely than this after the first look gets no second one."""


class HeadOutputs(NamedTuple):
    """Detections as the search gave them, and what the heads made of each."""

    found: Detections
    boxes: Floats
    outputs: Floats

    @property
    def score_features(self) -> Floats:
        return np.column_stack([np.ones(len(self.found)), self.found.scores, self.outputs[:, IOU_LOGITS]])

    def azimuth_features(self, symmetry: int) -> Floats:
        return azimuth_density.features(self.outputs[:, AZIMUTH], self.found.azimuths, symmetry)

    def take(self, rows: Ints) -> "HeadOutputs":
        return HeadOutputs(self.found[rows], self.boxes[rows], self.outputs[rows])

    def decode(self, calibration: HeadCalibration, symmetry: int) -> Detections:
        found = self.found
        columns = {"boxes": self.boxes, "scores": expit(self.score_features @ calibration.score)}
        if calibration.azimuth is not None:
            log_densities = self.azimuth_features(symmetry) @ calibration.azimuth
            turned, columns["azimuth_confidences"] = azimuth_density.estimate(log_densities, symmetry)
            columns["azimuths"] = turned if calibration.azimuth[0] else found.azimuths
        if calibration.elevation:
            columns["elevations"] = np.polyval(calibration.elevation, self.outputs[:, ELEVATION]).clip(
                -90, 90
            )
        if found.cuboids.size and calibration.moves_boxes:
            stretch = np.maximum(boxes.sizes(self.boxes), 1) / np.maximum(boxes.sizes(found.boxes), 1)
            centred = found.cuboids - boxes.centres(found.boxes)[:, None]
            columns["cuboids"] = centred * stretch[:, None] + boxes.centres(self.boxes)[:, None]
        return replace(found, **columns)


class RoiHead:
    """Runs the heads on a picture's candidates."""

    def __init__(self, encoding: CropPca, heads: Mlp, mirror: bool) -> None:
        self._encoding, self._mirror = encoding, mirror
        self._heads = Mlp(heads.hidden.astype(np.float32), heads.output.astype(np.float32))

    def forward(self, planar: PlanarImage, found: Detections, move: bool) -> HeadOutputs:
        """With `move`, candidates that move to the same place are merged, and looked at again there."""
        cropper = Cropper(planar)
        inside = boxes.clip(found.boxes, *cropper.size)
        if not (move and len(found)):
            return HeadOutputs(found, found.boxes, self._outputs(cropper, inside, self._mirror))
        outputs = self._outputs(cropper, inside, both_ways=False)
        moved = boxes.clip(apply_deltas(inside, outputs[:, BOX_DELTAS]), *cropper.size)
        leaders = non_max_suppression(moved, found.scores, _SAME_OBJECT)
        chances = expit(outputs[:, IOU_LOGITS].astype(float))
        votes = (boxes.pairwise_iou(moved[leaders], moved) > _SAME_OBJECT.iou) * (chances.sum(axis=1) + 1e-9)
        votes[np.arange(len(leaders)), leaders] += 1e-9
        placed, outputs = votes @ moved / votes.sum(axis=1, keepdims=True), outputs[leaders]
        again = ((votes > 0) * chances[:, 0]).max(axis=1, initial=0) > _HOPELESS
        outputs[again] = self._outputs(cropper, placed[again], self._mirror)
        placed[again] = boxes.clip(apply_deltas(placed[again], outputs[again, BOX_DELTAS]), *cropper.size)
        return HeadOutputs(found[leaders], placed, outputs)

    def _outputs(self, cropper: Cropper, windows: Floats, both_ways: bool) -> Floats:
        flipped = np.tile([False, True] if both_ways else [False], (len(windows), 1))
        outputs = outputs_of(self._heads, cropper.inputs(self._encoding, windows, flipped))
        return (outputs[::2] + mirrored(outputs[1::2])) / 2 if both_ways else outputs


class Refiner:
    def __init__(self, model: Model) -> None:
        assert model.refiner_weights is not None
        self._stored, self._symmetry = model.refiner_weights, model.symmetry
        # Several hits on one object are worth a look only if they can move.
        self._rule = LOOSE if self._stored.calibration.moves_boxes else model.nms
        self.nms = final_nms(model.nms, self._stored.calibration.moves_boxes)
        self._observer = RoiHead(self._stored.encoding, self._stored.heads, self._stored.mirror)

    def candidates(self, planar: PlanarImage, found_boxes: Floats, scores: Floats) -> Ints:
        return choose_proposals(found_boxes, scores, self._stored.kind, self._rule)

    def refine(self, planar: PlanarImage, found: Detections, keep_boxes: bool = False) -> Detections:
        """Better boxes, viewpoints and scores, not yet suppressed. `keep_boxes` also keeps every row."""
        calibration = self._stored.calibration
        sightings = self._observer.forward(planar, found, calibration.moves_boxes and not keep_boxes)
        return sightings.decode(calibration, self._symmetry)
