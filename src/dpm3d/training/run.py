"""Training from end to end, or from its checkpoints: each class's DPM, then what all classes share."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from dpm3d.features.deep import DeepFeatures
from dpm3d.features.extractor import Extractor
from dpm3d.model.model import Model
from dpm3d.runtime.workers import Workers, open_workers
from dpm3d.training.card import card_of
from dpm3d.training.checkpoints import Workspace
from dpm3d.training.class_setup import ClassSetup
from dpm3d.training.config import Round
from dpm3d.training.data.checking import CheckedData
from dpm3d.training.data.training_set import TrainingSet, build_training_sets
from dpm3d.training.init.components import max_scale_for
from dpm3d.training.init.deep_projection import fit_deep_features
from dpm3d.training.init.roots import initial_model
from dpm3d.training.memory import MemoryBudget, bytes_per_image, share_memory, threads_within
from dpm3d.training.mining.hard_negatives import report_unlabelled
from dpm3d.training.object_shape import shape_and_length
from dpm3d.training.postfit.cascade_thresholds import with_cascade
from dpm3d.training.postfit.held_out_evaluation import validate
from dpm3d.training.postfit.view_azimuths import with_median_azimuths
from dpm3d.training.progress import Progress, duration
from dpm3d.training.rounds import run_round
from dpm3d.training.state import TrainingState

_log = logging.getLogger(__name__)


def run_training(
    setups: Sequence[ClassSetup],
    features: Extractor | None,
    data: CheckedData,
    workspace: Workspace,
    memory: int,
    threads: int,
    cluster: object,
) -> list[Model]:
    """Without `features`, deep ones are fitted to the data."""
    config = setups[0].config
    depth = features.depth if features else config.deep.depth_for(len(setups))

    def budgets(image_bytes: float) -> list[MemoryBudget]:
        counts = (len(data.objects(setup.label)) * setup.copies + setup.renderings for setup in setups)
        return [share_memory(*each, depth, memory, image_bytes) for each in zip(setups, counts, strict=True)]

    decoding = bytes_per_image(max(image.pixels for images in data.images.values() for image in images))
    if any(setup.renderings for setup in setups):  # too little memory is refused before they are made
        budgets(decoding)
    with open_workers(threads_within(memory, threads, decoding), cluster) as workers:
        sets = build_training_sets(setups, data, workspace.folder, workers)

    cell = features.cell if features else DeepFeatures.cell
    max_scale = max(max_scale_for(each.setup, each.initial_images(), cell) for each in sets)
    largest = max(image.pixels for each in sets for image in each.images)
    searching = bytes_per_image(largest, max_scale, config.uses_networks)
    shares = budgets(searching)
    with open_workers(threads_within(memory, threads, searching), cluster) as workers:
        progress = Progress(sets, max_scale, depth, workers.count)
        _announce(sets, workspace.has_checkpoint, progress, max(share.expected_bytes for share in shares))
        if features is None:
            features = fit_deep_features([each.images for each in sets], max_scale, config.deep, workers)
            sets = [_with_feature_cache(each, workspace) for each in sets]
        sets = [
            replace(each, features=features, setup=share.setup)
            for each, share in zip(sets, shares, strict=True)
        ]
        trainer = _Trainer(sets, max_scale, workspace, progress, workers)
        models = trainer.run(min(share.refiner_bytes for share in shares))
    return [replace(model, card=card_of(model, each, data)) for model, each in zip(models, sets, strict=True)]


class _Trainer:
    """Every step ends in a checkpoint, and is skipped if that is there. One class is in memory at a time."""

    def __init__(
        self,
        sets: Sequence[TrainingSet],
        max_scale: float,
        workspace: Workspace,
        progress: Progress,
        workers: Workers,
    ) -> None:
        self._sets, self._max_scale, self._workspace = sets, max_scale, workspace
        self._progress, self._workers = progress, workers

    def run(self, refiner_bytes: int) -> list[Model]:
        sets, workers = self._sets, self._workers
        models = [
            self._state_after(index, each.setup.rounds_before_validation).model
            for index, each in enumerate(sets)
        ]
        if not (validated := self._workspace.load_validated(sets[0].features)):
            self._progress.start_validation()
            validated = validate(models, sets, refiner_bytes, workers)
            self._workspace.save_validated(validated)
        return [self._finished(index, model) for index, model in enumerate(validated)]

    def _state_after(self, index: int, rounds: Sequence[Round]) -> TrainingState:
        training_set = self._sets[index]
        state = self._workspace.load_state(index, training_set.features) or TrainingState(
            initial_model(training_set, self._max_scale, self._workers)
        )
        for number in range(state.steps_done, len(rounds)):
            self._progress.start_round(index, number)
            state = replace(
                run_round(rounds[number], training_set, state, self._workers), steps_done=number + 1
            )
            self._workspace.save_state(index, state)
        return state

    def _finished(self, index: int, validated: Model) -> Model:
        """The validated model with the DPM of the final rounds, which learn the held-out images too."""
        training_set = self._sets[index]
        setup = training_set.setup
        state = self._state_after(index, setup.rounds_before_validation + setup.config.schedule.final)
        report_unlabelled(state.likely_unlabelled, training_set.ground_truth, setup.label)
        final = state.model
        model = replace(validated, views=final.views, weights=final.weights, box_weights=final.box_weights)
        shape, length = shape_and_length(training_set)
        model = replace(model, shape=shape, length=length)
        return with_cascade(with_median_azimuths(model, training_set), training_set, self._workers)


def _with_feature_cache(training_set: TrainingSet, workspace: Workspace) -> TrainingSet:
    folder = workspace.folder / "features"
    folder.mkdir(exist_ok=True)
    return replace(
        training_set, images=tuple(replace(image, feature_cache=folder) for image in training_set.images)
    )


def _announce(sets: Sequence[TrainingSet], resumes: bool, progress: Progress, expected_bytes: int) -> None:
    _log.info(
        "%s %s by %s on %d objects in %d pictures: about %s and up to %.1f GB.",
        "Resuming training of" if resumes else "Training",
        f"{len(sets)} classes" if len(sets) > 1 else f"'{sets[0].setup.label}'",
        " and ".join(dict.fromkeys(each.setup.method.name for each in sets)),
        sum(len(image.targets) for each in sets for image in each.images),
        len(sets[0].ground_truth),
        duration(progress.seconds_in_all),
        expected_bytes / 1e9,
    )
