"""A run as a list of steps, each of which maps one state to the next."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from dpm3d.model.model import Model
from dpm3d.runtime.workers import Workers
from dpm3d.training.checkpoints import Workspace
from dpm3d.training.data.training_set import State, TrainingSet
from dpm3d.training.postfit.held_out_evaluation import SCANNED_MEGAPIXELS, Assessment
from dpm3d.training.rounds import Round, run_round
from dpm3d.training.schedule import first_rounds, last_rounds

_SECONDS_PER_MEGAPIXEL = 0.02, 0.0007
"""Of mining on one core of 2025: for the features, and for each filter."""
_MEGAPIXELS_PER_OBJECT = 0.12
_ROOT_FILTERS = 3
_TRUST = 30
"""The estimate follows the clock once this many guessed seconds have passed."""
_log = logging.getLogger(__name__)


class Step(NamedTuple):
    title: str
    seconds: float
    """A rough guess, for one core."""
    run: Callable[[State, Workers], State]


def plan_steps(training_set: TrainingSet, assessment: Assessment, max_scale: float) -> list[Step]:
    config = training_set.config
    megapixels = {
        held: sum(image.pixels for image in training_set.images if image.held_out == held)
        * max_scale**2
        / 1e6
        for held in (False, True)
    }
    objects = sum(len(image.targets) for image in training_set.images)

    def seconds(searched: float, with_parts: bool) -> float:
        filters = config.views * (_ROOT_FILTERS + config.parts * with_parts)
        return searched * (_SECONDS_PER_MEGAPIXEL[0] + _SECONDS_PER_MEGAPIXEL[1] * filters)

    def level_of(plan: Round) -> Step:
        searched = min(plan.batches * plan.megapixels, megapixels[False]) + objects * _MEGAPIXELS_PER_OBJECT
        return Step(
            plan.title,
            seconds(searched, plan.mature or plan.adds_parts),
            partial(run_round, plan, training_set),
        )

    scanned = 3 * megapixels[True] + (
        2 * min(megapixels[False], SCANNED_MEGAPIXELS) if assessment.refiner else 0
    )
    title = "measuring, and fitting the refiner" if assessment.refiner else "measuring"
    measuring = Step(title, seconds(scanned, True), partial(_on_model, assessment))
    return [*map(level_of, first_rounds(config)), measuring, *map(level_of, last_rounds())]


def run_steps(steps: list[Step], state: State, workspace: Workspace, workers: Workers) -> State:
    """Goes on from `state`, with a checkpoint and a line of progress after each step."""
    started, guessed = time.monotonic(), 0.0
    while state.steps < len(steps):
        step, left = steps[state.steps], sum(later.seconds for later in steps[state.steps :])
        pace = (time.monotonic() - started + _TRUST / workers.count) / (guessed + _TRUST)
        _log.info(
            "Step %d of %d: %s. About %s left.",
            state.steps + 1,
            len(steps),
            step.title,
            duration(left * pace),
        )
        state = replace(step.run(state, workers), steps=state.steps + 1)
        workspace.save(state)
        guessed += step.seconds
    return state


def duration(seconds: float) -> str:
    return f"{max(round(seconds, -1), 10):.0f} s" if seconds < 90 else f"{seconds / 60:.0f} min"


def _on_model(change: Callable[[Model, Workers], Model], state: State, workers: Workers) -> State:
    return replace(state, model=change(state.model, workers))
