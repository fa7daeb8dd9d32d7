"""One class's training from end to end, or from its checkpoint."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from dpm3d.features.extractor import Extractor
from dpm3d.model.model import Model
from dpm3d.runtime.workers import open_workers
from dpm3d.training.card import card_of
from dpm3d.training.checkpoints import Workspace
from dpm3d.training.class_setup import ClassSetup
from dpm3d.training.data.checking import CheckedData
from dpm3d.training.data.training_set import TrainingSet, build_training_set
from dpm3d.training.init.roots import initial_model
from dpm3d.training.memory import bytes_per_image, share_memory, threads_within
from dpm3d.training.mining.hard_negatives import report_unlabelled
from dpm3d.training.postfit.cascade_thresholds import with_cascade
from dpm3d.training.postfit.held_out_evaluation import Validation
from dpm3d.training.postfit.view_azimuths import with_median_azimuths
from dpm3d.training.state import TrainingState
from dpm3d.training.steps import Step, duration, plan_steps, run_steps

_log = logging.getLogger(__name__)


def run_training(
    setup: ClassSetup,
    features: Extractor,
    data: CheckedData,
    workspace: Workspace,
    memory: int,
    threads: int,
    cluster: object,
) -> Model:
    objects = len(data.objects) * setup.copies + setup.renderings
    decoding = bytes_per_image(max((image.pixels for image in data.images), default=0))
    if setup.renderings:  # too little memory is refused before they are made
        share_memory(setup, objects, features.depth, memory, decoding)
    with open_workers(threads_within(memory, threads, decoding), cluster) as workers:
        training_set, ground_truth = build_training_set(setup, features, data, workspace.folder, workers)
        state = workspace.load(features) or TrainingState(initial_model(training_set, workers))

    max_scale = state.model.max_scale
    searching = bytes_per_image(max(image.pixels for image in training_set.images), max_scale)
    budget = share_memory(setup, objects, features.depth, memory, searching)
    training_set = replace(training_set, setup=budget.setup)
    steps = plan_steps(training_set, Validation(training_set, ground_truth, budget.refiner_bytes), max_scale)
    with open_workers(threads_within(memory, threads, searching), cluster) as workers:
        _announce(training_set, steps, state.steps_done, workers.count, budget.expected_bytes)
        state = run_steps(steps, state, workspace, workers)
        model = with_cascade(with_median_azimuths(state.model, training_set), training_set, workers)
    report_unlabelled(state.likely_unlabelled, ground_truth, model.label)
    return replace(model, card=card_of(model, training_set, data))


def _announce(
    training_set: TrainingSet, steps: Sequence[Step], done: int, cores: int, expected_bytes: int
) -> None:
    _log.info(
        "%s '%s' by %s on %d objects in %d pictures: about %s and up to %.1f GB.",
        "Resuming training of" if done else "Training",
        training_set.setup.label,
        training_set.setup.method.name,
        sum(len(image.targets) for image in training_set.images),
        len(training_set.images),
        duration(sum(step.seconds for step in steps[done:]) / cores),
        expected_bytes / 1e9,
    )
