"""The bias that a continuous model adds between its support views, where interpolated filters score lower."""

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

_CANDIDATE_BIASES = np.linspace(0, 0.6, 25)
_MAX_SAMPLED_IMAGES = 150


def with_interpolation_bias(model: Model, images: Sequence[TrainingImage], workers: Workers) -> Model:
    """Chosen for the least error on objects with exact azimuths: the held-out ones, if there are any."""
    exact = [replace(image, targets=image.targets[image.targets.exact_azimuths]) for image in images]
    exact = [image for image in exact if len(image.targets)]
    exact = [image for image in exact if image.held_out] or exact
    if not (model.geometry and is_continuous(model) and exact):
        return model
    unit_views = interpolated_views(replace(model, geometry=replace(model.geometry, interpolation_bias=1.0)))
    prepared = PreparedModel(model, [replace(view, bias=0.0) for view in unit_views])
    sampled = exact[:: len(exact) // _MAX_SAMPLED_IMAGES + 1]
    seen = [each for result in workers.map(partial(_component_scores, prepared), sampled) for each in result]
    if not seen:
        return model
    truths, scores = map(np.array, zip(*seen, strict=True))
    biases = _CANDIDATE_BIASES[:, None, None] * [view.bias for view in unit_views]
    estimates = prepared.compiled.components["azimuth"][(scores + biases).argmax(axis=2)]
    # No bias corrects a front taken for a rear, so such errors must not outweigh the rest.
    errors = viewpoints.distance(estimates, truths, model.symmetry).clip(0, model.azimuth_spacing)
    return replace(
        model,
        geometry=replace(
            model.geometry, interpolation_bias=float(_CANDIDATE_BIASES[errors.mean(axis=1).argmin()])
        ),
    )


def _component_scores(prepared: PreparedModel, image: TrainingImage) -> list[tuple[float, Floats]]:
    loaded, every = image.load(), np.ones(len(prepared.compiled), bool)
    with borrowed_scratch() as scratch:
        found = [latent_search(prepared, loaded, box, every, scratch) for box in image.targets.boxes]
    return [
        (azimuth, result.component_scores)
        for azimuth, result in zip(image.targets.azimuths, found, strict=True)
        if result
    ]
