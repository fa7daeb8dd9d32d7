"""Learning the thresholds of `fast` search from the hits on and around labelled objects.

A model scores its own training objects too well, so the thresholds come from weak hits: those of the wrong
size or view, or beside an object, that only just clear the floor.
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
from dpm3d.features.planar_image import PlanarImage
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

_MOST_OBJECTS = 120
_OCTAVES = (-0.8, -0.4, 0.0, 0.4, 0.8)
"""The sizes at which an object is searched, from the one that fits it."""
_CELLS_AROUND = 5
_WEAK = 0.25
"""How far from the floor a weak hit's score may lie, in standard deviations of all the peaks' scores."""
_KEPT_SHARE = 0.8
"""Of weak hits, at each stage. Stronger ones fare better, and an object has many hits."""


class _Samples(NamedTuple):
    """The peaks of each star's scores, however low."""

    components: Ints
    scores: Floats
    gains: Floats
    """(hits, identities): what each part added."""


def learn_cascade(model: Model, dataset: Dataset, *, workers: Workers, seed: int = 0) -> Cascade:
    """The cascade for a model, from a bounded sample of the objects that carry its label."""
    objects = _sampled_objects(dataset, model.label, seed)
    prepared = PreparedModel(model)
    compiled, search = prepared.compiled, partial(_samples_around, prepared)
    samples = _joined(list(workers.map(search, objects)))
    # The tails are heavy, so that a star with no weak hit still learns from its nearest.
    distances = (samples.scores - model.min_score) / max(_WEAK * samples.scores.std(), 1e-6)
    weakness = (1 + distances**2) ** -3
    mean_gains = partial(_mean_gains, compiled, len(model.weights.filters), samples)
    gains = mean_gains(weakness)
    merits = gains - mean_gains(np.ones_like(weakness))
    surprises = _surprises(sorted_by_priority(compiled, merits), gains, samples, model.part_count)
    slacks = np.quantile(surprises, _KEPT_SHARE, axis=0, weights=weakness, method="inverted_cdf")
    return Cascade(gains, merits, slacks)


def _mean_gains(compiled: CompiledModel, filters: int, samples: _Samples, weights: Floats) -> Floats:
    """For each of the model's part filters, the weighted mean of what it added."""
    by_star = (samples.components == np.arange(len(compiled))[:, None]) * weights
    owners, shares = part_components(compiled), filter_weights(compiled, filters)
    sums = (by_star @ samples.gains)[owners, compiled.parts["part_id"]] @ shares
    means: Floats = sums / np.maximum(by_star.sum(axis=1)[owners] @ shares, np.finfo(float).tiny)
    return means


def _surprises(compiled: CompiledModel, gains: Floats, samples: _Samples, most_parts: int) -> Floats:
    """(hits, 1 + most_parts): how much more than usual the last 0, 1, 2... parts of each hit added."""
    usual = filter_weights(compiled, len(gains)) @ gains
    surprises = np.zeros((len(samples.components), 1 + most_parts))
    for component, (start, stop) in enumerate(compiled.components["parts"].tolist()):
        own = samples.components == component
        beyond = samples.gains[own][:, compiled.parts_of(component)["part_id"]] - usual[start:stop]
        surprises[own, 1 : 1 + stop - start] = beyond[:, ::-1]
    return surprises.cumsum(axis=1)


def _sampled_objects(dataset: Dataset, label: str, seed: int) -> list[tuple[Picture, Floats]]:
    dataset.require_label(label)
    usable = []
    for picture in dataset:
        own = picture.objects[picture.objects.labelled(label)]
        usable += [(picture, box) for box in own.boxes[skip_reasons(own, picture.size) == ""]]
    if not usable:
        raise InputError(f"no '{label}' in {dataset.source or 'the data'} is usable; `dpm3d check` says why")
    return [usable[index] for index in np.random.default_rng(seed).permutation(len(usable))[:_MOST_OBJECTS]]


def _samples_around(prepared: PreparedModel, labelled: tuple[Picture, Floats]) -> _Samples:
    picture, box = labelled
    planar = PlanarImage.of(read_image(picture.path or picture.name))
    box = clamp_box(planar, box)
    fitting = max(float(np.median(matching_levels(prepared, box))), 0)
    found = []
    with borrowed_scratch() as scratch:
        for octaves in _OCTAVES:
            step = round(fitting + octaves * prepared.pyramid.interval)
            unit = prepared.pyramid.stride(step)
            window = positions_around(boxes.centres(box), np.full(2, _CELLS_AROUND * unit), unit)
            level = crop_level(prepared, planar, step, window, scratch)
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

    Data given as a path is read at its standard training split.
    """
    dataset = load_split(data, "train")
    with open_workers(threads) as workers:
        cascades = [learn_cascade(model, dataset, workers=workers, seed=seed) for model in detector.models]
    return Detector(
        *(replace(model, cascade=own) for model, own in zip(detector.models, cascades, strict=True))
    )
