"""Fitting a refiner to a trained model."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from dpm3d.arrays import Array, Floats, Mask
from dpm3d.datasets.dataset import Picture
from dpm3d.detections import Detections
from dpm3d.errors import InputError
from dpm3d.features.raster import Raster
from dpm3d.images import image_size, read_image
from dpm3d.inference.suppression import suppress
from dpm3d.model.model import Model
from dpm3d.model.refinement import NETWORK, Encoding, Heads, Kind, Refinement, check_available
from dpm3d.refine.candidates import choose_candidates
from dpm3d.refine.crops import Cropper, fit_encoding, grid_for
from dpm3d.refine.descent import initial_heads, trained
from dpm3d.refine.examples import TARGET, Lesson, examples_of
from dpm3d.refine.folds import apart_from, calibrating, folds_of
from dpm3d.refine.judging import Trial, boxes_improve, judge
from dpm3d.refine.refiner import Observer, Sightings
from dpm3d.refine.truth import LOOSE_FIT, Truth
from dpm3d.workers import Workers

__all__ = ["check_available", "fit_refinement"]


class _Effort(NamedTuple):
    examples: int
    """For one object. They grow as the square root of the number of objects."""
    epochs: int


_EFFORTS = {"hog": _Effort(3000, 6), "deep": _Effort(400, 30)}
_CANDIDATE_SHARE = 0.4
_ENCODING_PICTURES = 100
_FINAL_EPOCHS, _FINAL_PACE = 0.3, 0.4


def fit_refinement(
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
) -> tuple[Refinement, list[Detections]]:
    """The refinement, and its suppressed detections on the held-out pictures by heads that never saw them.

    Args:
        found: The model's candidates on each picture, or None where it was not scanned.
        held_out: The scanned pictures that the model was not trained on.
        memory: Bytes for the examples.
        overlap: A score is the probability of overlapping an object this much.
    """
    check_available(kind)
    paths = [_path_of(picture) for picture in pictures]
    truths = [
        Truth.of(picture.objects, model.label, picture.size or image_size(path))
        for picture, path in zip(pictures, paths, strict=True)
    ]
    if not any(len(truth.objects) for truth in truths):
        raise InputError(f"the refiner has no usable '{model.label}' to learn from")
    scanned = np.array([own is not None for own in found])
    candidates = [
        Detections() if own is None else own[choose_candidates(own.boxes, own.scores, kind)] for own in found
    ]
    with threadpool_limits(1):  # sums must not depend on how BLAS splits them
        encoding = _encoding(kind, paths, truths, workers)
        lessons = _lessons(encoding, paths, truths, candidates, memory)
        inputs, targets = _examples(encoding, lessons, mirror, seed, workers)
        random, epochs = np.random.default_rng(seed), _EFFORTS[kind].epochs
        train = partial(trained, inputs=inputs, targets=targets, symmetry=model.symmetry, random=random)
        folds, start = folds_of(truths, scanned, held_out), initial_heads(encoding.inputs, random)
        fold_heads = [
            train(
                start,
                rows=np.flatnonzero(apart_from(fold, truths)[targets["picture"]]),
                epochs=epochs,
                pace=1,
            )
            for fold in folds
        ]
        heads = train(
            fold_heads[0], rows=np.arange(len(targets)), epochs=epochs * _FINAL_EPOCHS, pace=_FINAL_PACE
        )

        def trials_with(move: bool) -> dict[int, Trial]:
            trials = {}
            for fold, own in zip(folds, fold_heads, strict=True):
                look = partial(_look, Observer(encoding, own, mirror), move)
                members = np.flatnonzero(fold).tolist()
                seen = workers.map(look, [(paths[at], candidates[at]) for at in members])
                trials |= {at: Trial(truths[at], each) for at, each in zip(members, seen, strict=True)}
            return trials

        trials = trials_with(move=True)
        if not (moves_boxes := boxes_improve([*trials.values()])):
            trials = trials_with(move=False)
        elevations = np.concatenate([truth.objects.elevations for truth in truths])
        trust = judge(
            [*trials.values()],
            [trials[at] for at in np.flatnonzero(calibrating(truths, scanned, held_out)).tolist()],
            model,
            moves_boxes=moves_boxes,
            overlap=overlap,
            elevations=elevations[np.isfinite(elevations)],
        )
        refined = [
            trials[at].sightings.conclude(trust, model.symmetry) for at in np.flatnonzero(held_out).tolist()
        ]
    stored = Heads(heads.hidden.astype(np.float16), heads.output)
    refinement = Refinement(encoding, stored, trust, mirror, NETWORK if kind == "deep" else None)
    return refinement, [own[suppress(own.boxes, own.scores, model.suppression)] for own in refined]


def _path_of(picture: Picture) -> Path:
    if picture.path is None:
        raise InputError(f"{picture.name}: the data set does not say where this picture is")
    return picture.path


def _encoding(kind: Kind, paths: list[Path], truths: list[Truth], workers: Workers) -> Encoding:
    shown = [(path, truth.objects.boxes) for path, truth in zip(paths, truths, strict=True) if truth.objects]
    grid = grid_for(kind, np.vstack([objects for _, objects in shown]))
    sample = shown[:: math.ceil(len(shown) / _ENCODING_PICTURES)]
    return fit_encoding(kind, grid, np.vstack(list(workers.map(partial(_sample_cells, kind, grid), sample))))


def _sample_cells(kind: Kind, grid: tuple[int, int], shown: tuple[Path, Floats]) -> Floats:
    path, objects = shown[0], shown[1][:3]
    return Cropper(Raster.of(read_image(path))).cells(kind, grid, objects, np.zeros((len(objects), 1), bool))


def _lessons(
    encoding: Encoding, paths: list[Path], truths: list[Truth], candidates: list[Detections], memory: int
) -> list[Lesson]:
    effort, counts = _EFFORTS[encoding.kind], [len(truth.objects) for truth in truths]
    total = min(effort.examples * math.sqrt(sum(counts)), memory // (encoding.inputs + TARGET.itemsize))
    around_objects = _shares(counts, (1 - _CANDIDATE_SHARE) * total)
    around_candidates = _shares([len(own) for own in candidates], _CANDIDATE_SHARE * total)
    lessons = map(
        Lesson,
        range(len(paths)),
        paths,
        truths,
        (own.boxes for own in candidates),
        around_objects,
        around_candidates,
    )
    return [lesson for lesson in lessons if lesson.around_objects + lesson.around_candidates]


def _shares(weights: list[int], total: float) -> list[int]:
    """Whole numbers in proportion to the weights."""
    ends = np.cumsum([0, *weights]) * int(total) // max(sum(weights), 1)
    shares: list[int] = np.diff(ends).tolist()
    return shares


def _examples(
    encoding: Encoding, lessons: list[Lesson], mirror: bool, seed: int, workers: Workers
) -> tuple[Array, Array]:
    most = sum(lesson.around_objects + lesson.around_candidates for lesson in lessons)
    inputs, targets, count = np.empty((most, encoding.inputs), np.int8), np.empty(most, TARGET), 0
    for own_inputs, own_targets in workers.map(partial(examples_of, encoding, mirror, seed), lessons):
        rows = slice(count, count + len(own_inputs))
        inputs[rows], targets[rows], count = own_inputs, own_targets, rows.stop
    return inputs[:count], targets[:count]


def _look(observer: Observer, move: bool, picture: tuple[Path, Detections]) -> Sightings:
    return observer.look(Raster.of(read_image(picture[0])), picture[1], move)
