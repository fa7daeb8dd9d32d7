"""How much a continuous model favours the azimuths between its support views."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dpm3d.arrays import Floats
from dpm3d.inference.local_search import latent_search
from dpm3d.inference.prepared_model import PreparedModel
from dpm3d.model.interpolation import interpolated_views, is_continuous
from dpm3d.model.model import Model
from dpm3d.runtime.scratch import borrowed_scratch
from dpm3d.runtime.workers import Workers
from dpm3d.structures import viewpoints
from dpm3d.training.data.training_image import TrainingImage

_BULGES = np.linspace(0, 0.6, 25)
_MOST_SCENES = 150


def with_bulge(model: Model, images: Sequence[TrainingImage], workers: Workers) -> Model:
    """Chosen for the least error on objects with exact azimuths: the held-out ones, if there are any."""
    exact = [replace(image, targets=image.targets[image.targets.exact_azimuths]) for image in images]
    exact = [image for image in exact if len(image.targets)]
    exact = [image for image in exact if image.held_out] or exact
    if not (model.geometry and is_continuous(model) and exact):
        return model
    unit_blends = interpolated_views(replace(model, geometry=replace(model.geometry, interpolation_bias=1.0)))
    prepared = PreparedModel(model, [replace(blend, bias=0.0) for blend in unit_blends])
    sampled = exact[:: len(exact) // _MOST_SCENES + 1]
    seen = [each for own in workers.map(partial(_star_scores, prepared), sampled) for each in own]
    if not seen:
        return model
    truths, scores = map(np.array, zip(*seen, strict=True))
    bonuses = _BULGES[:, None, None] * [blend.bias for blend in unit_blends]
    answers = prepared.compiled.components["azimuth"][(scores + bonuses).argmax(axis=2)]
    # No bulge mends a front taken for a rear, so such errors must not outweigh the rest.
    errors = viewpoints.distance(answers, truths, model.symmetry).clip(
        0, 360 / model.symmetry / len(model.views)
    )
    return replace(
        model,
        geometry=replace(model.geometry, interpolation_bias=float(_BULGES[errors.mean(axis=1).argmin()])),
    )


def _star_scores(prepared: PreparedModel, image: TrainingImage) -> list[tuple[float, Floats]]:
    planar, every = image.planar(), np.ones(len(prepared.compiled), bool)
    with borrowed_scratch() as scratch:
        found = [latent_search(prepared, planar, box, every, scratch) for box in image.targets.boxes]
    return [
        (azimuth, own.component_scores)
        for azimuth, own in zip(image.targets.azimuths, found, strict=True)
        if own
    ]
