"""One round of Pepik's Algorithm 1. It maps a state to the next, and gives the same on any workers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from dpm3d.errors import InputError
from dpm3d.model.interpolation import support_views
from dpm3d.model.model import Model
from dpm3d.runtime.workers import Workers
from dpm3d.training.data.training_image import TrainingImage
from dpm3d.training.data.training_set import State, TrainingSet
from dpm3d.training.init.parts import add_parts
from dpm3d.training.init.parts_3d import add_parts_3d
from dpm3d.training.mining.hard_negatives import PHASES, Visit, mine_negatives
from dpm3d.training.mining.latent_positives import Positives, mine_positives
from dpm3d.training.mining.miner import Miner
from dpm3d.training.mining.view_assignment import (
    by_turntable,
    first_lessons,
    later_lessons,
    opposite_lessons,
    with_distortions,
)
from dpm3d.training.postfit.read_outs import with_box_prediction, with_voted_azimuths
from dpm3d.training.svm.blocks import Blocks
from dpm3d.training.svm.costs import contest_share, negative_share, view_costs
from dpm3d.training.svm.examples import Examples
from dpm3d.training.svm.solver import solve

_NEGATIVES_PER_BATCH = 8000
_SUSPECT = 0.3
"""Background that a mature model scores higher than this is taken for an object with no label."""
_LEAST_PIXELS = 25e6
"""A round goes through smaller sets more than once, or some views would meet no negatives."""
_MOST_UNLABELLED = 0.15
_KEPT_MARGIN = 0.1
"""A negative further than this outside its margin is forgotten."""


@dataclass(frozen=True)
class Round:
    """Positives are placed once. Then each batch of pictures is searched for negatives, and solved."""

    title: str
    batches: int
    megapixels: float
    """In one batch, after enlargement."""
    against: Literal["background", "opposite view", "background, in pairs"] = "background"
    first_views: bool = False
    """Whether positives take the views that the method starts from."""
    adds_parts: bool = False
    mature: bool = False
    """Whether the model is good enough for rivals to mean something, and to doubt the labels."""
    thorough: bool = False
    """Whether distorted copies are learned too and, where views are given, objects without an azimuth."""
    with_held_out: bool = False


def run_round(plan: Round, training_set: TrainingSet, state: State, workers: Workers) -> State:
    config = training_set.config
    if plan.adds_parts:
        model = (
            add_parts_3d(state.model, config, training_set.meshes)
            if config.method.is_3d
            else add_parts(state.model, config.parts)
        )
        state = State(model, visits=state.visits, steps=state.steps)
    positives = _positives(plan, training_set, state.model, workers)
    too_good = _SUSPECT if plan.mature else math.inf
    if plan.against == "opposite view":
        state = _solved(training_set, state, positives, too_good)
    for batch in batches_of(plan, training_set, state.model.max_scale, state.visits):
        state = _with_negatives(plan, training_set, state, batch, too_good, workers)
        state = _solved(training_set, state, positives, too_good)
    model = with_box_prediction(state.model, positives.sightings)
    if config.method.start == "aspect":
        model = with_voted_azimuths(model, positives.sightings)
    return replace(state, model=model)


def batches_of(
    plan: Round, training_set: TrainingSet, max_scale: float, visits: int
) -> Iterator[list[tuple[TrainingImage, int]]]:
    """Scenes and their phases. Rounds go on through the photos in one shuffled order, a phase a lap."""
    photos = [image for image in training_set.available(plan.with_held_out) if not image.rendered]
    order = np.random.default_rng(training_set.config.seed).permutation(len(photos))
    pixels = sum(image.pixels for image in photos) * max_scale**2
    laps = min(math.ceil(_LEAST_PIXELS / pixels), PHASES)
    numbers = iter(range(visits, visits + laps * len(photos)))
    # New objects may wake an idle view, which has no negatives until a batch is mined after a solve.
    size = min(plan.megapixels * 1e6, laps * pixels / plan.batches if plan.thorough else math.inf)
    for _ in range(plan.batches):
        batch: list[tuple[TrainingImage, int]] = []
        room = size
        while room > 0 and len(batch) < len(photos) and (number := next(numbers, None)) is not None:
            lap, place = divmod(number, len(photos))
            image = photos[order[place]].turned(lap // 2)
            flip = training_set.config.mirror and (lap + place) % 2
            batch.append((image.mirrored() if flip else image, (lap + place) % PHASES))
            room -= image.pixels * max_scale**2
        if batch:
            yield batch


def _positives(plan: Round, training_set: TrainingSet, model: Model, workers: Workers) -> Positives:
    config = training_set.config
    if plan.first_views:
        lessons = first_lessons(config, model, training_set.starting_scenes())
    elif config.method.views_given and not plan.thorough:
        lessons = list(later_lessons(config, model, training_set.scenes_with_azimuths()))
    else:
        lessons = list(later_lessons(config, model, training_set.available(plan.with_held_out)))
    if plan.thorough:
        lessons = with_distortions(config, lessons)
    if plan.against == "opposite view":
        lessons += opposite_lessons(lessons)
    mine = partial(mine_positives, Miner(model), config, plan.mature)
    positives = Positives.joined(list(workers.map(mine, by_turntable(model, lessons))))
    if not positives.sightings:
        raise InputError(f"no '{config.label}' box can be learned: all are too small or too odd in shape")
    return positives


def _with_negatives(
    plan: Round,
    training_set: TrainingSet,
    state: State,
    batch: list[tuple[TrainingImage, int]],
    too_good: float,
    workers: Workers,
) -> State:
    blends, half = support_views(state.model), max(len(state.model.views) // 2, 1)
    teams = [blends[at::half] for at in range(half)] if plan.against == "background, in pairs" else [blends]
    miners = [Miner(state.model, team) for team in teams]
    room = min(
        _NEGATIVES_PER_BATCH,
        training_set.config.negative_bytes // 2 // max(miner.example_bytes for miner in miners),
    )
    density = room / len(teams) / sum(image.pixels for image, _ in batch)
    visits = [Visit(image, phase, math.ceil(density * image.pixels)) for image, phase in batch]
    mined = [
        each for miner in miners for each in workers.map(partial(mine_negatives, miner, too_good), visits)
    ]
    labelled = sum(len(image.targets) for image, _ in batch)
    if sum(len(each.suspects) for each in mined) > 2 + _MOST_UNLABELLED * labelled:
        # So many are the model's own mistakes, and sparing them would keep it from learning better.
        return _with_negatives(plan, training_set, state, batch, math.inf, workers)
    keys = np.concatenate([state.keys, *(each.keys for each in mined)])
    newest = np.zeros(len(keys), bool)
    newest[len(keys) - 1 - np.unique(keys[::-1], axis=0, return_index=True)[1]] = True
    older = state.negatives.where(newest[: len(state.keys)])
    return replace(
        state,
        negatives=Examples.joined([older, *(each.examples for each in mined)]),
        keys=keys[newest],
        suspects=np.concatenate([state.suspects, *(each.suspects for each in mined)]),
        visits=state.visits + len(batch),
    )


def _solved(training_set: TrainingSet, state: State, positives: Positives, too_good: float) -> State:
    """New weights, and the hardest negatives that fit in half of their room."""
    blocks = Blocks(state.model.weights)
    room = (
        training_set.config.negative_bytes
        / 2
        * max(len(state.negatives), 1)
        / max(state.negatives.values.size, 1)
    )
    views, shares = np.array([each.view for each in positives.sightings]), positives.examples.costs
    prices = view_costs(state.model, views, shares)
    groups = (
        (positives.examples, prices[views]),
        (
            positives.contests,
            contest_share(training_set.config.method.gamma) * prices[views[: len(positives.contests)]],
        ),
        (state.negatives, negative_share(shares.sum(), room) * prices[state.keys[:, 0]]),
    )
    examples = Examples.joined([replace(group, costs=group.costs * price) for group, price in groups])
    solution = solve(examples, blocks.size, blocks.lower_bounds())
    violations = solution.violations[len(examples) - len(state.negatives) :]
    ranks = (-violations).argsort(kind="stable").argsort()
    kept = (violations > -_KEPT_MARGIN) & (violations - 1 < too_good) & (ranks < room)
    model = replace(state.model, weights=blocks.weights_of(solution.weights))
    return replace(state, model=model, negatives=state.negatives.where(kept), keys=state.keys[kept])
