"""The steps of a run as the user sees them, with an estimate of the time left."""

import logging
import math
import time
import timeit
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from dpm3d.networks import dinov2, resnet
from dpm3d.training.config import Round
from dpm3d.training.data.training_set import TrainingSet


class _Costs(NamedTuple):
    """Seconds on one core of 2025. Searches are counted in megapixels at the pyramid's largest scale."""

    features: float
    """For a megapixel of mining."""
    filter: float
    """More for each filter, at 32 channels."""
    megapixels_per_object: float
    """The mining that takes as long as one latent search."""


_LOCAL, _DEEP = _Costs(0.02, 0.0007, 0.12), _Costs(0.012, 0.0002, 0.15)
_SECONDS_PER_SAMPLE = {"first": 0.0005, "second": 0.002}
"""The networks come on top. They are timed, as they are five times slower on a CPU without VNNI."""
_CROPS_PER_HELD_OUT_IMAGE = 12
_ROOT_FILTERS = 3
_PRIOR_SECONDS = 30
"""The time left is scaled by measured / guessed time, with this much added to both to steady it."""
_log = logging.getLogger(__name__)


class _Step(NamedTuple):
    title: str
    seconds: float


class Progress:
    def __init__(self, sets: Sequence[TrainingSet], max_scale: float, depth: int, cores: int) -> None:
        self._sets, self._area, self._depth, self._cores = sets, max_scale**2 / 1e6, depth, cores
        self._config = sets[0].setup.config
        self._costs = _DEEP if self._config.features == "deep" else _LOCAL
        self._network_seconds = _backbone_seconds(sets, max_scale) if self._config.features == "deep" else 0
        self._steps: dict[tuple[int, int] | None, _Step] = {}
        for index, each in enumerate(sets):
            for number, spec in enumerate(each.setup.rounds_before_validation):
                self._steps[index, number] = self._round_step(each, spec)
        self._steps[None] = self._validation_step()
        for index, each in enumerate(sets):
            for number, spec in enumerate(
                self._config.schedule.final, len(each.setup.rounds_before_validation)
            ):
                self._steps[index, number] = self._round_step(each, spec)
        self._started, self._guessed = time.monotonic(), 0.0

    @property
    def seconds_in_all(self) -> float:
        return sum(step.seconds for step in self._steps.values()) / self._cores

    def start_round(self, class_index: int, number: int) -> None:
        self._start((class_index, number))

    def start_validation(self) -> None:
        self._start(None)

    def _start(self, key: tuple[int, int] | None) -> None:
        steps, place = list(self._steps.values()), list(self._steps).index(key)
        elapsed = time.monotonic() - self._started
        slowdown = (elapsed + _PRIOR_SECONDS / self._cores) / (self._guessed + _PRIOR_SECONDS)
        left = duration(sum(step.seconds for step in steps[place:]) * slowdown)
        _log.info("Step %d of %d: %s. About %s left.", place + 1, len(steps), steps[place].title, left)
        self._guessed += steps[place].seconds

    def _round_step(self, training_set: TrainingSet, spec: Round) -> _Step:
        setup, images = training_set.setup, training_set.available(use_held_out=False)
        objects = sum(len(image.targets) for image in images) * (setup.copies if spec.augment else 1)
        megapixels = sum(image.pixels for image in images) * self._area
        searched = min(spec.batches * spec.megapixels, max(megapixels, setup.config.mining.min_megapixels))
        searched += objects * self._costs.megapixels_per_object
        seconds = searched * self._mining_cost(training_set, spec.structured_loss or spec.adds_parts)
        if spec.initial_views:  # these rounds meet most images first
            rounds = sum(each.initial_views for each in setup.rounds_before_validation)
            seconds += self._network_seconds / rounds / len(self._sets)
        return _Step(f"{setup.label}, {spec.title}" if len(self._sets) > 1 else spec.title, seconds)

    def _validation_step(self) -> _Step:
        first, refiner, kind = self._sets[0], self._config.refiner, self._config.refiner_kind
        held = sum(image.pixels for image in first.images if image.held_out) * self._area
        others = sum(image.pixels for image in first.images) * self._area - held
        scanned = 3 * held + 2 * min(others, refiner.scanned_megapixels) * bool(kind)
        root = math.sqrt(sum(len(image.targets) for each in self._sets for image in each.images))
        seconds = scanned * self._mining_cost(first, with_parts=True) * math.sqrt(len(self._sets))
        seconds += root * refiner.first.samples * _SECONDS_PER_SAMPLE["first"] * bool(kind)
        if kind == "deep":
            crops = root * refiner.second.samples
            crops += _CROPS_PER_HELD_OUT_IMAGE * sum(image.held_out for image in first.images)
            crop = np.zeros((7 * dinov2.PATCH, 7 * dinov2.PATCH, 3), np.uint8)
            seconds += crops * (
                _SECONDS_PER_SAMPLE["second"] + _timed(partial(dinov2.tokens_of, crop, "int8"))
            )
        return _Step("measuring, and fitting the refiner" if kind else "measuring", seconds)

    def _mining_cost(self, training_set: TrainingSet, with_parts: bool) -> float:
        filters = training_set.setup.views * (_ROOT_FILTERS + training_set.setup.parts * with_parts)
        return (self._costs.features + self._costs.filter * filters) * self._depth / 32


def _backbone_seconds(sets: Sequence[TrainingSet], max_scale: float) -> float:
    """For one pass over every image."""
    pixels = sum({image.number: image.pixels for each in sets for image in each.images}.values())
    scale, sample = sets[0].setup.config.deep.network_scale(max_scale), np.zeros((128, 128, 3), np.uint8)
    return _timed(partial(resnet.stage_maps, sample)) * pixels * scale**2 / sample[..., 0].size


def _timed(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, repeat=3, number=1))


def duration(seconds: float) -> str:
    return f"{max(round(seconds, -1), 10):.0f} s" if seconds < 90 else f"{seconds / 60:.0f} min"
