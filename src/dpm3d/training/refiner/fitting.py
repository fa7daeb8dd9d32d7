"""Fitting a refiner to a trained model."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from dpm3d.arrays import Array, Floats, Mask
from dpm3d.errors import InputError
from dpm3d.inference.nms import non_max_suppression
from dpm3d.inference.refiner.crops import Cropper, fit_crop_pca, grid_for
from dpm3d.inference.refiner.proposals import final_nms
from dpm3d.inference.refiner.refiner import RoiHead
from dpm3d.model.model import Model
from dpm3d.model.refiner_weights import NETWORK, CropPca, Kind, Mlp, RefinerWeights, check_available
from dpm3d.runtime.workers import Workers
from dpm3d.structures.detections import Detections
from dpm3d.training.config import RefinerConfig
from dpm3d.training.data.training_image import TrainingImage
from dpm3d.training.refiner.folds import folds_of, score_calibration_images, training_images_for
from dpm3d.training.refiner.ground_truth import MATCH_IOU, GroundTruth
from dpm3d.training.refiner.head_calibration import ValidationSample, boxes_improve, calibrate_heads
from dpm3d.training.refiner.optimizer import fit_mlp, initial_heads
from dpm3d.training.refiner.samples import TARGET, RefinerImage, SamplingQuota, draw_samples

_PCA_IMAGES = 100


def fit_refiner(
    model: Model,
    kind: Kind,
    images: Sequence[RefinerImage],
    config: RefinerConfig,
    *,
    mirror: bool,
    seed: int,
    workers: Workers,
    memory: int,
    iou_threshold: float = MATCH_IOU,
) -> tuple[RefinerWeights, list[Detections]]:
    """The refiner, and its detections on the held-out images, made by heads that never saw them.

    Args:
        memory: Bytes for the samples.
        iou_threshold: A score is the probability of having this IoU with an object.
    """
    check_available(kind)
    truths = [GroundTruth.of(each.image) for each in images]
    if not any(truth.objects for truth in truths):
        raise InputError(f"the refiner has no usable '{model.label}' to learn from")
    scanned = np.array([each.found is not None for each in images])
    held_out = np.array([each.image.held_out for each in images])
    folds = folds_of(truths, scanned, held_out)
    with threadpool_limits(1):  # sums must not depend on how BLAS splits them
        encoding = _crop_pca(kind, [each.image for each in images], workers)
        samples = _samples(encoding, _quotas(encoding, images, config, memory), config, mirror, seed, workers)
        subsets = [training_images_for(fold, truths) for fold in folds]
        *fold_mlps, mlp = _fit_mlps(*samples, subsets, config, kind, model.symmetry, seed)
        fold_heads = [RoiHead(encoding, each, mirror) for each in fold_mlps]
        validation = _cross_validate(images, folds, fold_heads, workers, move=True)
        if not (moves_boxes := boxes_improve([*validation.values()])):
            validation = _cross_validate(images, folds, fold_heads, workers, move=False)
        model = replace(model, nms=final_nms(model.nms, moves_boxes))
        elevations = np.concatenate([truth.objects.elevations for truth in truths])
        calibration = calibrate_heads(
            [*validation.values()],
            [validation[at] for at in _members(score_calibration_images(truths, scanned, held_out))],
            model,
            moves_boxes=moves_boxes,
            iou_threshold=iou_threshold,
            elevations=elevations[np.isfinite(elevations)],
        )
        refined = [validation[at].outputs.decode(calibration, model.symmetry) for at in _members(held_out)]
    stored = Mlp(mlp.hidden.astype(np.float16), mlp.output)
    weights = RefinerWeights(encoding, stored, calibration, mirror, NETWORK if kind == "deep" else None)
    return weights, [each[non_max_suppression(each.boxes, each.scores, model.nms)] for each in refined]


def _members(chosen: Mask) -> list[int]:
    return [at for at, is_member in enumerate(chosen) if is_member]


def _crop_pca(kind: Kind, images: list[TrainingImage], workers: Workers) -> CropPca:
    with_objects = [image for image in images if image.targets]
    grid = grid_for(kind, np.vstack([image.targets.boxes for image in with_objects]))
    sample = with_objects[:: math.ceil(len(with_objects) / _PCA_IMAGES)]
    return fit_crop_pca(kind, grid, np.vstack(list(workers.map(partial(_sample_cells, kind, grid), sample))))


def _sample_cells(kind: Kind, grid: tuple[int, int], image: TrainingImage) -> Floats:
    objects = image.targets.boxes[:2]
    return Cropper(image.planar()).cells(kind, grid, objects, np.zeros((len(objects), 1), bool))


def _quotas(
    encoding: CropPca, images: Sequence[RefinerImage], config: RefinerConfig, memory: int
) -> list[SamplingQuota]:
    counts = [len(each.image.targets) for each in images]
    for_one = config.hog_samples if encoding.kind == "hog" else config.deep_samples
    total = min(for_one * math.sqrt(sum(counts)), memory // (encoding.inputs + TARGET.itemsize))
    around_objects = _apportion(counts, (1 - config.proposal_share) * total)
    around_proposals = _apportion([len(each.proposals) for each in images], config.proposal_share * total)
    quotas = map(SamplingQuota, range(len(images)), images, around_objects, around_proposals)
    return [quota for quota in quotas if quota.around_objects + quota.around_proposals]


def _apportion(weights: list[int], total: float) -> list[int]:
    """Whole numbers in proportion to the weights."""
    ends = np.cumsum([0, *weights]) * int(total) // max(sum(weights), 1)
    shares: list[int] = np.diff(ends).tolist()
    return shares


def _samples(
    encoding: CropPca,
    quotas: list[SamplingQuota],
    config: RefinerConfig,
    mirror: bool,
    seed: int,
    workers: Workers,
) -> tuple[Array, Array]:
    most = sum(quota.around_objects + quota.around_proposals for quota in quotas)
    inputs, targets, count = np.empty((most, encoding.inputs), np.int8), np.empty(most, TARGET), 0
    for new_inputs, new_targets in workers.map(partial(draw_samples, encoding, config, mirror, seed), quotas):
        rows = slice(count, count + len(new_inputs))
        inputs[rows], targets[rows], count = new_inputs, new_targets, rows.stop
    return inputs[:count], targets[:count]


def _fit_mlps(
    inputs: Array,
    targets: Array,
    subsets: list[Mask],
    config: RefinerConfig,
    kind: Kind,
    symmetry: int,
    seed: int,
) -> list[Mlp]:
    """One from each subset of the images; and last, the first of those fine-tuned on all images."""
    random, epochs = np.random.default_rng(seed), config.hog_epochs if kind == "hog" else config.deep_epochs
    start = initial_heads(inputs.shape[1], config.hidden_units, random)
    fit = partial(fit_mlp, inputs=inputs, targets=targets, config=config, symmetry=symmetry, random=random)
    mlps = [
        fit(start, rows=np.flatnonzero(each[targets["image"]]), epochs=epochs, lr_scale=1) for each in subsets
    ]
    final_epochs, every_row = epochs * config.final_epochs_share, np.arange(len(targets))
    return [*mlps, fit(mlps[0], rows=every_row, epochs=final_epochs, lr_scale=config.final_rate_share)]


def _cross_validate(
    images: Sequence[RefinerImage], folds: list[Mask], heads: list[RoiHead], workers: Workers, move: bool
) -> dict[int, ValidationSample]:
    """By image, the outputs for its proposals of the head that never saw it."""
    samples: dict[int, ValidationSample] = {}
    for members, head in zip(map(_members, folds), heads, strict=True):
        results = workers.map(partial(_validation_sample, head, move), [images[at] for at in members])
        samples.update(zip(members, results, strict=True))
    return samples


def _validation_sample(head: RoiHead, move: bool, source: RefinerImage) -> ValidationSample:
    outputs = head.forward(source.image.planar(), source.proposals, move)
    return ValidationSample(GroundTruth.of(source.image), outputs, source.image.rendered)
