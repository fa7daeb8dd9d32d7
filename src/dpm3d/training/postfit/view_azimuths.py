"""The azimuth that each view of a 2D model reports."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dpm3d.arrays import Floats
from dpm3d.model.model import Model
from dpm3d.structures import viewpoints
from dpm3d.training.data.training_set import TrainingSet
from dpm3d.training.mining.latent_positives import PositiveMatch

_VOTE_WIDTH = 22.5


def with_voted_azimuths(model: Model, matches: Sequence[PositiveMatch]) -> Model:
    """Each view reports the azimuth that most of its positives have. Mirror twins pool their votes."""
    voters = [(model.views[each.view], each.azimuth) for each in matches if np.isfinite(each.azimuth)]
    if not voters:
        return model
    views = []
    for view in model.views:
        votes = [
            azimuth if voter.mirrored == view.mirrored else -azimuth
            for voter, azimuth in voters
            if voter.root == view.root
        ]
        winner = _mode(np.array(votes or [azimuth for _, azimuth in voters]), model.symmetry)
        views.append(replace(view, azimuth=winner))
    return replace(model, views=tuple(views))


def with_median_azimuths(model: Model, training_set: TrainingSet) -> Model:
    """Each view of a 2D model reports the median of the exact labels in its bin, not the bin's centre.

    It comes last, because the rounds need the centres.
    """
    setup = training_set.setup
    if setup.method.init == "aspect" or setup.method.is_3d:
        return model
    labels = np.concatenate(
        [image.targets.azimuths[image.targets.exact_azimuths] for image in training_set.images]
    )
    labels = np.append(labels, -labels) if setup.mirror else labels
    period, views = 360 / model.symmetry, []
    for view in model.views:
        centre = view.azimuth or 0.0
        turns = viewpoints.difference(labels, centre, model.symmetry)
        in_bin = turns[np.abs(turns) < period / setup.views / 2]
        median = centre + np.median(np.append(in_bin, np.zeros(setup.config.postfit.prior_objects)))
        views.append(replace(view, azimuth=round(float(median), 2) % period))
    return replace(model, views=tuple(views))


def _mode(votes: Floats, symmetry: int) -> float:
    turns = viewpoints.difference(votes, np.arange(360)[:, None], symmetry)
    peak = int((_VOTE_WIDTH - np.abs(turns)).clip(0).sum(axis=1).argmax())
    return float(peak % (360 / symmetry))
