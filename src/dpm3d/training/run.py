"""Carrying out a plan, from the start or from its checkpoint."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from dpm3d.model.model import Model
from dpm3d.runtime.workers import open_workers
from dpm3d.training.card import card_of
from dpm3d.training.checkpoints import Workspace
from dpm3d.training.data.training_set import State, TrainingSet
from dpm3d.training.data.unlabelled import report_suspects
from dpm3d.training.init.roots import first_model
from dpm3d.training.memory import threads_within
from dpm3d.training.plan import Plan, build_course
from dpm3d.training.postfit.held_out_evaluation import Assessment, with_cascade
from dpm3d.training.postfit.read_outs import with_typical_azimuths
from dpm3d.training.steps import Step, duration, plan_steps, run_steps

_LEAST_AREA = 0.2
"""A picture that is searched at a small scale is still decoded whole."""
_log = logging.getLogger(__name__)


def carry_out(plan: Plan, workspace: Workspace, memory: int, threads: int, cluster: object) -> Model:
    with open_workers(threads, cluster) as workers:
        training_set, truth = build_course(plan, workspace.folder, workers)
        state = workspace.load(plan.features) or State(first_model(training_set, workers))
    max_scale = state.model.max_scale
    assessment = Assessment(training_set, truth, plan.settings.refiner, plan.budget.example_bytes)
    steps = plan_steps(training_set, assessment, max_scale)
    largest = max(image.pixels for image in training_set.images) * max(max_scale**2, _LEAST_AREA)
    with open_workers(threads_within(memory, threads, largest), cluster) as workers:
        _announce(training_set, steps, state.steps, workers.count, plan.budget.expected_bytes)
        state = run_steps(steps, state, workspace, workers)
        model = with_cascade(with_typical_azimuths(state.model, training_set), training_set, workers)
    report_suspects(state.suspects, plan.sources.dataset, model.label)
    return replace(model, card=card_of(model, training_set, plan.sources.dataset, plan.intake))


def _announce(
    training_set: TrainingSet, steps: Sequence[Step], done: int, cores: int, expected_bytes: int
) -> None:
    _log.info(
        "%s '%s' by %s on %d objects in %d pictures: about %s and up to %.1f GB.",
        "Going on training" if done else "Training",
        training_set.config.label,
        training_set.config.method.name,
        sum(len(image.targets) for image in training_set.images),
        len(training_set.images),
        duration(sum(step.seconds for step in steps[done:]) / cores),
        expected_bytes / 1e9,
    )
