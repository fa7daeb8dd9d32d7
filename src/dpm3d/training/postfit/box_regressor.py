"""Fitting bounding-box regression (Felzenszwalb et al. 2010, §7.1)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dpm3d.model.model import Model
from dpm3d.training.config import PostfitConfig
from dpm3d.training.mining.latent_positives import PositiveMatch


def with_box_regressor(model: Model, matches: Sequence[PositiveMatch], postfit: PostfitConfig) -> Model:
    """For each view, a ridge regression from the parts' positions to the ground-truth box."""
    weights = np.zeros((len(model.views), 2 * model.part_count + 3, 4))
    for view, view_weights in enumerate(weights):
        if in_view := [match for match in matches if match.view == view]:
            inputs = np.array([match.regression_features[:-1] for match in in_view])
            deltas = np.array([match.target_deltas for match in in_view])
            centred = inputs - inputs.mean(axis=0)
            gram = centred.T @ centred + postfit.bbox_ridge * np.eye(inputs.shape[1])
            view_weights[:-1] = np.linalg.solve(gram, centred.T @ deltas)
            mean_deltas = deltas.sum(axis=0) / (len(in_view) + postfit.prior_objects)
            view_weights[-1] = mean_deltas - inputs.mean(axis=0) @ view_weights[:-1]
    return replace(model, box_weights=weights)
