"""Fitting a refiner to a trained model."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from dpm3d.arrays import Array, Floats, Mask
from dpm3d.datasets.dataset import Picture, path_of
from dpm3d.errors import InputError
from dpm3d.inference.nms import non_max_suppression
from dpm3d.inference.refiner.crops import Cropper, fit_crop_pca, grid_for
from dpm3d.inference.refiner.proposals import final_nms
from dpm3d.inference.refiner.refiner import RoiHead
from dpm3d.io.images import image_size
from dpm3d.model.model import Model
from dpm3d.model.refiner_weights import NETWORK, CropPca, Kind, Mlp, RefinerWeights, check_available
from dpm3d.runtime.workers import Workers
from dpm3d.structures.detections import Detections
from dpm3d.training.refiner.folds import apart_from, calibrating, folds_of
from dpm3d.training.refiner.ground_truth import LOOSE_FIT, Truth
from dpm3d.training.refiner.head_calibration import Trial, boxes_improve, judge
from dpm3d.training.refiner.optimizer import initial_heads, trained
from dpm3d.training.refiner.samples import TARGET, Lesson, Study, examples_of


class _Effort(NamedTuple):
    examples: int
    """For one object. They grow as the square root of the number of objects."""
    epochs: int


_EFFORTS = {"hog": _Effort(3000, 6), "deep": _Effort(400, 30)}
_CANDIDATE_SHARE = 0.4
_ENCODING_PICTURES = 100
_FINAL_SHARE, _FINAL_PACE = 0.3, 0.4


def fit_refiner(
    model: Model,
    kind: Kind,
    pictures: Sequence[Picture],
    found: Sequence[Detections | None],
    held_out: Mask,
    *,
    mirror: bool,
    seed: int,
    workers: Workers,
    memory: int,
    overlap: float = LOOSE_FIT,
    rendered: bool = False,
) -> tuple[RefinerWeights, list[Detections]]:
    """The refinement, and its suppressed detections on the held-out pictures by heads that never saw them.

    Args:
        found: What `choose_candidates` chose on each picture, or None where it was not scanned.
        held_out: The scanned pictures that the model was not trained on.
        memory: Bytes for the examples.
        overlap: A score is the probability of overlapping an object this much.
        rendered: Whether no photo shows an object.
    """
    check_available(kind)
    studies = [_study(picture, own, model.label) for picture, own in zip(pictures, found, strict=True)]
    truths, scanned = [study.truth for study in studies], np.array([own is not None for own in found])
    if not any(truth.objects for truth in truths):
        raise InputError(f"the refiner has no usable '{model.label}' to learn from")
    folds = folds_of(truths, scanned, held_out)
    with threadpool_limits(1):  # sums must not depend on how BLAS splits them
        encoding = _encoding(kind, studies, workers)
        examples = _examples(encoding, _lessons(encoding, studies, memory), mirror, seed, workers)
        taught = [apart_from(fold, truths) for fold in folds]
        *fold_heads, heads = _heads(*examples, taught, _EFFORTS[kind].epochs, model.symmetry, seed)
        observers = [RoiHead(encoding, own, mirror) for own in fold_heads]
        trials = _trials(studies, folds, observers, workers, move=True)
        if not (moves_boxes := boxes_improve([*trials.values()])):
            trials = _trials(studies, folds, observers, workers, move=False)
        model = replace(model, nms=final_nms(model.nms, moves_boxes))
        elevations = np.concatenate([truth.objects.elevations for truth in truths])
        calibration = judge(
            [*trials.values()],
            [trials[at] for at in _members(calibrating(truths, scanned, held_out))],
            model,
            moves_boxes=moves_boxes,
            overlap=overlap,
            elevations=elevations[np.isfinite(elevations)],
            rendered=rendered,
        )
        refined = [trials[at].sightings.decode(calibration, model.symmetry) for at in _members(held_out)]
    stored = Mlp(heads.hidden.astype(np.float16), heads.output)
    refiner_weights = RefinerWeights(
        encoding, stored, calibration, mirror, NETWORK if kind == "deep" else None
    )
    return refiner_weights, [own[non_max_suppression(own.boxes, own.scores, model.nms)] for own in refined]


def _study(picture: Picture, found: Detections | None, label: str) -> Study:
    path = path_of(picture)
    truth = Truth.of(picture.objects, label, picture.size or image_size(path))
    return Study(path, truth, found or Detections())


def _members(chosen: Mask) -> list[int]:
    return [at for at, is_member in enumerate(chosen) if is_member]


def _encoding(kind: Kind, studies: list[Study], workers: Workers) -> CropPca:
    shown = [study for study in studies if study.truth.objects]
    grid = grid_for(kind, np.vstack([study.truth.objects.boxes for study in shown]))
    sample = shown[:: math.ceil(len(shown) / _ENCODING_PICTURES)]
    return fit_crop_pca(kind, grid, np.vstack(list(workers.map(partial(_sample_cells, kind, grid), sample))))


def _sample_cells(kind: Kind, grid: tuple[int, int], study: Study) -> Floats:
    objects = study.truth.objects.boxes[:2]
    return Cropper(study.planar()).cells(kind, grid, objects, np.zeros((len(objects), 1), bool))


def _lessons(encoding: CropPca, studies: list[Study], memory: int) -> list[Lesson]:
    counts = [len(study.truth.objects) for study in studies]
    room = memory // (encoding.inputs + TARGET.itemsize)
    total = min(_EFFORTS[encoding.kind].examples * math.sqrt(sum(counts)), room)
    around_objects = _shares(counts, (1 - _CANDIDATE_SHARE) * total)
    around_candidates = _shares([len(study.candidates) for study in studies], _CANDIDATE_SHARE * total)
    lessons = map(Lesson, range(len(studies)), studies, around_objects, around_candidates)
    return [lesson for lesson in lessons if lesson.around_objects + lesson.around_candidates]


def _shares(weights: list[int], total: float) -> list[int]:
    """Whole numbers in proportion to the weights."""
    ends = np.cumsum([0, *weights]) * int(total) // max(sum(weights), 1)
    shares: list[int] = np.diff(ends).tolist()
    return shares


def _examples(
    encoding: CropPca, lessons: list[Lesson], mirror: bool, seed: int, workers: Workers
) -> tuple[Array, Array]:
    most = sum(lesson.around_objects + lesson.around_candidates for lesson in lessons)
    inputs, targets, count = np.empty((most, encoding.inputs), np.int8), np.empty(most, TARGET), 0
    for own_inputs, own_targets in workers.map(partial(examples_of, encoding, mirror, seed), lessons):
        rows = slice(count, count + len(own_inputs))
        inputs[rows], targets[rows], count = own_inputs, own_targets, rows.stop
    return inputs[:count], targets[:count]


def _heads(
    inputs: Array, targets: Array, taught: list[Mask], epochs: int, symmetry: int, seed: int
) -> list[Mlp]:
    """Heads from each set of pictures; and last, the first of those trained a little longer on all."""
    random = np.random.default_rng(seed)
    start = initial_heads(inputs.shape[1], random)
    train = partial(trained, inputs=inputs, targets=targets, symmetry=symmetry, random=random)
    heads = [
        train(start, rows=np.flatnonzero(own[targets["picture"]]), epochs=epochs, pace=1) for own in taught
    ]
    return [
        *heads,
        train(heads[0], rows=np.arange(len(targets)), epochs=epochs * _FINAL_SHARE, pace=_FINAL_PACE),
    ]


def _trials(
    studies: list[Study], folds: list[Mask], observers: list[RoiHead], workers: Workers, move: bool
) -> dict[int, Trial]:
    """By picture, what the heads that never saw it make of its candidates."""
    trials: dict[int, Trial] = {}
    for members, observer in zip(map(_members, folds), observers, strict=True):
        results = workers.map(partial(_trial, observer, move), [studies[at] for at in members])
        trials.update(zip(members, results, strict=True))
    return trials


def _trial(observer: RoiHead, move: bool, study: Study) -> Trial:
    return Trial(study.truth, observer.forward(study.planar(), study.candidates, move))
