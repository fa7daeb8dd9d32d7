"""One round of Pepik's Algorithm 1: latent positives, then hard-negative mining and the SVM in turns.

A round maps one state to the next, and gives the same result on any workers.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from dpm3d.errors import InputError
from dpm3d.model.interpolation import support_views
from dpm3d.model.model import Model
from dpm3d.runtime.workers import Workers
from dpm3d.training.class_setup import ClassSetup
from dpm3d.training.config import MiningConfig, Round
from dpm3d.training.data.training_image import TrainingImage
from dpm3d.training.data.training_set import TrainingSet
from dpm3d.training.init.parts import add_parts
from dpm3d.training.init.parts_3d import add_parts_3d
from dpm3d.training.mining.hard_negatives import LEVEL_SUBSETS, MiningTask, mine_negatives
from dpm3d.training.mining.latent_positives import Positives, mine_positives
from dpm3d.training.mining.miner import Miner
from dpm3d.training.mining.view_assignment import (
    augment,
    by_turntable,
    initial_assignments,
    latent_assignments,
    opposite_assignments,
)
from dpm3d.training.postfit.box_regressor import with_box_regressor
from dpm3d.training.postfit.view_azimuths import with_voted_azimuths
from dpm3d.training.state import TrainingState
from dpm3d.training.svm.blocks import Blocks
from dpm3d.training.svm.costs import c_per_view, negative_weight, structured_weight
from dpm3d.training.svm.examples import Examples
from dpm3d.training.svm.solver import solve

Batch = list[tuple[TrainingImage, int]]
"""Images, each with the subset of its pyramid's levels to search."""


def run_round(
    spec: Round, training_set: TrainingSet, state: TrainingState, workers: Workers
) -> TrainingState:
    setup, mining = training_set.setup, training_set.setup.config.mining
    if spec.adds_parts and setup.parts:
        model = (
            add_parts_3d(state.model, setup, training_set.meshes)
            if setup.method.is_3d
            else add_parts(state.model, setup.parts, setup.config.init)
        )
        state = TrainingState(model, images_mined=state.images_mined, steps_done=state.steps_done)
    positives = _positives(spec, training_set, state.model, workers)
    ignore_above = mining.unlabelled_score if spec.skip_unlabelled else math.inf
    if spec.negatives == "opposite view":
        state = _solved(setup, state, positives, ignore_above)
    for batch in batches_of(spec, training_set, state.model.max_scale, state.images_mined):
        state = _with_hard_negatives(spec, mining, state, batch, ignore_above, workers)
        state = _solved(setup, state, positives, ignore_above)
    model = with_box_regressor(state.model, positives.matches, setup.config.postfit)
    if setup.method.init == "aspect":
        model = with_voted_azimuths(model, positives.matches)
    return replace(state, model=model)


def batches_of(
    spec: Round, training_set: TrainingSet, max_scale: float, images_mined: int
) -> Iterator[Batch]:
    """Rounds continue through the photos in one shuffled order. Levels and flips change with the epoch."""
    setup = training_set.setup
    photos = [image for image in training_set.available(spec.use_held_out) if not image.rendered]
    order = np.random.default_rng(setup.config.seed).permutation(len(photos))
    pixels = sum(image.pixels for image in photos) * max_scale**2
    epochs = min(math.ceil(setup.config.mining.min_megapixels * 1e6 / pixels), LEVEL_SUBSETS)
    numbers = iter(range(images_mined, images_mined + epochs * len(photos)))
    batch_pixels = min(
        spec.megapixels * 1e6, epochs * pixels / spec.batches if spec.split_evenly else math.inf
    )
    for _ in range(spec.batches):
        batch: Batch = []
        room = batch_pixels
        while room > 0 and len(batch) < len(photos) and (number := next(numbers, None)) is not None:
            epoch, place = divmod(number, len(photos))
            image = photos[order[place]].rotated(epoch // 2)
            flip = setup.mirror and (epoch + place) % 2
            batch.append((image.mirrored() if flip else image, (epoch + place) % LEVEL_SUBSETS))
            room -= image.pixels * max_scale**2
        if batch:
            yield batch


def _positives(spec: Round, training_set: TrainingSet, model: Model, workers: Workers) -> Positives:
    setup = training_set.setup
    if spec.initial_views:
        assignments = initial_assignments(setup, model, training_set.initial_images())
    elif setup.method.views_given and not spec.use_unposed:
        assignments = list(latent_assignments(setup, model, training_set.posed_images(spec.use_held_out)))
    else:
        assignments = list(latent_assignments(setup, model, training_set.available(spec.use_held_out)))
    if spec.augment:
        assignments = augment(setup, assignments)
    if spec.negatives == "opposite view":
        assignments += opposite_assignments(assignments)
    mine = partial(mine_positives, Miner(model), setup, spec.structured_loss)
    positives = Positives.joined(list(workers.map(mine, by_turntable(model, assignments))))
    if not positives.matches:
        raise InputError(f"no '{setup.label}' box can be learned: all are too small or too odd in shape")
    return positives


def _with_hard_negatives(
    spec: Round,
    mining: MiningConfig,
    state: TrainingState,
    batch: Batch,
    ignore_above: float,
    workers: Workers,
) -> TrainingState:
    """Adds the batch's hard negatives to the cache. One that is mined again replaces its older copy."""
    views, half = support_views(state.model), max(len(state.model.views) // 2, 1)
    groups = [views[at::half] for at in range(half)] if spec.negatives == "background, in pairs" else [views]
    miners = [Miner(state.model, group) for group in groups]
    example_bytes = max(miner.example_bytes for miner in miners)
    wanted = min(mining.negatives_per_batch, mining.cache_bytes // 2 // example_bytes)
    per_pixel = wanted / len(groups) / sum(image.pixels for image, _ in batch)
    tasks = [MiningTask(image, subset, math.ceil(per_pixel * image.pixels)) for image, subset in batch]
    mined = [
        negatives
        for miner in miners
        for negatives in workers.map(partial(mine_negatives, miner, mining, ignore_above), tasks)
    ]
    labelled = sum(len(image.targets) for image, _ in batch)
    if sum(len(each.likely_unlabelled) for each in mined) > 2 + mining.max_unlabelled_share * labelled:
        # So many must be false positives, which the model has to learn from.
        return _with_hard_negatives(spec, mining, state, batch, math.inf, workers)
    keys = np.concatenate([state.cache_keys, *(each.keys for each in mined)])
    newest = np.zeros(len(keys), bool)
    newest[len(keys) - 1 - np.unique(keys[::-1], axis=0, return_index=True)[1]] = True
    older = state.cache.where(newest[: len(state.cache_keys)])
    return replace(
        state,
        cache=Examples.joined([older, *(each.examples for each in mined)]),
        cache_keys=keys[newest],
        likely_unlabelled=np.vstack([state.likely_unlabelled, *(each.likely_unlabelled for each in mined)]),
        images_mined=state.images_mined + len(batch),
    )


def _solved(
    setup: ClassSetup, state: TrainingState, positives: Positives, ignore_above: float
) -> TrainingState:
    """Solves the SVM, and shrinks the cache to the hardest negatives that fit in half of it."""
    svm, mining, blocks = setup.config.svm, setup.config.mining, Blocks(state.model.weights)
    capacity = mining.cache_bytes / 2 * max(len(state.cache), 1) / max(state.cache.values.size, 1)
    views, sample_weights = np.array([match.view for match in positives.matches]), positives.hinge.costs
    c = c_per_view(svm, state.model, views, sample_weights)
    terms = (
        (positives.hinge, c[views]),
        (
            positives.structured,
            structured_weight(svm, setup.method.gamma) * c[views[: len(positives.structured)]],
        ),
        (
            state.cache,
            negative_weight(svm, float(sample_weights.sum()), capacity) * c[state.cache_keys[:, 0]],
        ),
    )
    examples = Examples.joined([replace(term, costs=term.costs * factor) for term, factor in terms])
    solution = solve(examples, blocks.size, blocks.lower_bounds(), svm.tolerance)
    violations = solution.violations[len(examples) - len(state.cache) :]
    ranks = (-violations).argsort(kind="stable").argsort()
    kept = (violations > -mining.cache_margin) & (violations - 1 < ignore_above) & (ranks < capacity)
    model = replace(state.model, weights=blocks.weights_of(solution.weights))
    return replace(state, model=model, cache=state.cache.where(kept), cache_keys=state.cache_keys[kept])
