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
from dpm3d.training.config import Round
from dpm3d.training.data.training_set import TrainingSet
from dpm3d.training.postfit.held_out_evaluation import Validation
from dpm3d.training.rounds import run_round
from dpm3d.training.state import TrainingState

_SECONDS_PER_MEGAPIXEL = 0.02, 0.0007
"""Of mining on one core of 2025: for the features, and for each filter."""
_MEGAPIXELS_PER_OBJECT = 0.12
_ROOT_FILTERS = 3
_PRIOR_SECONDS = 30
"""The time left is scaled by measured / guessed time, with this much added to both to steady it."""
_log = logging.getLogger(__name__)


class Step(NamedTuple):
    title: str
    seconds: float
    """A rough guess, for one core."""
    run: Callable[[TrainingState, Workers], TrainingState]


def plan_steps(training_set: TrainingSet, validation: Validation, max_scale: float) -> list[Step]:
    setup, config = training_set.setup, training_set.setup.config
    megapixels = {
        held: sum(image.pixels for image in training_set.images if image.held_out == held)
        * max_scale**2
        / 1e6
        for held in (False, True)
    }
    objects = sum(len(image.targets) for image in training_set.images)

    def seconds(searched: float, with_parts: bool) -> float:
        filters = setup.views * (_ROOT_FILTERS + setup.parts * with_parts)
        return searched * (_SECONDS_PER_MEGAPIXEL[0] + _SECONDS_PER_MEGAPIXEL[1] * filters)

    def level_of(spec: Round) -> Step:
        searched = min(spec.batches * spec.megapixels, megapixels[False]) + objects * _MEGAPIXELS_PER_OBJECT
        return Step(
            spec.title,
            seconds(searched, spec.structured_loss or spec.adds_parts),
            partial(run_round, spec, training_set),
        )

    scanned = 3 * megapixels[True] + (
        2 * min(megapixels[False], config.refiner.scanned_megapixels) if config.refiner_kind else 0
    )
    title = "measuring, and fitting the refiner" if config.refiner_kind else "measuring"
    measuring = Step(title, seconds(scanned, True), partial(_on_model, validation))
    return [*map(level_of, setup.rounds_before_validation), measuring, *map(level_of, config.schedule.final)]


def run_steps(
    steps: list[Step], state: TrainingState, workspace: Workspace, workers: Workers
) -> TrainingState:
    """Resumes from `state`, with a checkpoint and a line of progress after each step."""
    started, guessed = time.monotonic(), 0.0
    while state.steps_done < len(steps):
        step, left = steps[state.steps_done], sum(later.seconds for later in steps[state.steps_done :])
        slowdown = (time.monotonic() - started + _PRIOR_SECONDS / workers.count) / (guessed + _PRIOR_SECONDS)
        _log.info(
            "Step %d of %d: %s. About %s left.",
            state.steps_done + 1,
            len(steps),
            step.title,
            duration(left * slowdown),
        )
        state = replace(step.run(state, workers), steps_done=state.steps_done + 1)
        workspace.save(state)
        guessed += step.seconds
    return state


def duration(seconds: float) -> str:
    return f"{max(round(seconds, -1), 10):.0f} s" if seconds < 90 else f"{seconds / 60:.0f} min"


def _on_model(
    change: Callable[[Model, Workers], Model], state: TrainingState, workers: Workers
) -> TrainingState:
    return replace(state, model=change(state.model, workers))
