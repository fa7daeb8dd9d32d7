"""Learning the thresholds of `fast` search from the hits on and around labelled objects.

A model scores its own training objects too well, so the thresholds come from weak hits: those of the wrong
size or view, or beside an object, that only just clear the floor.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from dpm3d import boxes
from dpm3d.arrays import Array, Floats, Ints
from dpm3d.datasets.dataset import Dataset, Picture
from dpm3d.datasets.usable import skip_reasons
from dpm3d.errors import InputError
from dpm3d.features.pyramid import Level, Pyramid, Window
from dpm3d.features.raster import Raster
from dpm3d.images import read_image
from dpm3d.inference.hits import no_hits
from dpm3d.inference.nearby import box_in_reach, fitting_steps, level_under, positions_around
from dpm3d.inference.scorer import Scorer
from dpm3d.model.assembly import assemble
from dpm3d.model.blends import own_blends
from dpm3d.model.model import Cascade, Model
from dpm3d.model.stars import Stars
from dpm3d.simd.memory import Scratch, borrowed_scratch
from dpm3d.workers import Workers

_MOST_OBJECTS = 80
_OCTAVES = (-0.6, -0.3, 0.0, 0.3, 0.6)
"""The sizes at which an object is searched, from the one that fits it."""
_WEAK = 0.25
"""How far from the floor a weak hit's score usually lies."""
_SLACK_IN_SPREADS = 1.0
_MARGIN_IN_SPREADS = 1.0


class _Samples(NamedTuple):
    """Each star's best hit in some windows."""

    stars: Ints
    scores: Floats
    gains: Floats
    """(hits, identities): what each part added."""


def learn_cascade(model: Model, dataset: Dataset, *, workers: Workers, seed: int = 0) -> Cascade:
    """The cascade for a model, from a bounded sample of the objects that carry its label."""
    objects = _sampled_objects(dataset, model.label, seed)
    scorer = Scorer(assemble(model, own_blends(model)))
    if not len(scorer.stars.parts):
        return Cascade(np.zeros(len(model.weights.filters)), 0.0, 0.0)
    search = partial(_samples_around, Pyramid(model.features, model.enlargement), scorer)
    samples = _joined(list(workers.map(search, objects)))
    # The tails are heavy, so that a star with no weak hit still learns from its nearest.
    weakness = (1 + ((samples.scores - model.floor) / _WEAK) ** 2) ** -2
    shares = _filter_shares(scorer.stars, samples.gains.shape[1], len(model.weights.filters))
    weights, weighted_gains = np.zeros((2, *shares.shape[:2]))
    np.add.at(weights, samples.stars, weakness[:, None])
    np.add.at(weighted_gains, samples.stars, weakness[:, None] * samples.gains)
    usual = np.tensordot(weighted_gains, shares) / np.maximum(np.tensordot(weights, shares), 1e-30)
    surprises = samples.gains.sum(axis=1) - (shares @ usual).sum(axis=1)[samples.stars]
    spread = float(np.sqrt(np.average(surprises**2, weights=weakness)))
    return Cascade(usual, _SLACK_IN_SPREADS * spread, _MARGIN_IN_SPREADS * spread)


def _sampled_objects(dataset: Dataset, label: str, seed: int) -> list[tuple[Picture, Floats]]:
    dataset.require_label(label)
    usable = []
    for picture in dataset:
        own = picture.objects[picture.objects.labelled(label)]
        usable += [(picture, box) for box in own.boxes[skip_reasons(own, picture.size) == ""]]
    if not usable:
        raise InputError(f"no '{label}' in {dataset.source or 'the data'} is usable; `dpm3d check` says why")
    return [usable[index] for index in np.random.default_rng(seed).permutation(len(usable))[:_MOST_OBJECTS]]


def _samples_around(pyramid: Pyramid, scorer: Scorer, labelled: tuple[Picture, Floats]) -> _Samples:
    picture, box = labelled
    raster = Raster.of(read_image(picture.path or picture.name))
    box = box_in_reach(raster, box)
    fitting = max(float(np.median(fitting_steps(scorer.stars, pyramid, box))), 0)
    found = []
    with borrowed_scratch() as scratch:
        for octaves in _OCTAVES:
            step = round(fitting + octaves * pyramid.interval)
            window = positions_around(
                boxes.centres(box), np.full(2, 3 * pyramid.unit(step)), pyramid.unit(step)
            )
            level = level_under(raster, pyramid, scorer.stars, step, window, scratch)
            found.append(_best_of_each_star(scorer, level, window, scratch))
    return _joined(found)


def _best_of_each_star(scorer: Scorer, level: Level, window: Window, scratch: Scratch) -> _Samples:
    scores = scorer.full_maps(level, window, scratch).scores.reshape(len(scorer.stars), -1)
    down, across = np.divmod(scores.argmax(axis=1), window.width)
    hits = no_hits(len(scores))
    hits["star"], hits["x"], hits["y"] = np.arange(len(hits)), window.x + across, window.y + down
    return _Samples(hits["star"], scores.max(axis=1), scorer.add_parts_at(level, hits, scratch))


def _joined(groups: list[_Samples]) -> _Samples:
    return _Samples(*map(np.concatenate, zip(*groups, strict=True)))


def _filter_shares(stars: Stars, identities: int, filters: int) -> Array:
    """(stars, identities, filters): the weight of each of the model's filters in each part."""
    shares = np.zeros((len(stars), identities, filters), np.float32)
    for star in range(len(stars)):
        for part in stars.parts_of(star):
            for term in stars.terms[slice(*part["terms"])]:
                shares[star, part["identity"], stars.filter_origins[term["filter"]]] += term["weight"]
    return shares
