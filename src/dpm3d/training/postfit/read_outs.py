"""What a model learns besides weights: a better box, and the azimuths that its views report."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dpm3d.arrays import Floats
from dpm3d.model.model import Model
from dpm3d.structures import viewpoints
from dpm3d.training.data.training_set import TrainingSet
from dpm3d.training.mining.latent_positives import Sighting

_RIDGE = 0.05
_PRIOR_SIGHTINGS = 4
"""A view's corrections are drawn towards none, as if by this many objects that need none."""
_VOTE_WIDTH = 22.5


def with_box_prediction(model: Model, sightings: Sequence[Sighting]) -> Model:
    """For each view, a ridge regression from where the parts lie to the labelled box."""
    weights = np.zeros((len(model.views), 2 * model.part_count + 3, 4))
    for view, own in enumerate(weights):
        if seen := [each for each in sightings if each.view == view]:
            layouts, corrections = (
                np.array([each.layout[:-1] for each in seen]),
                np.array([each.correction for each in seen]),
            )
            centred = layouts - layouts.mean(axis=0)
            own[:-1] = np.linalg.solve(
                centred.T @ centred + _RIDGE * np.eye(len(own) - 1), centred.T @ corrections
            )
            own[-1] = (
                corrections.sum(axis=0) / (len(seen) + _PRIOR_SIGHTINGS) - layouts.mean(axis=0) @ own[:-1]
            )
    return replace(model, box_weights=weights)


def with_voted_azimuths(model: Model, sightings: Sequence[Sighting]) -> Model:
    """Each view reports the azimuth that most of its positives have. Mirror twins pool their votes."""
    voters = [(model.views[each.view], each.azimuth) for each in sightings if np.isfinite(each.azimuth)]
    if not voters:
        return model
    views = []
    for view in model.views:
        votes = [
            azimuth if own.mirrored == view.mirrored else -azimuth
            for own, azimuth in voters
            if own.root == view.root
        ]
        winner = _mode(np.array(votes or [azimuth for _, azimuth in voters]), model.symmetry)
        views.append(replace(view, azimuth=winner))
    return replace(model, views=tuple(views))


def with_typical_azimuths(model: Model, training_set: TrainingSet) -> Model:
    """Each view of a 2D model reports the median of the exact labels in its bin, not the bin's centre.

    It comes last, because the rounds need the centres.
    """
    config = training_set.config
    if config.method.start == "aspect" or config.method.is_3d:
        return model
    labels = np.concatenate(
        [image.targets.azimuths[image.targets.exact_azimuths] for image in training_set.images]
    )
    labels = np.append(labels, -labels) if config.mirror else labels
    period, views = 360 / model.symmetry, []
    for view in model.views:
        centre = view.azimuth or 0.0
        turns = viewpoints.difference(labels, centre, model.symmetry)
        own = turns[np.abs(turns) < period / config.views / 2]
        typical = centre + np.median(np.append(own, np.zeros(_PRIOR_SIGHTINGS)))
        views.append(replace(view, azimuth=round(float(typical), 2) % period))
    return replace(model, views=tuple(views))


def _mode(votes: Floats, symmetry: int) -> float:
    turns = viewpoints.difference(votes, np.arange(360)[:, None], symmetry)
    peak = int((_VOTE_WIDTH - np.abs(turns)).clip(0).sum(axis=1).argmax())
    return float(peak % (360 / symmetry))
