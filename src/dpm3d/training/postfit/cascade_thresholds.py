"""Learning the thresholds of `fast` search from the hits on and around labelled objects.

A model scores its own training objects too well, so the thresholds come from weak hits: those of the wrong
size or view, or beside an object, that only just clear `min_score`.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Floats, Ints
from dpm3d.datasets import Dataset, load_split
from dpm3d.datasets.dataset import Picture
from dpm3d.datasets.usable import skip_reasons
from dpm3d.detector import Detector
from dpm3d.errors import InputError
from dpm3d.features.deep import DeepFeatures
from dpm3d.features.input_image import InputImage
from dpm3d.features.pyramid import Level, Window
from dpm3d.inference.cascade import filter_weights, sorted_by_priority
from dpm3d.inference.hits import part_components
from dpm3d.inference.local_search import clamp_box, crop_level, matching_levels, positions_around
from dpm3d.inference.prepared_model import PreparedModel
from dpm3d.inference.scorer import Scorer
from dpm3d.io.files import PathLike
from dpm3d.io.images import read_image
from dpm3d.model.compiled import CompiledModel
from dpm3d.model.model import Cascade, Model
from dpm3d.runtime.scratch import Scratch, borrowed_scratch
from dpm3d.runtime.workers import Workers, open_workers
from dpm3d.structures import boxes
from dpm3d.training.config import PostfitConfig
from dpm3d.training.data.training_set import TrainingSet

_MAX_OBJECTS = 120
_OCTAVES = (-0.8, -0.4, 0.0, 0.4, 0.8)
"""The sizes at which an object is searched, from the one that fits it."""
_CELLS_AROUND = 5
_NEAR_THRESHOLD = 0.25
"""How far from `min_score` a weak hit's score may lie, in standard deviations of all the peaks' scores."""


class _Samples(NamedTuple):
    """The peaks of each component's scores, however low."""

    components: Ints
    scores: Floats
    part_scores: Floats
    """(hits, part ids): each part's score, less its deformation cost."""


def learn_cascade(
    model: Model, dataset: Dataset, *, workers: Workers, seed: int = 0, recall: float | None = None
) -> Cascade:
    """The cascade for a model, from a bounded sample of the objects that carry its label."""
    recall = PostfitConfig().cascade_recall if recall is None else recall
    objects = _sampled_objects(dataset, model.label, seed)
    prepared = PreparedModel(model)
    compiled, search = prepared.compiled, partial(_samples_around, prepared)
    samples = _joined(list(workers.map(search, objects)))
    # The tails are heavy, so that a component with no weak hit still learns from its nearest.
    distances = (samples.scores - model.min_score) / max(_NEAR_THRESHOLD * float(samples.scores.std()), 1e-6)
    sample_weights = (1 + distances**2) ** -3
    mean_part_scores = partial(_mean_part_scores, compiled, len(model.weights.filters), samples)
    part_scores = mean_part_scores(sample_weights)
    priority = part_scores - mean_part_scores(np.ones_like(sample_weights))
    residuals = _residuals(sorted_by_priority(compiled, priority), part_scores, samples, model.part_count)
    margins = np.quantile(residuals, recall, axis=0, weights=sample_weights, method="inverted_cdf")
    return Cascade(part_scores, priority, margins)


def with_cascade(model: Model, training_set: TrainingSet, workers: Workers) -> Model:
    """Learned from the photos, if any shows an object. The search on deep features needs none."""
    if isinstance(model.features, DeepFeatures):
        return model
    config = training_set.setup.config
    photos = [image for image in training_set.images if not image.rendered and len(image.targets)]
    pictures = (
        Picture(str(each.path), each.path, each.targets, each.size) for each in photos or training_set.images
    )
    cascade = learn_cascade(
        model,
        Dataset(tuple(pictures)),
        workers=workers,
        seed=config.seed,
        recall=config.postfit.cascade_recall,
    )
    return replace(model, cascade=cascade)


def _mean_part_scores(compiled: CompiledModel, filters: int, samples: _Samples, weights: Floats) -> Floats:
    """For each of the model's part filters, the weighted mean of what it added."""
    by_component = (samples.components == np.arange(len(compiled))[:, None]) * weights
    owners, shares = part_components(compiled), filter_weights(compiled, filters)
    sums = (by_component @ samples.part_scores)[owners, compiled.parts["part_id"]] @ shares
    means: Floats = sums / np.maximum(by_component.sum(axis=1)[owners] @ shares, np.finfo(float).tiny)
    return means


def _residuals(compiled: CompiledModel, part_scores: Floats, samples: _Samples, most_parts: int) -> Floats:
    """(hits, 1 + most_parts): the score of each hit's last 0, 1, 2... parts, minus its expected value."""
    expected = filter_weights(compiled, len(part_scores)) @ part_scores
    residuals = np.zeros((len(samples.components), 1 + most_parts))
    for component, (start, stop) in enumerate(compiled.components["parts"].tolist()):
        own = samples.components == component
        beyond = samples.part_scores[own][:, compiled.parts_of(component)["part_id"]] - expected[start:stop]
        residuals[own, 1 : 1 + stop - start] = beyond[:, ::-1]
    return residuals.cumsum(axis=1)


def _sampled_objects(dataset: Dataset, label: str, seed: int) -> list[tuple[Picture, Floats]]:
    dataset.require_label(label)
    usable = []
    for picture in dataset:
        own = picture.objects[picture.objects.labelled(label)]
        usable += [(picture, box) for box in own.boxes[skip_reasons(own, picture.size) == ""]]
    if not usable:
        raise InputError(f"no '{label}' in {dataset.source or 'the data'} is usable; `dpm3d check` says why")
    return [usable[index] for index in np.random.default_rng(seed).permutation(len(usable))[:_MAX_OBJECTS]]


def _samples_around(prepared: PreparedModel, labelled: tuple[Picture, Floats]) -> _Samples:
    picture, box = labelled
    image = InputImage.of(read_image(picture.path or picture.name))
    box = clamp_box(image, box)
    fitting = max(float(np.median(matching_levels(prepared, box))), 0)
    found = []
    with borrowed_scratch() as scratch:
        for octaves in _OCTAVES:
            level_index = round(fitting + octaves * prepared.pyramid.interval)
            stride = prepared.pyramid.stride(level_index)
            window = positions_around(boxes.centres(box), np.full(2, _CELLS_AROUND * stride), stride)
            level = crop_level(prepared, image, level_index, window, scratch)
            found.append(_samples_in(level, window, prepared.scorer, scratch))
    return _joined(found)


def _samples_in(level: Level, window: Window, scorer: Scorer, scratch: Scratch) -> _Samples:
    hits = scorer.peaks(scorer.full_maps(level, window, scratch), -np.inf, scratch, per_component=True)
    scores = hits["score"].copy()
    return _Samples(hits["component"], scores, scorer.add_parts_at(level, hits, scratch))


def _joined(groups: list[_Samples]) -> _Samples:
    return _Samples(*map(np.concatenate, zip(*groups, strict=True)))


def calibrate(
    detector: Detector, data: Dataset | PathLike, *, seed: int = 0, threads: int | None = None
) -> Detector:
    """A detector with the same exact search, and a cascade learned from the objects with its label.

    Data given as a path is read at its standard training split. Classes on deep features stay as they are.
    """
    local = [model for model in detector.models if not isinstance(model.features, DeepFeatures)]
    if not local:
        raise InputError("this model is on deep features, whose search is fast without a cascade")
    dataset = load_split(data, "train")
    with open_workers(threads) as workers:
        cascades = {model: learn_cascade(model, dataset, workers=workers, seed=seed) for model in local}
    return Detector(*(replace(model, cascade=cascades.get(model)) for model in detector.models))
