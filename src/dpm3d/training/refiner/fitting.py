"""Fitting a refiner to trained models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from dpm3d.arrays import Array, Floats, Ints, Mask
from dpm3d.errors import InputError
from dpm3d.features.deep import DeepFeatures
from dpm3d.features.extractor import Extractor
from dpm3d.inference.nms import non_max_suppression
from dpm3d.inference.refiner.crops import Cropper
from dpm3d.inference.refiner.proposals import PROPOSAL_NMS, final_nms
from dpm3d.inference.refiner.refiner import MIN_PROB, HeadOutputs, Refiner
from dpm3d.model.model import Model
from dpm3d.model.refiner_weights import (
    ELEVATION,
    OUTPUTS,
    CropSource,
    Head,
    HeadCalibration,
    RefinerWeights,
)
from dpm3d.runtime.workers import Workers
from dpm3d.structures import boxes
from dpm3d.structures.detections import Detections
from dpm3d.structures.objects import Objects
from dpm3d.training.config import HeadConfig, TrainConfig
from dpm3d.training.refiner.crop_pca import fit_crop_pca
from dpm3d.training.refiner.crop_projection import narrowed
from dpm3d.training.refiner.folds import folds_of, score_calibration_images, training_images_for
from dpm3d.training.refiner.ground_truth import MATCH_IOU, GroundTruth
from dpm3d.training.refiner.head_calibration import ValidationSample, boxes_improve, calibrate_heads
from dpm3d.training.refiner.mean_token_units import with_front_rear_terms, with_prototype_prior
from dpm3d.training.refiner.optimizer import Mlp, fit_mlp, initial_mlp, output_layers
from dpm3d.training.refiner.samples import RefinerImage, Sampler

_WELL_PLACED_IOU = 0.7


class RefinerClass(NamedTuple):
    model: Model
    iou_threshold: float = MATCH_IOU
    """A score is the probability of having this IoU with an object."""
    one_object: bool = False


def fit_refiner(
    classes: Sequence[RefinerClass],
    images: Sequence[RefinerImage],
    config: TrainConfig,
    *,
    mirror: bool,
    workers: Workers,
    memory: int,
) -> tuple[list[RefinerWeights], dict[int, Detections]]:
    """Each class's refiner, and by image number the held-out detections of heads that never saw them.

    `memory` is the bytes for the samples.
    """
    truths = [GroundTruth.of(each.image) for each in images]
    if not any(truth.objects for truth in truths):
        raise InputError(f"the refiner has no usable '{classes[0].model.label}' to learn from")
    scanned = np.array([each.proposals is not None for each in images])
    held_out = np.array([each.image.held_out for each in images])
    folds = folds_of(truths, scanned, held_out)
    subsets = [training_images_for(fold, truths) for fold in folds]
    fitter = _Fitter(classes, images, subsets, config, mirror, memory, workers)
    with threadpool_limits(1):  # sums must not depend on how BLAS splits them
        sources: list[CropSource] = (
            ["hog", "pyramid"] if isinstance(fitter.features, DeepFeatures) else ["hog"]
        )
        proposed = [each.proposals.boxes if each.proposals else np.empty((0, 4)) for each in images]
        *fold_firsts, first = fitter.heads(sources, config.refiner.first, proposed)
        fold_seconds, second = [list[Head]() for _ in folds], list[Head]()
        if config.refiner_kind == "deep":
            mistakes = workers.map(partial(_mistakes, Refiner(first, [], mirror), fitter.features), images)
            *fold_seconds, second = fitter.heads(["dinov2 int8"], config.refiner.second, list(mistakes))

        refiners = [Refiner(*heads, mirror) for heads in zip(fold_firsts, fold_seconds, strict=True)]
        outputs = fitter.cross_validated(folds, refiners, move=True)
        if not (moves_boxes := boxes_improve(_samples(classes, images, outputs, scanned))):
            outputs = fitter.cross_validated(folds, refiners, move=False)
        classes = [
            each._replace(model=replace(each.model, nms=final_nms(each.model.nms, moves_boxes)))
            for each in classes
        ]
        calibrations = calibrate_heads(
            _samples(classes, images, outputs, scanned),
            _samples(classes, images, outputs, score_calibration_images(truths, scanned, held_out)),
            [each.model for each in classes],
            [
                Objects.concatenate([truth.objects for truth in own if truth])
                for own in zip(*(each.truths for each in images), strict=True)
            ],
            config,
            moves_boxes=moves_boxes,
        )
    weights = [
        RefinerWeights(first[index], second[index] if second else None, calibration, mirror)
        for index, calibration in enumerate(calibrations)
    ]
    held = np.flatnonzero(held_out).tolist()
    return weights, {images[at].image.number: _detections(classes, calibrations, outputs[at]) for at in held}


@dataclass(frozen=True)
class _Fitter:
    classes: Sequence[RefinerClass]
    images: Sequence[RefinerImage]
    subsets: Sequence[Mask]
    """The images that each fold's heads may learn from."""
    config: TrainConfig
    mirror: bool
    memory: int
    workers: Workers

    @property
    def features(self) -> Extractor:
        return self.classes[0].model.features

    def heads(
        self, sources: Sequence[CropSource], config: HeadConfig, negatives: Sequence[Floats]
    ) -> list[list[Head]]:
        """Every class's head from each subset; and last, the first of those fine-tuned on all images."""
        plain = [each.image for each in self.images]
        encodings = tuple(fit_crop_pca(source, self.features, plain, self.workers) for source in sources)
        symmetries = tuple(each.model.symmetry for each in self.classes)
        sampler = Sampler(
            encodings,
            self.features,
            symmetries,
            config,
            self.config.refiner.degradation,
            self.mirror,
            self.config.seed,
        )
        inputs, targets = sampler.draw(self.images, negatives, self.memory, self.workers)
        rows = [np.flatnonzero(subset[targets["image"]]) for subset in self.subsets]
        if has_tokens := sources == ["dinov2 int8"]:
            encoding, inputs = narrowed(encodings[0], inputs, targets, rows[0])
            encodings = (encoding,)
        usual_elevations = _usual_elevations(targets, len(self.classes))
        targets["elevation"] -= usual_elevations[targets["label"]]
        random = np.random.default_rng(self.config.seed)
        start = initial_mlp(inputs.shape[1], len(self.classes), config, random)
        fit = partial(fit_mlp, inputs=inputs, targets=targets, config=config, random=random)
        mlps = [fit(start, own) for own in rows]
        rows.append(np.arange(len(targets)))
        mlps.append(fit(mlps[0], rows[-1], fine_tune=True))
        for mlp in mlps:
            mlp.output[-1, OUTPUTS + ELEVATION :: OUTPUTS] += usual_elevations
        if has_tokens:
            mlps = [
                self._with_mean_token_units(*each, inputs, targets) for each in zip(mlps, rows, strict=True)
            ]
        hidden_layers = [mlp.hidden.astype(np.float16) for mlp in mlps]
        return [
            [Head(encodings, hidden, output) for output in output_layers(mlp)]
            for mlp, hidden in zip(mlps, hidden_layers, strict=True)
        ]

    def _with_mean_token_units(self, mlp: Mlp, rows: Ints, inputs: Array, targets: Array) -> Mlp:
        """None for a mesh that is the object itself: it stands in clutter, which swamps the mean."""
        kinds = [label for label, each in enumerate(self.classes) if not each.one_object]
        rendered = np.array([each.image.rendered for each in self.images])[targets["image"]]
        mlp = with_front_rear_terms(mlp, inputs, targets, rows, kinds, self.config.refiner)
        return with_prototype_prior(mlp, inputs, targets, rendered, kinds, self.config.refiner)

    def cross_validated(
        self, folds: Sequence[Mask], refiners: Sequence[Refiner], move: bool
    ) -> dict[int, HeadOutputs]:
        """By image, the outputs for its proposals of the heads that never saw it."""
        outputs: dict[int, HeadOutputs] = {}
        for fold, refiner in zip(folds, refiners, strict=True):
            members = np.flatnonzero(fold).tolist()
            results = self.workers.map(
                partial(_forward, refiner, self.features, move), [self.images[at] for at in members]
            )
            outputs.update(zip(members, results, strict=True))
        return outputs


def _usual_elevations(targets: Array, classes: int) -> Floats:
    """Each class's median. A head learns the offset from it, so that a doubtful answer falls back on it."""
    known = targets[np.isfinite(targets["elevation"])]
    by_class = (known["elevation"][known["label"] == label] for label in range(classes))
    return np.array([np.median(own) if len(own) else 0 for own in by_class], np.float32)


def _forward(refiner: Refiner, features: Extractor, move: bool, source: RefinerImage) -> HeadOutputs:
    if source.proposals is None:
        return HeadOutputs.joined([])
    return refiner.forward(Cropper(source.image.load(), features), source.proposals, move)


def _mistakes(refiner: Refiner, features: Extractor, source: RefinerImage) -> Floats:
    """The boxes that the first head would pass on though they fit no object well, likeliest first."""
    outputs = _forward(refiner, features, True, source)
    found, probabilities = outputs.boxes, outputs.objectness
    ious = boxes.pairwise_iou(found, source.image.targets.boxes).max(axis=1, initial=0)
    rows = np.flatnonzero((probabilities > MIN_PROB) & (ious < _WELL_PLACED_IOU))
    return found[rows[non_max_suppression(found[rows], probabilities[rows], PROPOSAL_NMS)]]


def _samples(
    classes: Sequence[RefinerClass],
    images: Sequence[RefinerImage],
    outputs: dict[int, HeadOutputs],
    among: Mask,
) -> list[ValidationSample]:
    return [
        ValidationSample(
            classes[index].model, classes[index].iou_threshold, truth, own, images[at].image.rendered
        )
        for at, of_image in outputs.items()
        for index, truth in enumerate(images[at].truths)
        if among[at] and truth and len((own := of_image.of_class(index)).boxes)
    ]


def _detections(
    classes: Sequence[RefinerClass], calibrations: Sequence[HeadCalibration], outputs: HeadOutputs
) -> Detections:
    groups = []
    for index in np.unique(outputs.proposals.classes):
        model, own = classes[index].model, outputs.of_class(index)
        proposed = Detections(own.proposals.boxes, np.array(model.label), azimuths=own.proposals.azimuths)
        found = own.refine(proposed, calibrations[index], model.symmetry)
        groups.append(found[non_max_suppression(found.boxes, found.scores, model.nms)])
    return Detections.concatenate(groups)
